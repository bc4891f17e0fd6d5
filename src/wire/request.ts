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
} from '../util/json-access.ts';
import { type LoggedRequest, type LoggedTurn, UnreplayableLogError } from './logged-call.ts';
import { mergeAssistantTurn, readTurns, splitSystem } from './messages.ts';
import { readRequestSettings } from './request-settings.ts';

export function getSystemField(request: JsonObject): JsonField {
  const fields: JsonObject = { ...request, ...toObject(request.config) };
  return (
    fields.system ??
    fields.instructions ??
    fields.systemInstruction ??
    fields.system_instruction ??
    fields.system_prompt
  );
}

export function getMessagesField(request: JsonObject): JsonField {
  return request.messages ?? request.contents ?? request.input ?? request.prompt;
}

/** Instrumentation of the Responses API logs each of a turn's calls as a message of its own. */
function mergeSplitAssistantTurns(turns: LoggedTurn[]): LoggedTurn[] {
  const mergedTurns: LoggedTurn[] = [];
  for (const turn of turns) {
    const lastTurn = mergedTurns.at(-1);
    if (turn.role === 'assistant' && lastTurn?.role === 'assistant' && turn.text === '')
      mergeAssistantTurn(lastTurn, turn);
    else mergedTurns.push(turn);
  }
  return mergedTurns;
}

/**
 * The histories read so far, by their last message. A format that logs each message once passes the same objects for
 * every later call, and parsing them again would take quadratic time.
 */
const historiesByLastMessage = new WeakMap<object, { messages: Json[]; turns: LoggedTurn[] }>();

/** Returns the turns of a tracing tool's `messages`. It parses only those that follow a history read earlier. */
function readTracedTurns(messages: Json[]): LoggedTurn[] {
  const getHistory = (message: JsonField) => (isObject(message) ? historiesByLastMessage.get(message) : undefined);
  const history = getHistory(messages.findLast(getHistory));
  const prefix = history?.messages.every((message, index) => message === messages[index]) ? history : undefined;
  const newTurns = mergeSplitAssistantTurns(readTurns(messages.slice(prefix?.messages.length)));
  const turns = prefix ? prefix.turns.concat(newTurns) : newTurns;
  const lastMessage = messages.at(-1);
  // A final assistant turn cannot be shared, because the next message may be merged into it.
  if (isObject(lastMessage) && turns.at(-1)?.role !== 'assistant')
    historiesByLastMessage.set(lastMessage, { messages: [...messages], turns });
  return turns;
}

/**
 * Reads a request body of any API. Pass `dialect` if `request` is the verbatim body; without it, nested JSON is decoded
 * and split assistant turns are merged. Throws an `UnreplayableLogError` for a prompt that the provider stores.
 */
export function readRequest(request: JsonObject, dialect?: Dialect): LoggedRequest {
  if (dialect === 'openai-responses' && isObject(request.prompt)) {
    throw new UnreplayableLogError(
      'the request refers to a prompt that the provider stores, whose text is not in the log',
    );
  }
  const messagesField = dialect ? getMessagesField(request) : decodeNestedJson(getMessagesField(request));
  const messages = typeof messagesField === 'string' ? [{ role: 'user', content: messagesField }] : messagesField;
  const turns = dialect ? readTurns(messages) : readTracedTurns(toArray(messages));
  const previousId = toNonEmptyString(request.previous_response_id);
  // After an earlier response, even a first message is in the middle of the conversation.
  const { system, input } = splitSystem(previousId ? [] : turns, getSystemField(request));
  return omitUndefined({
    setup: omitUndefined({ system, ...readRequestSettings(request, dialect) }),
    input: previousId ? turns : input,
    systemFromMessages: previousId ? undefined : splitSystem(turns).system,
    previousId,
    conversationId: toNonEmptyString(getAtPath(request.conversation, 'id') ?? request.conversation),
  });
}
