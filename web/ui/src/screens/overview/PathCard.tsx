import { usePeriodQuery } from "../../api/query";
import type { Api, Live, PathConfig } from "../../api/types";
import { PercentileChart } from "../../charts/PercentileChart";
import { Answer } from "../../components/Answer";
import { FaultCount } from "../../components/columns";
import { Accuracy } from "../../components/latency";
import { Empty } from "../../components/Notice";
import { CsvButton, Table } from "../../components/Table";
import { Duration } from "../../components/values";
import { span } from "../../format/duration";
import { rate } from "../../format/quantity";
import { idColumn, timeOfDayColumn, totalColumn, waterfallColumn } from "../../journeys/columns";
import { partOf, rangeParams } from "../../state/period";
import { go, href } from "../../state/route";
import { PathDiagram } from "./PathDiagram";

const SLOWEST = 6;
const LATEST = {};

function Totals({ total, journeys }: Live["paths"][number]) {
  const figures = {
    p50: <Duration ns={total.latency.p50_ns} />,
    p99: <Duration ns={total.latency.p99_ns} />,
    max: <Duration ns={total.latency.max_ns} exact />,
    rate: <span class="figure">{rate(total.rate)}</span>,
    partial: <FaultCount value={journeys.partial ?? 0} />,
    lost: <FaultCount value={journeys.lost ?? 0} />,
  };
  return (
    <dl class="totals">
      {Object.entries(figures).map(([label, figure]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{figure}</dd>
        </div>
      ))}
    </dl>
  );
}

function Trend({ name }: { name: string }) {
  const query = usePeriodQuery<Api["Series"]>(LATEST, ["paths", name, "series"], { points: 180 });
  return (
    <div>
      <header>
        <h3>Total over time</h3>
        <span class="note">{query.data?.points[0] && <Accuracy of={query.data} />}</span>
      </header>
      <Answer query={query} what="the percentiles">
        {(series) => (
          <PercentileChart
            brief
            series={series}
            height={190}
            onRegion={({ x }) => x && go(href("path", { name, ...rangeParams(partOf(series.range, x)) }))}
          />
        )}
      </Answer>
    </div>
  );
}

function Slowest({ name }: { name: string }) {
  const query = usePeriodQuery<Api["Journeys"]>(LATEST, ["paths", name, "journeys"], { limit: SLOWEST });
  const rows = query.data?.journeys ?? [];
  const table = {
    title: "Slowest journeys",
    rows,
    columns: [timeOfDayColumn, idColumn, totalColumn, waterfallColumn(rows)],
  };
  return (
    <div>
      <header>
        <h3>{table.title}</h3>
        <span class="note">in the chart's period</span>
        <CsvButton {...table} />
      </header>
      <Answer query={query} what="the journeys">
        {() =>
          rows.length ? <Table {...table} /> : <Empty title="No journey has reached the last step in this period" />
        }
      </Answer>
    </div>
  );
}

export function PathCard({ path, figures }: { path: PathConfig; figures: Live }) {
  const current = figures.paths.find(({ name }) => name === path.name);
  // Just after a reload, the figures and the config may be of different steps.
  if (current?.hops.length !== path.steps.length - 1) return null;
  return (
    <section class="panel path-card" aria-label={path.name}>
      <header>
        <h2>
          <a href={href("path", { name: path.name })}>{path.name}</a>
        </h2>
        <span class="note">
          {figures.state === "live" ? `last ${span(figures.window_ns)}` : "whole capture"}
          {current.total.latency.count > 0 && <Accuracy of={current.total} />}
        </span>
        <Totals {...current} />
      </header>
      <PathDiagram path={path} hops={current.hops} matches={current.matches} />
      <div class="columns">
        <Trend name={path.name} />
        <Slowest name={path.name} />
      </div>
    </section>
  );
}
