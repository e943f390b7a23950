import { apiUrl } from "../../api/client";
import { useConfig } from "../../api/config";
import { useLive } from "../../api/live";
import { usePeriodQuery, useQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { Answer } from "../../components/Answer";
import { Badge } from "../../components/Badge";
import {
  type Column,
  durationColumn,
  faultColumn,
  instantColumn,
  numberColumn,
  textColumn,
} from "../../components/columns";
import { CountersPanel, countersOf } from "../../components/Counters";
import { INCIDENT_KINDS, incidentColumns } from "../../components/incidents";
import { Empty } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { PeriodPicker } from "../../components/PeriodPicker";
import { QueryTable } from "../../components/QueryTable";
import { Select } from "../../components/Select";
import { TablePanel } from "../../components/Table";
import { Instant } from "../../components/values";
import { rate, sum } from "../../format/quantity";
import { periodOf } from "../../state/period";
import { type Params, change } from "../../state/route";
import { IncidentChart } from "./IncidentChart";
import { BurstsPanel, LinesPanel, type Stream, TcpPanel, streamColumn } from "./tables";

const EVERY_MS = 1000;
const MOST_INCIDENTS = 200;

const stateOf = (stream: Stream) => (stream.stale ? "stale" : stream.last === null ? "never heard" : "heard");
const TONES = { stale: "bad", "never heard": "neutral", heard: "ok" } as const;

const malformedOf = ({ decoding }: Stream) =>
  sum(Object.entries(decoding).map(([name, found]) => (name.startsWith("malformed") ? found : 0)));

function StreamsPanel({ streams }: { streams: Stream[] }) {
  const figures = useLive();
  const meanings = useConfig().counters.feed;
  const fault = (title: string, key: string) =>
    faultColumn<Stream>(title, (stream) => stream.feed[key] ?? 0, meanings?.[key]);
  const rateColumn = numberColumn<Stream>(
    "Rate",
    (stream) => figures?.streams.find(({ name }) => name === stream.name)?.rate,
    rate,
  );
  const columns: Column<Stream>[] = [
    streamColumn((stream) => stream),
    textColumn("Protocol", (stream) => stream.protocol),
    textColumn("State", stateOf, (stream) => <Badge tone={TONES[stateOf(stream)]}>{stateOf(stream)}</Badge>),
    {
      ...instantColumn("Last message", (stream) => stream.last),
      show: (stream) => <Instant ns={stream.last} dated={stream.stale} />,
    },
    ...(figures?.state === "live" ? [rateColumn] : []),
    numberColumn("Messages", (stream) => stream.feed.messages),
    numberColumn("Copies", (stream) => stream.feed.copies),
    fault("Gaps", "gaps"),
    fault("Missing", "missing"),
    numberColumn("Filled gaps", (stream) => stream.feed.filled_gaps),
    durationColumn("Slowest fill", (stream) => stream.time_to_fill.max_ns, true),
    fault("Restarts", "restarts"),
    faultColumn("Malformed", malformedOf),
  ];
  return <TablePanel title="Streams" rows={streams} columns={columns} />;
}

function IncidentsPanel({ params, streams }: { params: Params; streams: Stream[] }) {
  const { stream, kind } = params;
  const query = usePeriodQuery<Api["Incidents"]>(periodOf(params), ["incidents"], {
    stream,
    kind,
    limit: MOST_INCIDENTS,
  });
  const controls = (
    <>
      <Select
        label="Stream"
        value={stream}
        options={[[undefined, "all"], ...streams.map(({ name }) => [name, name] as const)]}
        onChange={(stream) => change({ stream })}
      />
      <Select
        label="Kind"
        value={kind}
        options={[[undefined, "all"], ...Object.entries(INCIDENT_KINDS).map(([key, { name }]) => [key, name] as const)]}
        onChange={(kind) => change({ kind })}
      />
      <PeriodPicker />
    </>
  );
  return (
    <QueryTable
      title="Incidents"
      note={[
        query.data?.more && `The ${MOST_INCIDENTS} newest. `,
        query.data?.source === "memory" && "From memory, which holds only the latest.",
      ]}
      actions={controls}
      query={query}
      rows={(data) => data.incidents}
      columns={incidentColumns((name) => streams.some((one) => one.name === name && one.coarse))}
      empty={
        <Empty title="No incidents in this period">Gaps, microbursts, TCP trouble and drops are listed here.</Empty>
      }
    >
      {query.data?.incidents[0] && <IncidentChart answer={query.data} />}
    </QueryTable>
  );
}

export function FeedsScreen({ params }: { params: Params }) {
  const meanings = useConfig().counters;
  const query = useQuery<Api["Feeds"]>(apiUrl(["feeds"]), EVERY_MS);
  const counters = (query.data?.streams ?? []).flatMap(({ name, feed, decoding }) => [
    ...countersOf(name, feed, meanings.feed),
    ...countersOf(name, decoding, meanings.stream),
  ]);
  return (
    <>
      <Heading title="Feeds">
        <span class="muted">Counted since the start</span>
      </Heading>
      <Answer query={query} what="the streams">
        {({ streams }) => (
          <div class="stack">
            <StreamsPanel streams={streams} />
            <LinesPanel streams={streams} />
            <div class="wide-columns">
              <BurstsPanel streams={streams} />
              <TcpPanel streams={streams} meanings={meanings.stream} />
            </div>
          </div>
        )}
      </Answer>
      <IncidentsPanel params={params} streams={query.data?.streams ?? []} />
      <CountersPanel counters={counters} />
    </>
  );
}
