import type { Api } from "../api/types";
import type { Range } from "../state/period";

export interface Steps {
  /** The middle of each step's visible part, in ns after the start of the chart. */
  middles: number[];
  start: (index: number) => bigint;
  indexOf: (ns: bigint) => number;
}

/** Every step of an answer's period, so that those without data show as gaps. */
export function stepsOf(period: Api["Period"], shown: Range): Steps {
  const [from, step] = [BigInt(period.from), BigInt(period.step_ns)];
  const start = (index: number) => from + BigInt(index) * step;
  const visible = (ns: bigint) => Math.min(Math.max(Number(ns - shown.from), 0), Number(shown.to - shown.from));
  const length = Math.ceil(Number(BigInt(period.to) - from) / period.step_ns);
  return {
    middles: Array.from({ length }, (_, index) => (visible(start(index)) + visible(start(index + 1))) / 2),
    start,
    indexOf: (ns) => Math.round(Number(ns - from) / period.step_ns),
  };
}

/** The point at each step, after moving them all by `shift`. */
export function onSteps<Point extends { time: string }>(steps: Steps, points: Point[], shift = 0n) {
  const byIndex = new Map(points.map((point) => [steps.indexOf(BigInt(point.time) + shift), point]));
  return steps.middles.map((_, index) => byIndex.get(index));
}
