import { isObject, type Json, type JsonObject, tryParseJson } from '../../util/json.ts';

type IsSensitive = (header: string) => boolean;

const DELIMITERS = [/[|│]/, /\t/, /;/, /,/, / {2,}/];
/** Matches one cell and the delimiter after it. A quoted cell may contain delimiters. */
const CELL_PATTERNS = DELIMITERS.map(
  ({ source }) => new RegExp(`(?: ?"((?:[^"]|""){0,500})" ?|(.*?))(${source}|$)`, 'sy'),
);
const HEADER_CELL = /^(?:[\p{L}_#][\p{L}\p{N}_ .#()/-]{0,39})?$/u;
const SEPARATOR_LINE = /^[\s|:+=\u2500-\u257f-]+$/;
const COLUMNS_KEY = /^(?:columns?|cols|headers?|fields|column_?names)$/i;

function splitCells(line: string, pattern: RegExp): string[] {
  const cells: string[] = [];
  pattern.lastIndex = 0;
  for (let match = pattern.exec(line); match; match = match[3] ? pattern.exec(line) : null) {
    const cell = (match[1] ?? match[2] ?? '').trim();
    cells.push(/^(\*\*|`|')(.*)\1$/.exec(cell)?.[2] ?? cell);
  }
  return cells;
}

function createRecord(header: string[], row: Json[]): JsonObject {
  return Object.fromEntries(row.slice(0, header.length).map((cell, index) => [header[index], cell]));
}

function isHeader(cells: Json[], isSensitive: IsSensitive): cells is string[] {
  return (
    cells.every((cell) => typeof cell === 'string' && HEADER_CELL.test(cell)) &&
    cells.some((cell) => isSensitive(cell as string))
  );
}

/** Rewrites the rows of HTML tables as delimited lines. */
function splitLines(text: string): string[] {
  const delimited = /<\/t[dh]>/i.test(text)
    ? text
        .replace(/<\/t[dh]>\s*/gi, '|')
        .replace(/<\/tr>\s*|<table\b[^<>]*>/gi, '\n')
        .replace(/<[^<>]*>\s*/g, '')
    : text;
  return delimited.split(/\r\n?|\n/);
}

/** Returns one record for each row of a CSV, TSV, Markdown, HTML or space-aligned table with a sensitive header. */
export function parseTextTables(text: string, isSensitive: IsSensitive): JsonObject[] {
  const records: JsonObject[] = [];
  const lines = splitLines(text);
  if (lines.length < 2) return records;
  const [firstLine = '', ...otherLines] = lines;
  if (/^\w+$/.test(firstLine) && isSensitive(firstLine) && otherLines.every((line) => /^\S*$/.test(line))) {
    return otherLines.map((line) => ({ [firstLine]: line }));
  }
  let table: { header: string[]; pattern: RegExp } | undefined;
  for (const [index, line] of lines.entries()) {
    if (!line || SEPARATOR_LINE.test(line)) continue;
    const row = table ? splitCells(line.trimEnd(), table.pattern) : [];
    // After an empty line, only the exact cell count distinguishes a row from prose.
    const tolerance = lines[index - 1] ? Math.floor((table?.header.length ?? 0) / 2) : 0;
    if (table && row.length > 1 && Math.abs(row.length - table.header.length) <= tolerance) {
      if (!isHeader(row, isSensitive) || row.filter(isSensitive).length < 2) {
        records.push(createRecord(table.header, row));
        continue;
      }
    }
    table = undefined;
    const pattern = CELL_PATTERNS[DELIMITERS.findIndex((delimiter) => delimiter.test(line))];
    if (!pattern) continue;
    const cells = splitCells(line.replace(/^[\w ]{1,30}: /, '').trimEnd(), pattern);
    const [key = '', value = '', ...rest] = cells.filter(Boolean);
    // A vertical table has one key and one value in each row.
    const isPair = cells[0] === '' && rest.length === 0 && value && isSensitive(key);
    if (
      isPair &&
      !isSensitive(value) &&
      !SEPARATOR_LINE.test(lines[index + 1] ?? '') &&
      /\d{4}|\p{Lu}|\p{L}\d/u.test(value)
    ) {
      records.push({ [key]: value });
      continue;
    }
    // A cell of more than four words is prose, such as "Please send your full name, email".
    if (isHeader(cells, isSensitive) && cells.every((cell) => cell.split(' ').length <= 4) && !/\.$/.test(line)) {
      table = { header: cells, pattern };
    }
  }
  return records;
}

/** Returns one record for each row of `rows`, if the first row is a sensitive header, or for each `[key, value]` pair. */
export function parseRowArrays(rows: Json[], isSensitive: IsSensitive): JsonObject[] {
  if (!rows.every((row) => Array.isArray(row))) return [];
  const [header = [], ...body] = rows;
  const isPairList = rows.every((row) => row.length === 2);
  const isPairHeader = header.every((cell) => /^[\p{Ll}_]+$/u.test(String(cell)) || isSensitive(String(cell)));
  if (body.length > 0 && isHeader(header, isSensitive) && (!isPairList || isPairHeader)) {
    return body.map((row) => createRecord(header, row));
  }
  return isPairList
    ? rows.map(([key, value = null]) => (typeof key === 'string' && typeof value === 'string' ? { [key]: value } : {}))
    : [];
}

/** Returns one record for each row of a query result such as `{columns, rows}`. */
export function parseQueryResult(object: JsonObject): JsonObject[] {
  const columns = Object.entries(object).find(([key, value]) => Array.isArray(value) && COLUMNS_KEY.test(key))?.[1];
  if (!Array.isArray(columns)) return [];
  const header = columns.map((column) => (isObject(column) ? column.name : column));
  if (!header.every((name) => typeof name === 'string')) return [];
  return Object.values(object)
    .flatMap((rows) => (Array.isArray(rows) ? rows : []))
    .filter((row) => Array.isArray(row))
    .map((row) => createRecord(header, row));
}

/** Parses a printed Python list or dict of rows, as a database driver returns them. */
export function parsePrintedRows(text: string): Json | undefined {
  if (!/^[[{]/.test(text) || !/\[[[(]'|\[\(/.test(text)) return undefined;
  const literals: Record<string, string> = { '(': '[', ')': ']', None: 'null', True: 'true', False: 'false' };
  return tryParseJson(
    text.replace(/'([^'\n]{0,500})'|"[^"\n]{0,500}"|[()]|None|True|False/g, (token, content?: string) =>
      content === undefined ? (literals[token] ?? token) : JSON.stringify(content),
    ),
  );
}
