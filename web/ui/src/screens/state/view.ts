import type { Range } from "../../state/period";

/** The width of the drawing, in its own units. */
export const STEPS = 1000;
const SHORTEST_NS = 10n;

const lengthOf = ({ from, to }: Range) => Number(to - from);

export const stepOf = (range: Range) => BigInt(Math.ceil(lengthOf(range) / STEPS));
export const shareOf = (range: Range, ns: bigint | string) => Number(BigInt(ns) - range.from) / lengthOf(range);
export const timeAt = (range: Range, share: number) => range.from + BigInt(Math.round(lengthOf(range) * share));

/** From one share of the range to another, moved and cut to lie within `whole`. */
export function partOf(range: Range, left: number, right: number, whole: Range): Range {
  let from = timeAt(range, left);
  const length = timeAt(range, right) - from > SHORTEST_NS ? timeAt(range, right) - from : SHORTEST_NS;
  if (from + length > whole.to) from = whole.to - length;
  if (from < whole.from) from = whole.from;
  return { from, to: from + length < whole.to ? from + length : whole.to };
}
