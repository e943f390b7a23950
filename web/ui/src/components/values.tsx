import type { ComponentChildren } from "preact";

import { ABSENT, exactDuration, roundDuration } from "../format/duration";
import { instantParts, zoneName } from "../format/instant";
import { useZone } from "../state/preferences";

const NEGATIVE = "Negative: the later step was stamped first, so the two clocks disagree.";

/** Rounded unless `exact`; the pointer always finds every digit. */
export function Duration({ ns, exact }: { ns: number | null | undefined; exact?: boolean }) {
  if (ns == null) return <span class="faint">{ABSENT}</span>;
  return (
    <span class={ns < 0 ? "figure negative" : "figure"} title={`${Math.round(ns)} ns${ns < 0 ? `. ${NEGATIVE}` : ""}`}>
      {exact ? exactDuration(ns) : roundDuration(ns)}
    </span>
  );
}

/** A hop's error bar: 0 on one clock, null where two clocks are involved and one does not state its error. */
export function ErrorBar({ ns }: { ns: number | null }) {
  if (ns === 0) return null;
  const title = ns === null ? "Two clocks, and one does not state its error" : "Two clocks: the sum of their errors";
  return (
    <span class="figure muted" title={title}>
      ± {ns === null ? "unknown" : exactDuration(ns)}
    </span>
  );
}

interface InstantProps {
  ns: string | bigint | null | undefined;
  dated?: boolean;
  /** For what people read by the second. The pointer still finds every digit. */
  seconds?: boolean;
}

export function Instant({ ns, dated = true, seconds }: InstantProps) {
  const zone = useZone();
  if (ns == null) return <span class="faint">{ABSENT}</span>;
  const { date, time, fraction } = instantParts(BigInt(ns), zone);
  return (
    <time class="figure" title={`${date} ${time} ${zoneName(BigInt(ns), zone)}, ${ns} ns since 1970`}>
      {dated && <span class="muted">{date} </span>}
      {time}
      {!seconds && Number(fraction) > 0 && <span class="muted">.{fraction}</span>}
    </time>
  );
}

/** Text from the wire, with its spaces, and unable to reorder what stands beside it. */
export const WireText = ({ text }: { text: string }) => <bdi class="wire-text">{text}</bdi>;

export const Stats = ({ children }: { children: ComponentChildren }) => <dl class="stats">{children}</dl>;

export function Stat({
  label,
  note,
  children,
}: {
  label: string;
  note?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <div class="stat">
      <dt>{label}</dt>
      <dd class="stat-value">{children}</dd>
      {note && <dd class="stat-note">{note}</dd>}
    </div>
  );
}
