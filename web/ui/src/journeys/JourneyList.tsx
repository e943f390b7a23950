import { useLive } from "../api/live";
import type { Query } from "../api/query";
import type { Api, PathConfig } from "../api/types";
import { HopLegend } from "../components/hops";
import { Empty } from "../components/Notice";
import { QueryTable } from "../components/QueryTable";
import { Select } from "../components/Select";
import { plural } from "../format/quantity";
import { type Params, change, useRoute } from "../state/route";
import { hopColumn, idColumn, startColumn, statusColumn, totalColumn, valueColumn, waterfallColumn } from "./columns";
import { STATUSES } from "./status";

const LIMITS = ["50", "200", "1000"];

/** Lost and filtered journeys have no total to be slowest by. */
const orderOf = ({ order, status }: Params, usual: string) =>
  order ?? (status === "lost" || status === "filtered" ? "newest" : usual);

/** The part of the question that the list's own controls decide. */
export const listParams = (params: Params, usualOrder: string) => ({
  status: params.status,
  order: orderOf(params, usualOrder),
  limit: params.limit,
});

const KEEP_HINTS = {
  all: "",
  notable: " This path keeps only journeys that are unfiltered or slow.",
  none: " This path has keep: none, so it stores no journeys.",
};

interface Props {
  path: PathConfig;
  query: Query<Api["Journeys"]>;
  order: string;
  hop?: string;
}

export function JourneyList({ path, query, order, hop = "total" }: Props) {
  const { params } = useRoute();
  const databaseUp = useLive()?.database.up;
  const journeys = query.data?.journeys ?? [];
  const note = query.data && [
    query.data.more ? `The ${journeys.length} ${order}` : plural(journeys.length, "journey"),
    query.data.source === "memory" &&
      `, from the few that memory holds${databaseUp ? "" : " while the database is down"}`,
  ];
  const controls = (
    <>
      <Select
        label="Status"
        value={params.status}
        options={[[undefined, "any"], ...STATUSES.map((status) => [status, status] as const)]}
        onChange={(status) => change({ status, order: undefined })}
      />
      <Select
        label="First"
        value={order}
        options={[
          ["slowest", "slowest"],
          ["newest", "newest"],
        ]}
        onChange={(order) => change({ order })}
      />
      <Select
        label="Rows"
        value={params.limit ?? LIMITS[0]}
        options={LIMITS.map((limit) => [limit, limit])}
        onChange={(limit) => change({ limit })}
      />
    </>
  );
  return (
    <QueryTable
      title="Journeys"
      query={query}
      rows={() => journeys}
      note={note}
      actions={controls}
      columns={[
        startColumn,
        idColumn,
        ...path.dimensions.map(valueColumn),
        statusColumn,
        ...(hop === "total" ? [] : [hopColumn(hop)]),
        totalColumn,
        waterfallColumn(journeys),
      ]}
      empty={<Empty title="No journeys here">Zoom out or clear a filter.{KEEP_HINTS[path.keep]}</Empty>}
    >
      {journeys.length > 0 && <HopLegend steps={path.steps} />}
    </QueryTable>
  );
}
