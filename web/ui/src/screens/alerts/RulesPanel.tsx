import type { Query } from "../../api/query";
import type { Api } from "../../api/types";
import { Badge, type Tone } from "../../components/Badge";
import { type Column, actionColumn, numberColumn, secondColumn, textColumn } from "../../components/columns";
import { Empty } from "../../components/Notice";
import { QueryTable } from "../../components/QueryTable";
import { words } from "../../format/quantity";
import { describeRule, formatValue } from "./figures";
import { SilenceButton } from "./silences";

type Rule = Api["Rule"];

/** One subject of a rule; or the rule alone, until it has any. */
type Row = { rule: Rule; state: Rule["state"] } & Partial<Rule["subjects"][number]>;

const TONES: Partial<Record<Rule["state"], Tone>> = { firing: "bad", no_data: "warning", pending: "warning", ok: "ok" };

/** A rule whose many subjects are all well takes one row. */
function rowsOfRule(rule: Rule): Row[] {
  const { subjects, state } = rule;
  const uneventful = subjects.length > 1 && subjects.every((one) => one.state === "ok" && !one.value && !one.silenced);
  if (uneventful) return [{ rule, state, subject: subjects.map((one) => one.subject).join(", ") }];
  return subjects.length ? subjects.map((subject) => ({ ...subject, rule })) : [{ rule, state }];
}

const State = ({ state, silenced }: Row) => (
  <span class="inline">
    <Badge tone={TONES[state] ?? "neutral"}>{state === "inactive" ? "outside its hours" : words(state)}</Badge>
    {silenced && <Badge tone="neutral">silenced</Badge>}
  </span>
);

const COLUMNS: Column<Row>[] = [
  textColumn("State", (row) => row.state, State),
  textColumn(
    "Rule",
    ({ rule }) => rule.name,
    ({ rule }) => <b>{rule.name}</b>,
  ),
  textColumn(
    "Watches",
    (row) => row.subject,
    ({ subject }) => (
      <bdi class="clipped" title={subject}>
        {subject}
      </bdi>
    ),
  ),
  textColumn(
    "Fires on",
    ({ rule }) => describeRule(rule),
    ({ rule }) => (
      <span class="prose">
        {describeRule(rule)} <span class="block muted">{rule.description}</span>
      </span>
    ),
  ),
  {
    title: "Latest",
    numeric: true,
    value: (row) => row.value,
    show: ({ rule, value }) => <span class="figure">{formatValue(rule, value ?? null)}</span>,
    exports: { latest: (row) => row.value, unit: ({ rule }) => rule.unit },
  },
  secondColumn("Since", (row) => row.since_ns),
  textColumn("Severity", ({ rule }) => rule.severity),
  numberColumn("Fired", ({ rule }) => rule.fired),
  actionColumn(({ rule }) => <SilenceButton name={rule.name} />),
];

export const RulesPanel = ({ query }: { query: Query<Api["Alerts"]> }) => (
  <QueryTable
    title="Rules"
    query={query}
    rows={({ rules }) => rules.flatMap(rowsOfRule)}
    columns={COLUMNS}
    empty={
      <Empty title="There are no rules">
        Add <code>alerts</code> to the config, and run <code>hopstitch reload</code>.
      </Empty>
    }
  />
);
