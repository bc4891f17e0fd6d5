import type { Dialect } from '../trace/types.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  type JsonField,
  omitUndefined,
  toArray,
  toNonEmptyString,
  toObject,
  toObjects,
} from '../util/json-access.ts';
import {
  catchUnreplayable,
  formatSafeName,
  type LoggedCall,
  type LoggedRequest,
  type LoggedResponse,
  UnreplayableLogError,
} from '../wire/logged-call.ts';
import { isMessage, parseFinishReason } from '../wire/messages.ts';
import { getMessagesField, readRequest } from '../wire/request.ts';
import { readResponse, rejectLostToolCall, TOOL_CALL_LOST } from '../wire/response.ts';
import { foldStream } from '../wire/streams.ts';
import { readCallOutput } from './call-output.ts';
import { decodePayload, NOT_LOGGED_REASON, rejectPlaceholders } from './payload.ts';

/** The fields that a tracing tool logged for one model call. Their values may be in any provider's dialect. */
export interface CallFields {
  /** The candidates for the input, most reliable first. Each is a request, its messages, or text. */
  inputs: JsonField[];
  /** The candidates for the output, most reliable first. Each is a response, its messages, or text. */
  outputs: JsonField[];
  /** Fields of the request that were logged separately from the input. */
  settings: JsonObject;
  servedModel?: JsonField;
  responseId?: JsonField;
  finishReason?: JsonField;
}

/**
 * Returns `read` of the first readable value in `candidates`. If there is none, throws the first candidate's reason.
 */
function readFirstCandidate<T extends object>(candidates: JsonField[], read: (value: Json) => T): T {
  let reason: string | undefined;
  for (const candidate of candidates) {
    if (candidate === undefined || candidate === null || candidate === '__REDACTED__') continue;
    const result = catchUnreplayable(() => read(candidate));
    if (!('skipped' in result)) return result;
    reason ??= result.skipped;
  }
  throw new UnreplayableLogError(reason ?? NOT_LOGGED_REASON);
}

/** Langfuse's LangChain handler appends each tool's schema to the messages. */
function isToolSchema(message: Json): boolean {
  const { role, content, tool_call_id } = toObject(message);
  return role === 'tool' && !tool_call_id && isObject(content) && Boolean(content.function ?? content.input_schema);
}

/** Returns the messages of a logged request. A prompt that is only text is one user message. */
function getMessages(request: JsonObject): Json[] {
  const logged = getMessagesField(request) ?? getAtPath(request.prompts, 0);
  const value = decodePayload(logged);
  if (typeof request.messages === 'string' && typeof value === 'string') {
    throw new UnreplayableLogError('a model call\'s "messages" is text, not a list of messages');
  }
  // LangChain logs a batch of one conversation.
  const messages = toArray(value).flat();
  const isJsonPrompt = typeof logged === 'string' && request.model && !request.messages && !messages.some(isMessage);
  if (typeof value === 'string') return [{ role: 'user', content: value }];
  if (isJsonPrompt) return [{ role: 'user', content: logged }];
  // Agno logs each message as a Python repr.
  return messages.map((message) => decodePayload(message) ?? null);
}

function readInput(value: Json, settings: JsonObject): LoggedRequest {
  const input = decodePayload(value) ?? null;
  const requestFields = isObject(input) && !isMessage(input) ? input : undefined;
  const loggedMessages = getMessages(requestFields ?? { input });
  const messages = loggedMessages.filter((message) => !isToolSchema(message));
  if (messages.length === 0) {
    const [key] = Object.keys(requestFields && getMessagesField(requestFields) === undefined ? requestFields : {});
    throw new UnreplayableLogError(
      key ? `${NOT_LOGGED_REASON} (its input has the unknown field ${formatSafeName(key)})` : NOT_LOGGED_REASON,
    );
  }
  const schemas = loggedMessages.filter(isToolSchema).map((message) => getAtPath(message, 'content') ?? null);
  const request = readRequest({
    ...settings,
    ...(schemas.length > 0 && { tools: schemas }),
    ...requestFields,
    messages,
  });
  rejectPlaceholders([{ role: 'system', content: request.setup.system ?? '' }, ...request.input]);
  return request;
}

function readFirstOutput({ outputs, finishReason }: CallFields, request: LoggedRequest): LoggedResponse {
  let isToolCallLost = false;
  return readFirstCandidate(outputs, (value) => {
    try {
      const response = readCallOutput(value, request);
      // A text copy of an output is no substitute for a copy that is known to lack its tool calls.
      rejectLostToolCall(response.output, isToolCallLost ? 'tool_calls' : finishReason);
      rejectPlaceholders([response.output]);
      return response;
    } catch (error) {
      isToolCallLost ||= error instanceof UnreplayableLogError && error.message === TOOL_CALL_LOST;
      throw error;
    }
  });
}

/** Returns the model call that `fields` describe. Throws an `UnreplayableLogError` if it cannot be replayed. */
export function parseCallFields(fields: CallFields): LoggedCall {
  // A response of the Responses API repeats the request's instructions, tools and link to its history.
  const echoedSettings = fields.outputs
    .map((output) => toObject(decodeNestedJson(output)))
    .find(({ object }) => object === 'response');
  const { instructions = null, tools = null, previous_response_id = null } = echoedSettings ?? {};
  const settings = { instructions, tools, previous_response_id, ...fields.settings };
  const request = readFirstCandidate(fields.inputs, (input) => readInput(input, settings));
  const { output, servedModel, id, itemIds } = readFirstOutput(fields, request);
  return omitUndefined({
    ...request,
    output: omitUndefined({ ...output, ending: output.ending ?? parseFinishReason(fields.finishReason) }),
    servedModel: servedModel ?? toNonEmptyString(fields.servedModel),
    id: toNonEmptyString(fields.responseId) ?? id,
    itemIds,
  });
}

/** Returns the call whose `request` is the verbatim body of the API `dialect`. `response` is a body or a stream's events. */
export function parseVerbatimCall(request: JsonObject, response: Json, dialect: Dialect): LoggedCall {
  const output = readResponse(Array.isArray(response) ? foldStream(toObjects(response), dialect) : toObject(response));
  if (!output) throw new UnreplayableLogError('the response holds no message');
  return { ...readRequest(request, dialect), ...output };
}
