import { type Query } from "../../api/query";
import type { Api, Hop } from "../../api/types";
import type { Column } from "../../components/columns";
import { HopLabel, hopColour, hopName } from "../../components/hops";
import { Accuracy, accuracyColumn, latencyColumns } from "../../components/latency";
import { Meter, Share } from "../../components/Meter";
import { Empty } from "../../components/Notice";
import { PagedTable, searchParam, usePagedList } from "../../components/PagedTable";
import { QueryTable } from "../../components/QueryTable";
import { Select } from "../../components/Select";
import { offsetParam } from "../../components/Pager";
import { WireText } from "../../components/values";
import { ABSENT, signed } from "../../format/duration";
import { change, hrefWith, useRoute } from "../../state/route";
import { NO_BAND, type View, filterParam } from "./view";

/** `hop` as the API writes it. */
export const pickHop = (hops: Api["Hops"] | undefined, hop: string) =>
  hop === "total" ? hops?.total : hops?.hops[Number(hop)];

type HopRow = Hop & { id: string };

const rowsOf = ({ hops, total }: Api["Hops"]): HopRow[] => [
  ...hops.map((hop, index) => ({ ...hop, id: String(index) })),
  { ...total, id: "total" },
];

const nameColumn: Column<HopRow> = {
  title: "Hop",
  value: (row) => (row.id === "total" ? row.id : hopName(row)),
  show: (row) => (
    <a href={hrefWith({ hop: row.id, ...NO_BAND })}>
      {row.id === "total" ? <b>total</b> : <HopLabel hop={row} index={Number(row.id)} />}
    </a>
  ),
};

const shareOfMeanColumn: Column<HopRow> = {
  title: "Share",
  help: "Its mean over the sum of the hops' means",
  value: (row) => row.share,
  show: (row) => row.share !== null && <Share share={row.share} colour={hopColour(Number(row.id))} />,
};

function changeColumn(percentile: "p50" | "p99", other: Api["Hops"]): Column<HopRow> {
  const value = (row: HopRow) => {
    const [now, then] = [row, pickHop(other, row.id)].map((hop) => hop?.latency[`${percentile}_ns`]);
    return now == null || then == null ? null : now - then;
  };
  const show = (row: HopRow) => {
    const ns = value(row);
    return <span class="figure">{ns === null ? ABSENT : signed(ns)}</span>;
  };
  const help = "This period minus the other";
  return {
    title: `${percentile} change`,
    help,
    numeric: true,
    value,
    show,
    exports: { [`${percentile}_change_ns`]: value },
  };
}

export function HopsPanel({ view, query, other }: { view: View; query: Query<Api["Hops"]>; other?: Api["Hops"] }) {
  return (
    <QueryTable
      title="Hops"
      note="Percentiles are within 0.5%; counts, minima and maxima are exact"
      query={query}
      rows={rowsOf}
      isSelected={(row) => row.id === view.hop}
      columns={[
        nameColumn,
        shareOfMeanColumn,
        ...latencyColumns<HopRow>((row) => row.latency),
        ...(other ? [changeColumn("p50", other), changeColumn("p99", other)] : []),
        accuracyColumn<HopRow>((row) => row),
      ]}
      empty={null}
    />
  );
}

type Group = Api["Groups"]["groups"][number];

const LATENCY_SORTS = { Count: "count", Min: "min", p50: "p50", p90: "p90", p99: "p99", "p99.9": "p999", Max: "max" };

export function GroupsPanel({ view, measured }: { view: View; measured?: Hop }) {
  const { dimensions } = view.path;
  const { params } = useRoute();
  const by = params.by ?? dimensions[0] ?? "";
  const sorts = { ...LATENCY_SORTS, [by]: "value" };
  const list = usePagedList<Api["Groups"]>("Groups", sorts, view.period, view.about("groups"), {
    by,
    hop: view.hop,
    where: view.where,
  });
  const highest = Math.max(1, ...(list.query.data?.groups ?? []).map((group) => group.latency.p99_ns ?? 0));
  const valueColumn: Column<Group> = {
    title: by,
    value: (group) => group.value,
    show: ({ value }) =>
      value === null ? (
        <span class="muted">no value</span>
      ) : (
        <a href={hrefWith({ [filterParam(by)]: value })} title="Show only these">
          <WireText text={value} />
        </a>
      ),
  };
  const barColumn: Column<Group> = {
    title: "p99 compared",
    value: (group) => group.latency.p99_ns,
    show: (group) => <Meter share={(group.latency.p99_ns ?? 0) / highest} />,
    exports: {},
  };
  return (
    <PagedTable
      list={list}
      find="Find a value"
      note={[view.hopTitle, measured?.latency.count ? <Accuracy of={measured} /> : null]}
      actions={
        <Select
          label="By"
          value={by}
          options={dimensions.map((name) => [name, name])}
          onChange={(name) =>
            change({ by: name, [offsetParam("Groups")]: undefined, [searchParam("Groups")]: undefined })
          }
        />
      }
      rows={(data) => data.groups}
      columns={[valueColumn, barColumn, ...latencyColumns<Group>((group) => group.latency)]}
      empty={<Empty title="Nothing to group in this period" />}
    />
  );
}
