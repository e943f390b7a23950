import "./overview.css";

import { apiUrl } from "../../api/client";
import { useConfig } from "../../api/config";
import { useLive } from "../../api/live";
import { useQuery } from "../../api/query";
import type { Alert, Api, Live } from "../../api/types";
import { AlertLine, byUrgency, unlistedCount } from "../../components/alerts";
import { FindBox } from "../../components/FindBox";
import { Empty, NoPaths, Notice } from "../../components/Notice";
import { searchParam } from "../../components/PagedTable";
import { offsetParam, usePage } from "../../components/Pager";
import { Heading } from "../../components/Panel";
import { count } from "../../format/quantity";
import { href, hrefWith, redirect, useRoute } from "../../state/route";
import { HealthTiles } from "./HealthTiles";
import { PathCard } from "./PathCard";
import { ShardsPanel } from "./ShardsPanel";

const MOST_ALERTS = 4;
/** Each card keeps asking the server for its chart and its journeys. */
const MOST_CARDS = 10;
const MOST_FIRINGS = 1000;
const HISTORY_EVERY_MS = 3000;

/** The latest alert; in a replay, all that fired during it. */
function useFirings(figures: Live | undefined): Alert[] | undefined {
  const params = useConfig().replay ? { from: figures?.span?.from, limit: MOST_FIRINGS } : { limit: 1 };
  return useQuery<Api["AlertHistory"]>(apiUrl(["alerts", "history"], params), HISTORY_EVERY_MS, figures?.alerts.length)
    .data?.firings;
}

/** In a replay with more firings than were fetched. */
function useFiredCount(isWanted: boolean): number {
  const counters = useQuery<Api["Alerts"]>(isWanted ? apiUrl(["alerts"], { values: 1 }) : undefined, HISTORY_EVERY_MS)
    .data?.counters;
  return (counters?.fired ?? 0) + (counters?.no_data ?? 0) + (counters?.conditions ?? 0);
}

const AlertLines = ({ alerts, unlisted }: { alerts: Alert[]; unlisted: number }) => (
  <ul class="alert-lines" aria-label="Alerts">
    {byUrgency(alerts)
      .slice(0, MOST_ALERTS)
      .map((alert) => (
        <AlertLine key={alert.id} alert={alert} />
      ))}
    {alerts.length > MOST_ALERTS && (
      <li>
        <a href={href("alerts")}>and {count(alerts.length + unlisted - MOST_ALERTS)} more</a>
      </li>
    )}
  </ul>
);

/** Says at which stage a new installation is stuck. */
function FirstSteps({ figures }: { figures: Live }) {
  if (figures.state === "replaying" || figures.streams.some((stream) => stream.messages > 0)) return null;
  if (!figures.capture) return null;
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

function PathCards({ figures }: { figures: Live }) {
  const title = "Paths";
  const { paths } = useConfig();
  const search = useRoute().params[searchParam(title)];
  const matching = paths.filter(({ name }) => name.toLowerCase().includes(search?.toLowerCase() ?? ""));
  const { shown, pager } = usePage(title, matching, MOST_CARDS);
  const onFind = (text?: string) => redirect(hrefWith({ [searchParam(title)]: text, [offsetParam(title)]: undefined }));
  if (!paths.length) return <NoPaths />;
  return (
    <>
      {(paths.length > MOST_CARDS || search) && (
        <Heading title={title}>
          <FindBox label="Find a path" value={search} onChange={onFind} />
          {pager}
        </Heading>
      )}
      {shown.map((path) => (
        <PathCard key={path.name} path={path} figures={figures} />
      ))}
      {!shown.length && <Empty title="Nothing matches the search" />}
    </>
  );
}

export function OverviewScreen() {
  const { replay } = useConfig();
  const figures = useLive();
  const firings = useFirings(figures);
  const fired = useFiredCount(replay && firings?.length === MOST_FIRINGS);
  if (!figures) return null;
  const alerts = (replay && firings) || figures.alerts;
  const unlisted =
    replay && firings ? { unsilenced: Math.max(fired - firings.length, 0), silenced: 0 } : figures.unlisted_alerts;
  return (
    <>
      {figures.shards ? (
        <ShardsPanel shards={figures.shards} />
      ) : (
        <HealthTiles figures={{ ...figures, alerts, unlisted_alerts: unlisted, latestAlert: firings?.[0] }} />
      )}
      <AlertLines alerts={alerts} unlisted={unlistedCount(unlisted)} />
      <FirstSteps figures={figures} />
      <PathCards figures={figures} />
    </>
  );
}
