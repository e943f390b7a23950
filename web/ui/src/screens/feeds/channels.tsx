import { useConfig } from "../../api/config";
import { usePeriodQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { Badge } from "../../components/Badge";
import { type Column, faultColumn, instantColumn, numberColumn, textColumn } from "../../components/columns";
import { Empty } from "../../components/Notice";
import { PagedTable, usePagedList } from "../../components/PagedTable";
import { QueryTable } from "../../components/QueryTable";
import { Instant } from "../../components/values";
import { count, plural, sum } from "../../format/quantity";
import { periodOf } from "../../state/period";
import { type Params, change, hrefWith } from "../../state/route";
import { leadColumn, lineColumns } from "./tables";

type Channel = Api["Channel"];

const SORTS = {
  Channel: "name",
  State: "worst",
  "Last datagram": "last",
  Messages: "messages",
  Gaps: "gaps",
  Missing: "missing",
  "Dropped here": "own_missing",
  "Filled gaps": "filled_gaps",
  Restarts: "restarts",
  "Gaps on lines": "line_gaps",
  "Missing on lines": "line_missing",
};

const TONES = { "stale now": "bad", silent: "warning", "was stale": "warning", heard: "ok" } as const;

function stateOf({ stale, counters }: Channel): keyof typeof TONES {
  if (stale) return "stale now";
  return !counters.packets ? "silent" : counters.stale_periods ? "was stale" : "heard";
}

const onLines = (key: string) => (channel: Channel) => sum(channel.lines.map((line) => line.counters[key] ?? 0));

function channelColumns(meanings: Record<string, string> = {}): Column<Channel>[] {
  const fault = (title: string, key: string) =>
    faultColumn<Channel>(title, (channel) => channel.counters[key] ?? 0, meanings[key]);
  return [
    textColumn("Stream", (channel) => channel.stream),
    textColumn(
      "Channel",
      (channel) => channel.name,
      ({ stream, name }) => (
        <a href={hrefWith({ stream, channel: name })} title="Show its lines and incidents">
          {name}
        </a>
      ),
    ),
    textColumn("State", stateOf, (channel) => <Badge tone={TONES[stateOf(channel)]}>{stateOf(channel)}</Badge>),
    {
      ...instantColumn("Last datagram", (channel) => channel.last),
      show: (channel) => <Instant ns={channel.last} dated={channel.stale} />,
    },
    numberColumn("Messages", (channel) => channel.counters.messages),
    fault("Gaps", "gaps"),
    fault("Missing", "missing"),
    fault("Dropped here", "own_missing"),
    numberColumn("Filled gaps", (channel) => channel.counters.filled_gaps),
    fault("Restarts", "restarts"),
    faultColumn("Gaps on lines", onLines("gaps"), "Each line's own, which another may have made good"),
    faultColumn("Missing on lines", onLines("missing")),
  ];
}

const coverage = ({ period }: Api["Channels"]) =>
  period.source === "memory" ? "since the start, while the database is down" : "in the period";

function describeTotals(answer: Api["Channels"]): string {
  const { troubled, counters } = answer.totals;
  const losses = `${plural(counters.gaps ?? 0, "gap")} and ${count(counters.missing ?? 0)} missing`;
  return `${plural(answer.total, "channel")}, ${count(troubled)} with trouble; ${losses} ${coverage(answer)}`;
}

function describeLeftOut({ left_out }: Api["Channels"]): string {
  const { unlisted_channels: unlisted = 0, evicted_channels: evicted = 0 } = left_out ?? {};
  const parts = [
    unlisted && `${plural(unlisted, "destination")} had no room in this list`,
    evicted && `${plural(evicted, "idle destination")} had to be forgotten`,
  ].filter(Boolean);
  return parts.length ? `. Since the start, ${parts.join(", and ")}` : "";
}

function ChannelsPanel({ params }: { params: Params }) {
  const list = usePagedList<Api["Channels"]>("Channels", SORTS, periodOf(params), ["channels"], {
    stream: params.stream,
  });
  return (
    <PagedTable
      list={list}
      find="Name or address"
      note={list.query.data && describeTotals(list.query.data) + describeLeftOut(list.query.data)}
      rows={(data) => data.channels}
      columns={channelColumns(useConfig().counters.channel)}
      empty={<Empty title="No channels in this period">A stream of datagrams has one for each sequence.</Empty>}
    />
  );
}

type Line = Channel["lines"][number];

const SINCE_FIRST_SEEN = "Since the channel was first seen, even if that is before the period";

function OneChannelPanel({ params }: { params: Params }) {
  const { stream, channel } = params;
  const query = usePeriodQuery<Api["Channels"]>(periodOf(params), ["channels"], { stream, channel });
  const firstLine = useConfig().streams.find(({ name }) => name === stream)?.lines[0];
  const lead = (key: "min_ns" | "mean_ns" | "max_ns") => (line: Line) =>
    line.name === firstLine ? null : line.lead[key];
  const found = query.data?.channels[0];
  return (
    <QueryTable
      title={`Lines of channel ${channel}`}
      note={
        query.data &&
        found &&
        `${stateOf(found)}; ${plural(found.counters.messages ?? 0, "message")}, and ${count(found.counters.missing ?? 0)} that no line brought, ${coverage(query.data)}`
      }
      actions={
        <button class="button" onClick={() => change({ channel: undefined })}>
          All channels
        </button>
      }
      query={query}
      rows={(data) => data.channels[0]?.lines ?? []}
      columns={[
        textColumn<Line>("Line", (line) => line.name),
        textColumn<Line>("Address", (line) => line.address),
        numberColumn<Line>("Datagrams", (line) => line.packets),
        ...lineColumns<Line>(),
        { ...leadColumn("Lead min", lead("min_ns"), true), help: SINCE_FIRST_SEEN },
        leadColumn("Lead mean", lead("mean_ns")),
        { ...leadColumn("Lead max", lead("max_ns"), true), help: SINCE_FIRST_SEEN },
      ]}
      empty={<Empty title="This channel is not known in this period" />}
    />
  );
}

/** A channel's name tells it apart only within its stream. */
export const Channels = ({ params }: { params: Params }) =>
  params.stream && params.channel ? <OneChannelPanel params={params} /> : <ChannelsPanel params={params} />;
