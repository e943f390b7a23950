import type uPlot from "uplot";

import type { Ranged } from "../../api/query";
import type { Api, Incident } from "../../api/types";
import { type Axis, timeAxis } from "../../charts/axes";
import { Plot } from "../../charts/Plot";
import { type Pointer, type Region, cssValue } from "../../charts/plotOptions";
import { INCIDENT_KINDS, incidentName, incidentTitle } from "../../components/incidents";
import { formatInstant } from "../../format/instant";
import { partOf, rangeParams } from "../../state/period";
import { useZone } from "../../state/preferences";
import { change } from "../../state/route";

const LANE_HEIGHT = 24;
const AXIS_HEIGHT = 34;
const NARROWEST_MARK = 3;
const REACH = 5;

/** Lane n is centred on the value n, from the top. */
function laneAxis(labels: string[]): Axis {
  return {
    place: (lane) => 1 - (lane + 0.5) / labels.length,
    valueAt: (place) => (1 - place) * labels.length - 0.5,
    ticks: () => labels.map((label, value) => ({ value, label })),
    room: 170,
  };
}

/** When things went wrong, with a lane for each kind. */
export function IncidentChart({ answer: { incidents, range } }: { answer: Ranged<Api["Incidents"]> }) {
  const zone = useZone();
  const kinds = [...new Set(incidents.map(incidentName))].sort();
  const x = timeAxis(range.from, range.to, zone);
  const y = laneAxis(kinds);
  const placeOf = (ns: string) => Math.min(Math.max(x.place(Number(BigInt(ns) - range.from)), 0), 1);

  const paint = (context: CanvasRenderingContext2D, area: uPlot.BBox) => {
    const height = area.height / kinds.length / 2;
    context.fillStyle = cssValue("--line-p99");
    for (const incident of incidents) {
      const { begin, end } = incident;
      const width = Math.max((placeOf(end) - placeOf(begin)) * area.width, NARROWEST_MARK * devicePixelRatio);
      const middle = area.top + (1 - y.place(kinds.indexOf(incidentName(incident)))) * area.height;
      context.fillRect(
        area.left + Math.min(placeOf(begin) * area.width, area.width - width),
        middle - height / 2,
        width,
        height,
      );
    }
  };

  const describe = (pointer: Pointer) => {
    const [at, reach] = [x.place(pointer.x), REACH / pointer.width];
    const isUnder = (one: Incident) =>
      incidentName(one) === kinds[Math.round(pointer.y)] &&
      at > placeOf(one.begin) - reach &&
      at < placeOf(one.end) + reach;
    const found = incidents.find(isUnder);
    return (
      found && [
        <strong>{formatInstant(BigInt(found.begin), zone)}</strong>,
        incidentTitle(found),
        [found.stream, found.channel, found.line, INCIDENT_KINDS[found.kind].size(found)].filter(Boolean).join(", "),
      ]
    );
  };

  const onRegion = (region: Region) => region.x && change(rangeParams(partOf(range, region.x)));
  return (
    <Plot
      label="Incidents over time"
      height={AXIS_HEIGHT + kinds.length * LANE_HEIGHT}
      drawing={{ x, y, xs: [0, x.valueAt(1)], lines: [], paint, drag: "x", onRegion }}
      describe={describe}
    />
  );
}
