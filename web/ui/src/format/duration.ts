export const SECOND = 1e9;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** What a cell shows where nothing was measured. */
export const ABSENT = "–";

const MINUS = "−";
const UNITS = ["ns", "µs", "ms", "s"];

const signOf = (ns: number) => (ns < 0 ? MINUS : "");

/** Every digit, in the largest unit that fits: 35071 is "35.071 µs". */
export function exactDuration(ns: number): string {
  const digits = BigInt(Math.round(Math.abs(ns))).toString();
  const unit = Math.min(Math.floor((digits.length - 1) / 3), UNITS.length - 1);
  const point = digits.length - 3 * unit;
  return `${signOf(Math.round(ns))}${digits.slice(0, point)}${unit ? "." : ""}${digits.slice(point)} ${UNITS[unit]}`;
}

/** Three figures, for percentiles and means: 35071 is "35.1 µs". */
export function roundDuration(ns: number): string {
  const size = Math.round(Math.abs(ns));
  if (size < 1000) return exactDuration(ns);
  const rounded = Number(size.toPrecision(3));
  if (rounded >= 1000 * SECOND) return `${signOf(ns)}${Math.round(size / SECOND)} s`;
  const unit = rounded >= SECOND ? 3 : rounded >= 1e6 ? 2 : 1;
  return `${signOf(ns)}${(rounded / 1000 ** unit).toPrecision(3)} ${UNITS[unit]}`;
}

/** Every digit but trailing zeros, for axes and thresholds: 50000 is "50 µs". */
export const plainDuration = (ns: number) =>
  exactDuration(ns)
    .replace(/(\.\d*?)0+ /, "$1 ")
    .replace(". ", " ");

/** A difference, with its sign. */
export const signed = (ns: number, format = roundDuration) => (ns > 0 ? "+" : "") + format(ns);

const SPANS = [
  [DAY, "d"],
  [HOUR, "h"],
  [MINUTE, "min"],
  [SECOND, "s"],
] as const;

/** A period as people say it: "2 h 5 min". */
export function span(ns: number): string {
  const index = SPANS.findIndex(([size]) => ns >= size);
  const [large, small] = [SPANS[index], SPANS[index + 1]];
  if (!large || !small) return plainDuration(Number(ns.toPrecision(3)));
  const rest = Math.floor((ns % large[0]) / small[0]);
  return `${Math.floor(ns / large[0])} ${large[1]}${rest ? ` ${rest} ${small[1]}` : ""}`;
}

const SUFFIXES: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };

/** Reads a period as URLs write it, such as "15m". */
export function parseSpan(text: string | undefined): number | undefined {
  const [, count, suffix = ""] = /^([1-9]\d{0,4})([smhd])$/.exec(text ?? "") ?? [];
  const unit = SUFFIXES[suffix];
  return unit && Number(count) * unit;
}
