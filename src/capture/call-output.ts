import { isObject, type Json, type JsonObject } from '../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  type JsonField,
  toArray,
  toNonEmptyString,
  toObject,
  toText,
} from '../util/json-access.ts';
import { decodeContentBlocks } from '../wire/content-blocks.ts';
import { type LoggedRequest, type LoggedResponse, type LoggedTurn, UnreplayableLogError } from '../wire/logged-call.ts';
import { isMessage, readTurns } from '../wire/messages.ts';
import { MULTIPLE_CALLS, readOutput, readResponse } from '../wire/response.ts';
import { decodePayload, NOT_LOGGED_REASON, rejectUnknownEnvelope } from './payload.ts';

/** Whether the request's response schema declares every field of `output`, whatever else those fields resemble. */
function matchesResponseSchema(output: JsonField, { setup }: LoggedRequest): boolean {
  const properties = toObject(setup.responseFormat?.schema?.properties);
  const keys = Object.keys(toObject(output));
  return keys.length > 0 && keys.every((key) => Object.hasOwn(properties, key));
}

/** Reads one generation of LangChain's `LLMResult`. */
function readGeneration(generation: Json): LoggedResponse {
  const message = getAtPath(generation, 'message');
  const metadata = getAtPath(getAtPath(message, 'kwargs') ?? message, 'response_metadata');
  return {
    output: readOutput(
      message ?? getAtPath(generation, 'text'),
      getAtPath(generation, 'generation_info', 'finish_reason'),
    ),
    servedModel: toNonEmptyString(getAtPath(metadata, 'model_name') ?? getAtPath(metadata, 'model')),
  };
}

/** Reads a result or a step of the Vercel AI SDK. Returns undefined if `result` has another format. */
function readAiSdkResult(result: JsonObject): LoggedResponse | undefined {
  const { finishReason, content, text, object, toolCalls, steps, response } = result;
  // Mastra logs the result without its finish reason.
  const isResult =
    finishReason || getAtPath(response, 'modelId') || (typeof text === 'string' && Array.isArray(result.files));
  if (!isResult || isMessage(content) || (content ?? text ?? object ?? toolCalls) === undefined) return undefined;
  const responseMessages = toArray(getAtPath(response, 'messages')).filter(
    (message) => getAtPath(message, 'role') === 'assistant',
  );
  if (toArray(steps).length > 1 || responseMessages.length > 1) throw new UnreplayableLogError(MULTIPLE_CALLS);
  const contentBlocks = toArray(content ?? getAtPath(responseMessages, 0, 'content')).filter(
    (block) => !/^tool-(result|error)$/.test(toNonEmptyString(getAtPath(block, 'type')) ?? ''),
  );
  const message = {
    content: contentBlocks.length > 0 ? contentBlocks : text || (object ? toText(object) : ''),
    toolCalls: toolCalls ?? [],
  };
  return {
    output: readOutput(message, getAtPath(finishReason, 'unified') ?? finishReason),
    servedModel: toNonEmptyString(getAtPath(response, 'modelId')),
  };
}

/** Counts user messages and tool calls, which clients do not merge or split as they do assistant messages. */
const countEvents = (turns: LoggedTurn[]) =>
  turns.reduce(
    (count, turn) => count + (turn.role === 'assistant' ? turn.calls.length : Number(turn.role === 'user')),
    0,
  );

/** Reads the output from the end of `messages`, for frameworks that log the history as part of the output. */
function readTrailingMessages(messages: Json[], request: LoggedRequest): LoggedResponse {
  const isInput = (message: Json) =>
    /^(user|human|tool)$/.test(toNonEmptyString(getAtPath(message, 'role') ?? getAtPath(message, 'type')) ?? '');
  const outputIndex = messages.findLastIndex(isInput) + 1;
  if (outputIndex === messages.length) throw new UnreplayableLogError(NOT_LOGGED_REASON);
  const history = readTurns(messages.slice(0, outputIndex));
  // Messages that start with the assistant's are new output, not a copy of the input.
  const isNewOutput = history[0]?.role === 'assistant' && request.input[0]?.role === 'user';
  if (isNewOutput || countEvents(history) > countEvents(request.input)) throw new UnreplayableLogError(MULTIPLE_CALLS);
  return { output: readOutput(messages.slice(outputIndex)) };
}

/** Reads the logged output of `request`: a response, its messages, its content blocks, or the reply itself. */
export function readCallOutput(value: Json, request: LoggedRequest): LoggedResponse {
  const result = decodePayload(value) ?? null;
  if (matchesResponseSchema(result, request)) return { output: readOutput(toText(value)) };
  if (Array.isArray(result) && result.length === 0) throw new UnreplayableLogError(NOT_LOGGED_REASON);
  const contentBlocks = Array.isArray(result) && decodeContentBlocks(toText(result));
  if (Array.isArray(contentBlocks)) return { output: readOutput({ content: contentBlocks }) };
  if (getAtPath(result, 0, 'toolName') ?? getAtPath(result, 0, 'function', 'name')) {
    return { output: readOutput({ tool_calls: toArray(result) }) };
  }
  // Braintrust logs the `choices` of a chat completion without the rest of it.
  const isChoiceList = Array.isArray(result) && isObject(result[0]) && isMessage(result[0].message);
  // The OpenAI Agents SDK logs a chat completion as a list of one.
  const isCompletionList =
    Array.isArray(result) && result.length === 1 && isMessage(getAtPath(result, 0, 'choices', 0, 'message'));
  const body = isChoiceList ? { choices: result } : toObject(isCompletionList ? result[0] : result);
  const [generation] = toArray(body.generations).flat();
  if (generation) return readGeneration(generation);
  // An `error` without a `message` is a field of structured output, not an API error.
  const isStructuredError = body.error && !getAtPath(body.error, 'message');
  const response = (!body.role && readAiSdkResult(body)) || (isStructuredError ? undefined : readResponse(body));
  if (response) return response;
  const messages = toArray(body.messages ?? result);
  if (body.tool_calls || messages.some(isMessage)) return readTrailingMessages(messages, request);
  if (Array.isArray(body.content) && Array.isArray(decodeContentBlocks(toText(body.content))))
    return { output: readOutput(body) };
  if (typeof result === 'string') return { output: readOutput(result) };
  if (typeof decodeNestedJson(value) === 'string')
    throw new UnreplayableLogError("a model call's output is a Python repr of an unknown class");
  rejectUnknownEnvelope(result);
  // Any other value is structured output.
  return { output: readOutput(toText(value)) };
}
