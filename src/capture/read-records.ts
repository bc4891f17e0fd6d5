import { UserError } from '../util/errors.ts';
import type { ImportOutcome } from '../wire/logged-call.ts';
import { detectItems } from './detect-format.ts';
import type { DetectedItem, ItemSource } from './formats/format.ts';
import { type JsonRecord, locateInRecord } from './json-records.ts';
import type { RunCollector } from './run-collector.ts';
import { MAX_BUFFERED_BYTES } from './spans/trace-buffer.ts';

export const FORMAT_HINT =
  'Expected a chat log such as {"messages":[{"role":"user","content":"Hello"}, ...]}, or another format in docs/import.md.';

const UNKNOWN_RECORD_PROBLEM = 'the record has no "messages", and is not a span or a model call';
/** A file that starts with more invalid rows than this is rejected without reading the rest. */
const MAX_LEADING_INVALID_ROWS = 100;

function createItemSource(item: DetectedItem, record: JsonRecord): ItemSource {
  const index = item.path.findLast((segment) => typeof segment === 'number');
  const recordLocation = `${record.file}:${record.line}`;
  return {
    file: record.file,
    recordLocation,
    location: index === undefined ? recordLocation : `${recordLocation}, item ${index + 1}`,
    locate: (path) => locateInRecord(record, [...item.path, ...path]),
  };
}

/**
 * Yields the outcomes of one file's `records`, in which a `UserError` is a row that could not be parsed. An invalid row
 * of a tool's export is skipped and counted. In any other file it is thrown, because the file's author can correct it.
 * Returns false if `isFromDirectory` and no format accepts the first record.
 */
export async function* readFileRecords(
  records: AsyncIterable<JsonRecord | UserError>,
  { file, isFromDirectory }: { file: string; isFromDirectory: boolean },
  collector: RunCollector,
): AsyncGenerator<ImportOutcome, boolean> {
  const invalidRows: { location: string; problem: string; createError(): UserError }[] = [];
  let isEmpty = true;
  let isExport = false;
  let hasResponse = false;
  for await (const record of records) {
    if (record instanceof UserError) {
      invalidRows.push({ location: record.location, problem: record.problem, createError: () => record });
      // The later entries of a session would be read without a part of their history.
      if (isExport) yield* collector.drainEntries('file');
    } else {
      const items = [...detectItems(record.value)];
      if (items.length === 0) continue;
      if (isEmpty && isFromDirectory && items.every(({ kind }) => kind === 'unknown')) return false;
      isEmpty = false;
      for (const item of items) {
        const source = createItemSource(item, record);
        if (item.kind === 'response') hasResponse = true;
        else if (item.kind === 'unknown') {
          const createError = () => new UserError(source.locate([]), UNKNOWN_RECORD_PROBLEM, FORMAT_HINT);
          invalidRows.push({ location: source.location, problem: UNKNOWN_RECORD_PROBLEM, createError });
        } else {
          isExport ||= !item.isChatLog;
          yield* collector.addItem(item, source, record.text.length / items.length);
        }
      }
      yield* collector.drainBuffers(MAX_BUFFERED_BYTES);
    }
    if (isExport) yield* invalidRows.splice(0).map(({ location, problem }) => ({ place: location, skipped: problem }));
    else if (invalidRows.length > MAX_LEADING_INVALID_ROWS) break;
  }
  if (invalidRows[0]) throw invalidRows[0].createError();
  yield* collector.drainEntries('file');
  if (isEmpty) yield { place: file, skipped: 'the file contains no messages and no spans' };
  if (hasResponse) yield { place: file, skipped: 'a response without its request cannot be replayed' };
  return true;
}
