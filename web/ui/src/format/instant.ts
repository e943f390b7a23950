// An instant is a bigint of nanoseconds since 1970. A Number would round it to 256 ns.

export type Zone = "utc" | "local";

const MILLISECOND = 1_000_000n;
export const ONE_SECOND = 1_000_000_000n;
const LATEST = 2n ** 63n - 1n;

export const floorTo = (ns: bigint, step: bigint) => ns - (((ns % step) + step) % step);
export const ceilTo = (ns: bigint, step: bigint) => floorTo(ns + step - 1n, step);

const pad = (value: number | bigint, width: number) => value.toString().padStart(width, "0");
const wholeSecond = (ns: bigint) => new Date(Number(floorTo(ns, ONE_SECOND) / MILLISECOND));

/** What the zone's clocks add to UTC at that instant. */
export function zoneOffset(ns: bigint, zone: Zone): bigint {
  return zone === "utc" ? 0n : BigInt(Math.round(-wholeSecond(ns).getTimezoneOffset() * 60)) * ONE_SECOND;
}

export function zoneName(ns: bigint, zone: Zone): string {
  if (zone === "utc") return "UTC";
  const minutes = Number(zoneOffset(ns, zone) / ONE_SECOND / 60n);
  return `${minutes < 0 ? "-" : "+"}${pad(Math.floor(Math.abs(minutes) / 60), 2)}:${pad(Math.abs(minutes) % 60, 2)}`;
}

export function instantParts(ns: bigint, zone: Zone) {
  const text = wholeSecond(ns + zoneOffset(ns, zone)).toISOString();
  return { date: text.slice(0, 10), time: text.slice(11, 19), fraction: pad(ns - floorTo(ns, ONE_SECOND), 9) };
}

/** "2020-04-07 13:39:56.413334123", without the fraction on a whole second. */
export function formatInstant(ns: bigint, zone: Zone): string {
  const { date, time, fraction } = instantParts(ns, zone);
  return `${date} ${time}${Number(fraction) ? `.${fraction}` : ""}`;
}

export function isoInstant(ns: bigint): string {
  const { date, time, fraction } = instantParts(ns, "utc");
  return `${date}T${time}.${fraction}Z`;
}

export function parseNanoseconds(text: string | undefined): bigint | undefined {
  return text && /^\d{1,19}$/.test(text) && BigInt(text) <= LATEST ? BigInt(text) : undefined;
}

const CALENDAR = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(?:(:\d\d)(?:\.(\d{1,9}))?)?)? ?(Z|UTC|[+-]\d\d:\d\d)?$/;

/** Reads nanoseconds, or a date and time that is in `zone` unless it names its own. */
export function parseInstant(text: string, zone: Zone): bigint | undefined {
  const match = CALENDAR.exec(text.trim());
  if (!match) return parseNanoseconds(text.trim());
  const [, date = "", minute = "00:00", second = ":00", fraction = "", named = zone === "utc" ? "Z" : ""] = match;
  const milliseconds = Date.parse(`${date}T${minute}${second}${named.replace("UTC", "Z")}`);
  // Date would take 31 April for 1 May.
  if (Number.isNaN(milliseconds) || !new Date(date).toISOString().startsWith(date)) return undefined;
  return parseNanoseconds((BigInt(milliseconds) * MILLISECOND + BigInt(fraction.padEnd(9, "0"))).toString());
}
