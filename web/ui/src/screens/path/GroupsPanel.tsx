// The league table: a dimension's values, worst first.
import type { Api, Hop } from "../../api/types";
import { Badge } from "../../components/Badge";
import { type Column, actionColumn, durationColumn, numberColumn } from "../../components/columns";
import { Accuracy, latencyColumns } from "../../components/latency";
import { Meter } from "../../components/Meter";
import { Empty } from "../../components/Notice";
import { PagedTable, searchParam, usePagedList } from "../../components/PagedTable";
import { offsetParam } from "../../components/Pager";
import { describeRange } from "../../components/PeriodPicker";
import { Select } from "../../components/Select";
import { sortParam } from "../../components/Table";
import { Duration, WireText } from "../../components/values";
import { ABSENT } from "../../format/duration";
import { count, percent, relative } from "../../format/quantity";
import { useZone } from "../../state/preferences";
import { type ParamChanges, change, hrefWith, useRoute } from "../../state/route";
import { NO_BAND, type View, filterParam } from "./view";

type League = Api["Groups"];
type Group = League["groups"][number];

const TITLE = "Groups";
const LATENCY_SORTS = { Count: "count", Min: "min", p50: "p50", p90: "p90", p99: "p99", "p99.9": "p999", Max: "max" };
const RANKS = [
  [undefined, "latency"],
  ["loss", "loss"],
  ["change", "change"],
] as const;
const PERCENTILES = ["50", "90", "99", "99.9", "99.99", "100"];
const FIGURES = { latency: "latency_ns", loss: "loss", change: "change" } as const;

const percentileName = (percentile: string | number) => (Number(percentile) === 100 ? "max" : `p${percentile}`);

function rankTitle({ rank, percentile }: League): string {
  return { latency: percentileName(percentile), loss: "loss", change: `change of ${percentileName(percentile)}` }[rank];
}

function placeColumn(league: League): Column<Group> {
  const lack = {
    latency: "samples",
    loss: "journeys",
    change: "samples in each period, and a latency above 0 before",
  }[league.rank];
  const show = ({ enough, place }: Group) =>
    enough ? (
      <span class="figure">{place === null ? ABSENT : count(place)}</span>
    ) : (
      <Badge tone="neutral" title={`To be ranked, it needs ${count(league.least_samples)} ${lack}`}>
        too few
      </Badge>
    );
  return { title: "Place", help: "A search gives no places", numeric: true, value: (group) => group.place, show };
}

function valueColumn(by: string): Column<Group> {
  const show = ({ value }: Group) =>
    value === null ? (
      <span class="muted">no value</span>
    ) : (
      <a href={hrefWith({ [filterParam(by)]: value })} title="Show only these">
        <WireText text={value} />
      </a>
    );
  return { title: by, value: (group) => group.value, show };
}

function figureColumns(league: League): Column<Group>[] {
  const value = (group: Group) => group[FIGURES[league.rank]];
  const highest = Math.max(0, ...league.groups.map((group) => (group.enough ? (value(group) ?? 0) : 0)));
  const text = (share: number | null) =>
    share === null ? ABSENT : league.rank === "loss" ? percent(share) : relative(share);
  return [
    {
      title: `By ${rankTitle(league)}`,
      numeric: true,
      value,
      show: (group) =>
        league.rank === "latency" ? <Duration ns={value(group)} /> : <span class="figure">{text(value(group))}</span>,
    },
    {
      title: "",
      value,
      show: (group) => group.enough && <Meter share={highest && Math.max(0, value(group) ?? 0) / highest} />,
    },
  ];
}

function detailColumns({ rank, percentile }: League): Column<Group>[] {
  const latencies = latencyColumns<Group>((group) => group.latency);
  const only = (...titles: string[]) => latencies.filter((column) => titles.includes(column.title));
  if (rank === "latency") return latencies;
  if (rank === "loss") {
    const help = "Without those that were filtered, cut off by the end of a capture, or lost to our own drops";
    return [
      numberColumn("Lost", (group) => group.lost),
      { ...numberColumn<Group>("Of journeys", (group) => group.journeys), help },
      ...only("p50", "p99", "Max"),
    ];
  }
  return [
    durationColumn(`${percentileName(percentile)} now`, (group) => group.latency_ns),
    durationColumn(`${percentileName(percentile)} before`, (group) => group.before_ns),
    ...only("Count"),
    numberColumn("Count before", (group) => group.before_count),
  ];
}

function journeysColumn(by: string, { rank }: League): Column<Group> {
  const reveal = () => document.querySelector(".brief-list")?.scrollIntoView({ block: "center" });
  return actionColumn<Group>(({ value, lost }) => {
    const status = rank === "loss" && lost ? "lost" : undefined;
    const address = hrefWith({ [filterParam(by)]: value, status, order: undefined, ...NO_BAND });
    return (
      value !== null && (
        <a href={address} onClick={reveal}>
          {status ? "lost journeys" : "journeys"}
        </a>
      )
    );
  });
}

function Summary({ league }: { league: League }) {
  const zone = useZone();
  const before = league.before && { from: BigInt(league.before.period.from), to: BigInt(league.before.period.to) };
  const few = league.total - league.ranked;
  return (
    <>
      League table by {rankTitle(league)}
      {before && `, against ${describeRange(before, zone)}`}
      {few > 0 && `; ${count(few)} with too few samples, listed last`} ·{" "}
    </>
  );
}

export function GroupsPanel({ view, measured }: { view: View; measured?: Hop }) {
  const { dimensions } = view.path;
  const { params } = useRoute();
  const by = params.by ?? dimensions[0] ?? "";
  const { rank, percentile } = params;
  const sorts = { ...LATENCY_SORTS, Place: "rank", [by]: "value" };
  const question = { by, rank, percentile, hop: view.hop, where: view.where };
  const before = rank === "change" ? view.other : undefined;
  const list = usePagedList<League>(TITLE, sorts, view.period, view.about("groups"), question, before);
  const league = list.query.data;
  const choose = (choice: ParamChanges) =>
    change({ ...choice, [offsetParam(TITLE)]: undefined, [sortParam(TITLE)]: undefined });
  const controls = (
    <>
      <Select
        label="By"
        value={by}
        options={dimensions.map((name) => [name, name])}
        onChange={(name) => choose({ by: name, [searchParam(TITLE)]: undefined })}
      />
      <Select label="Rank" value={rank} options={[...RANKS]} onChange={(chosen) => choose({ rank: chosen })} />
      {rank !== "loss" && (
        <Select
          label="At"
          value={league && !list.query.outdated ? String(league.percentile) : (percentile ?? "99")}
          options={PERCENTILES.map((text) => [text, percentileName(text)])}
          onChange={(chosen) => choose({ percentile: chosen })}
        />
      )}
    </>
  );
  const columns = league && [
    placeColumn(league),
    valueColumn(by),
    ...figureColumns(league),
    ...detailColumns(league),
    journeysColumn(by, league),
  ];
  return (
    <PagedTable
      list={list}
      find="Find a value"
      note={[
        league && <Summary league={league} />,
        view.hopTitle,
        measured?.latency.count ? <Accuracy of={measured} /> : null,
      ]}
      actions={controls}
      rows={(data) => data.groups}
      columns={columns ?? []}
      empty={<Empty title="Nothing to group in this period" />}
    />
  );
}
