import type { Ranged } from "../api/query";
import type { Api } from "../api/types";
import { Empty } from "../components/Notice";
import { roundDuration } from "../format/duration";
import { formatInstant } from "../format/instant";
import { useZone } from "../state/preferences";
import { type Band, latencyAxisOver, timeAxis } from "./axes";
import { LineChart } from "./LineChart";
import type { Line, Region } from "./plotOptions";
import { onSteps, stepsOf } from "./steps";

type Series = Ranged<Api["Series"]>;

const PERCENTILES = [
  ["max_ns", "max", "--line-max"],
  ["p999_ns", "p99.9", "--line-p999"],
  ["p99_ns", "p99", "--line-p99"],
  ["p90_ns", "p90", "--line-p90"],
  ["p50_ns", "p50", "--line-p50"],
] as const;

export const NothingMeasured = () => (
  <Empty title="Nothing was measured in this period">Choose a longer period, or clear a filter.</Empty>
);

interface Props {
  series: Series;
  /** Laid over it, start on start. */
  other?: Series;
  band?: Band;
  height: number;
  /** Only the median, p99 and the maximum. */
  brief?: boolean;
  onRegion: (region: Region) => void;
}

export function PercentileChart({ series, other, band, height, brief, onRegion }: Props) {
  const zone = useZone();
  if (!series.points.length && !other?.points.length) return <NothingMeasured />;
  const steps = stepsOf(series.period, series.range);
  const linesOf = (source: Series, shown: (label: string) => boolean): Line[] => {
    const points = onSteps(steps, source.points, series.range.from - source.range.from);
    return PERCENTILES.filter(([, label]) => shown(label)).map(([key, label, colour]) => ({
      label: source === series ? label : `${label}, other period`,
      colour,
      dashed: source !== series,
      values: points.map((point) => point?.latency[key] ?? null),
    }));
  };
  const main = (label: string) => label === "p50" || label === "p99";
  return (
    <LineChart
      label="Percentiles over time"
      height={height}
      x={timeAxis(series.range.from, series.range.to, zone)}
      y={(values) => latencyAxisOver(values, band)}
      xs={steps.middles}
      lines={[
        ...linesOf(series, (label) => !brief || main(label) || label === "max"),
        ...(other ? linesOf(other, main) : []),
      ]}
      formatX={(_, index) => formatInstant(steps.start(index), zone)}
      formatY={roundDuration}
      drag={brief ? "x" : "xy"}
      onRegion={onRegion}
    />
  );
}
