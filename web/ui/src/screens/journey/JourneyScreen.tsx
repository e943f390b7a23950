import "./journey.css";

import { apiUrl } from "../../api/client";
import { followsOrders, useConfig, usePathConfig } from "../../api/config";
import { useQuery } from "../../api/query";
import type { Api, Journey } from "../../api/types";
import { Answer } from "../../components/Answer";
import { Badge, Coarse, Inferred } from "../../components/Badge";
import { type Column, durationColumn, instantColumn, textColumn } from "../../components/columns";
import { describeListed, incidentColumns } from "../../components/incidents";
import { Accuracy } from "../../components/latency";
import { Empty } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { TablePanel } from "../../components/Table";
import { Duration, Instant, Stat, Stats, WireText } from "../../components/values";
import { instantParts, zoneName } from "../../format/instant";
import { count, plural } from "../../format/quantity";
import { Ids, idColumn, statusColumn, totalColumn, valuesOf, waterfallColumn } from "../../journeys/columns";
import { legsOf } from "../../journeys/legs";
import { placeOf } from "../../journeys/origin";
import { StatusBadge } from "../../journeys/status";
import { around, rangeParams } from "../../state/period";
import { useZone } from "../../state/preferences";
import { type Params, href } from "../../state/route";
import { MessagesPanel, PacketsButton } from "./evidence";
import { HopCallsPanel } from "./HopCalls";
import { JourneyOrders } from "./orders";
import { StatePanel } from "./StatePanel";
import { Verdict, blameOf } from "./Verdict";
import { Waterfall } from "./Waterfall";

type Detail = Api["JourneyDetail"];
type Step = Journey["steps"][number];

const SURROUNDING_SECONDS = 30n;

function stepColumns({ steps }: Journey): Column<Step>[] {
  const shifted = steps.some((step) => step.origin?.offset_ns);
  const corrected = steps.some((step) => step.correction_ns !== 0);
  return [
    textColumn("Step", (step) => step.name),
    {
      ...instantColumn<Step>("Time", (step) => step.time),
      show: (step) =>
        step.time === null ? (
          <Badge tone="neutral">not seen</Badge>
        ) : (
          <span class="inline">
            <Instant ns={step.time} />
            {step.origin?.coarse && <Coarse />}
          </span>
        ),
    },
    durationColumn("Since first", (step) => step.offset_ns, true),
    ...(shifted ? [durationColumn<Step>("Configured offset", (step) => step.origin?.offset_ns, true)] : []),
    ...(corrected ? [durationColumn<Step>("Clock correction", (step) => step.correction_ns, true)] : []),
    textColumn(
      "ID",
      (step) => step.id,
      (step) => <WireText text={step.id ?? ""} />,
    ),
    textColumn("Seen at", (step) => placeOf(step.origin)),
    {
      ...textColumn<Step>("Clock", (step) => step.origin?.clock),
      exports: { clock: (step) => step.origin?.clock, coarse: (step) => step.origin?.coarse },
    },
    textColumn("Build", (step) => step.origin?.build || null),
  ];
}

function Figures({ journey, typical }: Detail) {
  const zone = useZone();
  const { p50_ns, p99_ns, count } = typical.total.latency;
  const began = BigInt(journey.time);
  const times = journey.total_ns !== null && p50_ns ? journey.total_ns / p50_ns : 0;
  const nearby = href("path", {
    name: journey.path,
    ...rangeParams(around(journey.time, journey.time, SURROUNDING_SECONDS)),
  });
  return (
    <Stats>
      <Stat label="Total" note={times > 0 && `${Number(times.toPrecision(3))} × typical`}>
        <Duration ns={journey.total_ns} exact />
        {journey.total_ns !== null && <Accuracy of={journey} />}
      </Stat>
      <Stat label="Typical" note={["p99 ", <Duration ns={p99_ns} />, ` of ${plural(count, "journey")}`]}>
        <Duration ns={p50_ns} />
        {typical.total.coarse && <Coarse />}
        {typical.total.inferred && <Inferred />}
      </Stat>
      <Stat label="Began" note={`${instantParts(began, zone).date} ${zoneName(began, zone)}`}>
        <Instant ns={began} dated={false} />
        {journey.steps[0]?.origin?.coarse && <Coarse />}
      </Stat>
      <Stat label="Path" note={<a href={nearby}>See the minute around it</a>}>
        {journey.path}
      </Stat>
    </Stats>
  );
}

function JourneyView({ detail }: { detail: Detail }) {
  const { journey, siblings, incidents } = detail;
  const legs = legsOf(journey, detail.typical.hops);
  const culprit = blameOf(detail, legs);
  const family = [journey, ...siblings];
  const shown = siblings.length < detail.sibling_count ? `; ${count(family.length)} are shown` : "";
  const { hub, state: hasState } = useConfig();
  const configured = usePathConfig(journey.path)?.steps ?? [];
  const streams = configured.flatMap((step) => step.streams);
  const hasOrders = followsOrders(useConfig(), streams);
  const isCoarse = (stream: string | null) =>
    configured.some((step, index) => step.streams.includes(stream ?? "") && journey.steps[index]?.origin?.coarse);
  return (
    <div class="stack journey">
      <Heading title={<Ids journey={journey} />}>
        <StatusBadge journey={journey} />
        {Object.entries(valuesOf(journey)).map(
          ([name, value]) =>
            value !== null && (
              <Badge key={name} tone="neutral">
                {name} <WireText text={value} />
              </Badge>
            ),
        )}
        {!hub && <PacketsButton journey={journey} />}
      </Heading>
      <Verdict detail={detail} culprit={culprit} />
      <Figures {...detail} />
      {legs.length > 0 && <Waterfall journey={journey} legs={legs} culprit={culprit} />}
      <HopCallsPanel journey={journey} legs={legs} />
      {hasOrders && <JourneyOrders journey={journey} />}
      {siblings.length > 0 && (
        <TablePanel
          title="Fan-out"
          note={`${plural(detail.sibling_count + 1, "journey")} came of one message${shown}`}
          rows={family}
          isSelected={(row) => row === journey}
          columns={[idColumn, statusColumn, totalColumn, waterfallColumn(family)]}
        />
      )}
      {incidents.length > 0 && (
        <TablePanel
          title="Incidents"
          note={`${describeListed(incidents, detail.incident_count)} on its streams while it ran`}
          rows={incidents}
          columns={incidentColumns(isCoarse)}
        />
      )}
      <TablePanel title="Steps" rows={journey.steps} columns={stepColumns(journey)} />
      {hasState && <StatePanel journey={journey} />}
      {!hub && <MessagesPanel journey={journey} />}
    </div>
  );
}

export function JourneyScreen({ params: { key } }: { params: Params }) {
  const query = useQuery<Detail>(key ? apiUrl(["journeys", key]) : undefined);
  if (!key) return <Empty title="This address names no journey">Find one by its ID in the box above.</Empty>;
  return (
    <Answer query={query} what="the journey">
      {(detail) => <JourneyView key={detail.journey.key} detail={detail} />}
    </Answer>
  );
}
