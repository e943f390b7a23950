import { useEffect, useState } from "preact/hooks";

import { type Period, type Range, rangeOf } from "../state/period";
import { type ParamChanges } from "../state/route";
import { type ApiError, apiUrl, asApiError, getJson } from "./client";
import { useConfig } from "./config";
import { live, useConnected, useLive } from "./live";

export interface Query<T> {
  data?: T;
  error?: ApiError;
  /** `data` answers an earlier question, and the new answer is on its way. */
  outdated: boolean;
}

const RETRY_MS = 3000;
/** After a slow answer, wait this many times as long, so that open pages leave the database mostly idle. */
const REST_FACTOR = 3;
const LONGEST_REST_MS = 15_000;

/** Panels ask on the same beat, so that those over a moving period cover the same one. */
function untilBeat(everyMs: number, restMs: number): number {
  const now = Date.now();
  return Math.ceil((now + Math.min(restMs, LONGEST_REST_MS)) / everyMs) * everyMs - now;
}

/** Runs `load` whenever `question` changes, and again every `everyMs`. No question, no answer. */
export function useLoaded<T>(
  question: string | undefined,
  load: (signal: AbortSignal) => Promise<T>,
  everyMs?: number,
) {
  const [answer, setAnswer] = useState<{ question?: string; data?: T; error?: ApiError }>({});
  const figures = useLive();
  const connected = useConnected();

  useEffect(() => {
    if (question === undefined) return;
    const controller = new AbortController();
    let timer: number | undefined;
    const later = (ms: number) => {
      timer = window.setTimeout(() => (document.hidden ? later(RETRY_MS) : void ask()), ms);
    };
    const ask = async () => {
      const began = performance.now();
      try {
        const data = await load(controller.signal);
        if (controller.signal.aborted) return;
        setAnswer({ question, data });
        if (everyMs) later(untilBeat(everyMs, (performance.now() - began) * REST_FACTOR));
      } catch (thrown) {
        if (controller.signal.aborted) return;
        const error = asApiError(thrown);
        // With no server, the last answer stays under the page's own warning.
        setAnswer((old) => ({
          question,
          error,
          data: !error.status && old.question === question ? old.data : undefined,
        }));
        if (everyMs || !error.status || error.status === 429 || error.status >= 500) {
          later(Math.max(RETRY_MS, (performance.now() - began) * REST_FACTOR));
        }
      }
    };
    void ask();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [question, everyMs, connected, figures?.database.up, figures?.state]);

  if (question === undefined) return { outdated: false };
  const outdated = answer.question !== question;
  return { data: answer.data, error: outdated ? undefined : answer.error, outdated };
}

/** Change `revision` to ask again at once. */
export function useQuery<T>(url: string | undefined, everyMs?: number, revision = 0): Query<T> {
  return useLoaded(url && `${revision} ${url}`, (signal) => getJson<T>(url ?? "", signal), everyMs);
}

/** An answer, with the exact range that was asked for. */
export type Ranged<T> = T & { range: Range };

const QUICKEST_MS = 2000;
const SLOWEST_MS = 60_000;
/** Journeys reach the database a little after they end. */
const SETTLING_NS = 15_000_000_000n;

/** `timeout` is for how long late journeys can still join a period that is over. */
function refreshMs(period: Period, timeout: bigint): number | undefined {
  const { from, to } = rangeOf(period);
  if (live.value?.state === "replaying") return QUICKEST_MS;
  if (to + timeout + SETTLING_NS < BigInt(live.value?.end ?? 0)) return undefined;
  const minutes = Math.ceil(Number(to - from) / 300e9) * 5;
  return live.value?.state === "replayed"
    ? 5 * QUICKEST_MS
    : Math.min(Math.max(minutes * 200, QUICKEST_MS), SLOWEST_MS);
}

/** What stays the same while a period moves on with the data. */
const nameOf = ({ fixed, last, half, shift, start }: Period = {}) =>
  [fixed?.from, fixed?.to, last, half, shift, start].join();

/**
 * Asks about a period, and keeps asking while it can still change. `slowness` spaces out costly questions.
 * `before` is a second period, which moves with the first.
 */
export function usePeriodQuery<T>(
  period: Period | undefined,
  parts: string[],
  params: ParamChanges = {},
  slowness = 1,
  before?: Period,
): Query<Ranged<T>> {
  const load = async (signal: AbortSignal) => {
    const [range, other] = [rangeOf(period ?? {}), before && rangeOf(before)];
    const url = apiUrl(parts, { ...params, ...range, before_from: other?.from, before_to: other?.to });
    return { ...(await getJson<T>(url, signal)), range };
  };
  const timeout = Math.max(0, ...useConfig().paths.map((path) => path.timeout_ns));
  const everyMs = period && refreshMs(period, BigInt(timeout));
  const question = period && `${apiUrl(parts, params)} ${nameOf(period)} ${before ? nameOf(before) : ""}`;
  return useLoaded(question, load, everyMs && everyMs * slowness);
}
