import { type Query } from "../../api/query";
import type { Api, Hop } from "../../api/types";
import type { Column } from "../../components/columns";
import { HopLabel, hopColour, hopName } from "../../components/hops";
import { accuracyColumn, latencyColumns } from "../../components/latency";
import { Share } from "../../components/Meter";
import { QueryTable } from "../../components/QueryTable";
import { ABSENT, signed } from "../../format/duration";
import { hrefWith } from "../../state/route";
import { NO_BAND, type View } from "./view";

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
