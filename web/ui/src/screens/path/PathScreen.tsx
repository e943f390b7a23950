import "./path.css";

import { followsOrders, useConfig, usePathConfig } from "../../api/config";
import { type Query, type Ranged, usePeriodQuery } from "../../api/query";
import type { Api, Hop } from "../../api/types";
import { Accuracy } from "../../components/latency";
import { NoSuchPath, Notice } from "../../components/Notice";
import { describeRange } from "../../components/PeriodPicker";
import { Duration, Stat, Stats } from "../../components/values";
import { ABSENT } from "../../format/duration";
import { count } from "../../format/quantity";
import { JourneyList, listParams } from "../../journeys/JourneyList";
import { useZone } from "../../state/preferences";
import type { Params } from "../../state/route";
import { CurvePanel, HeatmapPanel, PercentilesPanel } from "./charts";
import { Controls } from "./Controls";
import { CostPanel } from "./CostPanel";
import { GroupsPanel } from "./GroupsPanel";
import { HopsPanel, pickHop } from "./tables";
import { type View, viewOf } from "./view";
import { WhySlowPanel } from "./WhySlowPanel";

const FIGURES = [
  ["p50", "p50_ns"],
  ["p90", "p90_ns"],
  ["p99", "p99_ns"],
  ["p99.9", "p999_ns"],
  ["Max", "max_ns"],
] as const;

const Headline = ({ measured, other }: { measured?: Hop; other?: Hop }) => (
  <Stats>
    <Stat label="Samples" note={other && `against ${count(other.latency.count)}`}>
      <span class="figure">{measured ? count(measured.latency.count) : ABSENT}</span>
    </Stat>
    {FIGURES.map(([label, key]) => (
      <Stat
        key={key}
        label={label}
        note={other && ["against ", <Duration ns={other.latency[key]} exact={key === "max_ns"} />]}
      >
        <Duration ns={measured?.latency[key]} exact={key === "max_ns"} />
        {measured?.latency.count ? <Accuracy of={measured} /> : null}
      </Stat>
    ))}
  </Stats>
);

type HopsQuery = Query<Ranged<Api["Hops"]>>;

/** Histograms have whole steps, so the figures may cover more than was asked for. */
function Coverage({ query: { data }, other }: { query: HopsQuery; other: HopsQuery }) {
  const zone = useZone();
  const covered = data && { from: BigInt(data.period.from), to: BigInt(data.period.to) };
  const muchWider = data && covered && (covered.to - covered.from) * 10n > (data.range.to - data.range.from) * 11n;
  const remarks = [
    muchWider &&
      `Figures and charts cover ${describeRange(covered, zone)}; dots and the list of journeys keep to the exact period.`,
    other.data &&
      `The other period is ${describeRange(other.data.range, zone)}${other.data.total.latency.count ? ", drawn dashed." : ", and it has no data."}`,
    other.error && `The other period cannot be shown: ${other.error.message}`,
  ].filter(Boolean);
  return remarks.length ? <Notice tone="neutral">{remarks.join(" ")}</Notice> : null;
}

function PathView({ view, params }: { view: View; params: Params }) {
  const { path, hop, where, band } = view;
  const hops = usePeriodQuery<Api["Hops"]>(view.period, view.about("hops"), { where });
  const otherHops = usePeriodQuery<Api["Hops"]>(view.other, view.about("hops"), { where });
  const list = listParams(params, "slowest");
  const journeys = usePeriodQuery<Api["Journeys"]>(view.period, view.about("journeys"), {
    ...list,
    hop,
    where,
    min_ns: band[0],
    max_ns: band[1],
  });
  const endsAmongOrders = followsOrders(useConfig(), path.steps.at(-1)?.streams);
  const measured = pickHop(hops.data, hop);
  return (
    <>
      <Controls view={view} />
      <Coverage query={hops} other={otherHops} />
      <Headline measured={measured} other={pickHop(otherHops.data, hop)} />
      <div class="columns">
        <HeatmapPanel
          view={view}
          measured={measured}
          journeys={journeys.outdated ? [] : (journeys.data?.journeys ?? [])}
        />
        <PercentilesPanel view={view} measured={measured} />
      </div>
      <div class="brief-list">
        <JourneyList path={path} query={journeys} order={list.order} hop={hop} />
      </div>
      <div class="columns">
        <WhySlowPanel view={view} total={hops.data?.total} />
        <CurvePanel view={view} measured={measured} />
      </div>
      {endsAmongOrders && <CostPanel view={view} />}
      <HopsPanel view={view} query={hops} other={otherHops.data} />
      {path.dimensions.length > 0 && <GroupsPanel view={view} measured={measured} />}
    </>
  );
}

export function PathScreen({ params }: { params: Params }) {
  const path = usePathConfig(params.name);
  return path ? (
    <PathView key={path.name} view={viewOf(path, params)} params={params} />
  ) : (
    <NoSuchPath name={params.name} />
  );
}
