import type { ComponentChildren } from "preact";

import { usePeriodQuery } from "../../api/query";
import type { Api, Hop } from "../../api/types";
import { Answer } from "../../components/Answer";
import { HopLabel, hopColour, hopName } from "../../components/hops";
import { INCIDENT_KINDS } from "../../components/incidents";
import { Accuracy } from "../../components/latency";
import { Empty } from "../../components/Notice";
import { Panel } from "../../components/Panel";
import { Duration, WireText } from "../../components/values";
import { signed } from "../../format/duration";
import { percent, plural } from "../../format/quantity";
import { hrefWith } from "../../state/route";
import { NO_BAND, type View, filterParam } from "./view";

type Tail = Api["Tail"]["tails"][number];

const LEAST_NAMED_SHARE = 0.05;
const MOST_VALUES = 3;

function Suppliers({ tail }: { tail: Tail }) {
  const parts = [
    ...tail.hops.map((hop, index) => ({
      ...hop,
      colour: hopColour(index),
      label: <HopLabel hop={hop} index={index} />,
    })),
    { ...tail.unattributed, colour: "var(--border)", label: <span>Around steps that were not seen</span> },
  ];
  const named = parts.filter((part) => part.share >= LEAST_NAMED_SHARE).sort((a, b) => b.share - a.share);
  return (
    <>
      <div class="excess" aria-hidden="true">
        {parts.map((part, index) => (
          <span key={index} style={{ flexGrow: part.share, background: part.colour }} />
        ))}
      </div>
      {named.map((part, index) => (
        <p key={index} class="finding">
          {part.label}
          <span class="figure">
            <b>{percent(part.share)}</b> <span class="muted">of the excess, {signed(part.excess_ns)}</span>
          </span>
        </p>
      ))}
    </>
  );
}

const Trait = ({ of, children }: { of: { slow_share: number; rest_share: number }; children: ComponentChildren }) => (
  <p class="finding">
    <span>{children}</span>
    <span class="figure">
      <b>{percent(of.slow_share)}</b> <span class="muted">of these, {percent(of.rest_share)} of the rest</span>
    </span>
  </p>
);

function Traits({ tail }: { tail: Tail }) {
  const incidents = tail.incidents.filter((incident) => incident.over_represented);
  if (!tail.dimensions.length && !incidents.length)
    return <p class="muted">No dimension value or incident stands out.</p>;
  return (
    <>
      {tail.dimensions.slice(0, MOST_VALUES).map((trait) => (
        <Trait key={`${trait.name}=${trait.value}`} of={trait}>
          <a href={hrefWith({ [filterParam(trait.name)]: trait.value })}>
            {trait.name} <WireText text={trait.value} />
          </a>
          {trait.hop && <span class="muted">, mostly in {hopName(trait.hop)}</span>}
        </Trait>
      ))}
      {incidents.map((incident) => (
        <Trait key={incident.kind} of={incident}>
          {INCIDENT_KINDS[incident.kind].name} on the way
        </Trait>
      ))}
    </>
  );
}

function TailSummary({ tail }: { tail: Tail }) {
  return (
    <div class="tail">
      <p>
        <b>The slowest {tail.percent}%</b> averaged{" "}
        <b>
          <Duration ns={tail.excess_ns} />
        </b>{" "}
        over the median:{" "}
        <a href={hrefWith({ ...NO_BAND, hop: undefined, min: tail.threshold_ns })}>
          {plural(tail.journeys, "journey")} from <Duration ns={tail.threshold_ns} />
        </a>
      </p>
      <Suppliers tail={tail} />
      <Traits tail={tail} />
    </div>
  );
}

/** With few journeys, both tails hold the same ones. */
const distinct = (tails: Tail[]) => tails.filter((tail, index) => tail.journeys !== tails[index - 1]?.journeys);

export function WhySlowPanel({ view, total }: { view: View; total?: Hop }) {
  const query = usePeriodQuery<Api["Tail"]>(view.period, view.about("tail"), { where: view.where }, 3);
  const note = query.data?.median_ns != null && (
    <>
      median total <Duration ns={query.data.median_ns} />
      {query.data.sampled && ", from a sample"}
      {total && <Accuracy of={total} />}
    </>
  );
  return (
    <Panel title="Why was it slow?" note={note}>
      <Answer query={query} what="the slowest journeys' traits">
        {({ tails }) =>
          tails.length ? (
            distinct(tails).map((tail) => <TailSummary key={tail.percent} tail={tail} />)
          ) : (
            <Empty title="No journey was slower than the median">Choose a period with more complete journeys.</Empty>
          )
        }
      </Answer>
    </Panel>
  );
}
