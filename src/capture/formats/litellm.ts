import type { JsonObject } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, type JsonField, toObject, toText } from '../../util/json-access.ts';
import { formatSafeName, type LoggedCall, UnreplayableLogError } from '../../wire/logged-call.ts';
import { getMessagesField } from '../../wire/request.ts';
import { FAILED_CALL_REASON } from '../../wire/response.ts';
import { parseCallFields } from '../call-fields.ts';
import type { ImportFormat } from './format.ts';

/** A failed request has an empty call type. */
const CHAT_CALL_TYPE = /completion|responses|messages|generate_content|pass_?through|^$/;
const TRUNCATION_MARKER = /\(litellm_truncated |truncated by litellm/;

/** LiteLLM stores `{}` for a field that it did not log. */
function omitEmpty(value: JsonField): JsonField {
  const decoded = decodeNestedJson(value);
  return typeof decoded === 'object' && Object.keys(decoded ?? {}).length === 0 ? undefined : decoded;
}

function readRow(row: JsonObject): LoggedCall {
  if (row.status === 'failure') throw new UnreplayableLogError(FAILED_CALL_REASON);
  if (!CHAT_CALL_TYPE.test(String(row.call_type)))
    throw new UnreplayableLogError(`the LiteLLM call type ${formatSafeName(row.call_type)} is not a chat`);
  const proxyRequest = omitEmpty(row.proxy_server_request);
  const body = toObject(getAtPath(proxyRequest, 'body') ?? proxyRequest);
  const messages = omitEmpty(row.messages);
  const response = omitEmpty(row.response);
  const request = getMessagesField(body) ? body : messages;
  if (!request)
    throw new UnreplayableLogError('a LiteLLM row has no messages; set store_prompts_in_spend_logs in its config');
  if (TRUNCATION_MARKER.test(toText([request, response ?? null])))
    throw new UnreplayableLogError('LiteLLM truncated a long string; raise MAX_STRING_LENGTH_PROMPT_IN_DB');
  const settings = { model: row.model ?? null, ...toObject(decodeNestedJson(row.model_parameters)) };
  return parseCallFields({ inputs: [request], outputs: [response], settings });
}

/** The spend logs of LiteLLM's proxy, and the standard payload of its logging callbacks. */
export const liteLlm: ImportFormat = {
  readRecord(row, path) {
    const isRow = typeof row.call_type === 'string' && 'startTime' in row && ('spend' in row || 'response_cost' in row);
    return isRow ? [{ path, kind: 'call', log: row, readCall: () => readRow(row) }] : undefined;
  },
};
