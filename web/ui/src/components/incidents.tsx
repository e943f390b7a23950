import type { Incident } from "../api/types";
import { ABSENT } from "../format/duration";
import { bitRate, count, plural, sum } from "../format/quantity";
import { Coarse } from "./Badge";
import { type Column, durationColumn, instantColumn, textColumn } from "./columns";

const amount = (noun: string) => (incident: Incident) => plural(incident.count, noun);
const sequenceNumbers = (incident: Incident) =>
  `${plural(incident.count, "sequence number")} ${incident.incidents > 1 ? "in all" : `from ${incident.first}`}`;
const nothing = () => "";

export const INCIDENT_KINDS: Record<Incident["kind"], { name: string; size: (incident: Incident) => string }> = {
  feed_gap: { name: "Feed gap", size: sequenceNumbers },
  restart: { name: "Sequence restart", size: (incident) => (incident.incidents > 1 ? "" : `at ${incident.first}`) },
  stale: { name: "Stale feed", size: nothing },
  microburst: { name: "Microburst", size: (incident) => bitRate(incident.count) },
  retransmission: { name: "TCP retransmission", size: amount("byte") },
  zero_window: { name: "TCP zero window", size: nothing },
  reset: { name: "TCP reset", size: nothing },
  mirror_loss: { name: "Mirror loss", size: amount("byte") },
  tap_ring_full: { name: "Tap ring full", size: amount("mark") },
  tap_datagram_lost: { name: "Tap datagram lost", size: amount("datagram") },
  own_drop: { name: "Dropped by this appliance", size: (incident) => count(incident.count) },
};

/** A gap that names a line is that line's alone: another may have brought the messages. */
export function incidentName({ kind, line, channel }: Incident): string {
  if (kind === "stale" && channel !== null) return "Stale channel";
  return kind === "feed_gap" && line !== null ? "Gap on a line" : INCIDENT_KINDS[kind].name;
}

/** A summarised incident shows how many it stands for. */
export const incidentTitle = (incident: Incident) =>
  incidentName(incident) + (incident.incidents > 1 ? ` × ${count(incident.incidents)}` : "");

/** Such as "The newest 200 of 1,395", with a summarised incident as the number that it stands for. */
export function describeListed(listed: Incident[], total: number): string {
  const shown = sum(listed.map((incident) => incident.incidents));
  return shown < total ? `The newest ${count(shown)} of ${count(total)}` : plural(total, "incident");
}

const after = (incident: Incident, ns: string | null) =>
  ns === null ? null : Number(BigInt(ns) - BigInt(incident.begin));

export const incidentColumns = (isCoarse: (stream: string | null) => boolean): Column<Incident>[] => [
  instantColumn("Began", (incident) => incident.begin),
  {
    ...textColumn("Kind", (incident) => incident.kind, incidentTitle),
    exports: { kind: (incident) => incident.kind, incidents: (incident) => incident.incidents },
  },
  textColumn(
    "Stream",
    (incident) => incident.stream,
    ({ stream }) => (
      <span class="inline">
        {stream ?? ABSENT} {isCoarse(stream) && <Coarse />}
      </span>
    ),
  ),
  textColumn("Channel", (incident) => incident.channel),
  textColumn("Line", (incident) => incident.line),
  {
    title: "Size",
    value: (incident) => incident.count,
    show: (incident) => INCIDENT_KINDS[incident.kind].size(incident),
    exports: { first: (incident) => incident.first, count: (incident) => incident.count },
  },
  durationColumn("Lasted", (incident) => after(incident, incident.end) || null, true),
  durationColumn("Filled after", (incident) => after(incident, incident.filled), true),
];
