import "./system.css";

import { apiUrl } from "../../api/client";
import { useConfig } from "../../api/config";
import { useQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { Answer } from "../../components/Answer";
import { Badge, Coarse } from "../../components/Badge";
import { type Column, faultColumn, instantColumn, numberColumn, textColumn } from "../../components/columns";
import { CountersPanel, countersOf } from "../../components/Counters";
import { Meter } from "../../components/Meter";
import { Empty } from "../../components/Notice";
import { Heading } from "../../components/Panel";
import { TablePanel } from "../../components/Table";
import { Instant, Stat, Stats } from "../../components/values";
import { exactDuration } from "../../format/duration";
import { bytes, plural } from "../../format/quantity";
import { ClocksPanel } from "./ClocksPanel";
import { LedgerPanel } from "./LedgerPanel";

type System = Api["System"];

const EVERY_MS = 1000;

function clockErrorColumn<Row>(value: (row: Row) => number | null): Column<Row> {
  const show = (row: Row) => {
    const ns = value(row);
    return ns === null ? <span class="muted">not stated</span> : <span class="figure">± {exactDuration(ns)}</span>;
  };
  return { title: "Clock error", numeric: true, value, show, exports: { clock_error_ns: value } };
}

const SOURCE_COLUMNS: Column<System["sources"][number]>[] = [
  textColumn(
    "Source",
    (source) => source.name,
    (source) => <b>{source.name}</b>,
  ),
  textColumn("Driver", (source) => source.driver),
  textColumn(
    "Timestamps",
    (source) => source.timestamps,
    (source) => (
      <span class="inline">
        {source.coarse ? "poll time" : source.timestamps} {source.coarse && <Coarse />}
      </span>
    ),
  ),
  clockErrorColumn((source) => source.error_ns),
  numberColumn("Packets", (source) => source.counters.packets),
  numberColumn("Bytes", (source) => source.counters.bytes, bytes),
  faultColumn("Dropped", (source) => source.counters.dropped ?? 0),
];

const SENDER_COLUMNS: Column<System["senders"][number]>[] = [
  textColumn(
    "Host",
    (sender) => sender.host,
    (sender) => <b>{sender.host}</b>,
  ),
  textColumn(
    "Process",
    (sender) => sender.process,
    ({ process, ended, system_counter }) => (
      <span class="inline">
        <bdi>{process}</bdi>
        {ended && <Badge tone="neutral">exited</Badge>}
        {system_counter && (
          <Badge tone="neutral" title="Its marks read clock_gettime, for want of an invariant TSC">
            system clock
          </Badge>
        )}
      </span>
    ),
  ),
  numberColumn("PID", (sender) => sender.pid, String),
  textColumn(
    "Build",
    (sender) => sender.build || null,
    (sender) => (
      <span class="clipped" title={sender.build}>
        {sender.build}
      </span>
    ),
  ),
  textColumn("Stream", (sender) => sender.stream),
  instantColumn("Last heard", (sender) => sender.last_heard),
  clockErrorColumn((sender) => sender.clock_error_ns),
  numberColumn("Marks", (sender) => sender.marks),
  faultColumn("Ring drops", (sender) => sender.ring_drops, "Marks that the application dropped at a full ring"),
  faultColumn("Lost datagrams", (sender) => sender.lost_datagrams, "Lost between the host and this appliance"),
];

const TARGET_COLUMNS: Column<System["notifications"][number]>[] = [
  textColumn(
    "Target",
    (target) => target.name,
    (target) => <b>{target.name}</b>,
  ),
  textColumn("Kind", (target) => target.kind),
  numberColumn("Delivered", (target) => target.counters.delivered),
  numberColumn("Waiting", (target) => target.queued),
  faultColumn("Given up", ({ counters }) => (counters.abandoned ?? 0) + (counters.dropped ?? 0)),
  textColumn(
    "Last error",
    (target) => target.last_error,
    (target) => <span class="prose">{target.last_error}</span>,
  ),
];

const Off = () => <span class="muted">off</span>;

const Storage = ({ store, evidence, disk }: System) => (
  <Stats>
    <Stat
      label="Database"
      note={store && (store.error ?? `${plural(store.counters.stored ?? 0, "journey")} stored since the start`)}
    >
      {store ? (
        [
          store.database_bytes !== null && bytes(store.database_bytes),
          <Badge tone={store.up ? "ok" : "bad"}>{store.up ? "up" : "down"}</Badge>,
        ]
      ) : (
        <Off />
      )}
    </Stat>
    <Stat
      label="Spool"
      note={
        store && [
          <Meter share={store.spool_bytes / store.spool_limit_bytes} />,
          `of ${bytes(store.spool_limit_bytes)} for what is not stored yet`,
        ]
      }
    >
      {store ? bytes(store.spool_bytes) : <Off />}
    </Stat>
    <Stat
      label="Rolling capture"
      note={
        evidence && (
          <>
            <Meter share={evidence.bytes / evidence.limit_bytes} />
            of {bytes(evidence.limit_bytes)}
            {evidence.oldest && [", back to ", <Instant ns={evidence.oldest} seconds />]}
          </>
        )
      }
    >
      {evidence ? bytes(evidence.bytes) : <Off />}
      {evidence?.failing && <Badge tone="bad">cannot write</Badge>}
    </Stat>
    {disk && (
      <Stat
        label="Disk"
        note={[<Meter share={1 - disk.free_bytes / disk.total_bytes} />, `of ${bytes(disk.total_bytes)}`]}
      >
        {bytes(disk.free_bytes)} free
      </Stat>
    )}
  </Stats>
);

function SystemView({ system }: { system: System }) {
  const { version, counters: meanings } = useConfig();
  const counters = [
    ...system.sources.flatMap((source) => countersOf(source.name, source.counters, meanings.source)),
    ...countersOf("store", system.store?.counters, meanings.store),
    ...countersOf("rolling capture", system.evidence?.counters, meanings.evidence),
  ];
  return (
    <div class="stack">
      <Heading title="System">
        <span class="muted">
          hopstitch {version}, started <Instant ns={system.started} seconds />
        </span>
      </Heading>
      <Storage {...system} />
      <div class="wide-columns">
        <TablePanel
          title="Sources"
          rows={system.sources}
          columns={SOURCE_COLUMNS}
          empty={<Empty title="No source has reported yet" />}
        />
        <TablePanel
          title="Tap senders"
          rows={system.senders}
          columns={SENDER_COLUMNS}
          empty={
            <Empty title="No tap has been heard">
              To see inside an application, add marks to it and run <code>hoptapd</code> on its host.
            </Empty>
          }
        />
      </div>
      <ClocksPanel clocks={system.clocks} />
      <LedgerPanel />
      {system.notifications.length > 0 && (
        <TablePanel title="Notifications" rows={system.notifications} columns={TARGET_COLUMNS} />
      )}
      <CountersPanel counters={counters} />
    </div>
  );
}

export function SystemScreen() {
  const query = useQuery<System>(apiUrl(["system"]), EVERY_MS);
  return (
    <Answer query={query} what="the system">
      {(system) => <SystemView system={system} />}
    </Answer>
  );
}
