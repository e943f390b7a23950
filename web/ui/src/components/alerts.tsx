import type { Alert } from "../api/types";
import { journeyHref } from "../journeys/columns";
import { Badge, type Tone } from "./Badge";
import { Duration, WireText } from "./values";

const STATES: Record<Alert["state"], [Tone, string]> = {
  firing: ["bad", "firing"],
  no_data: ["warning", "no data"],
  pending: ["warning", "pending"],
  ok: ["ok", "ok"],
  inactive: ["neutral", "outside its hours"],
};

/** Lower is more urgent. */
export const urgencyOf = (alert: Alert) => Object.keys(STATES).indexOf(alert.state);

export const toneOf = (state: Alert["state"]) => STATES[state][0];

export const AlertState = ({ state }: { state: Alert["state"] }) => (
  <Badge tone={toneOf(state)}>{STATES[state][1]}</Badge>
);

export const WorstJourneys = ({ worst, most }: { worst: Alert["worst"]; most: number }) => (
  <span class="worst">
    {worst.slice(0, most).map(({ key, id, latency_ns }) => (
      <a key={key} href={journeyHref(key)}>
        <WireText text={id} />
        {latency_ns !== null && <Duration ns={latency_ns} exact />}
      </a>
    ))}
  </span>
);
