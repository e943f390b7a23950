import { useAction } from "../../api/action";
import { apiUrl, sendJson, session } from "../../api/client";
import { useQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { actionColumn, secondColumn, textColumn } from "../../components/columns";
import { Dialog } from "../../components/Dialog";
import { Field, Form } from "../../components/Form";
import { Empty, Notice } from "../../components/Notice";
import { QueryTable } from "../../components/QueryTable";
import { useObservable } from "../../state/observable";

type Silence = Api["Silence"];

const EVERY_MS = 5000;

export function OperatorButton({ label, onClick, children }: { label: string; onClick: () => void; children: string }) {
  if (useObservable(session)?.role !== "operator") return null;
  return (
    <button class="button" aria-label={label} onClick={onClick}>
      {children}
    </button>
  );
}

export function SilenceDialog({ rule, onClose }: { rule: string; onClose: () => void }) {
  const { run, ...outcome } = useAction();
  const silence = (field: (name: string) => string) =>
    run(async () => {
      await sendJson("POST", apiUrl(["silences"]), {
        rule,
        duration: field("duration").trim(),
        comment: field("comment"),
      });
      onClose();
    });
  return (
    <Dialog title={`Silence ${rule}`} onClose={onClose}>
      <p class="muted">The rule is still judged and recorded, but nobody is notified.</p>
      <Form submit="Silence" onSubmit={silence} {...outcome}>
        <Field label="For how long, such as 30m or 2h" name="duration" defaultValue="1h" required />
        <Field label="Why" name="comment" />
      </Form>
    </Dialog>
  );
}

export function SilencesPanel({ revision, onChange }: { revision: number; onChange: () => void }) {
  const query = useQuery<Api["Silences"]>(apiUrl(["silences"]), EVERY_MS, revision);
  const { run, failure } = useAction();
  const end = ({ id }: Silence) => run(() => sendJson("DELETE", apiUrl(["silences", id])).then(onChange));
  return (
    <QueryTable<Api["Silences"], Silence>
      title="Silences"
      query={query}
      rows={(data) => data.silences}
      columns={[
        textColumn(
          "Rule",
          (silence) => silence.rule,
          (silence) => <b>{silence.rule}</b>,
        ),
        secondColumn("Since", (silence) => silence.begin),
        secondColumn("Until", (silence) => silence.end),
        textColumn("By", (silence) => silence.author || null),
        textColumn(
          "Why",
          (silence) => silence.comment,
          (silence) => <span class="prose">{silence.comment}</span>,
        ),
        actionColumn((silence) => (
          <OperatorButton label={`End the silence of ${silence.rule}`} onClick={() => end(silence)}>
            End
          </OperatorButton>
        )),
      ]}
      empty={<Empty title="Nothing is silenced">An operator can silence a rule from its row above.</Empty>}
    >
      {failure && <Notice tone="bad" title={failure} />}
    </QueryTable>
  );
}
