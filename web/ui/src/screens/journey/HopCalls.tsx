import { apiUrl } from "../../api/client";
import { useConfig } from "../../api/config";
import { useQuery } from "../../api/query";
import type { Api, Journey } from "../../api/types";
import { FlameGraph } from "../../calls/FlameGraph";
import { nameColour } from "../../calls/frames";
import { Answer } from "../../components/Answer";
import { type Column, durationColumn, textColumn } from "../../components/columns";
import { hopName } from "../../components/hops";
import { Empty, Notes } from "../../components/Notice";
import { Panel } from "../../components/Panel";
import { CsvButton, Table } from "../../components/Table";
import { exactDuration, signed } from "../../format/duration";
import type { Leg } from "../../journeys/legs";
import { hrefWith, useRoute } from "../../state/route";

type Call = Api["HopCall"];

const MOST_ROWS = 200;

function staysInOneThread({ steps }: Journey, leg: Leg): boolean {
  const [from, to] = [steps[leg.hop]?.origin, steps[leg.hop + 1]?.origin];
  const same = (key: "host" | "process" | "thread") => from?.[key] === to?.[key];
  return !leg.bridges && Boolean(from?.software && to?.software) && same("host") && same("process") && same("thread");
}

export function CallsLink({ journey, leg }: { journey: Journey; leg: Leg }) {
  const open = useRoute().params.calls === String(leg.hop);
  if (useConfig().hub || !staysInOneThread(journey, leg)) return null;
  return (
    <a
      class="calls-link"
      href={hrefWith({ calls: open ? undefined : leg.hop })}
      aria-label={`Calls in ${hopName(leg)}`}
    >
      {open ? "hide calls" : "calls"}
    </a>
  );
}

const tookOf = ({ total_ns }: Call) => (total_ns === null ? "incomplete" : exactDuration(total_ns));

const offsetColumn = (title: string, value: (call: Call) => number): Column<Call> => ({
  ...durationColumn(title, value),
  help: "Since the hop's first mark",
  show: (call) => <span class="figure">{signed(value(call), exactDuration)}</span>,
});

const columnsOf = (leg: Leg): Column<Call>[] => [
  {
    ...textColumn<Call>(
      "Function",
      (call) => call.name,
      (call) => (
        <bdi class="function-name block" style={{ paddingLeft: `${Math.min(call.depth, 16) * 1.5}ch` }}>
          {call.name}
        </bdi>
      ),
    ),
    wide: true,
    exports: { function: (call) => call.name, depth: (call) => call.depth },
  },
  offsetColumn("Entered", (call) => call.begin_ns),
  offsetColumn("Left", (call) => call.end_ns),
  {
    ...durationColumn<Call>("Took", (call) => call.total_ns),
    show: (call) => <span class="figure">{tookOf(call)}</span>,
  },
  textColumn("Note", (call) => (call.begin_ns < 0 || call.end_ns > leg.ns ? "reaches beyond the hop" : "")),
];

/** In their order of time. */
function longestOf(calls: Call[]): Call[] {
  const longest = [...calls].sort((a, b) => b.end_ns - b.begin_ns - (a.end_ns - a.begin_ns));
  const chosen = new Set(longest.slice(0, MOST_ROWS));
  return calls.filter((call) => chosen.has(call));
}

function Timeline({ answer: { calls, notes, problem }, leg }: { answer: Api["HopCalls"]; leg: Leg }) {
  if (problem) return <Empty title="No calls to show">{problem}.</Empty>;
  const cut = calls.length > MOST_ROWS ? [`The table has the ${MOST_ROWS} longest calls, and the CSV all.`] : [];
  return (
    <div class="hop-calls">
      <FlameGraph
        label="Calls in order of time"
        frames={calls.map((row) => ({ row, depth: row.depth, start: row.begin_ns, width: row.end_ns - row.begin_ns }))}
        extent={leg.ns}
        colour={(row) => nameColour(row.name)}
        figure={({ row }) => tookOf(row)}
        describe={({ row }) => `${tookOf(row)}, from ${exactDuration(row.begin_ns)}`}
        legend="Time runs from the hop's first mark to its second. Click a call to zoom."
      />
      <Table title="Calls" rows={longestOf(calls)} columns={columnsOf(leg)} />
      <Notes notes={[...cut, ...notes]} />
    </div>
  );
}

export function HopCallsPanel({ journey, legs }: { journey: Journey; legs: Leg[] }) {
  const { calls } = useRoute().params;
  const leg = legs.find(({ hop }) => String(hop) === calls);
  const query = useQuery<Api["HopCalls"]>(leg && apiUrl(["journeys", journey.key, "calls"], { hop: leg.hop }));
  if (!leg) return null;
  return (
    <Panel
      key={leg.hop}
      title="Calls"
      note={`${hopName(leg)}, ${exactDuration(leg.ns)}`}
      actions={<CsvButton title="Calls" rows={query.data?.calls ?? []} columns={columnsOf(leg)} />}
    >
      <Answer query={query} what="the calls">
        {(answer) => <Timeline answer={answer} leg={leg} />}
      </Answer>
    </Panel>
  );
}
