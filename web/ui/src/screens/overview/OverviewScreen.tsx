import "./overview.css";

import { useConfig } from "../../api/config";
import { useLive } from "../../api/live";
import type { Alert, Live } from "../../api/types";
import { WorstJourneys, toneOf, urgencyOf } from "../../components/alerts";
import { Badge } from "../../components/Badge";
import { Icon } from "../../components/Icon";
import { NoPaths, Notice } from "../../components/Notice";
import { Instant } from "../../components/values";
import { count } from "../../format/quantity";
import { href } from "../../state/route";
import { HealthTiles } from "./HealthTiles";
import { PathCard } from "./PathCard";

const MOST_ALERTS = 5;

const ActiveAlert = ({ alert }: { alert: Alert }) => (
  <li class={`notice ${alert.silenced ? "neutral" : toneOf(alert.state)}`}>
    <Icon name={toneOf(alert.state)} />
    <p>
      <strong>{alert.rule}</strong> {alert.state === "firing" ? "is firing" : "has no data"} since{" "}
      <Instant ns={alert.since} dated={false} />. <span class="muted">{alert.summary}</span>{" "}
      {alert.silenced && <Badge tone="neutral">silenced</Badge>}
    </p>
    <WorstJourneys worst={alert.worst} most={3} />
  </li>
);

function ActiveAlerts({ alerts }: { alerts: Alert[] }) {
  if (!alerts.length) return null;
  const sorted = [...alerts].sort((a, b) => Number(a.silenced) - Number(b.silenced) || urgencyOf(a) - urgencyOf(b));
  return (
    <ul class="active-alerts" aria-label="Active alerts">
      {sorted.slice(0, MOST_ALERTS).map((alert) => (
        <ActiveAlert key={`${alert.rule} ${alert.subject}`} alert={alert} />
      ))}
      {alerts.length > MOST_ALERTS && (
        <li>
          <a href={href("alerts")}>and {count(alerts.length - MOST_ALERTS)} more</a>
        </li>
      )}
    </ul>
  );
}

/** Says at which stage a new installation is stuck. */
function FirstSteps({ figures }: { figures: Live }) {
  if (figures.state === "replaying" || figures.streams.some((stream) => stream.messages > 0)) return null;
  return figures.capture.packets === 0 ? (
    <Notice tone="neutral" title="No packet has arrived yet.">
      Check the mirror and the taps; <a href={href("system")}>System</a> shows what each source receives.
    </Notice>
  ) : (
    <Notice tone="warning" title="Packets arrive, but no stream has decoded a message.">
      The <a href={href("system")}>ledger</a> says where they went, and <code>hopstitch discover</code> writes streams
      that fit a capture.
    </Notice>
  );
}

export function OverviewScreen() {
  const { paths } = useConfig();
  const figures = useLive();
  if (!figures) return null;
  return (
    <>
      <HealthTiles figures={figures} />
      <ActiveAlerts alerts={figures.alerts} />
      <FirstSteps figures={figures} />
      {paths.map((path) => (
        <PathCard key={path.name} path={path} figures={figures} />
      ))}
      {!paths.length && <NoPaths />}
    </>
  );
}
