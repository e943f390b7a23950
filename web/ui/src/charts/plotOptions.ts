import type uPlot from "uplot";

import type { Axis } from "./axes";

export interface Line {
  label: string;
  /** The name of a CSS variable. */
  colour: string;
  dashed?: boolean;
  values: (number | null)[];
}

/** What a drag covered, in the axes' values. A side that it did not narrow is absent. */
export interface Region {
  x?: [number, number];
  y?: [number, number];
}

export interface Pointer {
  x: number;
  y: number;
  /** The nearest of `xs`. */
  index: number;
  left: number;
  top: number;
  /** Of the plot's area. */
  width: number;
  height: number;
}

export interface Drawing {
  x: Axis;
  y: Axis;
  xs: number[];
  lines: Line[];
  /** Draws beneath the lines, given the plot's area in device pixels. */
  paint?: (context: CanvasRenderingContext2D, area: uPlot.BBox) => void;
  drag: "x" | "xy";
  onRegion: (region: Region) => void;
  onClick?: (pointer: Pointer) => void;
}

export const cssValue = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** uPlot sees only places from 0 to 1; the axes give them their meaning. */
export function plotData({ x, y, xs, lines }: Drawing): uPlot.AlignedData {
  const places = lines.map((line) => line.values.map((value) => (value === null ? null : y.place(value))));
  return [xs.map(x.place), ...(lines.length ? places : [xs.map(() => null)])];
}

function axisOptions(axis: () => Axis, side: "width" | "height", size: number): uPlot.Axis {
  const ticks = (plot: uPlot) => axis().ticks(plot.bbox[side] / devicePixelRatio);
  return {
    size: () => axis().room ?? size,
    gap: 6,
    font: `11px ${cssValue("--sans")}`,
    stroke: cssValue("--muted"),
    grid: { stroke: cssValue("--grid"), width: 1 },
    ticks: { show: false },
    splits: (plot) => ticks(plot).map((tick) => axis().place(tick.value)),
    values: (plot) => ticks(plot).map((tick) => tick.label),
  };
}

/** A value with a gap on both sides would draw no line at all. */
function lonePoints(plot: uPlot, series: number): number[] {
  const values = Array.from<number | null | undefined>(plot.data[series] ?? []);
  return values.flatMap((value, at) => (value != null && values[at - 1] == null && values[at + 1] == null ? [at] : []));
}

function seriesOptions(line: Line): uPlot.Series {
  const colour = cssValue(line.colour);
  return {
    stroke: colour,
    width: line.dashed ? 1.25 : 1.75,
    dash: line.dashed ? [5, 4] : undefined,
    points: { show: false, size: 5, fill: colour, filter: lonePoints },
  };
}

const SMALLEST_DRAG = 4;

function selectedRegion(plot: uPlot, { x, y }: Drawing): Region | undefined {
  const { left, top, width, height } = plot.select;
  if (width < SMALLEST_DRAG || height < SMALLEST_DRAG) return undefined;
  const across = (pixel: number) => x.valueAt(plot.posToVal(pixel, "x"));
  const up = (pixel: number) => y.valueAt(plot.posToVal(pixel, "y"));
  return {
    x: width < plot.over.clientWidth - 1 ? [across(left), across(left + width)] : undefined,
    y: height < plot.over.clientHeight - 1 ? [up(top + height), up(top)] : undefined,
  };
}

function pointerOf(plot: uPlot, { x, y }: Drawing): Pointer | undefined {
  const { left = -1, top = -1, idx } = plot.cursor;
  if (left < 0 || top < 0) return undefined;
  return {
    x: x.valueAt(plot.posToVal(left, "x")),
    y: y.valueAt(plot.posToVal(top, "y")),
    index: idx ?? 0,
    left: left + plot.over.offsetLeft,
    top: top + plot.over.offsetTop,
    width: plot.over.clientWidth,
    height: plot.over.clientHeight,
  };
}

/** `latest` is asked at every use, so that live data does not rebuild the chart under a drag. */
export function plotOptions(
  latest: () => Drawing,
  onPointer: (pointer: Pointer | undefined) => void,
): Omit<uPlot.Options, "width" | "height"> {
  const finishDrag = (plot: uPlot) => {
    const region = selectedRegion(plot, latest());
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (region) latest().onRegion(region);
  };
  const listenForClicks = (plot: uPlot) =>
    plot.over.addEventListener("click", () => {
      const pointer = pointerOf(plot, latest());
      if (pointer) latest().onClick?.(pointer);
    });
  const paint = (plot: uPlot) => {
    plot.ctx.save();
    plot.ctx.beginPath();
    plot.ctx.rect(plot.bbox.left, plot.bbox.top, plot.bbox.width, plot.bbox.height);
    plot.ctx.clip();
    latest().paint?.(plot.ctx, plot.bbox);
    plot.ctx.restore();
  };
  return {
    padding: [8, 28, 0, 0],
    legend: { show: false },
    scales: { x: { time: false, range: () => [0, 1] }, y: { range: () => [0, 1] } },
    axes: [axisOptions(() => latest().x, "width", 26), axisOptions(() => latest().y, "height", 72)],
    // With no series at all, uPlot would have no vertical scale.
    series: [{}, ...(latest().lines.length ? latest().lines.map(seriesOptions) : [{}])],
    cursor: {
      points: { show: false },
      y: latest().drag === "xy",
      drag: { x: true, y: latest().drag === "xy", uni: 16, setScale: false },
    },
    hooks: {
      init: [listenForClicks],
      setSelect: [finishDrag],
      setCursor: [(plot) => onPointer(pointerOf(plot, latest()))],
      drawAxes: [paint],
    },
  };
}
