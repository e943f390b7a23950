import type { Origin } from "../api/types";

/** "host / process / thread", or the wire. */
export function placeOf(origin: Origin): string | undefined {
  if (!origin) return undefined;
  return origin.host === null ? "wire" : [origin.host, origin.process, origin.thread].filter(Boolean).join(" / ");
}
