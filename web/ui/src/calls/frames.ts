// A call tree laid out as boxes.

export interface Frame<Row> {
  row: Row;
  depth: number;
  start: number;
  width: number;
}

/** `rows` are in the order of a walk through the tree. A frame is as wide as its own weight and its children's. */
export function stackFrames<Row extends { depth: number }>(rows: Row[], weight: (row: Row) => number): Frame<Row>[] {
  const open: Frame<Row>[] = [];
  let at = 0;
  const closeFrom = (depth: number) => {
    for (const frame of open.splice(depth).reverse()) {
      at += weight(frame.row);
      frame.width = at - frame.start;
    }
  };
  const frames = rows.map((row) => {
    closeFrom(row.depth);
    const frame = { row, depth: row.depth, start: at, width: 0 };
    open.push(frame);
    return frame;
  });
  closeFrom(0);
  return frames;
}

/** A function has one colour wherever it shows. */
export const nameColour = (name: string) =>
  `color-mix(in srgb, var(--hop-${Array.from(name).reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 997, 0) % 7}) 42%, var(--surface))`;
