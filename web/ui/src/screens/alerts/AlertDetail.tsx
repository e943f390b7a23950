import { useConfig } from "../../api/config";
import type { Alert } from "../../api/types";
import { AlertState, AlertSummary } from "../../components/alerts";
import { type Column, durationColumn, instantColumn, textColumn } from "../../components/columns";
import { hopsOf } from "../../components/hops";
import { IconButton } from "../../components/Icon";
import { TablePanel } from "../../components/Table";
import { Instant, Stat, Stats, WireText } from "../../components/values";
import { span } from "../../format/duration";
import { journeyHref } from "../../journeys/columns";
import { StatusBadge } from "../../journeys/status";
import { around, rangeParams } from "../../state/period";
import { change, href } from "../../state/route";
import { filterParam } from "../path/view";
import { formatLimit, formatValue } from "./figures";
import { SilenceButton } from "./silences";

const SURROUNDING_SECONDS = 30n;

export const lengthOf = ({ fired_ns, resolved_ns }: Alert) =>
  resolved_ns === null ? null : Number(BigInt(resolved_ns) - BigInt(fired_ns));

const WORST_COLUMNS: Column<Alert["worst"][number]>[] = [
  textColumn(
    "Worst journeys",
    (journey) => journey.id,
    ({ key, id }) => (
      <a href={journeyHref(key)}>
        <WireText text={id} />
      </a>
    ),
  ),
  instantColumn("Time", (journey) => journey.start_ns),
  textColumn(
    "Status",
    (journey) => journey.status,
    (journey) => <StatusBadge journey={journey} />,
  ),
  durationColumn("Latency", (journey) => journey.latency_ns, true),
];

function PathLink({ alert }: { alert: Alert }) {
  const path = useConfig().paths.find(({ name }) => name === alert.path);
  if (!path) return null;
  const hop = hopsOf(path.steps).findIndex(({ from, to }) => from === alert.from_step && to === alert.to_step);
  const range = around(alert.since_ns, alert.resolved_ns ?? alert.fired_ns, SURROUNDING_SECONDS);
  const { dimension, dimension_value: value } = alert;
  const filter =
    dimension !== null && value !== null && path.dimensions.includes(dimension)
      ? { [filterParam(dimension)]: value }
      : undefined;
  return (
    <a
      class="button"
      href={href("path", { name: path.name, hop: hop < 0 ? undefined : hop, ...filter, ...rangeParams(range) })}
    >
      See <bdi class="clipped">{filter ? value : path.name}</bdi> at that time
    </a>
  );
}

export function AlertDetail({ alert }: { alert: Alert }) {
  const length = lengthOf(alert);
  return (
    <TablePanel
      title={`Alert ${alert.name}`}
      note={<AlertState alert={alert} />}
      actions={
        <>
          <PathLink alert={alert} />
          <SilenceButton
            name={alert.name}
            subject={alert.dimension_value === null ? undefined : (alert.subject ?? undefined)}
          />
          <IconButton icon="close" label="Close this alert" onClick={() => change({ id: undefined })} />
        </>
      }
      rows={alert.worst}
      columns={WORST_COLUMNS}
    >
      <div class="stack">
        <AlertSummary alert={alert} />
        <Stats>
          <Stat label="Fired" note={["bad since ", <Instant ns={alert.since_ns} seconds />]}>
            <Instant ns={alert.fired_ns} dated={false} seconds />
          </Stat>
          <Stat label="Lasted" note={alert.resolved_ns && ["until ", <Instant ns={alert.resolved_ns} seconds />]}>
            {length === null ? "goes on" : span(length)}
          </Stat>
          {alert.peak_value !== null && (
            <Stat
              label="Peak"
              note={alert.threshold !== null && `against a limit of ${formatLimit(alert, alert.threshold)}`}
            >
              {formatValue(alert, alert.peak_value)}
            </Stat>
          )}
          <Stat label="Severity" note={alert.subject && ["on ", <bdi>{alert.subject}</bdi>]}>
            {alert.severity}
          </Stat>
        </Stats>
      </div>
    </TablePanel>
  );
}
