import type { Latency } from "../api/types";
import { Coarse, Inferred } from "./Badge";
import { type Column, durationColumn, numberColumn } from "./columns";
import { ErrorBar } from "./values";

/** The minimum and maximum are exact, and show every digit; percentiles are not, and show three. */
export function latencyColumns<Row>(latency: (row: Row) => Latency): Column<Row>[] {
  return [
    numberColumn("Count", (row) => latency(row).count),
    durationColumn("Min", (row) => latency(row).min_ns, true),
    durationColumn("p50", (row) => latency(row).p50_ns),
    durationColumn("p90", (row) => latency(row).p90_ns),
    durationColumn("p99", (row) => latency(row).p99_ns),
    durationColumn("p99.9", (row) => latency(row).p999_ns),
    durationColumn("Max", (row) => latency(row).max_ns, true),
  ];
}

interface Measured {
  coarse: boolean;
  inferred: boolean;
  error_ns: number | null;
}

/** How far a latency can be trusted. Nothing, when it was measured finely on one clock. */
export const Accuracy = ({ of }: { of: Measured }) => (
  <span class="accuracy">
    <ErrorBar ns={of.error_ns} />
    {of.coarse && <Coarse />}
    {of.inferred && <Inferred />}
  </span>
);

export function accuracyColumn<Row>(measured: (row: Row) => Measured): Column<Row> {
  return {
    title: "Error",
    help: "Blank where both ends were stamped by one clock",
    value: (row) => measured(row).error_ns,
    show: (row) => <Accuracy of={measured(row)} />,
    exports: {
      error_ns: (row) => measured(row).error_ns,
      coarse: (row) => measured(row).coarse,
      inferred: (row) => measured(row).inferred,
    },
  };
}
