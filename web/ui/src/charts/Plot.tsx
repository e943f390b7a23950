import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";

import { useTheme } from "../state/preferences";
import { type Drawing, type Pointer, plotData, plotOptions } from "./plotOptions";

interface Props {
  label: string;
  height: number;
  drawing: Drawing;
  describe: (pointer: Pointer) => ComponentChildren;
}

/** A chart that follows its box's width and the theme. */
export function Plot({ label, height, drawing, describe }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useRef(drawing);
  latest.current = drawing;
  const [pointer, setPointer] = useState<Pointer>();
  const shape = JSON.stringify([useTheme(), height, drawing.lines.map((line) => [line.colour, line.dashed])]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const size = () => ({ width: element.clientWidth, height });
    const options = plotOptions(() => latest.current, setPointer);
    const made = new uPlot({ ...options, ...size() }, plotData(latest.current), element);
    const observer = new ResizeObserver(() => made.setSize(size()));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [shape]);

  useLayoutEffect(() => {
    plot.current?.setData(plotData(drawing));
    plot.current?.redraw(false, true);
  }, [drawing]);

  const description = pointer && describe(pointer);
  const onTheRight = pointer && pointer.left > (box.current?.clientWidth ?? 0) / 2;
  return (
    <div class="plot" role="img" aria-label={label} style={{ height }}>
      <div ref={box} class="plot-canvas" />
      {description && (
        <div class={`tooltip ${onTheRight ? "flipped" : ""}`} style={{ left: pointer.left, top: pointer.top }}>
          {description}
        </div>
      )}
    </div>
  );
}
