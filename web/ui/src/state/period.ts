// The stretch of time that a screen shows: from=NS&to=NS, or last=15m, or by default the latest data.
import { live } from "../api/live";
import { MINUTE, parseSpan } from "../format/duration";
import { ONE_SECOND, ceilTo, floorTo, parseNanoseconds } from "../format/instant";
import { type ParamChanges, type Params, useRoute } from "./route";

export interface Range {
  from: bigint;
  to: bigint;
}

export interface Period {
  fixed?: Range;
  /** Nanoseconds before the end of the data. */
  last?: number;
  /** With neither: no more than half of the data, so that the period before has some too. */
  half?: boolean;
  /** Moves it back by this long, or by its own length. */
  shift?: bigint | "length";
  /** Moves it to start at this instant. */
  start?: bigint;
}

const USUAL = BigInt(15 * MINUTE);
const SHORTEST_USUAL = 30n * ONE_SECOND;

export function periodOf(params: Params): Period {
  const [from, to] = [parseNanoseconds(params.from), parseNanoseconds(params.to)];
  return from !== undefined && to !== undefined && from < to
    ? { fixed: { from, to } }
    : { last: parseSpan(params.last) };
}

export const usePeriod = () => periodOf(useRoute().params);

/** All of a replay; live, up to 15 minutes, but no more than there is data for. */
function latestRange({ last, half }: Period): Range {
  const figures = live.value;
  const end = ceilTo(BigInt(figures?.end ?? 0), ONE_SECOND);
  if (last) return { from: end - BigInt(last), to: end };
  const recorded = end - BigInt(figures?.span?.from ?? end);
  if (half && recorded > ONE_SECOND) {
    const length = floorTo(recorded / 2n, ONE_SECOND);
    return { from: end - (figures?.state === "live" && length > USUAL ? USUAL : length), to: end };
  }
  if (figures?.state !== "live" && recorded > 0n) return { from: end - recorded, to: end };
  return { from: end - (recorded > USUAL ? USUAL : recorded < SHORTEST_USUAL ? SHORTEST_USUAL : recorded), to: end };
}

export function rangeOf({ fixed, shift = 0n, start, ...moving }: Period): Range {
  const { from, to } = fixed ?? latestRange(moving);
  if (start !== undefined) return { from: start, to: start + to - from };
  const back = shift === "length" ? ceilTo(to - from, ONE_SECOND) : shift;
  const notBefore1970 = (ns: bigint, least: bigint) => (ns < least ? least : ns);
  return { from: notBefore1970(from - back, 0n), to: notBefore1970(to - back, 1n) };
}

export const rangeParams = ({ from, to }: Range): ParamChanges => ({
  from: from < 0n ? 0n : from,
  to,
  last: undefined,
});

/** The part of `range` between two offsets. Wide parts snap outwards to whole seconds, as the histograms do. */
export function partOf(range: Range, [left, right]: [number, number]): Range {
  const grain =
    right - left >= 3e9 ? ONE_SECOND : 10n ** BigInt(Math.max(0, String(Math.round(right - left)).length - 3));
  const from = floorTo(range.from + BigInt(Math.floor(left)), grain);
  const to = ceilTo(range.from + BigInt(Math.ceil(right)), grain);
  return { from, to: to > from ? to : from + 1n };
}

/** Whole seconds on both sides of something. */
export function around(begin: string, end: string, seconds: bigint): Range {
  const margin = seconds * ONE_SECOND;
  return { from: floorTo(BigInt(begin), ONE_SECOND) - margin, to: ceilTo(BigInt(end), ONE_SECOND) + margin };
}
