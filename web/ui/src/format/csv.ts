export type Cell = string | number | bigint | boolean | null | undefined;

/** A spreadsheet would run such text as a formula. */
const FORMULA = /^(?!-\d+$)(\s*[=+\-@]|[\t\r\n])/;

/** A terminal would act on these. Tabs and line ends stay. */
const UNPRINTABLE = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

const spellBytes = (text: string) =>
  Array.from(new TextEncoder().encode(text), (byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");

function csvCell(cell: Cell): string {
  if (typeof cell !== "string") return cell?.toString() ?? "";
  const text = (FORMULA.test(cell) ? `'${cell}` : cell).replace(UNPRINTABLE, spellBytes);
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export const toCsv = (rows: Cell[][]) => rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
