// What the state screen asks of JSON-RPC.
import { type Interval, type StateValues, type TraceEvent, rpc } from "../../api/rpc";
import type { Range } from "../../state/period";
import { stepOf } from "./view";

export const MOST_ROWS = 40;
const MOST_EVENTS = 20;

/** Each word is a glob, or else the start of a name. */
async function findNames(filter: string, time: bigint, signal: AbortSignal): Promise<string[]> {
  const matching = async (word: string) =>
    /[*?[]/.test(word)
      ? Object.keys(await rpc<StateValues>("state.get", { time, attributes: word }, signal))
      : rpc<string[]>("state.attributes", { prefix: word, limit: MOST_ROWS + 1 }, signal);
  const names = (await Promise.all(filter.trim().split(/\s+/).map(matching))).flat();
  return [...new Set(names)].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

export async function loadRows(filter: string, range: Range, signal: AbortSignal) {
  const found = await findNames(filter, range.to, signal);
  const names = found.slice(0, MOST_ROWS);
  const params = { begin: range.from, end: range.to, attributes: names, resolution: stepOf(range) };
  const intervals = await rpc<Record<string, Interval[]>>("state.intervals", params, signal);
  return { range, names, intervals, more: found.length > names.length };
}

const eventsFrom = async (begin: bigint, signal: AbortSignal) =>
  (await rpc<{ events: TraceEvent[] }>("events.range", { begin, limit: MOST_EVENTS }, signal)).events;

/** They start half a drawn step early, to take in the one under the pointer, unless that would fill the list. */
async function eventsAround(time: bigint, step: bigint, signal: AbortSignal) {
  const events = await eventsFrom(time - step / 2n, signal);
  const earlier = events.filter((event) => BigInt(event.time) < time);
  return earlier.length > MOST_EVENTS / 2 ? eventsFrom(time, signal) : events;
}

export interface Moment {
  time?: bigint;
  values?: StateValues;
  events: TraceEvent[];
}

/** With no cursor, just the period's first events. */
export async function loadMoment(
  time: bigint | undefined,
  range: Range,
  attributes: string[],
  signal: AbortSignal,
): Promise<Moment> {
  if (time === undefined) return { events: await eventsFrom(range.from, signal) };
  const [values, events] = await Promise.all([
    rpc<StateValues>("state.get", { time, attributes }, signal),
    eventsAround(time, stepOf(range), signal),
  ]);
  return { time, values, events };
}
