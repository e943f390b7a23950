import type { Clock } from "../api/types";
import { exactDuration, signed } from "../format/duration";

/** Where causality puts a host's clock against the wire's. */
export function describeOffset({ low_ns, high_ns }: Pick<Clock, "low_ns" | "high_ns">, format = exactDuration): string {
  const text = (ns: number) => signed(ns, format);
  if (low_ns === null) return high_ns === null ? "no bounds yet" : `at most ${text(high_ns)}`;
  if (high_ns === null) return `at least ${text(low_ns)}`;
  return low_ns > high_ns ? "no offset fits" : `${text(low_ns)} to ${text(high_ns)}`;
}
