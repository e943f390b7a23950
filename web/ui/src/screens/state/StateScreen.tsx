import "./state.css";

import { useState } from "preact/hooks";

import { useLive } from "../../api/live";
import { useLoaded } from "../../api/query";
import { type Interval, type StateValues, type TraceEvent, type TracesInfo, rpc } from "../../api/rpc";
import { Answer } from "../../components/Answer";
import { type Column, instantColumn, textColumn } from "../../components/columns";
import { Empty, Notice } from "../../components/Notice";
import { Heading, Panel } from "../../components/Panel";
import { TablePanel } from "../../components/Table";
import { Instant, WireText } from "../../components/values";
import { roundDuration } from "../../format/duration";
import { parseNanoseconds } from "../../format/instant";
import { count, plural, words } from "../../format/quantity";
import type { Range } from "../../state/period";
import { type Params, change } from "../../state/route";
import { useShortcuts } from "../../state/shortcuts";
import { Timeline } from "./Timeline";
import { partOf, stepOf } from "./view";

const MOST_ROWS = 40;
const MOST_EVENTS = 20;
const LIVE_EVERY_MS = 2000;

/** Each word is a glob, or else the start of a name. */
async function findNames(filter: string, time: bigint, signal: AbortSignal): Promise<string[]> {
  const matching = async (word: string) =>
    /[*?[]/.test(word)
      ? Object.keys(await rpc<StateValues>("state.get", { time, attributes: word }, signal))
      : rpc<string[]>("state.attributes", { prefix: word, limit: MOST_ROWS + 1 }, signal);
  const names = (await Promise.all(filter.trim().split(/\s+/).map(matching))).flat();
  return [...new Set(names)].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

async function loadRows(filter: string, range: Range, signal: AbortSignal) {
  const found = await findNames(filter, range.to, signal);
  const names = found.slice(0, MOST_ROWS);
  const params = { begin: range.from, end: range.to, attributes: names, resolution: stepOf(range) };
  const intervals = await rpc<Record<string, Interval[]>>("state.intervals", params, signal);
  return { range, names, intervals, more: found.length > names.length };
}

/** The events start one drawn step early, so that those under the pointer are among them. */
async function loadMoment(time: bigint, step: bigint, attributes: string[], signal: AbortSignal) {
  const [values, { events }] = await Promise.all([
    rpc<StateValues>("state.get", { time, attributes }, signal),
    rpc<{ events: TraceEvent[] }>("events.range", { begin: time - step / 2n, limit: MOST_EVENTS }, signal),
  ]);
  return { time, values, events };
}

const fieldsOf = ({ fields }: TraceEvent) =>
  Object.entries(fields)
    .map(([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" ");

const EVENT_COLUMNS: Column<TraceEvent>[] = [
  instantColumn("Time", (event) => event.time),
  textColumn("Type", (event) => event.type),
  { ...textColumn<TraceEvent>("Fields", fieldsOf, (event) => <WireText text={fieldsOf(event)} />), wide: true },
];

function Losses({ losses }: TracesInfo) {
  const lost = Object.entries(losses).filter(([, number]) => number > 0);
  if (!lost.length) return null;
  return (
    <Notice tone="warning" title="Events are missing, so the state may be wrong.">
      {lost.map(([name, number]) => `${count(number)} ${words(name)}`).join(", ")}
    </Notice>
  );
}

function Controls({ filter, range, whole }: { filter: string; range: Range; whole: Range }) {
  const show = (left: number, right: number) => () => change({ ...partOf(range, left, right, whole) });
  const moves = { "[": show(-0.5, 0.5), "]": show(0.5, 1.5), "-": show(-0.5, 1.5), "+": show(0.25, 0.75) };
  useShortcuts(moves);
  const buttons = { Earlier: moves["["], Later: moves["]"], "Zoom out": moves["-"], "Zoom in": moves["+"] };
  return (
    <div class="toolbar">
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
      {Object.entries(buttons).map(([label, move]) => (
        <button key={label} class="button" onClick={move}>
          {label}
        </button>
      ))}
      <button class="button" onClick={() => change({ from: undefined, to: undefined })}>
        Show all
      </button>
    </div>
  );
}

function StateView({ params, whole }: { params: Params; whole: Range }) {
  const [pointed, setPointed] = useState<bigint>();
  const [from = whole.from, to = whole.to] = [parseNanoseconds(params.from), parseNanoseconds(params.to)];
  const range = to > from && to > whole.from ? { from: from > whole.from ? from : whole.from, to } : whole;
  const filter = params.attributes ?? "";
  const rows = useLoaded(`${range.from} ${range.to} ${range.to >= whole.to && whole.to} ${filter}`, (signal) =>
    loadRows(filter, range, signal),
  );
  const names = rows.data?.names ?? [];
  const cursor = pointed ?? parseNanoseconds(params.at) ?? range.from;
  const moment = useLoaded(`${cursor} ${range.to} ${names.join()}`, (signal) =>
    loadMoment(cursor, stepOf(range), names, signal),
  );
  const hint = `${roundDuration(Number(range.to - range.from))}. Drag to zoom, click to keep the cursor`;
  return (
    <>
      <Controls filter={filter} range={range} whole={whole} />
      <Panel title="Timeline" note={rows.data?.more ? `${hint}. Only ${MOST_ROWS} attributes are shown` : hint}>
        <Answer query={rows} what="the timeline">
          {(drawn) =>
            drawn.names.length ? (
              <Timeline {...drawn} whole={whole} cursor={cursor} moment={moment.data} onPoint={setPointed} />
            ) : (
              <Empty title="No attribute matches">Give the start of a name, or a glob.</Empty>
            )
          }
        </Answer>
      </Panel>
      <Answer query={moment} what="the events">
        {({ time, events }) => (
          <TablePanel
            title="Events"
            note={["under the cursor at ", <Instant ns={time} />, ", and those that follow"]}
            rows={events}
            columns={EVENT_COLUMNS}
            empty={<Empty title="No event follows" />}
          />
        )}
      </Answer>
    </>
  );
}

export function StateScreen({ params }: { params: Params }) {
  const everyMs = useLive()?.state === "replayed" ? undefined : LIVE_EVERY_MS;
  const query = useLoaded("info", (signal) => rpc<TracesInfo>("traces.info", {}, signal), everyMs);
  return (
    <Answer query={query} what="the state">
      {(info) => (
        <div class="stack">
          <Heading title="State">
            <span class="muted">{plural(info.events, "event")}</span>
          </Heading>
          <Losses {...info} />
          {info.begin === null || info.end === null ? (
            <Empty title="There are no events yet" />
          ) : (
            <StateView params={params} whole={{ from: BigInt(info.begin), to: BigInt(info.end) + 1n }} />
          )}
        </div>
      )}
    </Answer>
  );
}
