// What the rolling capture holds of a journey.
import { useEffect, useState } from "preact/hooks";

import { useAction } from "../../api/action";
import { apiUrl, request } from "../../api/client";
import { useQuery } from "../../api/query";
import type { Api, Journey } from "../../api/types";
import { Answer } from "../../components/Answer";
import { textColumn } from "../../components/columns";
import { download } from "../../components/download";
import { Icon } from "../../components/Icon";
import { Empty, Notice } from "../../components/Notice";
import { Panel } from "../../components/Panel";
import { Select } from "../../components/Select";
import { CsvButton } from "../../components/Table";
import { WireText } from "../../components/values";
import { plainDuration } from "../../format/duration";

const MARGINS_NS = [100_000, 1_000_000, 10_000_000, 100_000_000];

export function PacketsButton({ journey }: { journey: Journey }) {
  const [margin, setMargin] = useState<string>();
  const { run, busy, failure } = useAction();
  const save = () =>
    run(async () => {
      const response = await request(apiUrl(["journeys", journey.key, "packets"], { margin_ns: margin }));
      download(`${journey.path}-${journey.time}.pcapng`, await response.blob());
    });
  return (
    <>
      <span class="inline push">
        <Select
          label="Packets"
          value={margin}
          options={[
            [undefined, "its own"],
            ...MARGINS_NS.map((ns) => [String(ns), `all within ${plainDuration(ns)}`] as const),
          ]}
          onChange={setMargin}
        />
        <button class="button primary" disabled={busy} onClick={save}>
          <Icon name="download" /> Download packets
        </button>
      </span>
      {failure && (
        <Notice tone="warning" title="No packets to download.">
          {failure}
        </Notice>
      )}
    </>
  );
}

type Step = Api["Messages"]["steps"][number];

const MessageCard = ({ step }: { step: Step }) => (
  <div class="message">
    <h3>
      {step.name}{" "}
      <span class="muted">
        <WireText text={step.type ?? ""} />
        {step.frames?.length ? `, frame ${step.frames.join(" + ")}` : ""}
      </span>
    </h3>
    <dl class="pairs">
      {Object.entries(step.fields ?? {}).map(([name, value]) => [
        <dt>
          <bdi>{name}</bdi>
        </dt>,
        <dd>
          <WireText text={value} />
        </dd>,
      ])}
    </dl>
  </div>
);

function Messages({ answer: { outcome, message, warnings, steps } }: { answer: Api["Messages"] }) {
  const found = steps.filter((step) => step.found);
  if (!found.length) return <Empty title="Its messages cannot be shown">{message}</Empty>;
  return (
    <div class="stack">
      {[...(outcome === "found" ? [] : [message]), ...warnings].map((text) => (
        <Notice key={text} tone="warning">
          {text}
        </Notice>
      ))}
      <div class="messages">
        {found.map((step) => (
          <MessageCard key={step.name} step={step} />
        ))}
      </div>
    </div>
  );
}

const FIELD_COLUMNS = ["Step", "Type", "Field", "Value"].map((title, index) =>
  textColumn<string[]>(title, (row) => row[index]),
);

const ASK_AGAIN_MS = 3000;

export function MessagesPanel({ journey }: { journey: Journey }) {
  // The newest packets may not be on disk yet, and the capture may be busy with another search.
  const [unsettled, setUnsettled] = useState(false);
  const query = useQuery<Api["Messages"]>(
    apiUrl(["journeys", journey.key, "messages"]),
    unsettled ? ASK_AGAIN_MS : undefined,
  );
  const outcome = query.data?.outcome;
  useEffect(() => setUnsettled(outcome === "busy" || outcome === "not_found"), [outcome]);
  const rows = (query.data?.steps ?? []).flatMap(({ name, type, fields }) =>
    Object.entries(fields ?? {}).map((field) => [name, type ?? "", ...field]),
  );
  return (
    <Panel
      title="Messages"
      note="decoded from the rolling capture"
      actions={<CsvButton title="Messages" columns={FIELD_COLUMNS} rows={rows} />}
    >
      <Answer query={query} what="the messages">
        {(answer) => <Messages answer={answer} />}
      </Answer>
    </Panel>
  );
}
