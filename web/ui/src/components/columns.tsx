import type { ComponentChildren } from "preact";

import type { Cell } from "../format/csv";
import { ABSENT } from "../format/duration";
import { isoInstant } from "../format/instant";
import { count } from "../format/quantity";
import { Icon } from "./Icon";
import { Duration, Instant } from "./values";

export interface Column<Row> {
  title: string;
  help?: string;
  numeric?: boolean;
  /** Takes the room that the others leave. */
  wide?: boolean;
  /** What sorts, and what the CSV holds. */
  value: (row: Row) => Cell;
  show?: (row: Row) => ComponentChildren;
  /** The CSV's columns in place of `value` under the title. */
  exports?: Record<string, (row: Row) => Cell>;
}

type Getter<Row, Value> = (row: Row) => Value | null | undefined;

export const csvName = (title: string) => title.toLowerCase().replace(/[^a-z0-9.]+/g, "_");

export function textColumn<Row>(title: string, value: Getter<Row, string>, show?: Column<Row>["show"]): Column<Row> {
  return { title, value, show };
}

export function numberColumn<Row>(title: string, value: Getter<Row, number>, format = count): Column<Row> {
  const show = (row: Row) => {
    const number = value(row);
    return <span class={number ? "figure" : "figure faint"}>{number == null ? ABSENT : format(number)}</span>;
  };
  return { title, value, show, numeric: true };
}

export function FaultCount({ value }: { value: number }) {
  return (
    <span class={value ? "figure fault" : "figure faint"}>
      {value > 0 && <Icon name="warning" />}
      {count(value)}
    </span>
  );
}

/** A count that should be zero. */
export function faultColumn<Row>(title: string, value: (row: Row) => number, help?: string): Column<Row> {
  return { title, help, value, numeric: true, show: (row) => <FaultCount value={value(row)} /> };
}

export function durationColumn<Row>(title: string, value: Getter<Row, number>, exact = false): Column<Row> {
  return {
    title,
    value,
    numeric: true,
    show: (row) => <Duration ns={value(row)} exact={exact} />,
    exports: { [`${csvName(title)}_ns`]: value },
  };
}

export function instantColumn<Row>(title: string, text: Getter<Row, string>): Column<Row> {
  const value = (row: Row) => {
    const ns = text(row);
    return ns == null ? undefined : BigInt(ns);
  };
  const iso = (row: Row) => {
    const ns = value(row);
    return ns === undefined ? ns : isoInstant(ns);
  };
  return {
    title,
    value,
    show: (row) => <Instant ns={text(row)} />,
    exports: { [csvName(title)]: iso, [`${csvName(title)}_ns`]: value },
  };
}

export function secondColumn<Row>(title: string, text: Getter<Row, string>): Column<Row> {
  return { ...instantColumn(title, text), show: (row) => <Instant ns={text(row)} seconds /> };
}

/** Buttons, which neither sort nor export. */
export const actionColumn = <Row,>(show: Column<Row>["show"]): Column<Row> => ({
  title: "",
  numeric: true,
  value: () => null,
  show,
  exports: {},
});
