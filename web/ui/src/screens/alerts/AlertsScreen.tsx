import { apiUrl } from "../../api/client";
import { useConfig } from "../../api/config";
import { useQuery } from "../../api/query";
import type { Alert, Api } from "../../api/types";
import {
  AlertLine,
  AlertState,
  AlertSummary,
  WorstJourneys,
  alertHref,
  byUrgency,
  stateOf,
  unlistedCount,
} from "../../components/alerts";
import { type Column, durationColumn, secondColumn, textColumn } from "../../components/columns";
import { Empty, Notice } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { QueryTable } from "../../components/QueryTable";
import { ABSENT, span } from "../../format/duration";
import { count } from "../../format/quantity";
import type { Params } from "../../state/route";
import { AlertDetail, lengthOf } from "./AlertDetail";
import { RulesPanel } from "./RulesPanel";
import { SilencesPanel } from "./silences";

const STATE_EVERY_MS = 1000;
const HISTORY_EVERY_MS = 3000;
const LISTED_VALUES = 11;
const LISTED_FIRINGS = 200;
const SEARCHED_FIRINGS = 1000;

const HISTORY_COLUMNS: Column<Alert>[] = [
  textColumn("State", stateOf, (alert) => <AlertState alert={alert} />),
  textColumn(
    "Alert",
    (alert) => alert.name,
    (alert) => (
      <a href={alertHref(alert)}>
        <b>{alert.name}</b>
      </a>
    ),
  ),
  secondColumn("Fired", (alert) => alert.fired_ns),
  {
    ...durationColumn("Lasted", lengthOf),
    show: (alert) => <span class="figure">{alert.resolved_ns === null ? ABSENT : span(lengthOf(alert) ?? 0)}</span>,
  },
  textColumn(
    "Summary",
    (alert) => alert.summary,
    (alert) => <AlertSummary alert={alert} />,
  ),
  textColumn(
    "Worst journey",
    (alert) => alert.worst[0]?.id,
    (alert) => <WorstJourneys alert={alert} most={1} />,
  ),
];

export function AlertsScreen({ params: { id } }: { params: Params }) {
  const { hub } = useConfig();
  const state = useQuery<Api["Alerts"]>(
    apiUrl(["alerts"], {
      values: LISTED_VALUES,
      id: id && /^\d{1,19}$/.test(id) && BigInt(id) < 2n ** 63n ? id : undefined,
    }),
    STATE_EVERY_MS,
  );
  const limit = id ? SEARCHED_FIRINGS : LISTED_FIRINGS;
  const history = useQuery<Api["AlertHistory"]>(
    apiUrl(["alerts", "history"], { limit }),
    HISTORY_EVERY_MS,
    state.data?.firing.length,
  );
  const firing = state.data?.firing ?? [];
  const unlisted = state.data ? unlistedCount(state.data.unlisted) : 0;
  const firings = history.data?.firings ?? [];
  const chosen = [...firing, ...firings].find((alert) => alert.id === id);
  return (
    <>
      <Heading title="Alerts" />
      {chosen && <AlertDetail alert={chosen} />}
      {id && !chosen && state.data && history.data && !history.outdated && (
        <Notice tone="neutral" title="That alert is not among the latest.">
          Older ones are in SQL, for as long as retention keeps them.
        </Notice>
      )}
      <ul class="alert-lines" aria-label="Firing">
        {byUrgency(firing).map((alert) => alert !== chosen && <AlertLine key={alert.id} alert={alert} />)}
      </ul>
      {unlisted > 0 && (
        <Notice tone="warning" title={`${count(firing.length + unlisted)} alerts are firing.`}>
          The worst values of each rule are above. The other {count(unlisted)} are in SQL, in the view{" "}
          <code>alerts</code>.
        </Notice>
      )}
      {!hub && <RulesPanel query={state} />}
      <QueryTable
        title="History"
        note={[
          history.data?.more && `The ${firings.length} newest. `,
          history.data?.source === "memory" && "From memory, which holds only this run.",
        ]}
        query={history}
        rows={() => firings}
        isSelected={(alert) => alert.id === id}
        columns={HISTORY_COLUMNS}
        empty={<Empty title="No alert has fired" />}
      />
      {!hub && <SilencesPanel />}
    </>
  );
}
