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

const rowsOf = ({ rules }: Api["Alerts"]) =>
  rules.flatMap((rule): Row[] =>
    rule.subjects.length ? rule.subjects.map((subject) => ({ ...subject, rule })) : [{ rule, state: rule.state }],
  );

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
  textColumn("Watches", (row) => row.subject),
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
    rows={rowsOf}
    columns={COLUMNS}
    empty={
      <Empty title="There are no rules">
        Add <code>alerts</code> to the config, and send hopstitch SIGHUP to load them.
      </Empty>
    }
  />
);
