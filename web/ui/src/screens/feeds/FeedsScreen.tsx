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
import { INCIDENT_KINDS, describeListed, incidentColumns } from "../../components/incidents";
import { Empty } from "../../components/Notice";
import { offsetParam } from "../../components/Pager";
import { Heading } from "../../components/Panel";
import { ParamChip } from "../../components/ParamChip";
import { PeriodPicker } from "../../components/PeriodPicker";
import { QueryTable } from "../../components/QueryTable";
import { Select } from "../../components/Select";
import { TablePanel } from "../../components/Table";
import { Instant } from "../../components/values";
import { rate, sum } from "../../format/quantity";
import { periodOf } from "../../state/period";
import { type Params, change } from "../../state/route";
import { Channels } from "./channels";
import { IncidentChart } from "./IncidentChart";
import { BurstsPanel, LinesPanel, type Stream, TcpPanel, streamColumn } from "./tables";

const EVERY_MS = 1000;
const MOST_INCIDENTS = 200;

const TONES = { stale: "bad", "partly stale": "warning", "never heard": "neutral", heard: "ok" } as const;

function stateOf(stream: Stream): keyof typeof TONES {
  if (stream.stale) return "stale";
  return stream.stale_channels ? "partly stale" : stream.last === null ? "never heard" : "heard";
}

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
    numberColumn("Channels", (stream) => stream.channels || null),
    numberColumn("Messages", (stream) => stream.feed.messages),
    numberColumn("Copies", (stream) => stream.feed.copies),
    fault("Gaps", "gaps"),
    fault("Missing", "missing"),
    numberColumn("Filled gaps", (stream) => stream.feed.filled_gaps),
    durationColumn("Slowest fill", (stream) => stream.time_to_fill.max_ns, true),
    fault("Restarts", "restarts"),
    faultColumn("Malformed", malformedOf),
  ];
  return <TablePanel title="Streams" note="Since the start" rows={streams} columns={columns} />;
}

function IncidentsPanel({ params, streams }: { params: Params; streams: Stream[] }) {
  const { stream, channel, line, kind } = params;
  const lines = new Set(streams.flatMap((one) => one.lines.map(({ name }) => name)));
  const query = usePeriodQuery<Api["Incidents"]>(periodOf(params), ["incidents"], {
    stream,
    channel,
    line,
    kind,
    limit: MOST_INCIDENTS,
  });
  const controls = (
    <>
      <ParamChip name="channel" value={channel} />
      {(lines.size > 0 || line !== undefined) && (
        <Select
          label="Line"
          value={line}
          options={[[undefined, "any"], ["", "all together"], ...[...lines].map((name) => [name, name] as const)]}
          onChange={(line) => change({ line })}
        />
      )}
      <Select
        label="Kind"
        value={kind}
        options={[[undefined, "all"], ...Object.entries(INCIDENT_KINDS).map(([key, { name }]) => [key, name] as const)]}
        onChange={(kind) => change({ kind })}
      />
    </>
  );
  return (
    <QueryTable
      title="Incidents"
      note={[
        query.data && `${describeListed(query.data.incidents, query.data.total)} in the period. `,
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
  const config = useConfig();
  const meanings = config.counters;
  const query = useQuery<Api["Feeds"]>(apiUrl(["feeds"]), EVERY_MS);
  const streams = (query.data?.streams ?? []).filter(({ name }) => name === (params.stream ?? name));
  const counters = streams.flatMap(({ name, feed, decoding }) => [
    ...countersOf(name, feed, meanings.feed),
    ...countersOf(name, decoding, meanings.stream),
  ]);
  return (
    <>
      <Heading title="Feeds">
        <Select
          label="Stream"
          value={params.stream}
          options={[[undefined, "all"], ...config.streams.map(({ name }) => [name, name] as const)]}
          onChange={(stream) => change({ stream, channel: undefined, [offsetParam("Channels")]: undefined })}
        />
        <PeriodPicker />
      </Heading>
      <Answer query={query} what="the streams">
        {() => (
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
      <Channels params={params} />
      <IncidentsPanel params={params} streams={streams} />
      <CountersPanel counters={counters} />
    </>
  );
}
