import type { Message, RequestSettings } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { getOrCompute } from '../../util/get-or-compute.ts';
import { type Json, type JsonObject, stringifyJson } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, omitUndefined, toNonEmptyString, toObject } from '../../util/json-access.ts';
import {
  type AssistantTurn,
  type ImportOutcome,
  MalformedLogError,
  readAtKey,
  UnreplayableLogError,
} from '../../wire/logged-call.ts';
import { readTurns, splitSystem } from '../../wire/messages.ts';
import { pairToolResults } from '../../wire/pair-tool-results.ts';
import { getSystemField } from '../../wire/request.ts';
import { readRequestSettings } from '../../wire/request-settings.ts';
import { createLogOrigin } from '../log-origin.ts';
import { rejectPlaceholders } from '../payload.ts';
import { mergeSplitTurns } from '../split-turns.ts';
import type { DetectedItem, EntryReader, ImportFormat, ItemSource } from './format.ts';

/** Returns the key of the messages in `log`: usually `messages`, `contents` for Gemini, `history` for SWE-agent. */
export function findMessagesKey(log: JsonObject): string | undefined {
  return ['messages', 'contents', 'history', 'conversation', 'traj'].find((key) =>
    key === 'messages' ? key in log : Array.isArray(log[key]),
  );
}

/** Returns the model settings that SWE-agent and mini-swe-agent log separately from their messages. */
function getModelSettings(log: JsonObject): JsonObject {
  const model = toObject(
    getAtPath(log, 'info', 'config', 'model') ?? getAtPath(decodeNestedJson(log.replay_config), 'agent', 'model'),
  );
  const { name = null, model_name = name, temperature = null, top_p = null } = model;
  return { model_name, temperature, top_p, ...toObject(model.model_kwargs) };
}

/**
 * Returns the messages of `log[key]`. Every assistant message is a model call, unless it is marked as an example.
 * @param requestsByMessage request fields that override those of `log` for the call that returned a message
 */
export function readConversation(log: JsonObject, key: string, requestsByMessage?: Map<Json, JsonObject>): Message[] {
  const messages = decodeNestedJson(log[key]);
  if (!Array.isArray(messages)) {
    return readAtKey(key, () => {
      throw new MalformedLogError(`"${key}" is not a list`, 'Write it like [{"role":"user","content":"Hello"}].');
    });
  }
  const sources = new Map<AssistantTurn, JsonObject>();
  // mini-swe-agent appends an `exit` message that was not sent to the model.
  const conversation: Json[] = getAtPath(messages.at(-1), 'role') === 'exit' ? messages.slice(0, -1) : messages;
  const turns = readAtKey(key, () =>
    readTurns(conversation, (turn, message) => {
      if (message.weight !== 0 && message.is_demo !== true) sources.set(turn, message);
    }),
  );
  rejectPlaceholders(turns);
  if (sources.size === 0)
    throw new UnreplayableLogError('the run has no assistant message, so there is no decision in it');
  const mergedTurns = mergeSplitTurns(turns, sources);
  const { input } = splitSystem(mergedTurns);
  const systemTurns = mergedTurns.slice(0, mergedTurns.length - input.length);
  const readSetup = (request: JsonObject) =>
    omitUndefined({
      system: splitSystem(systemTurns, getSystemField(request)).system,
      ...readRequestSettings({
        ...getModelSettings(request),
        ...toObject(request.params ?? request.parameters),
        ...request,
      }),
    });
  const setupsByOverrides = new Map<string, RequestSettings>();
  for (const [turn, message] of sources) {
    const servedModel =
      message.model ??
      getAtPath(message, 'extra', 'response', 'model') ??
      getAtPath(message, 'response_metadata', 'model_name');
    const overrides = requestsByMessage?.get(message) ?? {};
    const setup = getOrCompute(setupsByOverrides, stringifyJson(overrides), () => readSetup({ ...log, ...overrides }));
    turn.by = omitUndefined({ setup, servedModel: toNonEmptyString(servedModel) });
  }
  return pairToolResults(input);
}

/** Returns the run whose messages are `log[key]`, or why it cannot be replayed. Throws a `UserError` if it is malformed. */
export function readChatLog(
  log: JsonObject,
  key: string,
  { location, locate }: Pick<ItemSource, 'location' | 'locate'>,
): ImportOutcome {
  try {
    const { captured, metadata = {} } = createLogOrigin(log, location);
    return { place: location, run: { captured, metadata, conversations: [readConversation(log, key)] } };
  } catch (error) {
    if (error instanceof MalformedLogError) throw new UserError(locate(error.path), error.message, error.fix);
    if (error instanceof UnreplayableLogError) return { place: location, skipped: error.message };
    throw error;
  }
}

/** Returns the item for a chat log that is only a list of messages, with no object around it. */
export function createMessageListItem(messages: Json[], path: PropertyKey[]): DetectedItem {
  return {
    path,
    kind: 'runs',
    isChatLog: true,
    readRuns: ({ location, locate }) => [
      readChatLog({ messages }, 'messages', { location, locate: (errorPath) => locate(errorPath.slice(1)) }),
    ],
  };
}

const messageReader: EntryReader = {
  scope: 'file',
  readEntries(entries) {
    const { location } = entries[0];
    const locate = ([, index]: PropertyKey[]) => entries[Number(index)]?.location ?? location;
    return [readChatLog({ messages: entries.map(({ record }) => record) }, 'messages', { location, locate })];
  },
};

/** Returns the item for a line of a file that has one message on each line, and is one conversation. */
export function createMessageItem(record: JsonObject, path: PropertyKey[]): DetectedItem {
  return { path, kind: 'entry', isChatLog: true, reader: messageReader, record };
}

/** One whole conversation in each record, such as `{"messages": [...]}`. */
export const chatLog: ImportFormat = {
  readRecord(log, path) {
    const key = findMessagesKey(log);
    return key
      ? [{ path, kind: 'runs', isChatLog: true, readRuns: (source) => [readChatLog(log, key, source)] }]
      : undefined;
  },
};
