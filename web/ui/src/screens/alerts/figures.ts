import type { Api } from "../../api/types";
import { hopName } from "../../components/hops";
import { ABSENT, exactDuration, plainDuration, roundDuration, span } from "../../format/duration";
import { count, percent, words } from "../../format/quantity";

type Measure = Pick<Api["Rule"], "unit"> & { metric: string | null };

function formatIn(unit: Measure["unit"], value: number | null, duration: (ns: number) => string): string {
  if (value === null) return ABSENT;
  if (unit === "ns") return duration(value);
  if (unit === "ratio") return `${Number(value.toPrecision(3))}×`;
  return unit === "share" ? percent(value) : count(value);
}

export const formatValue = ({ unit, metric }: Measure, value: number | null) =>
  formatIn(unit, value, metric === "max" ? exactDuration : roundDuration);

export const formatLimit = ({ unit }: Measure, value: number | null) => formatIn(unit, value, plainDuration);

/** Such as "p99 of order → ack above 100 µs over 10 s, for 30 s". */
export function describeRule(rule: Api["Rule"]): string {
  const { metric, from_step: from, to_step: to, above, clear, window_ns, for_ns } = rule;
  return [
    words(metric),
    from && to && ` of ${hopName({ from, to })}`,
    rule.by && ` for each ${rule.by}`,
    rule.where && ` (where ${rule.where})`,
    above !== null && ` above ${formatLimit(rule, above)}`,
    window_ns && ` in ${span(window_ns)}`,
    for_ns && `, for ${span(for_ns)}`,
    clear !== null && clear !== above && `; clears at ${formatLimit(rule, clear)}`,
  ]
    .filter(Boolean)
    .join("");
}
