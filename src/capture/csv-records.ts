import { pipeline } from 'node:stream';
import { UserError } from '../util/errors.ts';
import { type Json, tryParseJson } from '../util/json.ts';
import { type JsonRecord, MAX_RECORD_BYTES } from './json-records.ts';
import { parseTimestamp } from './timestamps.ts';

/** A column that every readable export has, between its delimiters. It identifies the header below any title rows. */
const HEADER_PATTERN =
  /(?:^|([,;\t|]))["\s]*?(?:trace[_ ]?id|context\.trace_id|root_span_id|request_id|messages|input)[" ]*([,;\t|]|\r?$)/i;
/** The columns that formats read, by their name in lower case. */
const COLUMN_NAMES = new Map(
  `id traceId type name startTime level input output metadata model modelParameters providedModelName parentObservationId messages tools`
    .split(' ')
    .map((name) => [name.toLowerCase(), name]),
);
const MAX_TITLE_LINES = 20;
const TIME_COLUMN = /^(start_?time|started_at)$/i;
const MIN_TIME_MS = Date.UTC(2015, 0);
/** Excel truncates a cell to this length. */
const MAX_SPREADSHEET_CELL_LENGTH = 32_767;
const EXPORT_AGAIN_FIX = 'Export the file again, and import it without saving it in a spreadsheet.';

export const isCsvHeader = (line: string) => HEADER_PATTERN.test(line) && /[,;\t]/.test(line);

/** Returns the column `name` as its producer spells it. A name in snake case is another producer's own. */
function normalizeColumnName(name: string): string {
  return COLUMN_NAMES.get(name.toLowerCase().replace(/\s/g, '')) ?? name.trim();
}

/** Some versions of Langfuse write a string as JSON inside its cell. */
const decodeCell = (cell: string): Json => (cell.startsWith('"') ? (tryParseJson(cell) ?? cell) : cell);

function createRecord(columns: string[], cells: string[], file: string, line: number): JsonRecord | UserError {
  const createError = (problem: string) => new UserError(`${file}:${line}`, problem, EXPORT_AGAIN_FIX);
  if (cells.length < columns.findLastIndex(Boolean) + 1 || cells.slice(columns.length).some(Boolean))
    return createError('the row has a different number of cells than the header');
  if (cells.some((cell) => cell.length === MAX_SPREADSHEET_CELL_LENGTH))
    return createError('a spreadsheet truncated a cell to 32,767 characters');
  const fields = columns.flatMap((name, index) => (cells[index] ? [[name, decodeCell(cells[index])] as const] : []));
  // The order of a trace's calls depends on their times, and a local date format is ambiguous.
  const invalidTime = fields.find(
    ([name, value]) => TIME_COLUMN.test(name) && !(Number(parseTimestamp(value)) > MIN_TIME_MS),
  );
  if (invalidTime) return createError(`"${invalidTime[0]}" is not a time such as 2026-10-05T08:00:01Z`);
  return { file, line, text: cells.join().replaceAll('\n', ' '), value: Object.fromEntries(fields) };
}

/** Yields each row of a CSV file as an object without its empty cells, or the error of an invalid row. */
export async function* readCsvRecords(
  lines: AsyncIterable<string>,
  file: string,
): AsyncGenerator<JsonRecord | UserError> {
  const { parse } = await import('csv-parse');
  const iterator = lines[Symbol.asyncIterator]();
  let titleLineCount = 0;
  let header = await iterator.next();
  for (; !header.done && !HEADER_PATTERN.test(header.value); header = await iterator.next()) {
    if (++titleLineCount > MAX_TITLE_LINES) break;
  }
  const match = header.done ? null : HEADER_PATTERN.exec(header.value);
  if (!match) {
    throw new UserError(
      `${file}:1`,
      'the CSV header has no column "traceId" or "messages"',
      'Export observations or spans with their inputs and outputs. See docs/import.md.',
    );
  }
  async function* readText() {
    yield `${header.value}\n`;
    for await (const line of { [Symbol.asyncIterator]: () => iterator }) yield `${line}\n`;
  }
  const parser = parse({
    delimiter: match[1] ?? (match[2]?.replace('\r', '') || ','),
    record_delimiter: ['\r\n', '\n', '\r'],
    info: true,
    trim: true,
    relax_column_count: true,
    skip_records_with_error: true,
    skip_records_with_empty_values: true,
    max_record_size: MAX_RECORD_BYTES,
    // The parser's message is not shown, because it quotes unredacted text.
    on_skip: (error) => {
      parser.push({ info: { lines: error?.lines }, errorCode: error?.code });
      return undefined;
    },
  });
  let columns: string[] | undefined;
  let previousLine = 0;
  for await (const { record, info, errorCode } of pipeline(readText, parser, () => {})) {
    const line = titleLineCount + info.lines;
    if (errorCode) {
      if (line !== previousLine) yield new UserError(`${file}:${line}`, `invalid CSV (${errorCode})`, EXPORT_AGAIN_FIX);
    } else if (columns) yield createRecord(columns, record, file, line);
    else columns = record.map(normalizeColumnName);
    previousLine = line;
  }
}
