// What the address asks of the path screen.
import type { PathConfig } from "../../api/types";
import type { Band } from "../../charts/axes";
import type { Region } from "../../charts/plotOptions";
import { hopName, hopsOf } from "../../components/hops";
import { parseSpan } from "../../format/duration";
import { parseNanoseconds } from "../../format/instant";
import { type Period, type Range, partOf, periodOf, rangeParams } from "../../state/period";
import { type Params, change, numberParam } from "../../state/route";

export interface View {
  path: PathConfig;
  period: Period;
  /** The period laid over it. */
  other?: Period;
  /** As the API writes it. */
  hop: string;
  hopTitle: string;
  where: string[];
  band: Band;
  /** The URL parts of one of the path's questions. */
  about: (question: string) => string[];
}

export const filterParam = (dimension: string) => `where.${dimension}`;

/** compare=previous, a span such as 1d, or the instant at which the other period starts. */
function otherPeriod(period: Period, compare: string | undefined): Period | undefined {
  if (compare === "previous") return { ...period, shift: "length" };
  const [back, start] = [parseSpan(compare), parseNanoseconds(compare)];
  if (back) return { ...period, shift: BigInt(back) };
  return start === undefined ? undefined : { ...period, start };
}

export function viewOf(path: PathConfig, params: Params): View {
  const period = periodOf(params);
  const chosen = params.hop ? hopsOf(path.steps)[Number(params.hop)] : undefined;
  return {
    path,
    period,
    other: otherPeriod(period, params.compare),
    hop: chosen ? String(Number(params.hop)) : "total",
    hopTitle: chosen ? hopName(chosen) : "total",
    where: path.dimensions.flatMap((name) => {
      const value = params[filterParam(name)];
      return value === undefined ? [] : `${name}=${value}`;
    }),
    band: [numberParam(params.min), numberParam(params.max)],
    about: (question) => ["paths", path.name, question],
  };
}

export const NO_BAND = { min: undefined, max: undefined };

const bandParams = ([least, most]: [number, number]) => ({ min: Math.floor(least), max: Math.ceil(most) });

/** A drag also stops the period from moving on, so that what was picked stays in view. */
export function zoomTo(range: Range, { x, y }: Region): void {
  change({ ...rangeParams(x ? partOf(range, x) : range), ...(y && bandParams(y)) });
}
