import type { Api, Journey } from "../../api/types";
import { Coarse, Inferred } from "../../components/Badge";
import { hopName } from "../../components/hops";
import { incidentName } from "../../components/incidents";
import { Notice } from "../../components/Notice";
import { exactDuration, roundDuration } from "../../format/duration";
import { type Leg, culpritOf, excessOf } from "../../journeys/legs";
import { routeOf } from "../../journeys/origin";
import { REASONS } from "../../journeys/status";

type Detail = Api["JourneyDetail"];

const SLOW_FACTOR = 1.5;

/** The leg to blame, if the journey was slow: well above the median, or above p99. */
export function blameOf({ journey, typical }: Detail, legs: Leg[]): Leg | undefined {
  const { p50_ns, p99_ns } = typical.total.latency;
  if (journey.total_ns === null || p50_ns === null || p99_ns === null) return undefined;
  return journey.total_ns > Math.min(p50_ns * SLOW_FACTOR, p99_ns) ? culpritOf(legs) : undefined;
}

function Incomplete({ journey }: { journey: Journey }) {
  const unseen = journey.steps.filter((step) => step.time === null).map((step) => step.name);
  const lastSeen = journey.steps.filter((step) => step.time !== null).at(-1)?.name;
  const reason = REASONS[journey.reason ?? ""];
  switch (journey.status) {
    case "complete":
      return null;
    case "filtered":
      return (
        <Notice tone="neutral" title={`Ended after ${lastSeen}.`}>
          The next step is selective, so this is no loss.
        </Notice>
      );
    case "partial":
      return (
        <Notice tone="warning" title={`Arrived, but was not seen at ${unseen.join(", ")}.`}>
          {reason}
        </Notice>
      );
    case "lost":
      return (
        <Notice tone="bad" title={`Last seen at ${lastSeen}.`}>
          {reason}
        </Notice>
      );
  }
}

function Slow({ detail, culprit }: { detail: Detail; culprit: Leg }) {
  const excess = excessOf(culprit) ?? 0;
  const route = routeOf(detail.journey, culprit);
  const met = [...new Set(detail.incidents.map(incidentName))];
  return (
    <Notice tone="warning" title={`The largest delay was in ${hopName(culprit)}.`}>
      That hop{route && [" (", <bdi>{route}</bdi>, ")"]} took {exactDuration(culprit.ns)}, which is{" "}
      {roundDuration(excess)} more than is typical.
      {culprit.error_ns !== null && culprit.error_ns >= excess && " The clocks' error is as large as that."}
      {met.length > 0 && ` At the same time: ${met.join(", ")}.`} {culprit.coarse && <Coarse />}{" "}
      {culprit.inferred && <Inferred />}
    </Notice>
  );
}

/** The answer to "why was it late?", in a sentence. */
export const Verdict = ({ detail, culprit }: { detail: Detail; culprit?: Leg }) => (
  <>
    <Incomplete journey={detail.journey} />
    {culprit && <Slow detail={detail} culprit={culprit} />}
  </>
);
