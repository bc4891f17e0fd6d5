import { extname } from 'node:path';
import { UserError } from '../util/errors.ts';
import type { ImportOutcome } from '../wire/logged-call.ts';
import { isCsvHeader, readCsvRecords } from './csv-records.ts';
import { FORMATS } from './formats/index.ts';
import { formatInputName, type InputFile, isLogFile, listInputFiles, peekStream, readBytes } from './input-files.ts';
import { createTooLargeError, MAX_RECORD_BYTES, readLines, readRecords } from './json-records.ts';
import { FORMAT_HINT, readFileRecords } from './read-records.ts';
import { RunCollector } from './run-collector.ts';

export type { ImportOutcome as Outcome } from '../wire/logged-call.ts';

const UNKNOWN_FORMAT_REASON = 'the file is not a log or trace export in a known format';
const CSV_FILE_PATTERN = /\.[ct]sv(\.gz)?$/i;

/** How to convert the binary files that tracing tools write, by extension. */
const CONVERSION_HINTS: Record<string, string> = {
  '.eval': 'Convert it with `inspect log convert --to json`.',
  '.parquet': 'Export it as JSONL or CSV.',
  '.xlsx': 'Export it as JSONL or CSV.',
  '.zip': 'Extract it, and import the directory.',
};

async function* readFile(
  { file: path, isFromDirectory }: InputFile,
  collector: RunCollector,
): AsyncGenerator<ImportOutcome> {
  const file = formatInputName(path);
  if (isFromDirectory && !isLogFile(file)) return yield { place: file, skipped: UNKNOWN_FORMAT_REASON };
  const conversionHint = CONVERSION_HINTS[extname(file).toLowerCase()];
  if (conversionHint) throw new UserError(file, `a ${extname(file)} file is not text`, conversionHint);
  let lineNumber = 0;
  const [firstLine, lines] = await peekStream(readLines(readBytes(path), file), (line) => {
    lineNumber++;
    return line.trim() !== '';
  });
  if (firstLine === undefined) return yield { place: file, skipped: 'the file is empty' };
  const hasJsonExtension = /\.(nd)?jsonl?(\.gz)?$/i.test(file);
  const isYaml = !hasJsonExtension && /^(---|#|%YAML|\w+:(\s|$))/.test(firstLine);
  const isJson = /^\s*[[{]/.test(firstLine);
  const isCsv = !isJson && (CSV_FILE_PATTERN.test(file) || (!hasJsonExtension && !isYaml && isCsvHeader(firstLine)));
  if (isJson || isCsv) {
    const records = isCsv ? readCsvRecords(lines, file) : readRecords(lines, file);
    const isRead = yield* readFileRecords(records, { file, isFromDirectory }, collector);
    if (!isRead) yield { place: file, skipped: UNKNOWN_FORMAT_REASON };
    return;
  }
  const outcomes = isYaml && (await readYamlFile(lines, file));
  if (outcomes) return yield* outcomes;
  if (!isFromDirectory || hasJsonExtension)
    throw new UserError(`${file}:${lineNumber}`, 'the file is neither JSON, CSV nor a VCR cassette', FORMAT_HINT);
  yield { place: file, skipped: UNKNOWN_FORMAT_REASON };
}

/** Returns the outcomes of a YAML file, or undefined if no format accepts it. */
async function readYamlFile(lines: AsyncIterable<string>, file: string): Promise<ImportOutcome[] | undefined> {
  let text = '';
  for await (const line of lines) {
    text += `${line}\n`;
    if (text.length > MAX_RECORD_BYTES) throw createTooLargeError(file);
  }
  for (const format of FORMATS) {
    const outcomes = format.readYaml?.(text, file);
    if (outcomes) return outcomes;
  }
  return undefined;
}

/**
 * Yields each run and each skipped record in `inputs`, which are files, directories or `-` for standard input. Throws a
 * `UserError` for a malformed file.
 */
export async function* readRuns(inputs: string[]): AsyncGenerator<ImportOutcome> {
  const collector = new RunCollector();
  for (const input of listInputFiles(inputs)) {
    try {
      yield* readFile(input, collector);
    } catch (error) {
      // A directory of logs may hold unrelated tables.
      if (!(error instanceof UserError && input.isFromDirectory && CSV_FILE_PATTERN.test(input.file))) throw error;
      yield { place: error.location, skipped: error.problem };
    }
  }
  yield* collector.drainEntries('import');
  yield* collector.drainBuffers(0);
}
