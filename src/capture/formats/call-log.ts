import type { JsonObject } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, toArray, toNonEmptyString, toObject } from '../../util/json-access.ts';
import { isMessage } from '../../wire/messages.ts';
import { getMessagesField } from '../../wire/request.ts';
import { type CallFields, parseCallFields } from '../call-fields.ts';
import type { ImportFormat } from './format.ts';

/** Returns the request and the response in `log`, or undefined if it lacks either. */
function extractCallFields(log: JsonObject): CallFields | undefined {
  const loggedRequest = toObject(decodeNestedJson(log.request ?? log.request_body) ?? log);
  const request = toObject(decodeNestedJson(loggedRequest.body) ?? loggedRequest);
  const loggedResponse = log.response ?? log.response_body ?? log.output ?? log.completion;
  const response = log.choices ? log : (getAtPath(loggedResponse, 'body') ?? loggedResponse);
  const messages = decodeNestedJson(getMessagesField(request));
  const isRequest = toArray(messages).some(isMessage) || (typeof messages === 'string' && request.model);
  // A chat log may repeat its final reply in `output`.
  const isChat =
    request === log && /^(assistant|model)$/.test(toNonEmptyString(getAtPath(toArray(messages).at(-1), 'role')) ?? '');
  if (!response || !isRequest || isChat) return undefined;
  const settings = toObject(log.kwargs ?? log.model_parameters ?? log.optional_params);
  return { inputs: [request], outputs: [response], settings };
}

/** One request and its response in each record, as gateways and batch jobs log them. */
export const callLog: ImportFormat = {
  readRecord(log, path) {
    // The `input` and `output` of a Langfuse trace only summarize its observations.
    const fields = 'observations' in log ? undefined : extractCallFields(log);
    return fields && [{ path, kind: 'call', log, readCall: () => parseCallFields(fields) }];
  },
};
