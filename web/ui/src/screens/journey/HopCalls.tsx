import { apiUrl } from "../../api/client";
import { useQuery } from "../../api/query";
import type { Api, Journey } from "../../api/types";
import { FlameGraph, Notes } from "../../calls/FlameGraph";
import { nameColour } from "../../calls/frames";
import { Answer } from "../../components/Answer";
import { hopName } from "../../components/hops";
import { Empty } from "../../components/Notice";
import { Panel } from "../../components/Panel";
import { exactDuration } from "../../format/duration";
import type { Leg } from "../../journeys/legs";
import { hrefWith, useRoute } from "../../state/route";

function staysInOneThread({ steps }: Journey, leg: Leg): boolean {
  const [from, to] = [steps[leg.hop]?.origin, steps[leg.hop + 1]?.origin];
  const same = (key: "host" | "process" | "thread") => from?.[key] === to?.[key];
  return !leg.bridges && Boolean(from?.software && to?.software) && same("host") && same("process") && same("thread");
}

export function CallsLink({ journey, leg }: { journey: Journey; leg: Leg }) {
  const open = useRoute().params.calls === String(leg.hop);
  if (!staysInOneThread(journey, leg)) return null;
  return (
    <>
      {" "}
      <a href={hrefWith({ calls: open ? undefined : leg.hop })} aria-label={`Calls in ${hopName(leg)}`}>
        {open ? "hide calls" : "calls"}
      </a>
    </>
  );
}

function Timeline({ answer: { calls, notes, problem }, leg }: { answer: Api["HopCalls"]; leg: Leg }) {
  if (problem) return <Empty title="No calls to show">{problem}.</Empty>;
  return (
    <>
      <FlameGraph
        label="Calls in order of time"
        frames={calls.map((row) => ({ row, depth: row.depth, start: row.begin_ns, width: row.end_ns - row.begin_ns }))}
        extent={leg.ns}
        colour={(row) => nameColour(row.name)}
        describe={({ row }) =>
          `${row.total_ns === null ? "incomplete" : exactDuration(row.total_ns)}, from ${exactDuration(row.begin_ns)}`
        }
        legend="Time runs from the hop's first mark to its second. Point at a call for its figures; click to zoom."
      />
      <Notes notes={notes} />
    </>
  );
}

export function HopCallsPanel({ journey, legs }: { journey: Journey; legs: Leg[] }) {
  const { calls } = useRoute().params;
  const leg = legs.find(({ hop }) => String(hop) === calls);
  const query = useQuery<Api["HopCalls"]>(leg && apiUrl(["journeys", journey.key, "calls"], { hop: leg.hop }));
  if (!leg) return null;
  return (
    <Panel title="Calls" note={`${hopName(leg)}, ${exactDuration(leg.ns)}`}>
      <Answer query={query} what="the calls">
        {(answer) => <Timeline answer={answer} leg={leg} />}
      </Answer>
    </Panel>
  );
}
