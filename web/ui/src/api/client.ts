import { Observable } from "../state/observable";
import { type ParamChanges, queryString } from "../state/route";
import type { Api } from "./types";

export class ApiError extends Error {
  /** `status` is 0 when nothing answered. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const asApiError = (error: unknown) =>
  error instanceof ApiError ? error : new ApiError(0, "The appliance did not answer.");

/** Undefined until the server has said who we are. */
export const session = new Observable<Api["Session"] | undefined>(undefined);

/** Relative, so that the page also works below a prefix behind a proxy. */
export const apiUrl = (parts: string[], params: ParamChanges = {}) =>
  `api/v1/${parts.map(encodeURIComponent).join("/")}${queryString(params)}`;

async function refusal(response: Response): Promise<ApiError> {
  const body = (await response.json().catch(() => ({}))) as Partial<Api["Error"]>;
  return new ApiError(response.status, body.error ?? `The server answered ${response.status}.`);
}

export async function request(url: string, options: RequestInit = {}): Promise<Response> {
  const response = await fetch(url, options);
  if (response.ok) return response;
  if (response.status === 401) session.set({ login_required: true, user: null, role: null });
  throw await refusal(response);
}

export async function getJson<T>(url: string, signal?: AbortSignal): Promise<T> {
  return (await (await request(url, { signal })).json()) as T;
}

export async function sendJson<T>(method: "POST" | "DELETE", url: string, body?: object): Promise<T> {
  const content = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await (await request(url, { method, ...content })).json()) as T;
}
