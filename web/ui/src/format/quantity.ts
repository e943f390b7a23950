import { ABSENT } from "./duration";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const threeFigures = (value: number) => String(Number(value.toPrecision(3)));

export const count = (value: number) => grouped.format(value);

export const plural = (value: number, noun: string, many = `${noun}s`) =>
  `${count(value)} ${value === 1 ? noun : many}`;

function scaled(value: number, prefixes: string[]): [string, string] {
  let index = 0;
  for (; Math.abs(value) >= 999.5 && index < prefixes.length - 1; index++) value /= 1000;
  return [threeFigures(value), prefixes[index] ?? ""];
}

const compact = (value: number) => scaled(value, ["", "k", "M", "G", "T"]).join("");
export const rate = (perSecond: number) => `${compact(perSecond)}/s`;
export const bytes = (value: number) => scaled(value, ["B", "kB", "MB", "GB", "TB"]).join(" ");
export const bitRate = (value: number) => scaled(value, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s"]).join(" ");

/** Never rounds some to none, or nearly all to all. */
export function percent(share: number): string {
  if (!Number.isFinite(share)) return ABSENT;
  if (share > 0 && share < 0.0001) return "<0.01%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${Number((share * 100).toFixed(Math.abs(share) < 0.01 ? 2 : 1))}%`;
}

/** A change as a share of what was before. From double upwards, as a factor. */
export function relative(share: number | null): string {
  if (share === null) return ABSENT;
  if (share >= 1) return `×${threeFigures(1 + share)}`;
  const size = Number((Math.abs(share) * 100).toFixed(1));
  return `${size === 0 ? "" : share < 0 ? "−" : "+"}${size}%`;
}

/** A name from the API, such as "tap_ring_full", as words. */
export const words = (name: string) => name.replaceAll("_", " ");

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
