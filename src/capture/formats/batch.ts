import { isObject, type JsonObject } from '../../util/json.ts';
import { getAtPath, toNonEmptyString, toObject } from '../../util/json-access.ts';
import { createCallOrigin, RunAssembler } from '../../wire/assemble-runs.ts';
import { detectModelApi } from '../../wire/exchange.ts';
import {
  catchUnreplayable,
  type ImportOutcome,
  type LoggedCall,
  UnreplayableLogError,
} from '../../wire/logged-call.ts';
import { FAILED_CALL_REASON } from '../../wire/response.ts';
import { parseVerbatimCall } from '../call-fields.ts';
import { formatIsoTime, parseTimestamp } from '../timestamps.ts';
import type { EntryReader, ImportFormat } from './format.ts';

const isRequest = (record: JsonObject) => isObject(record.body ?? record.params);
const isResult = (record: JsonObject) => 'response' in record || isObject(record.result ?? record.error);

/** Returns the call that the `records` of one `custom_id` describe. */
function pairRecords(records: JsonObject[]): LoggedCall {
  const [request, ...otherRequests] = records.filter(isRequest);
  const [result, ...otherResults] = records.filter(isResult);
  if (!request)
    throw new UnreplayableLogError("a batch result lacks its request; import the batch's input file with it");
  if (!result)
    throw new UnreplayableLogError("a batch request lacks its result; import the batch's output file with it");
  if (otherRequests.length + otherResults.length > 0)
    throw new UnreplayableLogError(
      'several batch requests or results have one "custom_id"; import each batch separately',
    );
  const response = getAtPath(result.response, 'body') ?? getAtPath(result.result, 'message');
  if (!response || Number(getAtPath(result.response, 'status_code')) >= 400)
    throw new UnreplayableLogError(FAILED_CALL_REASON);
  const dialect = request.params
    ? 'anthropic'
    : detectModelApi(toNonEmptyString(request.url) ?? '/chat/completions')?.dialect;
  if (!dialect) throw new UnreplayableLogError('a batch request is not for a chat API');
  return parseVerbatimCall(toObject(request.body ?? request.params), response, dialect);
}

const batchReader: EntryReader = {
  scope: 'import',
  readEntries(entries) {
    return [...Map.groupBy(entries, ({ record }) => String(record.custom_id))].flatMap(
      ([id, group]): ImportOutcome[] => {
        const records = group.map(({ record }) => record);
        const { location } = group.find(({ record }) => isRequest(record)) ?? group[0] ?? entries[0];
        const call = catchUnreplayable(() => pairRecords(records));
        if ('skipped' in call) return [{ place: location, ...call }];
        const timeMs = parseTimestamp(getAtPath(records.find(isResult), 'response', 'body', 'created'));
        const assembler = new RunAssembler();
        assembler.add(call, createCallOrigin(location, formatIsoTime(timeMs), { custom_id: id }));
        return assembler.listRuns();
      },
    );
  },
};

/** The input and output files of OpenAI's and Anthropic's batch APIs, which are joined by `custom_id`. */
export const batch: ImportFormat = {
  readRecord(record, path) {
    const isEntry = toNonEmptyString(record.custom_id) && !record.messages && !record.request;
    return isEntry && (isRequest(record) || isResult(record))
      ? [{ path, kind: 'entry', reader: batchReader, record }]
      : undefined;
  },
};
