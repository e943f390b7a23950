export type Cell = string | number | bigint | boolean | null | undefined;

/** A spreadsheet would run such text as a formula. */
const FORMULA = /^(?!-\d+$)(\s*[=+\-@]|[\t\r\n])/;

function csvCell(cell: Cell): string {
  if (typeof cell !== "string") return cell?.toString() ?? "";
  const text = FORMULA.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export const toCsv = (rows: Cell[][]) => rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
