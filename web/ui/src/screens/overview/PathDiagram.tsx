// Each step takes two columns of a grid, so that a hop can run from the middle of one step to the middle of the next.
import type { Hop, Live, PathConfig } from "../../api/types";
import { hopColour, hopName } from "../../components/hops";
import { Accuracy } from "../../components/latency";
import { Duration } from "../../components/values";
import { percent, rate } from "../../format/quantity";
import { href } from "../../state/route";

type Step = PathConfig["steps"][number];

type Match = Live["paths"][number]["matches"][number];

const LEVELS = ["host", "process", "thread"] as const;

interface Box {
  level: number;
  /** "wire", "software" before a step's first mark, or one of LEVELS. */
  kind: string;
  name: string;
  first: number;
  last: number;
}

/** The boxes that hold a step, outermost first. */
function placesOf({ kind, stream, origin }: Step): [kind: string, name: string][] {
  if (kind === "wire") return [["wire", stream]];
  if (!origin) return [["software", "not seen yet"]];
  return LEVELS.map((level) => [level, origin[level] || "unnamed"]);
}

/** Neighbouring steps share a box when they share it and every box around it. */
function boxesOf(steps: Step[]): Box[] {
  const boxes: Box[] = [];
  let open: Box[] = [];
  steps.forEach((step, index) => {
    placesOf(step).forEach(([kind, name], level) => {
      const box = open[level];
      if (box?.kind === kind && box.name === name) {
        box.last = index;
      } else {
        const fresh = { level, kind, name, first: index, last: index };
        open = [...open.slice(0, level), fresh];
        boxes.push(fresh);
      }
    });
  });
  return boxes;
}

const overSteps = (first: number, last: number) => `${2 * first + 1} / ${2 * last + 3}`;
const betweenSteps = (hop: number) => `${2 * hop + 2} / span 2`;

const Unmatched = ({ match }: { match: Match }) => (
  <>
    <span>unmatched</span>
    <span
      class="figure"
      title={`Since the start, ${match.unmatched} of ${match.matched + match.unmatched} events of ${match.step} had nothing to follow`}
    >
      {percent(match.unmatched_share ?? NaN)}
    </span>
  </>
);

function HopFigures({ path, hop, index, match }: { path: string; hop: Hop; index: number; match?: Match }) {
  const style = { gridColumn: betweenSteps(index), "--hop": hopColour(index) };
  return (
    <>
      <span class="diagram-link" style={style} />
      <a class="diagram-hop" style={style} href={href("path", { name: path, hop: index })} title={hopName(hop)}>
        <span class="diagram-figures">
          <span>p50</span>
          <Duration ns={hop.latency.p50_ns} />
          <span>p99</span>
          <Duration ns={hop.latency.p99_ns} />
          <span>rate</span>
          <span class="figure">{rate(hop.rate)}</span>
          {match && <Unmatched match={match} />}
        </span>
        {hop.latency.count > 0 && <Accuracy of={hop} />}
      </a>
    </>
  );
}

export function PathDiagram({ path, hops, matches }: { path: PathConfig; hops: Hop[]; matches: Match[] }) {
  const boxes = boxesOf(path.steps);
  const depth = Math.max(...boxes.map((box) => box.level)) + 1;
  return (
    <div
      class="diagram"
      role="group"
      aria-label={`Steps of ${path.name}`}
      style={{ "--halves": 2 * path.steps.length, "--depth": depth }}
    >
      {boxes.map(({ level, kind, name, first, last }) => (
        <div
          key={`${level} ${first}`}
          class={`diagram-box ${kind}`}
          style={{ gridColumn: overSteps(first, last), gridRowStart: level + 1, "--level": level }}
          title={`${kind} ${name}`}
        >
          <span class="faint">{kind}</span> <bdi>{name}</bdi>
        </div>
      ))}
      {path.steps.map((step, index) => (
        <span
          key={step.name}
          class={`diagram-step ${step.kind}`}
          style={{ gridColumn: overSteps(index, index) }}
          title={step.name}
        >
          {step.name}
        </span>
      ))}
      {hops.map((hop, index) => (
        <HopFigures
          key={index}
          path={path.name}
          hop={hop}
          index={index}
          match={matches.find(({ step }) => step === hop.to)}
        />
      ))}
    </div>
  );
}
