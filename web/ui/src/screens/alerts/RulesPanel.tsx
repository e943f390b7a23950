import type { Query } from "../../api/query";
import type { Api } from "../../api/types";
import { Badge, type Tone } from "../../components/Badge";
import { type Column, actionColumn, numberColumn, secondColumn, textColumn } from "../../components/columns";
import { Empty } from "../../components/Notice";
import { QueryTable } from "../../components/QueryTable";
import { count, plural, words } from "../../format/quantity";
import { describeRule, formatValue } from "./figures";
import { SilenceButton } from "./silences";

type Rule = Api["Rule"];

/** One subject of a rule; or the rule alone, until it has any. */
type Row = { rule: Rule; state: Rule["state"]; isValue?: boolean } & Partial<Rule["subjects"][number]>;

const TONES: Partial<Record<Rule["state"], Tone>> = { firing: "bad", no_data: "warning", pending: "warning", ok: "ok" };

const MOST_VALUES = 10;

/** One row for all of its values, and then the worst of those in trouble. */
function rowsByValue(rule: Rule): Row[] {
  const troubled = rule.subjects.filter(({ state }) => state === "firing" || state === "pending");
  const subject = [
    `${plural(rule.subject_count, "value")} on ${rule.path ?? ""}`,
    rule.firing_count && `${count(rule.firing_count)} firing`,
    troubled.length > MOST_VALUES && `the worst ${MOST_VALUES} follow`,
  ];
  return [
    { rule, state: rule.state, subject: subject.filter(Boolean).join(", ") },
    ...troubled.slice(0, MOST_VALUES).map((value) => ({ ...value, rule, isValue: true })),
  ];
}

/** A rule whose many subjects are all well takes one row. */
function rowsOfRule(rule: Rule): Row[] {
  if (rule.by !== null) return rowsByValue(rule);
  const { subjects, state } = rule;
  const uneventful = subjects.length > 1 && subjects.every((one) => one.state === "ok" && !one.value && !one.silenced);
  if (uneventful) return [{ rule, state, subject: subjects.map((one) => one.subject).join(", ") }];
  return subjects.length ? subjects.map((subject) => ({ ...subject, rule })) : [{ rule, state }];
}

const State = ({ rule, state, silenced, isValue }: Row) => (
  <span class="inline">
    <Badge tone={TONES[state] ?? "neutral"}>{state === "inactive" ? "outside its hours" : words(state)}</Badge>
    {silenced && <Badge tone="neutral">silenced</Badge>}
    {rule.by !== null && !isValue && rule.unwatched > 0 && (
      <Badge tone="warning" title="The rule had more values than it has room for">
        {plural(rule.unwatched, "journey")} not judged
      </Badge>
    )}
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
    ({ rule, subject, isValue }) =>
      rule.by !== null && !isValue ? (
        <span class="prose">{subject}</span>
      ) : (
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
  numberColumn("Fired", ({ rule, isValue }) => (isValue ? null : rule.fired)),
  actionColumn(({ rule, subject, isValue }) => (
    <SilenceButton name={rule.name} subject={isValue ? subject : undefined} />
  )),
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
