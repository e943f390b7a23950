import type { ComponentChildren } from "preact";

import { type Cell, toCsv } from "../format/csv";
import { ABSENT } from "../format/duration";
import { type Params, change, useRoute } from "../state/route";
import { type Column, csvName } from "./columns";
import { download } from "./download";
import { Icon } from "./Icon";
import { offsetParam, usePage } from "./Pager";
import { Panel } from "./Panel";

/** More would make a table that is redrawn each second sluggish. */
export const MOST_ROWS = 200;

/** By a column's title, the server's name for sorting by it. */
export type Sorts = Record<string, string>;

interface TableProps<Row> {
  title: string;
  columns: Column<Row>[];
  rows: Row[];
  /** Given if the rows are one page of a list that the server has sorted. */
  sorts?: Sorts;
  isSelected?: (row: Row) => boolean;
}

function compareCells(a: Cell, b: Cell): number {
  if (a == null || b == null) return Number(b == null) - Number(a == null);
  if (typeof a === "string" && typeof b === "string") return a.localeCompare(b, "en", { numeric: true });
  return a < b ? -1 : Number(a > b);
}

/** The order is part of the address: sort.TABLE=COLUMN, or -COLUMN for the largest first. */
export const sortParam = (title: string) => `sort.${csvName(title)}`;

export function chosenOrder(title: string, params: Params) {
  const order = params[sortParam(title)];
  return { column: order?.replace(/^-/, ""), descending: order?.startsWith("-") };
}

function useOrder<Row>({ title, columns, rows, sorts }: TableProps<Row>) {
  const { column: name, descending } = chosenOrder(title, useRoute().params);
  const canSort = (column: Column<Row>) => (sorts ? Object.hasOwn(sorts, column.title) : column.title !== "");
  const by = columns.find((column) => csvName(column.title) === name && canSort(column));
  const sign = descending ? -1 : 1;
  return {
    sorted: by && !sorts ? [...rows].sort((a, b) => compareCells(by.value(a), by.value(b)) * sign) : rows,
    canSort,
    directionOf: (column: Column<Row>) => (column !== by ? undefined : descending ? "descending" : "ascending"),
    sortBy: (column: Column<Row>) => {
      const largestFirst = column === by ? !descending : column.numeric;
      change({
        [sortParam(title)]: (largestFirst ? "-" : "") + csvName(column.title),
        [offsetParam(title)]: undefined,
      });
    },
  } as const;
}

export function Table<Row>(props: TableProps<Row>) {
  const { title, columns, isSelected } = props;
  const { sorted, canSort, directionOf, sortBy } = useOrder(props);
  // The offset of a list that the server has cut is not this table's to apply again.
  const { shown, pager } = usePage(props.sorts ? "" : title, sorted, MOST_ROWS);
  const align = (column: Column<Row>) => (column.numeric ? "numeric" : column.wide ? "wide" : undefined);
  return (
    <>
      <div class="table-scroll">
        <table aria-label={title}>
          <thead>
            <tr>
              {columns.map((column, index) => (
                <th key={index} scope="col" class={align(column)} title={column.help} aria-sort={directionOf(column)}>
                  {canSort(column) ? <button onClick={() => sortBy(column)}>{column.title}</button> : column.title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row, rowIndex) => (
              <tr key={rowIndex} class={isSelected?.(row) ? "selected" : undefined}>
                {columns.map((column, index) => (
                  <td key={index} class={align(column)}>
                    {column.show ? column.show(row) : (column.value(row)?.toString() ?? ABSENT)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {pager}
    </>
  );
}

export function CsvButton<Row>(props: TableProps<Row>) {
  const { sorted } = useOrder(props);
  const save = () => {
    const fields = props.columns.flatMap((column) =>
      Object.entries(column.exports ?? { [csvName(column.title)]: column.value }),
    );
    const cells = [fields.map(([name]) => name), ...sorted.map((row) => fields.map(([, value]) => value(row)))];
    download(`${csvName(props.title)}.csv`, new Blob([toCsv(cells)], { type: "text/csv" }));
  };
  return (
    <button class="button quiet" aria-label={`Export ${props.title} as CSV`} disabled={!sorted.length} onClick={save}>
      <Icon name="download" /> CSV
    </button>
  );
}

interface TablePanelProps<Row> extends TableProps<Row> {
  note?: ComponentChildren;
  actions?: ComponentChildren;
  /** Shown when there are no rows. */
  empty?: ComponentChildren;
  children?: ComponentChildren;
}

export function TablePanel<Row>({ note, actions, empty, children, ...table }: TablePanelProps<Row>) {
  const buttons = (
    <>
      {actions}
      <CsvButton {...table} />
    </>
  );
  return (
    <Panel title={table.title} note={note} actions={buttons}>
      {children}
      {table.rows.length ? <Table {...table} /> : empty}
    </Panel>
  );
}
