import type { Journey, Origin } from "../api/types";
import type { Leg } from "./legs";

function partsOf(origin: Origin | undefined): string[] {
  if (!origin) return [];
  return origin.host === null ? ["wire"] : [origin.host, origin.process, origin.thread].flatMap((part) => part || []);
}

/** "host / process / thread", or the wire. */
export const placeOf = (origin: Origin) => partsOf(origin).join(" / ") || undefined;

/** Where a leg starts and ends, without saying twice what the two ends share. */
export function routeOf({ steps }: Journey, leg: Leg): string {
  const [start = [], end = []] = [leg.from, leg.to].map((name) =>
    partsOf(steps.find((step) => step.name === name)?.origin),
  );
  const parting = end.findIndex((part, index) => part !== start[index]);
  return [start, parting < 0 ? [] : end.slice(parting)].flatMap((parts) => parts.join(" / ") || []).join(" → ");
}
