import type { Alert, Api } from "../api/types";
import { journeyHref } from "../journeys/columns";
import { href } from "../state/route";
import { Badge, Coarse, Inferred, type Tone } from "./Badge";
import { Icon } from "./Icon";
import { Duration, Instant, WireText } from "./values";

const TONES: Record<Alert["severity"], Tone> = { critical: "bad", warning: "warning", info: "neutral" };

export const toneOf = (alert: Alert) => TONES[alert.severity];

const urgencyOf = (alert: Alert) =>
  Object.keys(TONES).indexOf(alert.severity) + (alert.kind === "no_data" ? 3 : 0) + (alert.silenced ? 6 : 0);

export const byUrgency = (alerts: Alert[]) => [...alerts].sort((a, b) => urgencyOf(a) - urgencyOf(b));

export const unlistedCount = ({ unsilenced, silenced }: Api["UnlistedAlerts"]) => unsilenced + silenced;

export const alertHref = ({ id }: Alert) => href("alerts", { id });

export function stateOf({ state, kind, cause }: Alert): string {
  if (state === "firing") return kind === "no_data" ? "no data" : "firing";
  return cause === "recovered" ? "resolved" : `ended: ${cause?.replace("_", " ") ?? "unknown"}`;
}

export const AlertState = ({ alert }: { alert: Alert }) => (
  <span class="inline">
    <Badge tone={alert.state === "firing" ? toneOf(alert) : alert.cause === "recovered" ? "ok" : "neutral"}>
      {stateOf(alert)}
    </Badge>
    {alert.silenced && <Badge tone="neutral">silenced</Badge>}
  </span>
);

export const AlertSummary = ({ alert }: { alert: Alert }) => (
  <span class="prose">
    <bdi>{alert.summary}</bdi> {alert.coarse && <Coarse />} {alert.inferred && <Inferred />}
  </span>
);

export const WorstJourneys = ({ alert, most }: { alert: Alert; most: number }) => (
  <span class="worst">
    {alert.worst.slice(0, most).map(({ key, id, latency_ns, status }) => (
      <a key={key} href={journeyHref(key)} title="Open this journey">
        <WireText text={id} />
        {latency_ns === null ? <span class="muted">{status}</span> : <Duration ns={latency_ns} exact />}
      </a>
    ))}
  </span>
);

/** One alert on one line, as an item of a list. */
export const AlertLine = ({ alert }: { alert: Alert }) => (
  <li class={`notice alert-line ${alert.silenced ? "neutral" : toneOf(alert)}`}>
    <Icon name={toneOf(alert)} />
    <p>
      <a href={alertHref(alert)}>
        <strong>{alert.name}</strong>
      </a>{" "}
      {alert.state === "resolved"
        ? "fired at"
        : alert.kind === "no_data"
          ? "has had no data since"
          : "has been firing since"}{" "}
      <Instant ns={alert.fired_ns} dated={false} seconds />:{" "}
      <span class="muted">
        <AlertSummary alert={alert} />
      </span>{" "}
      {alert.silenced && <Badge tone="neutral">silenced</Badge>}
    </p>
    <WorstJourneys alert={alert} most={3} />
  </li>
);
