import type { Journey } from "../api/types";
import { Coarse } from "../components/Badge";
import { type Column, durationColumn, instantColumn, textColumn } from "../components/columns";
import { hopColour, hopName } from "../components/hops";
import { Accuracy } from "../components/latency";
import { Duration, Instant, WireText } from "../components/values";
import { exactDuration } from "../format/duration";
import { href } from "../state/route";
import { barStyle, extentOf, legsOf } from "./legs";
import { StatusBadge } from "./status";

export const journeyHref = (key: string) => href("journey", { key });

/** Its IDs in order, each once: a tick's number, then the order that it became. */
export const idsOf = (journey: Journey) => [
  ...new Set([journey.id, ...journey.steps.flatMap((step) => step.id ?? [])]),
];

/** `hop` as the API writes it. */
export const latencyOf = (journey: Journey, hop = "total") =>
  hop === "total" ? journey.total_ns : (journey.steps[Number(hop) + 1]?.hop_ns ?? null);

export const Ids = ({ journey }: { journey: Journey }) => (
  <>{idsOf(journey).map((id, index) => [index > 0 && <span class="faint"> → </span>, <WireText text={id} />])}</>
);

export const idColumn: Column<Journey> = {
  title: "ID",
  value: (journey) => journey.id,
  show: (journey) => (
    <a href={journeyHref(journey.key)}>
      <Ids journey={journey} />
    </a>
  ),
  exports: { id: (journey) => journey.id, last_id: (journey) => idsOf(journey).at(-1) },
};

export const startColumn = instantColumn<Journey>("Time", (journey) => journey.time);

export const timeOfDayColumn = {
  ...startColumn,
  show: (journey: Journey) => <Instant ns={journey.time} dated={false} />,
};

export const statusColumn: Column<Journey> = {
  ...textColumn(
    "Status",
    (journey) => journey.status,
    (journey) => <StatusBadge journey={journey} />,
  ),
  exports: { status: (journey) => journey.status, reason: (journey) => journey.reason },
};

export const totalColumn: Column<Journey> = {
  ...durationColumn("Total", (journey) => journey.total_ns, true),
  show: (journey) => (
    <span class="inline">
      <Duration ns={journey.total_ns} exact />
      {journey.total_ns === null ? journey.coarse && <Coarse /> : <Accuracy of={journey} />}
    </span>
  ),
  exports: {
    total_ns: (journey) => journey.total_ns,
    error_ns: (journey) => journey.error_ns,
    coarse: (journey) => journey.coarse,
    inferred: (journey) => journey.inferred,
  },
};

export function hopColumn(hop: string): Column<Journey> {
  const show = (journey: Journey) => {
    const leg = legsOf(journey).find((one) => one.hop === Number(hop) && !one.bridges);
    return (
      <span class="inline">
        <Duration ns={leg?.ns} exact />
        {leg && <Accuracy of={leg} />}
      </span>
    );
  };
  return { ...durationColumn("This hop", (journey) => latencyOf(journey, hop), true), show };
}

/** Its dimensions, and then its fields. */
export const valuesOf = (journey: Journey) => ({ ...journey.dimensions, ...journey.fields });

export const valueColumn = (name: string) =>
  textColumn<Journey>(
    name,
    (journey) => valuesOf(journey)[name],
    (journey) => <WireText text={valuesOf(journey)[name] ?? ""} />,
  );

/** Each journey's hops as one bar, all to the same scale. The CSV has a column for each hop. */
export function waterfallColumn(journeys: Journey[]): Column<Journey> {
  const extent = extentOf(journeys.flatMap((journey) => legsOf(journey)));
  const show = (journey: Journey) => (
    <a class="strip" href={journeyHref(journey.key)} tabIndex={-1} aria-hidden="true">
      {legsOf(journey).map((leg) => (
        <span
          key={leg.hop}
          class={`bar ${leg.ns < 0 ? "backwards" : ""} ${leg.bridges ? "bridged" : ""}`}
          style={{ ...barStyle(extent, leg.start, leg.ns), color: hopColour(leg.hop) }}
          title={`${hopName(leg)}: ${exactDuration(leg.ns)}${leg.coarse ? " (coarse)" : ""}${leg.inferred ? " (inferred)" : ""}`}
        />
      ))}
    </a>
  );
  const laterSteps = new Set(journeys.flatMap((journey) => journey.steps.slice(1).map((step) => step.name)));
  const hopTo = (name: string) => (journey: Journey) => journey.steps.find((step) => step.name === name)?.hop_ns;
  const exports = Object.fromEntries([...laterSteps].map((name) => [`hop_to_${name}_ns`, hopTo(name)]));
  return { title: "Hops", wide: true, value: (journey) => journey.total_ns, show, exports };
}
