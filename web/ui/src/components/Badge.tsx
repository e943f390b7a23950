import type { ComponentChildren } from "preact";

import { Icon } from "./Icon";

/** Each tone has its own shape as well as its colour. */
export type Tone = "ok" | "warning" | "bad" | "neutral";

export const Badge = ({ tone, title, children }: { tone: Tone; title?: string; children: ComponentChildren }) => (
  <span class={`badge ${tone}`} title={title}>
    {tone !== "neutral" && <Icon name={tone} />}
    {children}
  </span>
);

export const Coarse = () => (
  <Badge tone="warning" title="Stamped when the packet was polled, not when it arrived. A burst shares one time.">
    coarse
  </Badge>
);

export const Inferred = () => (
  <Badge
    tone="neutral"
    title="No ID links these steps. The later one is tied to the last event of its symbol before it."
  >
    inferred
  </Badge>
);
