import { type Ranged, usePeriodQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { FlameGraph } from "../../calls/FlameGraph";
import { type Frame, nameColour, stackFrames } from "../../calls/frames";
import { Answer } from "../../components/Answer";
import { type Column, durationColumn, numberColumn, textColumn } from "../../components/columns";
import { Share } from "../../components/Meter";
import { Empty, Notes } from "../../components/Notice";
import { Heading, Panel } from "../../components/Panel";
import { ParamChip } from "../../components/ParamChip";
import { PeriodPicker, describeRange } from "../../components/PeriodPicker";
import { TablePanel } from "../../components/Table";
import { roundDuration } from "../../format/duration";
import { plural, sum } from "../../format/quantity";
import { periodOf } from "../../state/period";
import { useZone } from "../../state/preferences";
import { type Params, hrefWith } from "../../state/route";

/** Each answer reads the rolling capture. */
const CALLS_SLOWNESS = 5;
const FUNCTIONS_LISTED = 200;

const columnsOf = (all_ns: number): Column<Api["FunctionCalls"]>[] => [
  {
    ...textColumn(
      "Function",
      (row) => row.name,
      (row) => (
        <a class="function-name" href={hrefWith({ root: row.name })} title="Show only its invocations">
          {row.name}
        </a>
      ),
    ),
    wide: true,
  },
  numberColumn("Calls", (row) => row.calls),
  { ...numberColumn("Incomplete", (row) => row.incomplete), help: "Not traced whole, and kept out of the times" },
  { ...durationColumn("Self", (row) => row.self_ns), help: "Without the traced functions that it called" },
  {
    title: "Share",
    help: "Its own time, of all that was traced",
    value: (row) => row.self_ns / all_ns,
    show: (row) => <Share share={row.self_ns / all_ns} />,
  },
  durationColumn("Total", (row) => row.total_ns),
  durationColumn("p50", (row) => row.p50_ns),
  durationColumn("p99", (row) => row.p99_ns),
  durationColumn("Max", (row) => row.max_ns, true),
];

function describe({ row, width }: Frame<Api["PathCalls"]>): string {
  const ofOne = row.p50_ns === null ? "" : `; p50 ${roundDuration(row.p50_ns)}, p99 ${roundDuration(row.p99_ns ?? 0)}`;
  return `${plural(row.calls, "call")}, ${roundDuration(width)} in all, ${roundDuration(row.self_ns)} its own${ofOne}`;
}

function CallsView({ answer: { profile, problem, read, range } }: { answer: Ranged<Api["Calls"]> }) {
  const zone = useZone();
  if (!profile)
    return (
      <Panel title="Flame graph">
        <Empty title="No calls to show">{problem}.</Empty>
      </Panel>
    );
  const covered = { from: BigInt(read.from), to: BigInt(read.to) };
  const cut = covered.from > range.from ? `; only ${describeRange(covered, zone)} could be read` : "";
  return (
    <div class="stack">
      <Panel title="Flame graph" note={`${plural(profile.threads, "thread")}${cut}`}>
        <FlameGraph
          label="Call paths"
          frames={stackFrames(profile.tree, (row) => row.self_ns)}
          colour={(row) => nameColour(row.name)}
          figure={({ width }) => roundDuration(width)}
          describe={describe}
          legend="Width is time, and callers lie above what they call. Point at a frame for its figures; click to zoom."
        />
        <Notes notes={profile.notes} />
      </Panel>
      <TablePanel
        title="Functions"
        note={[
          "Self and Total are sums; p50, p99 and Max are of one call",
          profile.functions.length > FUNCTIONS_LISTED && `. The ${FUNCTIONS_LISTED} with the most time of their own`,
        ]}
        rows={profile.functions.slice(0, FUNCTIONS_LISTED)}
        columns={columnsOf(sum(profile.functions.map((row) => row.self_ns)) || 1)}
      />
    </div>
  );
}

export function CallsScreen({ params }: { params: Params }) {
  const { root, build } = params;
  const query = usePeriodQuery<Api["Calls"]>(periodOf(params), ["calls"], { root, build }, CALLS_SLOWNESS);
  return (
    <>
      <Heading title="Calls">
        <ParamChip name="root" value={root} />
        <ParamChip name="build" value={build} />
        <PeriodPicker />
      </Heading>
      <Answer query={query} what="the calls">
        {(answer) => <CallsView answer={answer} />}
      </Answer>
    </>
  );
}
