import type uPlot from "uplot";

import type { Ranged } from "../api/query";
import type { Api } from "../api/types";
import { exactDuration, roundDuration } from "../format/duration";
import { formatInstant } from "../format/instant";
import { count, plural } from "../format/quantity";
import { useZone } from "../state/preferences";
import { type Axis, type Band, latencyAxisOver, timeAxis } from "./axes";
import { NothingMeasured } from "./PercentileChart";
import { Plot } from "./Plot";
import { type Pointer, type Region, cssValue } from "./plotOptions";

type Heatmap = Ranged<Api["Heatmap"]>;

/** One journey, drawn over the cells. */
export interface Dot {
  time: bigint;
  ns: number;
  label: string;
  open: () => void;
}

const SHADES = 9;
const DOT_RADIUS = 3;
const DOT_REACH = 7;

const fullest = (heatmap: Heatmap) => heatmap.columns.reduce((most, column) => Math.max(most, ...column.counts), 1);

/** By logarithm, so that one outlier shows beside a million ordinary journeys. */
const shadeOf = (found: number, most: number) =>
  Math.round((Math.log(found) / Math.log(Math.max(most, 2))) * (SHADES - 1));

function painter(heatmap: Heatmap, dots: Dot[], x: Axis, y: Axis) {
  return (context: CanvasRenderingContext2D, area: uPlot.BBox) => {
    const clamp = (place: number) => Math.min(Math.max(place, -1), 2);
    const across = (ns: bigint) => Math.round(area.left + clamp(x.place(Number(ns - heatmap.range.from))) * area.width);
    const down = (ns: number) => Math.round(area.top + (1 - clamp(y.place(ns))) * area.height);
    const shades = Array.from({ length: SHADES }, (_, index) => cssValue(`--heat-${index}`));
    const edges = heatmap.edges_ns.map(down);
    const most = fullest(heatmap);
    for (const { time, counts } of heatmap.columns) {
      const left = across(BigInt(time));
      const width = Math.max(across(BigInt(time) + BigInt(heatmap.period.step_ns)) - left, 1);
      counts.forEach((found, row) => {
        if (!found) return;
        const [bottom = 0, top = 0] = edges.slice(row, row + 2);
        context.fillStyle = shades[shadeOf(found, most)] ?? "";
        context.fillRect(left, top, width, Math.max(bottom - top, 1));
      });
    }
    context.fillStyle = cssValue("--dot");
    context.strokeStyle = cssValue("--surface");
    context.lineWidth = devicePixelRatio;
    for (const dot of dots) {
      context.beginPath();
      context.arc(across(dot.time), down(dot.ns), DOT_RADIUS * devicePixelRatio, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    }
  };
}

function cellAt(heatmap: Heatmap, pointer: Pointer) {
  const at = heatmap.range.from + BigInt(Math.floor(pointer.x));
  const column = heatmap.columns.find(({ time }) => at >= BigInt(time) && at - BigInt(time) < heatmap.period.step_ns);
  const row = heatmap.edges_ns.findIndex((edge) => edge > pointer.y) - 1;
  const [low = 0, high = 0] = heatmap.edges_ns.slice(row, row + 2);
  const found = column?.counts[row];
  return column && found ? { time: BigInt(column.time), low, high, found } : undefined;
}

interface Props {
  heatmap: Heatmap;
  dots: Dot[];
  band: Band;
  height: number;
  onRegion: (region: Region) => void;
}

export function HeatmapChart({ heatmap, dots, band, height, onRegion }: Props) {
  const zone = useZone();
  if (!heatmap.columns.length) return <NothingMeasured />;
  const x = timeAxis(heatmap.range.from, heatmap.range.to, zone);
  const y = latencyAxisOver(heatmap.edges_ns, band);

  const dotAt = (pointer: Pointer) => {
    const distance = (dot: Dot) =>
      Math.hypot(
        (x.place(Number(dot.time - heatmap.range.from)) - x.place(pointer.x)) * pointer.width,
        (y.place(dot.ns) - y.place(pointer.y)) * pointer.height,
      );
    return dots.filter((dot) => distance(dot) <= DOT_REACH).sort((a, b) => distance(a) - distance(b))[0];
  };

  const describe = (pointer: Pointer) => {
    const [dot, cell] = [dotAt(pointer), cellAt(heatmap, pointer)];
    if (dot) return [<strong>{dot.label}</strong>, `${exactDuration(dot.ns)}. Click to open it.`];
    if (!cell) return null;
    return [
      <strong>{formatInstant(cell.time, zone)}</strong>,
      `${plural(cell.found, "journey")} from ${roundDuration(cell.low)} to ${roundDuration(cell.high)}`,
    ];
  };

  const paint = painter(heatmap, dots, x, y);
  const onClick = (pointer: Pointer) => dotAt(pointer)?.open();
  return (
    <>
      <Plot
        label="Latency heatmap"
        height={height}
        drawing={{ x, y, xs: [0, x.valueAt(1)], lines: [], paint, drag: "xy", onRegion, onClick }}
        describe={describe}
      />
      <div class="legend">
        <span>
          1 <span class="heat-scale" /> {count(fullest(heatmap))} in a cell
        </span>
        <span>
          <span class="swatch dot" /> listed journey
        </span>
      </div>
    </>
  );
}
