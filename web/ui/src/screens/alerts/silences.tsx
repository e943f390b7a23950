import { useState } from "preact/hooks";

import { useAction } from "../../api/action";
import { apiUrl, sendJson, session } from "../../api/client";
import { useQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { Badge } from "../../components/Badge";
import { actionColumn, secondColumn, textColumn } from "../../components/columns";
import { Dialog } from "../../components/Dialog";
import { Field, Form } from "../../components/Form";
import { Empty, Notice } from "../../components/Notice";
import { QueryTable } from "../../components/QueryTable";
import { Observable, useObservable } from "../../state/observable";

type Silence = Api["Silence"];

const EVERY_MS = 5000;

/** Counts this page's own changes, so that the list follows them at once. */
const revision = new Observable(0);
const noteChange = () => revision.set(revision.value + 1);

const useIsOperator = () => useObservable(session)?.role === "operator";

/** `name` is an alert's, or * for all. `subject` fills in the form. */
type Silenced = { name: string; subject?: string };

function SilenceDialog({ name, subject, onClose }: Silenced & { onClose: () => void }) {
  const { run, ...outcome } = useAction();
  const silence = (field: (name: string) => string) =>
    run(async () => {
      await sendJson("POST", apiUrl(["silences"]), {
        name,
        subject: field("subject") || undefined,
        duration: field("duration").trim(),
        comment: field("comment"),
      });
      noteChange();
      onClose();
    });
  return (
    <Dialog title={name === "*" ? "Silence every alert" : `Silence ${name}`} onClose={onClose}>
      <p class="muted">Alerts still fire and are recorded, but nobody is notified.</p>
      <Form submit="Add the silence" onSubmit={silence} {...outcome}>
        <Field label="For how long, such as 30m or 2h" name="duration" defaultValue="1h" required />
        <Field
          label="Only this path, path/value, stream or host"
          name="subject"
          defaultValue={subject}
          placeholder="all that it watches"
        />
        <Field label="Why" name="comment" />
      </Form>
    </Dialog>
  );
}

export function SilenceButton({ name, subject }: Silenced) {
  // The dialog keeps the name that it was opened for, even if the rows move under it.
  const [chosen, setChosen] = useState<Silenced>();
  if (!useIsOperator()) return null;
  return (
    <>
      <button
        class="button"
        aria-label={`Silence ${name === "*" ? "all" : name}`}
        onClick={() => setChosen({ name, subject })}
      >
        Silence{name === "*" && " all"}
      </button>
      {chosen && <SilenceDialog {...chosen} onClose={() => setChosen(undefined)} />}
    </>
  );
}

const Subject = ({ name, saved }: Silence) => (
  <span class="inline">
    <b>{name === "*" ? "every alert" : name}</b>
    {!saved && (
      <Badge tone="warning" title="It could not be written to disk, so a restart ends it">
        not saved
      </Badge>
    )}
  </span>
);

export function SilencesPanel() {
  const query = useQuery<Api["Silences"]>(apiUrl(["silences"]), EVERY_MS, useObservable(revision));
  const isOperator = useIsOperator();
  const { run, failure } = useAction();
  const endButton = ({ id, name }: Silence) => (
    <button
      class="button"
      aria-label={`End the silence of ${name}`}
      onClick={() => run(() => sendJson("DELETE", apiUrl(["silences", id])).then(noteChange))}
    >
      End
    </button>
  );
  return (
    <QueryTable<Api["Silences"], Silence>
      title="Silences"
      actions={<SilenceButton name="*" />}
      query={query}
      rows={(data) => data.silences}
      columns={[
        textColumn("Alert", (silence) => silence.name, Subject),
        textColumn("Only on", (silence) => silence.subject),
        secondColumn("From", (silence) => silence.starts_ns),
        secondColumn("Until", (silence) => silence.ends_ns),
        textColumn("By", (silence) => silence.author),
        textColumn(
          "Why",
          (silence) => silence.comment,
          (silence) => <span class="prose">{silence.comment}</span>,
        ),
        ...(isOperator ? [actionColumn(endButton)] : []),
      ]}
      empty={<Empty title="Nothing is silenced">An operator can silence a rule from its row above.</Empty>}
    >
      {failure && <Notice tone="bad" title={failure} />}
    </QueryTable>
  );
}
