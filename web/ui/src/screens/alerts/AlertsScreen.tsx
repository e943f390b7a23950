import { useState } from "preact/hooks";

import { apiUrl } from "../../api/client";
import { useQuery } from "../../api/query";
import type { Alert, Api } from "../../api/types";
import { AlertState, WorstJourneys, urgencyOf } from "../../components/alerts";
import { Badge } from "../../components/Badge";
import { type Column, actionColumn, durationColumn, secondColumn, textColumn } from "../../components/columns";
import { Empty } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { QueryTable } from "../../components/QueryTable";
import { span } from "../../format/duration";
import { around, rangeParams } from "../../state/period";
import { href } from "../../state/route";
import { OperatorButton, SilenceDialog, SilencesPanel } from "./silences";

type Firing = Api["AlertHistory"]["firings"][number];

const STATE_EVERY_MS = 1000;
const HISTORY_EVERY_MS = 3000;
const MOST_FIRINGS = 200;
const SURROUNDING_SECONDS = 30n;

const ruleColumn = textColumn<Alert | Firing>(
  "Rule",
  (row) => row.rule,
  (row) => <b>{row.rule}</b>,
);
const summaryColumn = textColumn<Alert | Firing>(
  "Summary",
  (row) => row.summary,
  (row) => <span class="prose">{row.summary}</span>,
);
const worstColumn = textColumn<Alert | Firing>(
  "Worst journeys",
  (row) => row.worst.map(({ id }) => id).join(" "),
  (row) => <WorstJourneys worst={row.worst} most={3} />,
);

function RulesPanel({ onSilence }: { onSilence: (rule: string) => void }) {
  const query = useQuery<Api["Alerts"]>(apiUrl(["alerts"]), STATE_EVERY_MS);
  const state = (alert: Alert) => (
    <span class="inline">
      <AlertState state={alert.state} />
      {alert.silenced && <Badge tone="neutral">silenced</Badge>}
    </span>
  );
  return (
    <QueryTable<Api["Alerts"], Alert>
      title="Rules"
      query={query}
      rows={({ alerts }) => [...alerts].sort((a, b) => urgencyOf(a) - urgencyOf(b))}
      columns={[
        textColumn("State", (alert) => alert.state, state),
        ruleColumn,
        textColumn(
          "Watches",
          (alert) => alert.subject,
          ({ subject, path }) => (path ? <a href={href("path", { name: path })}>{subject}</a> : subject),
        ),
        secondColumn("Since", (alert) => alert.since),
        summaryColumn,
        worstColumn,
        actionColumn(({ rule }) => (
          <OperatorButton label={`Silence ${rule}`} onClick={() => onSilence(rule)}>
            Silence
          </OperatorButton>
        )),
      ]}
      empty={
        <Empty title="There are no rules">
          Add <code>alerts</code> to the config, and send hopstitch SIGHUP to load them.
        </Empty>
      }
    />
  );
}

const lengthOf = ({ begin, end }: Firing) => (end === null ? null : Number(BigInt(end) - BigInt(begin)));

function Subject({ firing: { subject, path, begin, end } }: { firing: Firing }) {
  if (!path) return <>{subject}</>;
  return (
    <a href={href("path", { name: path, ...rangeParams(around(begin, end ?? begin, SURROUNDING_SECONDS)) })}>
      {subject}
    </a>
  );
}

const HISTORY_COLUMNS: Column<Firing>[] = [
  secondColumn("Began", (firing) => firing.begin),
  {
    ...durationColumn("Lasted", lengthOf),
    show: (firing) =>
      firing.end === null ? (
        <AlertState state={firing.state} />
      ) : (
        <span class="figure">{span(lengthOf(firing) ?? 0)}</span>
      ),
  },
  ruleColumn,
  textColumn(
    "Watches",
    (firing) => firing.subject,
    (firing) => <Subject firing={firing} />,
  ),
  summaryColumn,
  worstColumn,
];

function HistoryPanel() {
  const query = useQuery<Api["AlertHistory"]>(apiUrl(["alerts", "history"], { limit: MOST_FIRINGS }), HISTORY_EVERY_MS);
  return (
    <QueryTable
      title="History"
      note={[
        query.data?.more && `The ${MOST_FIRINGS} newest. `,
        query.data?.source === "memory" && "From memory, which holds only this run.",
      ]}
      query={query}
      rows={(data) => data.firings}
      columns={HISTORY_COLUMNS}
      empty={<Empty title="No alert has fired" />}
    />
  );
}

export function AlertsScreen() {
  const [silencing, setSilencing] = useState<string>();
  const [revision, setRevision] = useState(0);
  const refresh = () => setRevision((old) => old + 1);
  const close = () => {
    setSilencing(undefined);
    refresh();
  };
  return (
    <>
      <Heading title="Alerts" />
      <RulesPanel onSilence={setSilencing} />
      <HistoryPanel />
      <SilencesPanel revision={revision} onChange={refresh} />
      {silencing !== undefined && <SilenceDialog rule={silencing} onClose={close} />}
    </>
  );
}
