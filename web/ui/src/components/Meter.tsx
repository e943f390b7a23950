import { percent } from "../format/quantity";

/** A share, as a bar. The figure itself must stand beside it. */
export const Meter = ({ share, colour = "var(--accent)" }: { share: number; colour?: string }) => (
  <span class="meter" aria-hidden="true">
    <span style={{ width: `${Math.min(Math.max(share || 0, 0), 1) * 100}%`, background: colour }} />
  </span>
);

export const Share = ({ share, colour }: { share: number; colour?: string }) => (
  <span class="inline share">
    <span class="figure">{percent(share)}</span>
    <Meter share={share} colour={colour} />
  </span>
);
