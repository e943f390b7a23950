import type { Api } from "../../api/types";
import { Badge } from "../../components/Badge";
import { type Column, durationColumn, textColumn } from "../../components/columns";
import { ABSENT, signed } from "../../format/duration";

const TONES = { regression: "bad", improvement: "ok", unchanged: "neutral", too_few: "warning" } as const;

export const words = (name: string) => name.replace("_", " ");

export const VerdictBadge = ({ verdict }: { verdict: keyof typeof TONES }) => (
  <Badge tone={TONES[verdict]}>{words(verdict)}</Badge>
);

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
      ...textColumn<Row>("99% interval", (row) => of(row)?.low_ns.toString()),
      numeric: true,
      exports: { low_ns: (row) => of(row)?.low_ns, high_ns: (row) => of(row)?.high_ns },
      show: (row) => figure(row, ({ low_ns, high_ns }) => `${signed(low_ns)} to ${signed(high_ns)}`),
    },
  ];
}
