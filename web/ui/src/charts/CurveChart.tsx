import type { Api } from "../api/types";
import { roundDuration } from "../format/duration";
import { type Band, latencyAxisOver, percentileAxis } from "./axes";
import { LineChart } from "./LineChart";
import { NothingMeasured } from "./PercentileChart";
import type { Line, Region } from "./plotOptions";

type Curve = Api["Curve"];
type Point = Curve["points"][number];

/** The points that reach from at or below one value to at or above another. */
function spanning(
  points: Point[],
  valueOf: (point: Point) => number,
  [low = -Infinity, high = Infinity]: Band,
): Point[] {
  const first = Math.max(points.filter((point) => valueOf(point) <= low).length - 1, 0);
  const last = points.filter((point) => valueOf(point) < high).length;
  return points.slice(first, Math.max(last, first + 1) + 1);
}

const latencyOf = (point: Point) => point.latency_ns;

interface Props {
  curve: Curve;
  other?: Curve;
  band: Band;
  height: number;
  onBand: (band: [number, number]) => void;
}

/** Latency by percentile. A drag in either direction picks a band of latencies. */
export function CurveChart({ curve, other, band, height, onBand }: Props) {
  if (!curve.count) return <NothingMeasured />;
  const all = curve.points.filter((point) => point.percentile < 100);
  const inBand = spanning(all, latencyOf, band);
  const points = inBand.length > 1 ? inBand : all.slice(-2);
  const xs = points.map((point) => point.percentile);
  const lines: Line[] = [{ label: "this period", colour: "--line-p50", values: points.map(latencyOf) }];
  if (other?.count) {
    const values = xs.map((x) => other.points.find((point) => point.percentile === x)?.latency_ns ?? null);
    lines.push({ label: "other period", colour: "--line-p99", dashed: true, values });
  }
  const onRegion = ({ x, y }: Region) => {
    const picked = x && spanning(curve.points, (point) => point.percentile, x).map(latencyOf);
    // Percentiles are within 0.5%, so the band is widened by as much to hold the journeys at its ends.
    const widened = (ns: number, way: number) => ns + way * Math.abs(ns) * 0.005;
    if (y) onBand(y);
    else if (picked) onBand([widened(Math.min(...picked), -1), widened(Math.max(...picked), 1)]);
  };
  return (
    <LineChart
      label="Percentile curve"
      height={height}
      x={percentileAxis(xs[0] ?? 0, xs.at(-1) ?? 0)}
      y={latencyAxisOver}
      xs={xs}
      lines={lines}
      formatX={(percentile) => `p${Number(percentile.toFixed(3))}`}
      formatY={roundDuration}
      drag="xy"
      onRegion={onRegion}
    />
  );
}
