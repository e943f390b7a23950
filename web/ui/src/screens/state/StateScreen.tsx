import "./state.css";

import { useRef, useState } from "preact/hooks";

import { useLive } from "../../api/live";
import { useLoaded } from "../../api/query";
import { type TraceEvent, type TracesInfo, rpc } from "../../api/rpc";
import { Answer } from "../../components/Answer";
import { type Column, instantColumn, textColumn } from "../../components/columns";
import { IconButton } from "../../components/Icon";
import { Empty } from "../../components/Notice";
import { Heading, Panel } from "../../components/Panel";
import { describeRange } from "../../components/PeriodPicker";
import { TablePanel } from "../../components/Table";
import { Instant, WireText } from "../../components/values";
import { span } from "../../format/duration";
import { parseNanoseconds } from "../../format/instant";
import { plural } from "../../format/quantity";
import type { Range } from "../../state/period";
import { useZone } from "../../state/preferences";
import { type Params, change } from "../../state/route";
import { useShortcuts } from "../../state/shortcuts";
import { MissedNotice } from "./MissedNotice";
import { MOST_ROWS, type Moment, loadMoment, loadRows } from "./queries";
import { Timeline } from "./Timeline";
import { partOf } from "./view";

const LIVE_EVERY_MS = 2000;

const useRefreshMs = () => (useLive()?.state === "replayed" ? undefined : LIVE_EVERY_MS);

const fieldsOf = ({ fields }: TraceEvent) =>
  Object.entries(fields)
    .map(([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" ");

const EVENT_COLUMNS: Column<TraceEvent>[] = [
  instantColumn("Time", (event) => event.time),
  textColumn("Type", (event) => event.type),
  textColumn("Fields", fieldsOf, (event) => (
    <span class="event-fields">
      <WireText text={fieldsOf(event)} />
    </span>
  )),
];

const Events = ({ time, events }: Moment) => (
  <TablePanel
    title="Events"
    note={time === undefined ? "the first of the period" : ["from the cursor on, at ", <Instant ns={time} />]}
    rows={events}
    columns={EVENT_COLUMNS}
    empty={<Empty title="No event follows" />}
  />
);

function Controls({ filter, range, whole }: { filter: string; range: Range; whole: Range }) {
  const show = (left: number, right: number) => () => change({ ...partOf(range, left, right, whole) });
  const [earlier, later, zoomOut, zoomIn] = [show(-0.5, 0.5), show(0.5, 1.5), show(-0.5, 1.5), show(0.25, 0.75)];
  useShortcuts({ "[": earlier, "]": later, "-": zoomOut, "+": zoomIn, "=": zoomIn });
  return (
    <>
      <label class="field state-filter">
        <input
          aria-label="Attributes"
          placeholder="Attributes: the start of a name, or globs such as cpus/*/tid"
          spellcheck={false}
          key={filter}
          defaultValue={filter}
          onChange={(event) => change({ attributes: event.currentTarget.value || undefined })}
        />
      </label>
      <div class="button-group push" role="group" aria-label="Period">
        <IconButton icon="earlier" label="Earlier" onClick={earlier} />
        <button class="button" onClick={() => change({ from: undefined, to: undefined, at: undefined })}>
          Show all
        </button>
        <IconButton icon="later" label="Later" onClick={later} />
        <IconButton icon="minus" label="Zoom out" onClick={zoomOut} />
        <IconButton icon="plus" label="Zoom in" onClick={zoomIn} />
      </div>
    </>
  );
}

function StateView({ params, info, whole }: { params: Params; info: TracesInfo; whole: Range }) {
  const zone = useZone();
  const refreshMs = useRefreshMs();
  const [pointed, setPointed] = useState<bigint>();
  const [from = whole.from, to = whole.to] = [parseNanoseconds(params.from), parseNanoseconds(params.to)];
  const range = to > from && to > whole.from ? { from: from > whole.from ? from : whole.from, to } : whole;
  const filter = params.attributes ?? "";
  // A growing history asks no new question, so the drawing does not dim while it follows.
  const latest = useRef(range);
  latest.current = range;
  const period = `${params.from} ${params.to} ${refreshMs ? whole.from : whole.to}`;
  const rows = useLoaded(
    `${period} ${filter}`,
    (signal) => loadRows(filter, latest.current, signal),
    range.to >= whole.to ? refreshMs : undefined,
  );
  const names = rows.data?.names ?? [];
  const cursor = pointed ?? parseNanoseconds(params.at);
  const moment = useLoaded(`${period} ${cursor === undefined ? "" : [cursor, ...names].join()}`, (signal) =>
    loadMoment(cursor, range, names, signal),
  );
  const drawn = rows.data?.range ?? range;
  const missed = info.missed.filter(({ begin }) => BigInt(begin) <= drawn.to);
  return (
    <>
      <Heading title="State">
        <span class="muted">{plural(info.events, "event")}</span>
        <Controls filter={filter} range={range} whole={whole} />
      </Heading>
      <MissedNotice missed={missed} losses={info.losses} />
      <Panel
        title="Timeline"
        note={[
          `${span(Number(drawn.to - drawn.from))}: ${describeRange(drawn, zone)}`,
          rows.data?.more && `. Only ${MOST_ROWS} attributes; name others above`,
        ]}
        actions={<span class="hint">Drag to zoom, click to keep the cursor. Grey is too busy to draw</span>}
      >
        <Answer query={rows} what="the timeline">
          {(loaded) =>
            loaded.names.length ? (
              <Timeline
                {...loaded}
                missed={missed}
                whole={whole}
                cursor={cursor}
                values={moment.data?.values}
                onPoint={setPointed}
              />
            ) : (
              <Empty title="No attribute matches">Give the start of a name, or a glob.</Empty>
            )
          }
        </Answer>
      </Panel>
      <Answer query={moment} what="the events">
        {(loaded) => <Events {...loaded} />}
      </Answer>
    </>
  );
}

export function StateScreen({ params }: { params: Params }) {
  const query = useLoaded("info", (signal) => rpc<TracesInfo>("traces.info", {}, signal), useRefreshMs());
  return (
    <Answer query={query} what="the state">
      {(info) => (
        <div class="stack">
          {info.begin === null || info.end === null ? (
            [<Heading title="State" />, <MissedNotice {...info} />, <Empty title="There are no events yet" />]
          ) : (
            <StateView params={params} info={info} whole={{ from: BigInt(info.begin), to: BigInt(info.end) + 1n }} />
          )}
        </div>
      )}
    </Answer>
  );
}
