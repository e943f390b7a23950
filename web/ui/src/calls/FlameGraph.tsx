import "./calls.css";

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { Frame } from "./frames";

const ROW_PIXELS = 22;
const THINNEST_SHARE = 0.0008;

interface Props<Row> {
  label: string;
  frames: Frame<Row>[];
  /** What the whole width stands for. By default, all the frames. */
  extent?: number;
  colour: (row: Row) => string;
  /** A sign before the name, so that nothing rests on colour alone. */
  mark?: (row: Row) => string;
  /** Follows the name, where there is room. */
  figure: (frame: Frame<Row>) => string;
  describe: (frame: Frame<Row>) => string;
  legend: ComponentChildren;
}

/** Callers lie above what they call. A click widens a frame to the full width, and another goes back. */
export function FlameGraph<Row extends { name: string }>(props: Props<Row>) {
  const { label, frames, extent, colour, mark, figure, describe, legend } = props;
  const [zoomed, setZoomed] = useState<string>();
  const [pointed, setPointed] = useState<string>();
  // By call path, since a live tree's frames change places.
  const path: string[] = [];
  const seen = new Map<string, number>();
  const keyed = frames.map((frame) => {
    path.splice(frame.depth, path.length, frame.row.name);
    const name = path.join("\n");
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return { ...frame, key: `${seen.get(name)} ${name}` };
  });
  const view = keyed.find(({ key }) => key === zoomed) ?? {
    start: 0,
    width: extent ?? frames.reduce((end, frame) => Math.max(end, frame.start + frame.width), 0),
  };
  const place = (at: number) => Math.min(Math.max((at - view.start) / view.width, 0), 1);
  const boxes = keyed
    .map((frame) => ({ frame, left: place(frame.start), right: place(frame.start + frame.width) }))
    .filter(({ left, right }) => right - left >= THINNEST_SHARE);
  const rows = boxes.reduce((most, { frame }) => Math.max(most, frame.depth + 1), 1);
  const detail = keyed.find(({ key }) => key === (pointed ?? zoomed));
  return (
    <div class="flame">
      <div class="flame-scroll">
        <div class="flame-frames" role="group" aria-label={label} style={{ height: rows * ROW_PIXELS }}>
          {boxes.map(({ frame, left, right }) => (
            <button
              key={frame.key}
              aria-label={`${frame.row.name}: ${describe(frame)}`}
              aria-pressed={frame.key === zoomed}
              style={{
                top: frame.depth * ROW_PIXELS,
                left: `${left * 100}%`,
                width: `${(right - left) * 100}%`,
                background: colour(frame.row),
              }}
              onClick={() => setZoomed(frame.key === zoomed ? undefined : frame.key)}
              onPointerEnter={() => setPointed(frame.key)}
              onPointerLeave={() => setPointed(undefined)}
              onFocus={() => setPointed(frame.key)}
            >
              {mark?.(frame.row)}
              {frame.row.name}
              <span>{figure(frame)}</span>
            </button>
          ))}
        </div>
      </div>
      <p class="flame-detail">
        {detail ? [<bdi>{detail.row.name}</bdi>, ` ${describe(detail)}`] : <span class="muted">{legend}</span>}
      </p>
    </div>
  );
}
