import { DAY, HOUR, MINUTE, SECOND, plainDuration } from "../format/duration";
import { type Zone, ceilTo, instantParts, zoneOffset } from "../format/instant";

export interface Tick {
  value: number;
  label: string;
}

/** Maps values to places along a chart's side, from 0 to 1. */
export interface Axis {
  place: (value: number) => number;
  valueAt: (place: number) => number;
  ticks: (pixels: number) => Tick[];
  /** Pixels for its labels, where they need more than usual. */
  room?: number;
}

type Mapping = (value: number) => number;
const same: Mapping = (value) => value;

function stretch(low: number, high: number, bend = same, unbend = same) {
  const [start, length] = [bend(low), bend(high) - bend(low)];
  return {
    place: (value: number) => (bend(value) - start) / length,
    valueAt: (place: number) => unbend(start + place * length),
  };
}

function roundStep(least: number): number {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
}

function evenValues(low: number, high: number, most: number): number[] {
  const step = roundStep(Math.max(1, (high - low) / Math.max(most, 5)));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

export function linearAxis(low: number, high: number, format: (value: number) => string, gap = 44): Axis {
  const top = Math.max(high, low + 1);
  return {
    ...stretch(low, top),
    ticks: (pixels) => evenValues(low, top, pixels / gap).map((value) => ({ value, label: format(value) })),
  };
}

const TICK_GAP = 22;

/** Zero, then powers of ten, then their fives, twos and threes, for as long as there is room. */
function logarithmicValues(place: Mapping, pixels: number, smallest: number): number[] {
  const powers = Array.from({ length: 16 }, (_, index) => 10 ** (15 - index)).filter((power) => power >= smallest);
  const chosen: number[] = [];
  for (const factor of [0, 1, 5, 2, 3]) {
    for (const value of powers.flatMap((power) => [factor * power, -factor * power])) {
      const crowded = chosen.some((other) => Math.abs(place(other) - place(value)) * pixels < TICK_GAP);
      if (place(value) >= 0 && place(value) <= 1 && !crowded) chosen.push(value);
    }
  }
  return chosen.sort((a, b) => a - b);
}

/** Logarithmic over a wide range and linear over a narrow one. Zero and negative latencies have their place. */
export function latencyAxis(least: number, most: number): Axis {
  const size = Math.max(Math.abs(least), Math.abs(most));
  if (most - least <= size * 0.7) {
    const margin = Math.max((most - least) * 0.08, size * 0.02, 1);
    return linearAxis(least - margin, most + margin, plainDuration);
  }
  const knee = least > 0 ? least / 10 : Math.max(1, size / 100);
  const bend: Mapping = (value) => Math.asinh(value / knee);
  const unbend: Mapping = (value) => Math.sinh(value) * knee;
  const margin = (bend(most) - bend(least)) * 0.04;
  const scale = stretch(unbend(bend(least) - margin), unbend(bend(most) + margin), bend, unbend);
  return {
    ...scale,
    ticks: (pixels) =>
      logarithmicValues(scale.place, pixels, knee).map((value) => ({ value, label: plainDuration(value) })),
  };
}

/** The least and greatest latency to show. An open end follows the data. */
export type Band = [number | undefined, number | undefined];

export function latencyAxisOver(values: (number | null)[], [least, most]: Band = [undefined, undefined]): Axis {
  const known = values.filter((value) => value !== null);
  const low = least ?? known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  return latencyAxis(low, Math.max(low, most ?? known.reduce((a, b) => Math.max(a, b), low)));
}

/** Each further nine takes the same room. */
export function percentileAxis(low: number, high: number): Axis {
  const scale = stretch(
    low,
    high,
    (percentile) => -Math.log10(1 - percentile / 100),
    (nines) => 100 * (1 - 10 ** -nines),
  );
  const usual = [0, 50, 90, 99, 99.9, 99.99].filter((value) => value >= low && value <= high);
  const values = usual.length > 2 ? usual : [0, 0.25, 0.5, 0.75, 1].map(scale.valueAt);
  const hasRoom = (pixels: number) => (value: number, index: number) =>
    index > 0 || (scale.place(values[1] ?? high) - scale.place(value)) * pixels > TICK_GAP * 1.3;
  const tick = (value: number) => ({ value, label: `${Number(value.toFixed(3))}%` });
  return { ...scale, ticks: (pixels) => values.filter(hasRoom(pixels)).map(tick) };
}

const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((factor) => [factor * SECOND, factor * MINUTE]),
  ...[1, 2, 3, 6, 12].map((factor) => factor * HOUR),
].sort((a, b) => a - b);

function timeStep(least: number): number {
  if (least < SECOND / 2) return roundStep(Math.max(least, 1));
  return TIME_STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
}

function timeLabel(ns: bigint, step: number, zone: Zone): string {
  const { date, time, fraction } = instantParts(ns, zone);
  if (step < SECOND) return `${time}.${fraction.slice(0, 10 - String(step).length)}`;
  if (step < MINUTE) return time;
  return step >= DAY || time === "00:00:00" ? date : time.slice(0, 5);
}

/** Its values are nanoseconds after `from`, which a Number can hold. */
export function timeAxis(from: bigint, to: bigint, zone: Zone): Axis {
  const length = Number(to - from);
  const ticks = (pixels: number) => {
    const step = timeStep((length * (length < 1e7 ? 150 : 96)) / pixels);
    const offset = zoneOffset(from, zone);
    const found: Tick[] = [];
    for (let ns = ceilTo(from + offset, BigInt(step)) - offset; ns <= to; ns += BigInt(step)) {
      found.push({ value: Number(ns - from), label: timeLabel(ns, step, zone) });
    }
    return found;
  };
  return { ...stretch(0, length), ticks };
}

/** Linear, and always with zero in view. */
export function offsetAxis(values: (number | null)[]): Axis {
  const low = values.reduce<number>((least, value) => Math.min(least, value ?? 0), 0);
  const high = values.reduce<number>((most, value) => Math.max(most, value ?? 0), 0);
  const margin = Math.max((high - low) * 0.12, 1);
  return linearAxis(low - margin, high + margin, plainDuration, 26);
}
