import { apiUrl } from "../../api/client";
import { useConfig, usePathConfig } from "../../api/config";
import { usePeriodQuery, useQuery } from "../../api/query";
import type { Api, PathConfig } from "../../api/types";
import { Answer } from "../../components/Answer";
import { type Column, numberColumn, textColumn } from "../../components/columns";
import { HopLabel, hopName } from "../../components/hops";
import { accuracyColumn } from "../../components/latency";
import { Empty, NoSuchPath, Notes } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { ParamChip } from "../../components/ParamChip";
import { PeriodPicker, describeRange } from "../../components/PeriodPicker";
import { Select } from "../../components/Select";
import { TablePanel } from "../../components/Table";
import { useZone } from "../../state/preferences";
import { type Params, change } from "../../state/route";
import { Compare } from "../path/Controls";
import { ValuePicker } from "../path/ValuePicker";
import { type View, viewOf } from "../path/view";
import { CallDiffPanels } from "./CallDiffPanels";
import { VerdictBadge, differenceColumns } from "./differences";

type Comparison = Api["HopComparison"];

/** Each answer leads to two readings of the rolling capture. */
const SLOWNESS = 5;

interface Row {
  hop: Api["ComparedHop"];
  index: number;
  metric: "p50" | "p99";
}

const COLUMNS: Column<Row>[] = [
  textColumn(
    "Hop",
    ({ hop }) => (hop.total ? "total" : hopName(hop)),
    ({ hop, index }) => (hop.total ? <b>total</b> : <HopLabel hop={hop} index={index} />),
  ),
  textColumn("Percentile", (row) => row.metric),
  numberColumn("Count before", ({ hop }) => hop.count_before),
  numberColumn("Count after", ({ hop }) => hop.count_after),
  ...differenceColumns<Row>(({ hop, metric }) => hop[metric]),
  textColumn(
    "Verdict",
    ({ hop, metric }) => hop[metric]?.verdict,
    ({ hop, metric }) => <VerdictBadge verdict={hop[metric]?.verdict ?? "too_few"} />,
  ),
  accuracyColumn<Row>((row) => row.hop),
];

function HopsPanel({ comparison }: { comparison: Comparison }) {
  const zone = useZone();
  const [before, after] = [comparison.before, comparison.after].map(({ period }) =>
    describeRange({ from: BigInt(period.from), to: BigInt(period.to) }, zone),
  );
  const hops = comparison.paths[0]?.hops ?? [];
  const rows = hops.flatMap((hop, index) => (["p50", "p99"] as const).map((metric) => ({ hop, index, metric })));
  const lacking = (["after", "before"] as const).find((side) => comparison[side].last === null);
  const judged = hops.some((hop) => hop.p50 && hop.p50.verdict !== "too_few");
  return (
    <TablePanel
      title="Hop by hop"
      note={before === after ? after : `${after}, against ${before}`}
      actions={<VerdictBadge verdict={judged ? comparison.verdict : "too_few"} />}
      rows={lacking ? [] : rows}
      columns={COLUMNS}
      empty={
        <Empty title={`The side ${lacking} has no journeys`}>
          Choose a shorter period, another build, or another time to compare with.
        </Empty>
      }
    >
      {!lacking && <Notes notes={comparison.notes} />}
    </TablePanel>
  );
}

const BuildPickers = ({ view, params }: { view: View; params: Params }) => (
  <>
    <ValuePicker
      view={view}
      dimension="build"
      label="Build before"
      none={params.after ? "the same" : "any"}
      value={params.before}
      onChange={(before) => change({ before })}
    />
    <ValuePicker
      view={view}
      dimension="build"
      label="Build after"
      none="any"
      value={params.after}
      onChange={(after) => change({ after })}
    />
  </>
);

/** Only the end of a long period may fit, so each side's calls are read up to where its journeys end. */
function callsUrl({ before, after }: Comparison, params: Params): string {
  return apiUrl(["calls", "compare"], {
    from: after.period.from,
    to: after.last,
    before_from: before.period.from,
    before_to: before.last,
    build: params.after,
    before_build: params.before,
    root: params.root,
  });
}

function CompareView({ path, params }: { path: PathConfig; params: Params }) {
  const { paths, hub } = useConfig();
  const view = viewOf(path, params);
  const half = !params.before && (!view.other || params.compare === "previous");
  const hops = usePeriodQuery<Comparison>(
    { ...view.period, half },
    view.about("compare"),
    {
      where: params.after && `build=${params.after}`,
      before_where: params.before && `build=${params.before}`,
    },
    SLOWNESS,
    view.other && { ...view.other, half },
  );
  const measured = !hub && hops.data?.before.last && hops.data.after.last && !hops.outdated ? hops.data : undefined;
  const calls = useQuery<Api["CallComparison"]>(measured && callsUrl(measured, params));
  return (
    <>
      <Heading title="Compare">
        <Select
          label="Path"
          value={path.name}
          options={paths.map(({ name }) => [name, name])}
          onChange={(name) => change({ name, before: undefined, after: undefined })}
        />
        {path.dimensions.includes("build") && <BuildPickers view={view} params={params} />}
        <Compare view={view} usual={params.before ? "the same period" : "the period before"} />
        <ParamChip name="root" value={params.root} />
        <PeriodPicker />
      </Heading>
      <Answer query={hops} what="the comparison">
        {(comparison) => <HopsPanel comparison={comparison} />}
      </Answer>
      {measured && (
        <Answer query={calls} what="the calls">
          {(answer) => <CallDiffPanels answer={answer} />}
        </Answer>
      )}
    </>
  );
}

export function CompareScreen({ params }: { params: Params }) {
  const path = usePathConfig(params.name);
  return path ? <CompareView key={path.name} path={path} params={params} /> : <NoSuchPath name={params.name} />;
}
