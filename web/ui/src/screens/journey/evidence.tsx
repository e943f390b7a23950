// What the rolling capture holds of a journey.
import { useState } from "preact/hooks";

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

type Message = Api["Messages"]["messages"][number];

const MessageCard = ({ message }: { message: Message }) => (
  <div class="message">
    <h3>
      {message.step}{" "}
      <span class="muted">
        <WireText text={message.type} />
      </span>
    </h3>
    <dl class="pairs">
      {Object.entries(message.fields).map(([name, value]) => [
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

const FIELD_COLUMNS = ["Step", "Type", "Field", "Value"].map((title, index) =>
  textColumn<string[]>(title, (row) => row[index]),
);

export function MessagesPanel({ journey }: { journey: Journey }) {
  const query = useQuery<Api["Messages"]>(apiUrl(["journeys", journey.key, "messages"]));
  const messages = query.data?.messages ?? [];
  const rows = messages.flatMap(({ step, type, fields }) =>
    Object.entries(fields).map((field) => [step, type, ...field]),
  );
  return (
    <Panel
      title="Messages"
      note="decoded from the rolling capture"
      actions={<CsvButton title="Messages" columns={FIELD_COLUMNS} rows={rows} />}
    >
      <Answer query={query} what="the messages">
        {() =>
          messages.length ? (
            <div class="messages">
              {messages.map((message) => (
                <MessageCard key={message.step} message={message} />
              ))}
            </div>
          ) : (
            <Empty title="The rolling capture holds none of its messages" />
          )
        }
      </Answer>
    </Panel>
  );
}
