import type { Journey } from "../../api/types";
import { linearAxis } from "../../charts/axes";
import { type Column, durationColumn } from "../../components/columns";
import { HopLabel, hopColour, hopName } from "../../components/hops";
import { Accuracy } from "../../components/latency";
import { Panel } from "../../components/Panel";
import { CsvButton } from "../../components/Table";
import { Duration } from "../../components/values";
import { ABSENT, plainDuration, signed } from "../../format/duration";
import { type Leg, barStyle, excessOf, extentOf } from "../../journeys/legs";
import { routeOf } from "../../journeys/origin";
import { CallsLink } from "./HopCalls";

type Extent = [number, number];

/** The same legs at their medians, laid end to end. */
function typicalLegs(legs: Leg[]): Leg[] {
  let start = 0;
  return legs.map((leg) => {
    const typical = { ...leg, start, ns: leg.typical ?? 0 };
    start += typical.ns;
    return typical;
  });
}

function Ruler({ extent, labelled }: { extent: Extent; labelled?: boolean }) {
  const axis = linearAxis(...extent, plainDuration, 1);
  return (
    <>
      {axis.ticks(7).map(({ value, label }) => (
        <span key={value} class={labelled ? "tick-label" : "tick"} style={{ left: `${axis.place(value) * 100}%` }}>
          {labelled && label}
        </span>
      ))}
    </>
  );
}

function Track({ leg, typical, extent }: { leg: Leg; typical?: Leg; extent: Extent }) {
  const error = leg.error_ns ?? 0;
  return (
    <div class="track" aria-hidden="true">
      <Ruler extent={extent} />
      <span
        class={`bar own ${leg.ns < 0 ? "backwards" : ""} ${leg.bridges ? "bridged" : ""}`}
        style={{ ...barStyle(extent, leg.start, leg.ns), color: hopColour(leg.hop) }}
      />
      {typical && leg.typical !== null && (
        <span class="bar typical" style={barStyle(extent, typical.start, typical.ns)} />
      )}
      {error > 0 && <span class="whisker" style={barStyle(extent, leg.start + leg.ns - error, 2 * error)} />}
    </div>
  );
}

const CSV_COLUMNS: Column<Leg>[] = [
  { title: "From", value: (leg) => leg.from },
  { title: "To", value: (leg) => leg.to },
  durationColumn("Start", (leg) => leg.start),
  durationColumn("Latency", (leg) => leg.ns),
  durationColumn("Typical", (leg) => leg.typical),
  durationColumn("Error", (leg) => leg.error_ns),
  { title: "Coarse", value: (leg) => leg.coarse },
  { title: "Inferred", value: (leg) => leg.inferred },
];

const Legend = ({ legs }: { legs: Leg[] }) => (
  <div class="legend">
    <span>
      <span class="key own" /> this journey
    </span>
    <span>
      <span class="key typical" /> typical: each hop's median in the minutes around it
    </span>
    {legs.some((leg) => leg.error_ns) && (
      <span>
        <span class="key whisker" /> clock error
      </span>
    )}
    {legs.some((leg) => leg.error_ns === null) && <span>± unknown: two clocks, and one does not state its error</span>}
    {legs.some((leg) => leg.ns < 0) && (
      <span>
        <span class="key bar backwards" /> negative: the clocks disagree
      </span>
    )}
    {legs.some((leg) => leg.inferred) && (
      <span>inferred: tied to the last event with its ID, which may not be its cause</span>
    )}
    {legs.some((leg) => leg.bridges) && (
      <span>
        <span class="key bar bridged" /> passes a step that was not seen
      </span>
    )}
  </div>
);

export function Waterfall({ journey, legs, culprit }: { journey: Journey; legs: Leg[]; culprit?: Leg }) {
  const typical = typicalLegs(legs);
  const extent = extentOf([...legs, ...typical]);
  return (
    <Panel title="Waterfall" actions={<CsvButton title="Waterfall" columns={CSV_COLUMNS} rows={legs} />}>
      <div class="table-scroll">
        <table class="waterfall" aria-label="Waterfall">
          <thead>
            <tr>
              <th scope="col">Hop</th>
              <th scope="col" class="numeric">
                Took
              </th>
              <th scope="col">Error</th>
              <th scope="col" class="numeric">
                Typical
              </th>
              <th scope="col" class="numeric">
                Excess
              </th>
              <th scope="col" class="timeline" aria-label="Time since the first step">
                <div class="ruler">
                  <Ruler extent={extent} labelled />
                </div>
              </th>
            </tr>
          </thead>
          <tbody>
            {legs.map((leg, index) => {
              const excess = excessOf(leg);
              return (
                <tr key={hopName(leg)} class={leg === culprit ? "culprit" : undefined}>
                  <td>
                    <HopLabel hop={leg} index={leg.hop} />
                    <CallsLink journey={journey} leg={leg} />
                    <bdi class="route" title={routeOf(journey, leg)}>
                      {routeOf(journey, leg)}
                    </bdi>
                  </td>
                  <td class="numeric">
                    <b>
                      <Duration ns={leg.ns} exact />
                    </b>
                  </td>
                  <td>
                    <Accuracy of={leg} />
                  </td>
                  <td class="numeric muted">
                    <Duration ns={leg.typical} />
                  </td>
                  <td class={`numeric figure ${leg === culprit ? "fault" : "muted"}`}>
                    {excess === null ? ABSENT : signed(excess)}
                  </td>
                  <td class="timeline">
                    <Track leg={leg} typical={typical[index]} extent={extent} />
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
      <Legend legs={legs} />
    </Panel>
  );
}
