// The figures that the server pushes each second.
import { Observable, useObservable } from "../state/observable";
import { apiUrl, getJson } from "./client";
import type { Live } from "./types";

const RETRY_MS = 1000;
const SILENCE_MS = 10_000;
const HIDDEN_POLL_MS = 10_000;

export const live = new Observable<Live | undefined>(undefined);

/** When the last figures came, by the browser's clock, if no more are coming. */
export const disconnectedSince = new Observable<bigint | undefined>(undefined);

export const useLive = () => useObservable(live);
export const useConnected = () => useObservable(disconnectedSince) === undefined;

/** Keeps `live` current until the function that it returns is called. */
export function followLive(): () => void {
  let stream: EventSource | undefined;
  let polling: AbortController | undefined;
  let timer: number | undefined;
  let heardMs = Date.now();

  function next(action: () => void, ms: number) {
    clearTimeout(timer);
    timer = window.setTimeout(action, ms);
  }

  function close() {
    stream?.close();
    polling?.abort();
    clearTimeout(timer);
  }

  function accept(figures: Live) {
    heardMs = Date.now();
    live.set(figures);
    disconnectedSince.set(undefined);
  }

  // A stream does not say why it failed. A plain request does, and it keeps the figures coming where a stream is refused.
  async function poll() {
    close();
    const mine = (polling = new AbortController());
    next(() => mine.abort("silence"), SILENCE_MS);
    try {
      accept(await getJson<Live>(apiUrl(["live"]), mine.signal));
    } catch {
      if (mine.signal.aborted && mine.signal.reason !== "silence") return;
      disconnectedSince.set(BigInt(Math.floor(heardMs / 1000)) * 1_000_000_000n);
    }
    next(open, document.hidden ? HIDDEN_POLL_MS : RETRY_MS);
  }

  function open() {
    const fallBack = () => void poll();
    // A browser allows six connections to a server over all its tabs, so a hidden tab must not hold one.
    if (document.hidden) return fallBack();
    close();
    stream = new EventSource(apiUrl(["events"]));
    stream.addEventListener("error", fallBack);
    stream.addEventListener("live", (event: MessageEvent<string>) => {
      accept(JSON.parse(event.data) as Live);
      next(fallBack, SILENCE_MS);
    });
    next(fallBack, SILENCE_MS);
  }

  open();
  document.addEventListener("visibilitychange", open);
  return () => {
    document.removeEventListener("visibilitychange", open);
    close();
    live.set(undefined);
    disconnectedSince.set(undefined);
  };
}
