import type { ComponentChildren } from "preact";

import type { Query } from "../api/query";
import { Answer } from "./Answer";
import type { Column } from "./columns";
import { Panel } from "./Panel";
import { CsvButton, Table } from "./Table";

interface Props<T, Row> {
  title: string;
  query: Query<T>;
  rows: (data: T) => Row[];
  columns: Column<Row>[];
  note?: ComponentChildren;
  actions?: ComponentChildren;
  empty: ComponentChildren;
  isSelected?: (row: Row) => boolean;
  /** Goes above the table. */
  children?: ComponentChildren;
}

/** A panel whose table comes from the server. */
export function QueryTable<T, Row>({ query, note, actions, empty, children, ...given }: Props<T, Row>) {
  const table = { ...given, rows: query.data === undefined ? [] : given.rows(query.data) };
  return (
    <Panel title={table.title} note={note} actions={[actions, <CsvButton key="csv" {...table} />]}>
      {children}
      <Answer query={query} what={`the ${table.title.toLowerCase()}`}>
        {() => (table.rows.length ? <Table {...table} /> : empty)}
      </Answer>
    </Panel>
  );
}
