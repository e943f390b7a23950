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

type LineRow = Stream["lines"][number] & { stream: Stream };

function leadColumn(title: string, key: "min_ns" | "p50_ns" | "p99_ns" | "max_ns"): Column<LineRow> {
  const value = (line: LineRow) => (line.name === line.stream.lines[0]?.name ? null : line.lead[key]);
  const format = key === "min_ns" || key === "max_ns" ? exactDuration : undefined;
  const show = (line: LineRow) => {
    const ns = value(line);
    return ns === null ? <span class="faint">{ABSENT}</span> : <span class="figure">{signed(ns, format)}</span>;
  };
  return { ...durationColumn(title, value), show };
}

export function LinesPanel({ streams }: { streams: Stream[] }) {
  const rows = streams
    .filter(({ lines }) => lines.length > 1)
    .flatMap((stream) => stream.lines.map((line) => ({ ...line, stream })));
  if (!rows.length) return null;
  return (
    <TablePanel<LineRow>
      title="A/B lines"
      note="A positive lead means that the line is ahead of its stream's first line"
      rows={rows}
      columns={[
        streamColumn((line) => line.stream),
        textColumn("Line", (line) => line.name),
        {
          title: "Win rate",
          value: (line) => line.win_rate,
          show: (line) => (line.win_rate === null ? ABSENT : <Share share={line.win_rate} />),
        },
        numberColumn("Brought first", (line) => line.counters.first),
        faultColumn("Gaps", (line) => line.counters.gaps ?? 0),
        faultColumn("Missing", (line) => line.counters.missing ?? 0),
        leadColumn("Lead min", "min_ns"),
        leadColumn("Lead p50", "p50_ns"),
        leadColumn("Lead p99", "p99_ns"),
        leadColumn("Lead max", "max_ns"),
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
    note="The most that any sliding window held"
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
