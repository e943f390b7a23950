import type { Journey } from "../api/types";
import { Badge, type Tone } from "../components/Badge";
import { words } from "../format/quantity";

const TONES: Record<Journey["status"], Tone> = { complete: "ok", partial: "warning", lost: "bad", filtered: "neutral" };

export const STATUSES = Object.keys(TONES) as Journey["status"][];

/** Says whose loss it was: only the last two are the traffic's own. */
export const REASONS: Record<string, string> = {
  tap_ring_full: "The application's tap ring was full, so a mark was dropped. The message itself may have been fine.",
  tap_datagram_lost: "A tap datagram was lost on its way here. The message itself may have been fine.",
  mirror_loss: "The mirror lost bytes that the peer acknowledged. The message itself may have been fine.",
  own_drop: "This appliance dropped packets, or was not watching, at that time. The message itself may have been fine.",
  clock_fault:
    "The clock of a tapped host was wrong, so its marks did not join. The message itself may have been fine.",
  capture_ended: "The capture ended before the timeout did. The next message may have come afterwards.",
  feed_gap: "The feed had a gap at that time.",
  no_reply: "No loss was seen in the tap, the mirror or this appliance: the next message did not come in time.",
};

export const StatusBadge = ({ journey }: { journey: Pick<Journey, "status" | "reason"> }) => (
  <Badge tone={TONES[journey.status]} title={REASONS[journey.reason ?? ""]}>
    {journey.status}
    {journey.reason && `: ${words(journey.reason)}`}
  </Badge>
);
