import { isObject, type JsonObject } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, toObject, toObjects } from '../../util/json-access.ts';
import { type LoggedCall, UnreplayableLogError } from '../../wire/logged-call.ts';
import { FAILED_CALL_REASON } from '../../wire/response.ts';
import { parseVerbatimCall } from '../call-fields.ts';
import { NOT_LOGGED_REASON } from '../payload.ts';
import type { ImportFormat } from './format.ts';

const isInvocation = (record: JsonObject) =>
  record.schemaType === 'ModelInvocationLog' ||
  isObject(record.modelInput) ||
  Boolean(getAtPath(record.input, 'inputBodyJson'));

function readInvocation(record: JsonObject): LoggedCall {
  if (record.errorCode || record.error) throw new UnreplayableLogError(FAILED_CALL_REASON);
  if (getAtPath(record.input, 'inputBodyS3Path') ?? getAtPath(record.output, 'outputBodyS3Path'))
    throw new UnreplayableLogError('Bedrock stored a body of over 100 KB in S3, and logged only its path');
  const request = decodeNestedJson(record.modelInput ?? getAtPath(record.input, 'inputBodyJson'));
  const response = decodeNestedJson(record.modelOutput ?? getAtPath(record.output, 'outputBodyJson'));
  if (!isObject(request) || !response) throw new UnreplayableLogError(NOT_LOGGED_REASON);
  if (!request.messages)
    throw new UnreplayableLogError('a Bedrock invocation has no "messages": it is an embedding or a text completion');
  // InvokeModel takes the body of the model's own API.
  const isChatCompletion = getAtPath(response, 0, 'choices') !== undefined;
  const isAnthropic = request.anthropic_version !== undefined;
  const dialect = isAnthropic ? 'anthropic' : isChatCompletion ? 'openai-chat' : 'bedrock';
  return parseVerbatimCall({ ...request, model: record.modelId ?? request.model ?? null }, response, dialect);
}

/** Bedrock's model invocation logs, from S3 or as CloudWatch events, and the output of its batch inference. */
export const bedrock: ImportFormat = {
  readRecord(record, path) {
    const events = toObjects(record.events ?? record.logEvents ?? record);
    const logs = events.map((event) => toObject(decodeNestedJson(event.message ?? event['@message']) ?? event));
    if (!logs.some(isInvocation)) return undefined;
    return logs.map((log, index) => {
      const itemPath = events[0] === record ? path : [...path, record.events ? 'events' : 'logEvents', index];
      return isInvocation(log)
        ? { path: itemPath, kind: 'call', log, readCall: () => readInvocation(log) }
        : { path: itemPath, kind: 'unknown' };
    });
  },
};
