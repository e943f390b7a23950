import type { Api } from "../../api/types";
import { Badge } from "../../components/Badge";
import { type Column, durationColumn } from "../../components/columns";
import { ABSENT, signed } from "../../format/duration";
import { relative } from "../../format/quantity";

/** "Unchanged" would claim too much beside a large change whose interval is larger still. */
const VERDICTS = {
  regression: ["bad", "regression"],
  improvement: ["ok", "improvement"],
  unchanged: ["neutral", "no clear change"],
  too_few: ["warning", "too few"],
} as const;

export const VerdictBadge = ({ verdict }: { verdict: keyof typeof VERDICTS }) => (
  <Badge tone={VERDICTS[verdict][0]}>{VERDICTS[verdict][1]}</Badge>
);

const shareOf = (difference: Api["Difference"] | null) =>
  difference && difference.before_ns > 0 ? difference.delta_ns / difference.before_ns : null;

export function differenceColumns<Row>(of: (row: Row) => Api["Difference"] | null): Column<Row>[] {
  const figure = (row: Row, text: (difference: Api["Difference"]) => string) => {
    const difference = of(row);
    return <span class="figure">{difference ? text(difference) : ABSENT}</span>;
  };
  return [
    durationColumn("Before", (row) => of(row)?.before_ns),
    durationColumn("After", (row) => of(row)?.after_ns),
    {
      ...durationColumn<Row>("Change", (row) => of(row)?.delta_ns),
      show: (row) => <b>{figure(row, ({ delta_ns }) => signed(delta_ns))}</b>,
    },
    {
      title: "Relative",
      numeric: true,
      value: (row) => shareOf(of(row)),
      show: (row) => <span class="figure muted">{relative(shareOf(of(row)))}</span>,
    },
    {
      title: "99% interval",
      value: (row) => of(row)?.low_ns,
      numeric: true,
      exports: { low_ns: (row) => of(row)?.low_ns, high_ns: (row) => of(row)?.high_ns },
      show: (row) => figure(row, ({ low_ns, high_ns }) => `${signed(low_ns)} to ${signed(high_ns)}`),
    },
  ];
}
