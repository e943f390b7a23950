import { useState } from "preact/hooks";

import type { Api } from "../../api/types";
import { FlameGraph } from "../../calls/FlameGraph";
import { type Frame, stackFrames } from "../../calls/frames";
import { type Column, textColumn } from "../../components/columns";
import { Empty, Notes } from "../../components/Notice";
import { Panel } from "../../components/Panel";
import { describeRange } from "../../components/PeriodPicker";
import { Select } from "../../components/Select";
import { TablePanel } from "../../components/Table";
import { roundDuration, signed } from "../../format/duration";
import { words } from "../../format/quantity";
import { useZone } from "../../state/preferences";
import { change } from "../../state/route";
import { VerdictBadge, differenceColumns } from "./differences";

type Row = Api["PathChange"];
type Change = Api["CallChange"] & { clear: boolean };

const MOST_UNCLEAR = 5;

const deltaOf = (row: Row) => row.self_after_ns - row.self_before_ns;
const callsOf = (row: Pick<Row, "calls_before" | "calls_after">) => `${row.calls_before} → ${row.calls_after}`;

const verdictOf = ({ clear, delta_ns }: Change) => (!clear ? "unchanged" : delta_ns > 0 ? "regression" : "improvement");

const CHANGE_COLUMNS: Column<Change>[] = [
  {
    ...textColumn(
      "Call path",
      (row) => row.path.join(" > "),
      (row) => <bdi class="function-name">{row.path.join(" › ")}</bdi>,
    ),
    wide: true,
  },
  textColumn("Cause", (row) => words(row.cause)),
  textColumn("Calls", callsOf),
  ...differenceColumns<Change>((row) => row),
  textColumn("Verdict", verdictOf, (row) => <VerdictBadge verdict={verdictOf(row)} />),
];

const describe = ({ row }: Frame<Row>) =>
  `own time ${roundDuration(row.self_before_ns)} → ${roundDuration(row.self_after_ns)} (${signed(deltaOf(row))}` +
  `${row.significant ? "" : ", within the noise"}), calls ${callsOf(row)}`;

function DifferentialFlame({ diff, coverage }: { diff: Api["CallDiff"]; coverage: string }) {
  const [side, setSide] = useState<string>();
  const largest = diff.tree.reduce((most, row) => Math.max(most, row.significant ? Math.abs(deltaOf(row)) : 0), 1);
  const colour = (row: Row) =>
    row.significant
      ? `color-mix(in srgb, var(${deltaOf(row) > 0 ? "--bad" : "--ok"}) ${20 + (35 * Math.abs(deltaOf(row))) / largest}%, var(--surface))`
      : "var(--border)";
  const actions = (
    <>
      <VerdictBadge verdict={diff.verdict} />
      <Select
        label="Root"
        value={diff.root ?? undefined}
        options={diff.functions.map(({ name }) => [name, name])}
        onChange={(root) => change({ root })}
      />
      <Select
        label="Widths"
        value={side}
        options={[
          [undefined, "after"],
          ["before", "before"],
        ]}
        onChange={setSide}
      />
    </>
  );
  const { before_ns, after_ns } = diff.total;
  return (
    <Panel
      title="Differential flame graph"
      note={`${roundDuration(before_ns)} → ${roundDuration(after_ns)}${diff.root ? " an invocation" : ""}`}
      actions={actions}
    >
      <FlameGraph
        label="Changed call paths"
        frames={stackFrames(diff.tree, (row) => (side ? row.self_before_ns : row.self_after_ns))}
        colour={colour}
        mark={(row) => (row.significant ? (deltaOf(row) > 0 ? "▲ " : "▼ ") : "")}
        figure={({ row }) => (row.significant ? signed(deltaOf(row)) : "")}
        describe={describe}
        legend="▲ has more time of its own, ▼ less; grey is within the noise. To see paths that are gone, take the widths of before."
      />
      <Notes notes={[coverage, ...diff.notes]} />
    </Panel>
  );
}

export function CallDiffPanels({ answer: { diff, problem, before, after } }: { answer: Api["CallComparison"] }) {
  const zone = useZone();
  if (!diff)
    return (
      <Panel title="Differential flame graph">
        <Empty title="No calls to compare">{problem}.</Empty>
      </Panel>
    );
  const read = ({ from, to }: Api["PartRead"]) => describeRange({ from: BigInt(from), to: BigInt(to) }, zone);
  return (
    <div class="stack">
      <DifferentialFlame diff={diff} coverage={`The calls are those of ${read(after)}, against ${read(before)}.`} />
      <TablePanel
        title="Causes"
        note={`${diff.root ? "for each invocation, " : ""}the largest first`}
        rows={[
          ...diff.changes.map((row) => ({ ...row, clear: true })),
          ...diff.within_noise.slice(0, MOST_UNCLEAR).map((row) => ({ ...row, clear: false })),
        ]}
        columns={CHANGE_COLUMNS}
        empty={<Empty title="No call path changed by more than the noise" />}
      />
    </div>
  );
}
