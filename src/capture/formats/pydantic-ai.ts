import { isObject, type Json, type JsonObject, stringifyJson } from '../../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  type JsonField,
  toArray,
  toNonEmptyString,
  toObject,
  toObjects,
  toText,
} from '../../util/json-access.ts';
import { formatSafeName, type ImportOutcome, UnreplayableLogError } from '../../wire/logged-call.ts';
import { readTranscripts, type Transcript } from '../transcript.ts';
import type { EntryReader, ImportFormat } from './format.ts';

const isModelMessage = (value: JsonField) =>
  isObject(value) && (value.kind === 'request' || value.kind === 'response') && Array.isArray(value.parts);

/** Reasoning, the tools that the provider runs, and changes to settings that the log does not hold. */
const IGNORED_PART_KIND =
  /^(thinking|builtin-tool-\w+|(tool-availability|capability-load|model-settings)-delta|instruction-(digest|baseline))$/;

function convertUserContent(item: Json): Json[] {
  if (!isObject(item)) return [item];
  const kind = toNonEmptyString(item.kind) ?? null;
  if (kind === 'cache-point') return [];
  if (kind?.endsWith('-content')) return [{ type: 'text', text: item.content ?? '' }];
  // Pydantic writes bytes as URL-safe base64.
  if (kind === 'binary')
    return [{ ...item, type: kind, data: Buffer.from(String(item.data), 'base64').toString('base64') }];
  return [{ ...item, type: kind?.replace(/-url$/, '') ?? null }];
}

/** Returns the value that a tool returned, as content blocks if it has a file. */
function convertToolReturn(content: Json): Json {
  const isFile = (item: Json) => /^(binary|(image|audio|video|document)-url)$/.test(String(getAtPath(item, 'kind')));
  if (!toArray(content).some(isFile)) return content;
  return toArray(content).flatMap((item) =>
    isFile(item) ? convertUserContent(item) : [{ type: 'text', text: toText(item) }],
  );
}

/** Returns the text that the model receives for a `retry-prompt` part. */
function formatRetryPrompt({ content = '', tool_name }: JsonObject): string {
  const errors = toObjects(content).map(({ ctx: _context, ...error }) => error);
  const description =
    typeof content === 'string'
      ? `${tool_name ? '' : 'Validation feedback:\n'}${content}`
      : `${errors.length} validation error${errors.length === 1 ? '' : 's'}:\n\`\`\`json\n${stringifyJson(errors, 2)}\n\`\`\``;
  return `${description}\n\nFix the errors and try again.`;
}

function rejectPart({ part_kind }: JsonObject): never {
  throw new UnreplayableLogError(
    `a message has a part of the kind ${formatSafeName(part_kind)}, which can't be replayed`,
  );
}

function convertRequestPart(part: JsonObject): JsonObject {
  const { part_kind, content = null, tool_name: name = null, tool_call_id = null, outcome } = part;
  if (part_kind === 'system-prompt') return { role: 'system', content };
  if (part_kind === 'user-prompt') return { role: 'user', content: toArray(content).flatMap(convertUserContent) };
  if (part_kind === 'tool-return')
    return {
      role: 'tool',
      name,
      tool_call_id,
      content: convertToolReturn(content),
      is_error: outcome === 'failed' || outcome === 'retried',
    };
  if (part_kind !== 'retry-prompt' && part_kind !== 'retry-feedback') return rejectPart(part);
  const text = formatRetryPrompt(part);
  return name ? { role: 'tool', name, tool_call_id, content: text, is_error: true } : { role: 'user', content: text };
}

function convertResponsePart(part: JsonObject): JsonObject {
  const { part_kind, content = null, tool_name: name = null, tool_call_id: id = null, args } = part;
  if (part_kind === 'text') return { type: 'text', text: content };
  if (part_kind !== 'tool-call') return rejectPart(part);
  // The first releases wrap the arguments.
  return {
    type: 'tool_use',
    id,
    name,
    input: getAtPath(args, 'args_json') ?? getAtPath(args, 'args_dict') ?? args ?? null,
  };
}

function buildTranscript(modelMessages: JsonObject[]): Transcript {
  const requestsByMessage = new Map<Json, JsonObject>();
  let instructions: Json = null;
  const messages = modelMessages.flatMap((modelMessage) => {
    const parts = toObjects(modelMessage.parts).filter(({ part_kind }) => !IGNORED_PART_KIND.test(String(part_kind)));
    if (modelMessage.kind === 'request') {
      instructions = modelMessage.instructions ?? instructions;
      return parts.map(convertRequestPart);
    }
    const { model_name: model = null, finish_reason = null, state } = modelMessage;
    const isPartial = finish_reason === 'error' || (state ?? 'complete') !== 'complete';
    const message = {
      role: 'assistant',
      content: parts.map(convertResponsePart),
      model,
      finish_reason,
      weight: isPartial ? 0 : 1,
    };
    requestsByMessage.set(message, { model, instructions });
    return [message];
  });
  return { messages, requestsByMessage };
}

function readMessages(messages: JsonObject[], log: JsonObject, location: string): ImportOutcome[] {
  const timestamp = messages.find((message) => message.timestamp)?.timestamp ?? null;
  return readTranscripts({ timestamp, ...log }, location, [() => buildTranscript(messages)]);
}

const messageReader: EntryReader = {
  scope: 'file',
  readEntries: (entries) =>
    readMessages(
      entries.map(({ record }) => record),
      {},
      entries[0].location,
    ),
};

/** The message history of Pydantic AI, as `all_messages_json()` returns it. */
export const pydanticAi: ImportFormat = {
  readList(list, path) {
    if (!list.some(isModelMessage)) return undefined;
    return [{ path, kind: 'runs', readRuns: ({ location }) => readMessages(toObjects(list), {}, location) }];
  },

  readRecord(record, path) {
    if (isModelMessage(record)) return [{ path, kind: 'entry', reader: messageReader, record }];
    const list = decodeNestedJson(record.messages ?? record.all_messages ?? record.message_history ?? record.history);
    if (!isModelMessage(getAtPath(list, 0))) return undefined;
    return [
      { path, kind: 'runs', readRuns: ({ location }) => readMessages(toObjects(list), toObject(record), location) },
    ];
  },
};
