import type { Interval, StateValue } from "../../api/rpc";
import { ABSENT } from "../../format/duration";
import type { Range } from "../../state/period";
import { STEPS, shareOf } from "./view";

interface Props {
  name: string;
  range: Range;
  intervals: Interval[];
}

const COLOURS = 7;
/** Of intervals too short to tell apart. */
const MERGED_COLOUR = 7;
/** A bar of this share of the width has room for its value. */
const LABELLED = 0.04;

export const spell = (value: StateValue | undefined) => value?.toString() ?? ABSENT;

const colourOf = (value: StateValue) =>
  Array.from(spell(value)).reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 9973, 0) % COLOURS;

const edgesOf = (range: Range, { begin, end }: Interval) => [shareOf(range, begin), shareOf(range, end)] as const;

function Bars({ range, intervals }: Props) {
  const paths = new Map<number, string>();
  const labels = [];
  for (const interval of intervals.filter(({ value, count }) => value !== null || count)) {
    const [left, right] = edgesOf(range, interval);
    const colour = interval.count ? MERGED_COLOUR : colourOf(interval.value);
    const width = Math.max((right - left) * STEPS, 0.5);
    paths.set(colour, `${paths.get(colour) ?? ""}M${left * STEPS} 0h${width}v1h${-width}z`);
    const place = { left: `${left * 100}%`, width: `${(right - left) * 100}%` };
    if (right - left >= LABELLED) labels.push(<bdi style={place}>{spell(interval.value)}</bdi>);
  }
  // The merged ones last: beneath the bar that follows, a flurry of changes would look like none.
  const inOrder = [...paths].sort(([a], [b]) => a - b);
  return (
    <div role="cell" class="state-track bars">
      <svg viewBox={`0 0 ${STEPS} 1`} preserveAspectRatio="none">
        {inOrder.map(([colour, path]) => (
          <path key={colour} d={path} fill={`var(--hop-${colour})`} />
        ))}
      </svg>
      {labels}
    </div>
  );
}

const numbersOf = ({ value, min, max }: Interval) => [value, min, max].filter((one) => typeof one === "number");

function Curve({ range, intervals }: Props) {
  const numbers = intervals.flatMap(numbersOf);
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const height = (value: number) => (high > low ? (high - value) / (high - low) : 0.5);
  const strokes = intervals.map((interval, index) => {
    const [left, right] = edgesOf(range, interval);
    const [first, ...others] = numbersOf(interval).map(height);
    if (first === undefined) return "";
    const before = intervals[index - 1];
    const start = before && numbersOf(before).length ? "L" : "M";
    return `${start}${left * STEPS} ${first}${others.map((other) => `V${other}`).join("")}H${right * STEPS}`;
  });
  return (
    <div role="cell" class="state-track curve">
      <svg viewBox={`0 0 ${STEPS} 1`} preserveAspectRatio="none">
        <path d={strokes.join("")} />
      </svg>
      <bdi class="figure muted">{high > low ? `${low} to ${high}` : `always ${low}`}</bdi>
    </div>
  );
}

/** A number that only names something, such as a thread's, has no height. */
export function Track(props: Props) {
  const isQuantity =
    !/([/_]|^)[tp]?id$/i.test(props.name) &&
    props.intervals.some((interval) => numbersOf(interval).length) &&
    props.intervals.every(({ value }) => typeof value !== "string");
  return isQuantity ? <Curve {...props} /> : <Bars {...props} />;
}
