import { usePeriodQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { Answer } from "../../components/Answer";
import type { Column } from "../../components/columns";
import { Accuracy } from "../../components/latency";
import { Empty, Notes } from "../../components/Notice";
import { Panel } from "../../components/Panel";
import { CsvButton } from "../../components/Table";
import { plainDuration } from "../../format/duration";
import { count, percent, plural, sum } from "../../format/quantity";
import { StorageGaps } from "../../orders/StorageGaps";
import { hrefWith } from "../../state/route";
import type { View } from "./view";

type Band = Api["Cost"]["bands"][number];

const TITLE = "What latency costs";
/** A ratio of fewer orders is mostly chance. */
const FEW_ORDERS = 20;

const csvColumns = (band: Band | undefined): Column<Band>[] =>
  (Object.keys(band ?? {}) as (keyof Band)[]).map((title) => ({ title, value: (row) => row[title] }));

const Bar = ({ share, kind }: { share: number | null; kind: string }) => (
  <span class={`cost-bar ${kind}`} style={{ height: `${Math.min(share ?? 0, 1) * 100}%` }}>
    <span class="figure">{percent(share ?? NaN)}</span>
  </span>
);

function BandColumn({ band }: { band: Band }) {
  const { from_ns, to_ns, counted, orders } = band;
  const [from, to] = [from_ns, to_ns].map((ns) => (ns === null ? undefined : plainDuration(ns)));
  return (
    <a
      class={counted < FEW_ORDERS ? "cost-band few" : "cost-band"}
      href={hrefWith({ min: from_ns, max: to_ns === null ? null : to_ns - 1 })}
      title={`${count(band.filled)} of ${count(band.quantity)} filled; ${count(band.rejected)} rejected. Click for its journeys`}
    >
      <span class="cost-bars">
        <Bar share={band.fill_ratio} kind="fills" />
        <Bar share={band.reject_rate} kind="rejects" />
      </span>
      <span>{from && to ? `${from} – ${to}` : from ? `from ${from}` : `below ${to}`}</span>
      <span class="muted">
        {counted < orders && `${count(counted)} of `}
        {plural(orders, "order")}
      </span>
    </a>
  );
}

function Chart({ bands }: { bands: Band[] }) {
  const total = (key: "open" | "unseen" | "unmatched") => sum(bands.map((band) => band[key]));
  const shown = bands.filter((band) => band.orders);
  if (!shown.length) {
    return <Empty title="No journey here ends in the sending of a stored order" />;
  }
  const notes = [
    total("open") > 0 && `The ratios leave out ${plural(total("open"), "open order")}.`,
    total("unseen") > 0 && `${plural(total("unseen"), "order")} may not have been seen whole, and cannot count.`,
    total("unmatched") > 0 && `${plural(total("unmatched"), "journey")} ended in no stored order.`,
    shown.some((band) => band.counted < FEW_ORDERS) && `Faint bands rest on fewer than ${FEW_ORDERS} orders.`,
  ];
  return (
    <>
      <div class="cost-chart">
        {shown.map((band) => (
          <BandColumn key={band.from_ns} band={band} />
        ))}
      </div>
      <div class="legend">
        <span>
          <span class="swatch cost-fills" /> fill ratio: quantity filled over quantity ordered
        </span>
        <span>
          <span class="swatch cost-rejects" /> reject rate: orders rejected over orders
        </span>
      </div>
      <Notes notes={notes.filter((note) => note !== false)} />
    </>
  );
}

export function CostPanel({ view: { period, about, hop, hopTitle, where } }: { view: View }) {
  const query = usePeriodQuery<Api["Cost"]>(period, about("cost"), { hop, where }, 3);
  const bands = query.data?.bands ?? [];
  const accuracy = {
    coarse: bands.some((band) => band.coarse),
    inferred: bands.some((band) => band.inferred),
    error_ns: bands.some((band) => band.error_ns === null) ? null : Math.max(0, ...bands.map((b) => b.error_ns ?? 0)),
  };
  return (
    <Panel
      title={TITLE}
      note={[`orders by their journey's latency: ${hopTitle}`, <Accuracy of={accuracy} />]}
      actions={<CsvButton title={TITLE} columns={csvColumns(bands[0])} rows={bands} />}
    >
      <StorageGaps gaps={query.data?.gaps} />
      <Answer query={query} what="what latency costs">
        {() => <Chart bands={bands} />}
      </Answer>
    </Panel>
  );
}
