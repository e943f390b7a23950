// All that a screen shows is decided by the address: #/SCREEN?NAME=VALUE&...
import { Observable, useObservable } from "./observable";

export type Params = Record<string, string | undefined>;
export type ParamChanges = Record<string, string | string[] | number | bigint | null | undefined>;

export interface Route {
  screen: string;
  params: Params;
}

function readRoute(): Route {
  const [, screen = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { screen: screen || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

const route = new Observable(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

export const useRoute = () => useObservable(route);

export function queryString(params: ParamChanges): string {
  const given = Object.entries(params).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one.toString()]),
  );
  return given.length ? `?${new URLSearchParams(given).toString()}` : "";
}

export const href = (screen: string, params: ParamChanges = {}) => `#/${screen}${queryString(params)}`;

/** This screen's address with some values changed, or removed by `undefined`. */
export const hrefWith = (changes: ParamChanges) => href(route.value.screen, { ...route.value.params, ...changes });

export function go(address: string): void {
  location.hash = address;
  route.set(readRoute());
}

/** Goes on without leaving a step for the Back button to stumble on. */
export function redirect(address: string): void {
  location.replace(address);
  route.set(readRoute());
}

export const change = (changes: ParamChanges) => go(hrefWith(changes));

export function numberParam(text: string | undefined): number | undefined {
  return text && Number.isFinite(Number(text)) ? Number(text) : undefined;
}
