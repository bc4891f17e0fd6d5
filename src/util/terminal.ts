import { stringifyJson } from './json.ts';
import { sanitizeLogText } from './text.ts';

export function printLines(...lines: string[]): void {
  if (lines.length > 0) console.log(sanitizeLogText(lines.join('\n')));
}

/** Prints `value` as JSON. "##" is escaped so that a CI runner cannot read trace text as a workflow command. */
export function printJson(value: object): void {
  console.log(stringifyJson(value, 2).replaceAll('##', '#\\u0023'));
}

/** Returns `rows` as aligned columns. The first row is the header. */
export function formatTable(rows: (string | number)[][]): string {
  const cells = rows.map((row) => row.map((cell) => String(cell).replace(/\s+/g, ' ')));
  const widths =
    cells[0]?.map((_, columnIndex) =>
      cells.reduce((maxWidth, row) => Math.max(maxWidth, row[columnIndex]?.length ?? 0), 0),
    ) ?? [];
  const formatRow = (row: string[]): string =>
    row.map((cell, columnIndex) => cell.padEnd(widths[columnIndex] ?? 0)).join('  ');
  return cells.map((row) => formatRow(row).trimEnd()).join('\n');
}
