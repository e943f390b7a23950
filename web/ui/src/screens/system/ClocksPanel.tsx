import { type Ranged, usePeriodQuery } from "../../api/query";
import type { Api, Clock } from "../../api/types";
import { offsetAxis, timeAxis } from "../../charts/axes";
import { LineChart } from "../../charts/LineChart";
import { onSteps, stepsOf } from "../../charts/steps";
import { Answer } from "../../components/Answer";
import { Badge } from "../../components/Badge";
import { describeOffset } from "../../components/clocks";
import { type Column, durationColumn, faultColumn, textColumn } from "../../components/columns";
import { Empty } from "../../components/Notice";
import { PeriodPicker } from "../../components/PeriodPicker";
import { CsvButton, Table } from "../../components/Table";
import { Panel } from "../../components/Panel";
import { exactDuration, signed } from "../../format/duration";
import { formatInstant } from "../../format/instant";
import { partOf, rangeParams, usePeriod } from "../../state/period";
import { useZone } from "../../state/preferences";
import { change } from "../../state/route";

const MOST_HOSTS_DRAWN = 8;

const COLUMNS: Column<Clock>[] = [
  textColumn("Host", (clock) => clock.host),
  {
    title: "State",
    value: (clock) => (clock.fault ? "fault" : "no fault"),
    show: (clock) => (clock.fault ? <Badge tone="bad">fault</Badge> : <Badge tone="ok">no fault</Badge>),
  },
  {
    ...textColumn("Offset from the wire", describeOffset),
    exports: { low_ns: (clock) => clock.low_ns, high_ns: (clock) => clock.high_ns },
  },
  faultColumn("Faults so far", (clock) => clock.faults),
  durationColumn("Correction", (clock) => clock.correction_ns, true),
];

function OffsetChart({ clocks }: { clocks: Ranged<Api["Clocks"]> }) {
  const zone = useZone();
  if (!clocks.points.length) return <Empty title="No bounds in this period">Choose a period with journeys.</Empty>;
  const steps = stepsOf(clocks.period, clocks.range);
  const hosts = [...new Set(clocks.points.map((point) => point.host))].slice(0, MOST_HOSTS_DRAWN);
  const lines = hosts.flatMap((host, index) => {
    const points = onSteps(
      steps,
      clocks.points.filter((point) => point.host === host),
    );
    const colour = `--hop-${index}`;
    return [
      { label: `${host} at most`, colour, values: points.map((point) => point?.high_ns ?? null) },
      { label: `${host} at least`, colour, dashed: true, values: points.map((point) => point?.low_ns ?? null) },
    ];
  });
  return (
    <LineChart
      label="Clock offsets over time"
      height={170}
      x={timeAxis(clocks.range.from, clocks.range.to, zone)}
      y={offsetAxis}
      xs={steps.middles}
      lines={lines}
      formatX={(_, index) => formatInstant(steps.start(index), zone)}
      formatY={(ns) => signed(ns, exactDuration)}
      drag="x"
      onRegion={({ x }) => x && change(rangeParams(partOf(clocks.range, x)))}
    />
  );
}

export function ClocksPanel({ clocks }: { clocks: Clock[] }) {
  const query = usePeriodQuery<Api["Clocks"]>(usePeriod(), ["clocks"]);
  const table = { title: "Clocks", rows: clocks, columns: COLUMNS };
  return (
    <Panel
      title="Clocks"
      note="Causality bounds each host's clock minus the wire's. Bounds that exclude zero are a fault"
      actions={clocks.length > 0 && [<PeriodPicker />, <CsvButton {...table} />]}
    >
      {clocks.length ? (
        <div class="stack">
          <Table {...table} />
          <Answer query={query} what="the offsets">
            {(history) => <OffsetChart clocks={history} />}
          </Answer>
        </div>
      ) : (
        <Empty title="No clock can be checked">
          That takes a path with a wire step before or after a host's marks.
        </Empty>
      )}
    </Panel>
  );
}
