import type { Api } from "../../api/types";
import { Coarse } from "../../components/Badge";
import { type Column, durationColumn, faultColumn, numberColumn, textColumn } from "../../components/columns";
import { Share } from "../../components/Meter";
import { TablePanel } from "../../components/Table";
import { ABSENT, SECOND, exactDuration, plainDuration, signed } from "../../format/duration";
import { bitRate, plural } from "../../format/quantity";

export type Stream = Api["Feeds"]["streams"][number];

export const streamColumn = <Row,>(streamOf: (row: Row) => Stream): Column<Row> => ({
  title: "Stream",
  value: (row) => streamOf(row).name,
  show: (row) => (
    <span class="inline">
      <b>{streamOf(row).name}</b>
      {streamOf(row).coarse && <Coarse />}
    </span>
  ),
  exports: { stream: (row) => streamOf(row).name, coarse: (row) => streamOf(row).coarse },
});

export function leadColumn<Row>(title: string, value: (line: Row) => number | null, exact = false): Column<Row> {
  const show = (line: Row) => {
    const ns = value(line);
    if (ns === null) return <span class="faint">{ABSENT}</span>;
    return <span class="figure">{signed(ns, exact ? exactDuration : undefined)}</span>;
  };
  return { ...durationColumn(title, value), show };
}

type StreamLine = Stream["lines"][number];

/** What a stream's lines and a channel's have alike. */
export const lineColumns = <Row extends Pick<StreamLine, "win_rate" | "counters">>(): Column<Row>[] => [
  {
    title: "Win rate",
    value: (line) => line.win_rate,
    show: (line) => (line.win_rate === null ? ABSENT : <Share share={line.win_rate} />),
  },
  numberColumn("Brought first", (line) => line.counters.first),
  faultColumn("Gaps", (line) => line.counters.gaps ?? 0),
  faultColumn("Missing", (line) => line.counters.missing ?? 0),
];

type LineRow = StreamLine & { stream: Stream };

const lead = (key: "min_ns" | "p50_ns" | "p99_ns" | "max_ns") => (line: LineRow) =>
  line.name === line.stream.lines[0]?.name ? null : line.lead[key];

export function LinesPanel({ streams }: { streams: Stream[] }) {
  const rows = streams
    .filter(({ lines }) => lines.length > 1)
    .flatMap((stream) => stream.lines.map((line) => ({ ...line, stream })));
  if (!rows.length) return null;
  return (
    <TablePanel<LineRow>
      title="A/B lines"
      note="Since the start. A positive lead means that the line is ahead of its stream's first line"
      rows={rows}
      columns={[
        streamColumn((line) => line.stream),
        textColumn("Line", (line) => line.name),
        ...lineColumns<LineRow>(),
        leadColumn("Lead min", lead("min_ns"), true),
        leadColumn("Lead p50", lead("p50_ns")),
        leadColumn("Lead p99", lead("p99_ns")),
        leadColumn("Lead max", lead("max_ns"), true),
      ]}
    />
  );
}

function peakColumn(window_ns: number): Column<Stream> {
  const peakOf = (stream: Stream) => stream.peaks.find((peak) => peak.window_ns === window_ns && peak.packets > 0);
  const value = (stream: Stream) => {
    const peak = peakOf(stream);
    return peak && Math.round((peak.bits * SECOND) / window_ns);
  };
  const show = (stream: Stream) => {
    const peak = peakOf(stream);
    if (!peak) return <span class="faint">{stream.coarse ? "stamps too coarse" : ABSENT}</span>;
    return (
      <span class="figure" title={plural(peak.messages, "message")}>
        <span class="muted">{plural(peak.packets, "packet")},</span> {bitRate(value(stream) ?? 0)}
      </span>
    );
  };
  const exports = {
    [`bits_per_second_in_${window_ns}_ns`]: value,
    [`packets_in_${window_ns}_ns`]: (stream: Stream) => peakOf(stream)?.packets,
    [`messages_in_${window_ns}_ns`]: (stream: Stream) => peakOf(stream)?.messages,
  };
  return { title: `Peak in ${plainDuration(window_ns)}`, numeric: true, value, show, exports };
}

export const BurstsPanel = ({ streams }: { streams: Stream[] }) => (
  <TablePanel<Stream>
    title="Microbursts"
    note="The most that any sliding window held since the start"
    rows={streams}
    columns={[
      streamColumn((stream) => stream),
      faultColumn(
        "Bursts",
        (stream) => stream.feed.microbursts ?? 0,
        "Above the stream's microburst rate, if it has one",
      ),
      ...(streams[0]?.peaks ?? []).map((peak) => peakColumn(peak.window_ns)),
    ]}
  />
);

const TCP_FAULTS = {
  Retransmissions: "tcp_retransmissions",
  "Zero windows": "tcp_zero_windows",
  Resets: "tcp_resets",
  Holes: "tcp_holes",
  "Bytes lost by the mirror": "tcp_mirror_lost_bytes",
  "Bytes missing": "tcp_missing_bytes",
};

export function TcpPanel({ streams, meanings }: { streams: Stream[]; meanings?: Record<string, string> }) {
  const rows = streams.filter((stream) => stream.decoding.tcp_connections);
  if (!rows.length) return null;
  return (
    <TablePanel<Stream>
      title="TCP"
      note="Since the start"
      rows={rows}
      columns={[
        streamColumn((stream) => stream),
        numberColumn("Flows", (stream) => stream.decoding.tcp_connections),
        numberColumn("Mirror copies", (stream) => stream.decoding.tcp_mirror_copies),
        ...Object.entries(TCP_FAULTS).map(([title, key]) =>
          faultColumn<Stream>(title, (stream) => stream.decoding[key] ?? 0, meanings?.[key]),
        ),
      ]}
    />
  );
}
