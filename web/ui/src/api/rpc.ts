import { ApiError, apiUrl, request } from "./client";

/** An integer too large for a `number` comes as its digits. */
export type StateValue = number | string | null;
export type StateValues = Record<string, StateValue>;

/** A time in which the providers missed events. Any later value may be wrong. */
export interface MissedSpan {
  cause: string;
  begin: string;
  end: string | null;
}

export interface TracesInfo {
  begin: string | null;
  end: string | null;
  events: number;
  losses: Record<string, number>;
  missed: MissedSpan[];
}

/** With a `count`, several intervals too short to draw. */
export interface Interval {
  begin: string;
  end: string;
  value: StateValue;
  count?: number;
  min?: number;
  max?: number;
}

export interface TraceEvent {
  time: string;
  type: string;
  fields: Record<string, unknown>;
}

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
const isTooLarge = (token: string) => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));

export async function exactJson<T>(response: Response): Promise<T> {
  const text = await response.text();
  return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (isTooLarge(token) ? `"${token}"` : token))) as T;
}

export async function rpc<T>(method: string, params: object, signal: AbortSignal): Promise<T> {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }, (_, value: unknown) =>
    typeof value === "bigint" ? value.toString() : value,
  );
  const headers = { "Content-Type": "application/json" };
  const response = await request(apiUrl(["rpc"]), { method: "POST", headers, body, signal });
  const { result, error } = await exactJson<{ result: T; error?: { message: string } }>(response);
  if (error) throw new ApiError(422, error.message);
  return result;
}
