import { catchUserError, UserError } from '../util/errors.ts';
import { type Json, parseJson } from '../util/json.ts';
import { decodeText } from '../util/text.ts';
import { locateEntry } from '../util/validate.ts';

export const MAX_RECORD_BYTES = 256 * 2 ** 20;

/** One JSON value of a file: the whole file, or a line of JSONL. */
export interface JsonRecord {
  file: string;
  line: number;
  text: string;
  value: Json;
}

export function createTooLargeError(location: string): UserError {
  return new UserError(
    location,
    `one document is over ${MAX_RECORD_BYTES / 2 ** 20} MB`,
    'Split it, or export it as JSONL, which may be of any size.',
  );
}

export async function* readLines(chunks: AsyncIterable<Buffer>, file: string): AsyncGenerator<string> {
  let pendingChunks: Buffer[] = [];
  let pendingBytes = 0;
  let line = 1;
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
      yield decodeText(Buffer.concat([...pendingChunks, chunk.subarray(start, end)]), `${file}:${line++}`);
      pendingChunks = [];
      pendingBytes = 0;
      start = end + 1;
    }
    pendingChunks.push(chunk.subarray(start));
    pendingBytes += chunk.length - start;
    if (pendingBytes > MAX_RECORD_BYTES) throw createTooLargeError(`${file}:${line}`);
  }
  yield decodeText(Buffer.concat(pendingChunks), `${file}:${line}`);
}

function parseRecord(text: string, file: string, line: number): Json {
  try {
    return parseJson(text, file, line);
  } catch (error) {
    // A first JSONL line that is truncated after a comma is parsed together with the next. Report the first line.
    const [head = ''] = text.split('\n', 1);
    if (/\.(jsonl|ndjson)/i.test(file) && head.trim().length > 1) parseJson(head, file, line);
    throw error;
  }
}

/**
 * Yields each value of JSON, JSONL or concatenated indented JSON (as `jq` and console exporters print it). Inside a
 * value, an object or a list can only follow `,`, `:` or `[`; anywhere else it starts the next value. For an
 * invalid line of JSONL, it yields the error.
 */
export async function* readRecords(lines: AsyncIterable<string>, file: string): AsyncGenerator<JsonRecord | UserError> {
  let pendingLines: string[] = [];
  let startLine = 0;
  let pendingLength = 0;
  let lineNumber = 0;
  let isValueExpected = false;
  let isJsonl = false;
  const flushRecord = (): JsonRecord | UserError => {
    const text = pendingLines.join('\n').trimEnd();
    pendingLines = [];
    pendingLength = 0;
    isJsonl ||= !text.includes('\n');
    const value = catchUserError(() => parseRecord(text, file, startLine));
    if (!(value instanceof UserError)) return { file, line: startLine, text, value };
    if (!isJsonl) throw value;
    return value;
  };
  for await (const line of lines) {
    lineNumber++;
    const content = line.trim();
    if (content !== '') {
      if (pendingLines.length > 0 && (isJsonl || (!isValueExpected && /^[[{]/.test(content)))) yield flushRecord();
      if (pendingLines.length === 0) startLine = lineNumber;
      isValueExpected = ',:['.includes(content.slice(-1));
    } else if (pendingLines.length === 0) continue;
    pendingLines.push(line);
    pendingLength += line.length + 1;
    if (pendingLength > MAX_RECORD_BYTES) throw createTooLargeError(`${file}:${startLine}`);
  }
  if (pendingLines.length > 0) yield flushRecord();
}

/** Returns `file:line` of the entry at `path`. It parses the record again, so call it only for errors. */
export function locateInRecord({ file, line, text }: JsonRecord, path: PropertyKey[]): string {
  return text.includes('\n') ? locateEntry({ file, text: '\n'.repeat(line - 1) + text }, path) : `${file}:${line}`;
}
