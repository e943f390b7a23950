import { type Query, type Ranged, usePeriodQuery } from "../../api/query";
import type { Api, Hop, Journey } from "../../api/types";
import { CurveChart } from "../../charts/CurveChart";
import { HeatmapChart } from "../../charts/HeatmapChart";
import { PercentileChart } from "../../charts/PercentileChart";
import { Answer } from "../../components/Answer";
import { durationColumn, instantColumn, numberColumn } from "../../components/columns";
import { Accuracy, latencyColumns } from "../../components/latency";
import { Panel } from "../../components/Panel";
import { CsvButton } from "../../components/Table";
import { span } from "../../format/duration";
import { idsOf, journeyHref, latencyOf } from "../../journeys/columns";
import { go } from "../../state/route";
import { type View, zoomTo } from "./view";

const HEIGHT = 230;

interface Props {
  view: View;
  /** The chosen hop over the whole period, once known. */
  measured?: Hop;
}

function Note({ view, measured, children }: Props & { children?: string }) {
  return (
    <>
      {[view.hopTitle, children].filter(Boolean).join(", ")}
      {measured?.latency.count ? <Accuracy of={measured} /> : null}
    </>
  );
}

const stepOf = ({ data }: Query<{ period: Api["Period"] }>) => data && `by ${span(data.period.step_ns)}`;

/** The period's answer, and that of the period laid over it. */
function useBothPeriods<T>(view: View, question: string): [Query<Ranged<T>>, Ranged<T> | undefined] {
  const params = { hop: view.hop, where: view.where };
  const query = usePeriodQuery<T>(view.period, view.about(question), params);
  return [query, usePeriodQuery<T>(view.other, view.about(question), params).data];
}

export function HeatmapPanel({ journeys, ...props }: Props & { journeys: Journey[] }) {
  const { view } = props;
  const query = usePeriodQuery<Api["Heatmap"]>(view.period, view.about("heatmap"), {
    hop: view.hop,
    where: view.where,
    points: 240,
    rows: 60,
  });
  const dots = journeys.flatMap((journey) => {
    const ns = latencyOf(journey, view.hop);
    const open = () => go(journeyHref(journey.key));
    return ns === null ? [] : { time: BigInt(journey.time), ns, label: idsOf(journey).join(" → "), open };
  });
  return (
    <Panel
      title="Heatmap"
      note={<Note {...props}>{stepOf(query)}</Note>}
      actions={<span class="hint">Drag to zoom and list the journeys</span>}
    >
      <Answer query={query} what="the heatmap">
        {(heatmap) => (
          <HeatmapChart
            heatmap={heatmap}
            dots={dots}
            band={view.band}
            height={HEIGHT}
            onRegion={(region) => zoomTo(heatmap.range, region)}
          />
        )}
      </Answer>
    </Panel>
  );
}

export function PercentilesPanel(props: Props) {
  const title = "Percentiles over time";
  const [query, other] = useBothPeriods<Api["Series"]>(props.view, "series");
  type Point = Api["Series"]["points"][number];
  const columns = [
    instantColumn<Point>("Time", (point) => point.time),
    ...latencyColumns<Point>((point) => point.latency),
  ];
  return (
    <Panel
      title={title}
      note={<Note {...props}>{stepOf(query)}</Note>}
      actions={<CsvButton title={title} columns={columns} rows={query.data?.points ?? []} />}
    >
      <Answer query={query} what="the percentiles">
        {(series) => (
          <PercentileChart
            series={series}
            other={other}
            band={props.view.band}
            height={HEIGHT}
            onRegion={(region) => zoomTo(series.range, region)}
          />
        )}
      </Answer>
    </Panel>
  );
}

export function CurvePanel(props: Props) {
  const title = "Percentile curve";
  const [query, other] = useBothPeriods<Api["Curve"]>(props.view, "curve");
  type Point = Api["Curve"]["points"][number];
  const columns = [
    numberColumn<Point>("Percentile", (point) => point.percentile),
    durationColumn<Point>("Latency", (point) => point.latency_ns),
  ];
  return (
    <Panel
      title={title}
      note={<Note {...props} />}
      actions={<CsvButton title={title} columns={columns} rows={query.data?.points ?? []} />}
    >
      <Answer query={query} what="the curve">
        {(curve) => (
          <CurveChart
            curve={curve}
            other={other}
            band={props.view.band}
            height={HEIGHT}
            onBand={(y) => zoomTo(curve.range, { y })}
          />
        )}
      </Answer>
    </Panel>
  );
}
