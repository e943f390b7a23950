import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import type { Interval, MissedSpan, StateValues } from "../../api/rpc";
import { timeAxis } from "../../charts/axes";
import { WireText } from "../../components/values";
import type { Range } from "../../state/period";
import { useZone } from "../../state/preferences";
import { change } from "../../state/route";
import { Track, spell } from "./Track";
import { partOf, shareOf, timeAt } from "./view";

interface Props {
  range: Range;
  whole: Range;
  names: string[];
  intervals: Record<string, Interval[]>;
  missed: MissedSpan[];
  cursor?: bigint;
  /** At the cursor. */
  values?: StateValues;
  onPoint: (time: bigint | undefined) => void;
}

/** A shorter drag is a click. */
const LEAST_DRAG = 0.005;
const WHEEL_ZOOM = 1.5;
const percent = (share: number) => `${share * 100}%`;

function Pointer({ range, whole, missed, cursor, onPoint }: Props) {
  const area = useRef<HTMLDivElement>(null);
  const [anchor, setAnchor] = useState<number>();
  const shareAt = ({ clientX }: MouseEvent) => {
    const { left = 0, width = 1 } = area.current?.getBoundingClientRect() ?? {};
    return Math.min(Math.max((clientX - left) / width, 0), 1);
  };
  const press = (event: PointerEvent) => {
    area.current?.setPointerCapture(event.pointerId);
    setAnchor(shareAt(event));
  };
  const release = (event: PointerEvent) => {
    const [start, end] = [anchor ?? shareAt(event), shareAt(event)];
    setAnchor(undefined);
    if (Math.abs(end - start) < LEAST_DRAG) change({ at: timeAt(range, end) });
    else change({ ...partOf(range, Math.min(start, end), Math.max(start, end), whole) });
  };
  const zoom = (event: WheelEvent) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const [share, scale] = [shareAt(event), event.deltaY > 0 ? WHEEL_ZOOM : 1 / WHEEL_ZOOM];
    change({ ...partOf(range, share - share * scale, share + (1 - share) * scale, whole) });
  };
  const at = cursor === undefined ? undefined : shareOf(range, cursor);
  return (
    <div
      ref={area}
      class="timeline-pointer"
      onPointerDown={press}
      onPointerUp={release}
      onPointerMove={(event) => onPoint(timeAt(range, shareAt(event)))}
      onPointerLeave={() => onPoint(undefined)}
      onWheel={zoom}
    >
      {missed.map(({ cause, begin, end }) => {
        const [left, right] = [shareOf(range, begin), end === null ? 1 : shareOf(range, end)];
        const place = { left: percent(left), width: percent(right - left) };
        return (
          BigInt(end ?? range.to) >= range.from && <div key={cause + begin} class="timeline-missed" style={place} />
        );
      })}
      {at !== undefined && (
        <div
          class="timeline-cursor"
          style={{ left: percent(Math.min(at, anchor ?? at)), width: percent(Math.abs(at - (anchor ?? at))) }}
        />
      )}
    </div>
  );
}

function TimeLabels({ range }: { range: Range }) {
  const box = useRef<HTMLSpanElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => setWidth(box.current?.clientWidth ?? 0));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  const axis = timeAxis(range.from, range.to, useZone());
  return (
    <span ref={box} role="columnheader" class="timeline-axis figure">
      {(width ? axis.ticks(width) : []).map(({ value, label }) => (
        <span key={value} style={{ left: percent(axis.place(value)) }}>
          {label}
        </span>
      ))}
    </span>
  );
}

export function Timeline(props: Props) {
  const { range, names, intervals, missed, cursor, values } = props;
  const isDoubtful = missed.some(({ begin }) => BigInt(begin) <= (cursor ?? range.to));
  const valueOf = (name: string) => spell(cursor === undefined ? intervals[name]?.at(-1)?.value : values?.[name]);
  const tracks = useMemo(
    () => names.map((name) => <Track name={name} range={range} intervals={intervals[name] ?? []} />),
    [intervals],
  );
  return (
    <div class="timeline-scroll">
      <div class="state-timeline" role="table" aria-label="Attributes over time">
        <div class="timeline-row timeline-head muted" role="row">
          <span role="columnheader">Attribute</span>
          <span role="columnheader">
            {cursor === undefined ? "At the end" : "At the cursor"}
            {isDoubtful && ", in doubt"}
          </span>
          <TimeLabels range={range} />
        </div>
        {names.map((name, index) => (
          <div key={name} class="timeline-row" role="row">
            <span role="rowheader" title={name}>
              <WireText text={name} />
            </span>
            <span role="cell" class="figure" title={valueOf(name)}>
              <WireText text={valueOf(name)} />
            </span>
            {tracks[index]}
          </div>
        ))}
        <Pointer {...props} />
      </div>
    </div>
  );
}
