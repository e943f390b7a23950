import { useState } from "preact/hooks";

import { ABSENT } from "../format/duration";
import type { Axis } from "./axes";
import { Plot } from "./Plot";
import type { Drawing, Line } from "./plotOptions";

export interface LineChartProps extends Omit<Drawing, "y"> {
  label: string;
  height: number;
  /** Makes the axis for the values that are showing. */
  y: (values: (number | null)[]) => Axis;
  formatX: (value: number, index: number) => string;
  formatY: (value: number) => string;
}

const Swatch = ({ line }: { line: Line }) => (
  <span class={`swatch line ${line.dashed ? "dashed" : ""}`} style={{ color: `var(${line.colour})` }} />
);

/** Lines with a legend that hides and shows them. */
export function LineChart({ label, height, y, formatX, formatY, ...drawing }: LineChartProps) {
  const [hidden, setHidden] = useState<string[]>([]);
  const lines = drawing.lines.filter((line) => !hidden.includes(line.label));
  const toggle = (name: string) =>
    setHidden(hidden.includes(name) ? hidden.filter((other) => other !== name) : [...hidden, name]);

  const describe = ({ index }: { index: number }) => {
    const x = drawing.xs[index];
    if (x === undefined) return null;
    return (
      <>
        <strong>{formatX(x, index)}</strong>
        {lines.map((line) => {
          const value = line.values[index];
          return (
            <div key={line.label} class="tooltip-row">
              <Swatch line={line} />
              {line.label}
              <b>{value == null ? ABSENT : formatY(value)}</b>
            </div>
          );
        })}
      </>
    );
  };

  return (
    <>
      <Plot
        label={label}
        height={height}
        drawing={{ ...drawing, lines, y: y(lines.flatMap((line) => line.values)) }}
        describe={describe}
      />
      <div class="legend">
        {drawing.lines.map((line) => (
          <button key={line.label} aria-pressed={!hidden.includes(line.label)} onClick={() => toggle(line.label)}>
            <Swatch line={line} />
            {line.label}
          </button>
        ))}
      </div>
    </>
  );
}
