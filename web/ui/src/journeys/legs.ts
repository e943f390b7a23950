// A journey as bars on a line of time.
import type { Hop, Journey } from "../api/types";

/** The time between two steps that were seen, with none seen between them. */
export interface Leg {
  /** The hop that it ends with. */
  hop: number;
  from: string;
  to: string;
  start: number;
  /** Negative where clocks disagree. */
  ns: number;
  /** It passes over a step that was not seen. */
  bridges: boolean;
  /** The sum of its hops' medians, if each has one. */
  typical: number | null;
  error_ns: number | null;
  coarse: boolean;
  inferred: boolean;
}

function sumOfMedians(hops: Hop[], expected: number): number | null {
  const medians = hops.flatMap((hop) => hop.latency.p50_ns ?? []);
  return medians.length === expected ? medians.reduce((a, b) => a + b, 0) : null;
}

export function legsOf({ steps }: Journey, typical: Hop[] = []): Leg[] {
  const seen = steps.flatMap((step, index) =>
    step.offset_ns === null ? [] : [{ ...step, index, at: step.offset_ns }],
  );
  return seen.slice(1).flatMap((step, before) => {
    const previous = seen[before];
    if (!previous) return [];
    const bridges = step.index - previous.index > 1;
    const oneClock = step.origin !== null && step.origin.clock === previous.origin?.clock;
    return {
      hop: step.index - 1,
      from: previous.name,
      to: step.name,
      start: previous.at,
      ns: step.at - previous.at,
      bridges,
      typical: sumOfMedians(typical.slice(previous.index, step.index), step.index - previous.index),
      error_ns: bridges ? (oneClock ? 0 : null) : step.error_ns,
      coarse: Boolean(step.origin?.coarse || previous.origin?.coarse),
      inferred: step.inferred,
    };
  });
}

export const excessOf = (leg: Leg) => (leg.typical === null ? null : leg.ns - leg.typical);

/** The leg that is furthest above its median, if any is above. */
export function culpritOf(legs: Leg[]): Leg | undefined {
  const over = legs.filter((leg) => (excessOf(leg) ?? 0) > 0);
  return over.sort((a, b) => (excessOf(b) ?? 0) - (excessOf(a) ?? 0))[0];
}

/** The earliest and latest offsets, which are not the first and last when a hop is negative. */
export function extentOf(legs: Leg[]): [number, number] {
  const ends = legs.map((leg) => leg.start + leg.ns);
  return [Math.min(0, ...ends), Math.max(1, ...ends)];
}

/** Where a bar from `start` for `ns` lies in a box that spans `extent`. */
export function barStyle([low, high]: [number, number], start: number, ns: number) {
  const percent = (length: number) => `${(length / (high - low)) * 100}%`;
  return { left: percent(Math.min(start, start + ns) - low), width: percent(Math.abs(ns)) };
}
