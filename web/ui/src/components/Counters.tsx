import { words } from "../format/quantity";
import { change, useRoute } from "../state/route";
import { type Column, numberColumn, textColumn } from "./columns";
import { Panel } from "./Panel";
import { TablePanel } from "./Table";

interface Counter {
  owner: string;
  name: string;
  count: number;
  meaning?: string;
}

export const countersOf = (
  owner: string,
  counts: Record<string, number> = {},
  meanings: Record<string, string> = {},
): Counter[] => Object.entries(counts).map(([name, count]) => ({ owner, name, count, meaning: meanings[name] }));

const COLUMNS: Column<Counter>[] = [
  textColumn("Of", (row) => row.owner),
  textColumn(
    "Counter",
    (row) => row.name,
    (row) => words(row.name),
  ),
  numberColumn("Count", (row) => row.count),
  textColumn(
    "Meaning",
    (row) => row.meaning,
    (row) => <span class="muted prose">{row.meaning}</span>,
  ),
];

/** Folded away until it is asked for. */
export function CountersPanel({ counters }: { counters: Counter[] }) {
  const open = useRoute().params.counters !== undefined;
  const title = "All counters";
  const toggle = (
    <button class="button quiet" aria-expanded={open} onClick={() => change({ counters: open ? undefined : "all" })}>
      {open ? "Hide" : "Show"}
    </button>
  );
  return open ? (
    <TablePanel title={title} actions={toggle} rows={counters} columns={COLUMNS} />
  ) : (
    <Panel title={title} actions={toggle} />
  );
}
