import { type Ending, getContentText } from '../trace/types.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  getOwnEntry,
  type JsonField,
  omitUndefined,
  toArray,
  toNonEmptyString,
  toObject,
} from '../util/json-access.ts';
import {
  type ContentBlock,
  createToolCall,
  createToolResult,
  joinTextBlocks,
  normalizeContent,
  readBlocks,
} from './content-blocks.ts';
import {
  type AssistantTurn,
  formatSafeName,
  type LoggedToolCall,
  type LoggedTurn,
  MalformedLogError,
  readAtKey,
  UnreplayableLogError,
} from './logged-call.ts';
import { splitUiMessage } from './ui-messages.ts';

const ROLES: Record<string, LoggedTurn['role']> = {
  system: 'system',
  developer: 'system',
  user: 'user',
  human: 'user',
  assistant: 'assistant',
  model: 'assistant',
  ai: 'assistant',
  tool: 'tool',
  function: 'tool',
};

const MESSAGE_FORMAT_HINT =
  'Write it like {"role":"user","content":"Hello"}; the roles are system, user, assistant and tool.';

/**
 * Returns the ending for any API's finish reason, or undefined for a normal one. The patterns list the abnormal
 * reasons, because compatible servers use their own names for a normal finish.
 */
export function parseFinishReason(reason: JsonField): Ending | undefined {
  if (typeof reason !== 'string') return undefined;
  if (/length|max_|context_window|deadline|pause_turn|incomplete/i.test(reason)) return 'cut-off';
  if (/filter|refusal|safety|recitation|prohibited|block|spii|guardrail/i.test(reason)) return 'refusal';
  return /malformed|unexpected|schema_enforcement|missing_/i.test(reason) ? 'malformed' : undefined;
}

/** LangChain serializes a message as a constructor call, as `{type, data}`, or flat with its role in `type`. */
function unwrapLangChainMessage(message: JsonObject): JsonObject {
  if (message.lc !== undefined && isObject(message.kwargs)) {
    const type = toNonEmptyString(toArray(message.id).at(-1)) ?? null;
    return { ...message.kwargs, type };
  }
  return isObject(message.data) && 'content' in message.data
    ? { type: message.type ?? null, ...message.data }
    : message;
}

function parseRole(message: JsonObject): LoggedTurn['role'] | undefined {
  const name = toNonEmptyString(message.role ?? message.type) ?? ('parts' in message ? 'user' : '');
  return getOwnEntry(
    ROLES,
    name
      .trim()
      .toLowerCase()
      .replace(/message(chunk)?$|^messagerole\./, ''),
  );
}

/** Whether `message` is an item of the Responses API: a content block outside any message. */
function isResponsesItem(message: JsonObject): boolean {
  return typeof message.type === 'string' && message.role === undefined && !parseRole(message);
}

export function isMessage(value: JsonField): boolean {
  if (!isObject(value)) return false;
  const message = unwrapLangChainMessage(value);
  if (isResponsesItem(message)) return /^(function_call|reasoning$)/.test(String(message.type));
  return (
    typeof message.role === 'string' ||
    (parseRole(message) !== undefined && ('content' in message || 'parts' in message))
  );
}

function readToolCall(value: Json): LoggedToolCall {
  const call = toObject(value);
  const { name, arguments: text, args, input } = toObject(call.function ?? call.custom ?? call);
  return createToolCall(call.id ?? call.toolCallId, name ?? call.toolName, text ?? args ?? input);
}

function readAssistantTurn(message: JsonObject, blocks: ContentBlock[]): AssistantTurn {
  const listedCalls = [
    [...toArray(decodeNestedJson(message.tool_calls ?? message.toolCalls)), ...toArray(message.invalid_tool_calls)],
    toArray(getAtPath(message, 'additional_kwargs', 'tool_calls')),
    toArray(message.function_call),
    toArray(getAtPath(message, 'additional_kwargs', 'function_call')),
  ].find((calls) => calls.length > 0);
  // LangChain keeps a provider's blocks beside its own list of the same calls.
  const calls =
    readAtKey('tool_calls', () => listedCalls?.map((call, index) => readAtKey(index, () => readToolCall(call)))) ??
    blocks.flatMap((block) => (block.type === 'call' ? [block.call] : []));
  const refusal = toNonEmptyString(message.refusal);
  const { finish_reason, stop_reason, stopReason } = { ...toObject(message.response_metadata), ...message };
  const isRefusal = refusal !== undefined || blocks.some((block) => block.type === 'refusal');
  return omitUndefined({
    role: 'assistant',
    text: joinTextBlocks(blocks) || (refusal ?? toNonEmptyString(getAtPath(message, 'audio', 'transcript')) ?? ''),
    calls,
    ending: isRefusal ? 'refusal' : parseFinishReason(finish_reason ?? stop_reason ?? stopReason),
  });
}

function hasToolResults(content: JsonField): boolean {
  return toArray(content).some(
    (block) =>
      getAtPath(block, 'toolResult') ||
      /^tool[-_](result|call_response)$/.test(toNonEmptyString(getAtPath(block, 'type')) ?? ''),
  );
}

const TOOL_FIELD = /^(tool|function)_?(call|use|invocation|request|result|response|output)s?$/i;

/** Throws if `message` has tool calls or results in a field that is not read for its `role`. */
function rejectUnreadToolFields(message: JsonObject, role: LoggedTurn['role']): void {
  for (const [key, value] of Object.entries(message)) {
    if (!TOOL_FIELD.test(key) || typeof value !== 'object' || Object.keys(value ?? {}).length === 0) continue;
    if (role === 'assistant' && /^(tool_calls|toolCalls|function_call)$/.test(key)) continue;
    throw new UnreplayableLogError(
      `a message has the field ${formatSafeName(key)}, whose tool calls or results can't be read`,
    );
  }
}

const CONTENT_FIELD = /^(text|message|value|body|blocks|contents|items|output|(tool_?)?(result|response)s?)$/i;

/** Throws if `message`, which has no `content`, has it under another name. It would be stored as an empty message. */
function rejectUnreadContent(message: JsonObject): void {
  const key = Object.keys(message).find(
    (name) => CONTENT_FIELD.test(name) && toArray(message[name] || null).length > 0,
  );
  if (key)
    throw new UnreplayableLogError(`a message has the unknown field ${formatSafeName(key)} instead of "content"`);
}

/** Text after a tool result in the same assistant message is the output of the next model call. */
function readAssistantSteps(message: JsonObject, blocks: ContentBlock[]): LoggedTurn[] {
  const steps: ContentBlock[][] = [[]];
  for (const block of blocks) {
    if (block.type === 'text' && block.text !== '' && steps.at(-1)?.at(-1)?.type === 'result') steps.push([]);
    steps.at(-1)?.push(block);
  }
  return steps.flatMap((step, index) => [
    readAssistantTurn(index === 0 ? message : {}, step),
    ...listToolResults(step),
  ]);
}

const listToolResults = (blocks: ContentBlock[]) =>
  blocks.flatMap((block) => (block.type === 'result' ? [block.result] : []));

function readMessage(message: JsonObject): LoggedTurn[] {
  const role = parseRole(message);
  if (!role)
    throw new MalformedLogError(`a message has ${message.role ? 'an unknown' : 'no'} "role"`, MESSAGE_FORMAT_HINT);
  const content = message.parts ?? message.content;
  if (content === undefined || content === null) rejectUnreadContent(message);
  if (role === 'tool' && !message.parts && !hasToolResults(content)) {
    const id = message.tool_call_id ?? message.toolCallId ?? getAtPath(message.tool_call_ids, 0) ?? message.id;
    return [createToolResult(id, message.name, content, message.status === 'error' || message.is_error === true)];
  }
  rejectUnreadToolFields(message, role);
  if (role !== 'assistant' && content === undefined)
    throw new MalformedLogError('a message has no "content"', MESSAGE_FORMAT_HINT);
  const blocks = readBlocks(content);
  if (role === 'assistant') return readAssistantSteps(message, blocks);
  if (blocks.some((block) => block.type === 'call'))
    throw new UnreplayableLogError(`a ${role} message holds a tool call`);
  const results = listToolResults(blocks);
  const rest = normalizeContent(blocks);
  if (results.length > 0 && rest === '') return results;
  return [...results, { role, content: rest }];
}

function readResponsesItem(item: JsonObject): LoggedTurn[] {
  if (item.type === 'item_reference') {
    const referencedItemId = toNonEmptyString(item.id) ?? '';
    return referencedItemId.startsWith('rs_') ? [] : [{ role: 'assistant', text: '', calls: [], referencedItemId }];
  }
  return readBlocks(item).map((block) => (block.type === 'result' ? block.result : readAssistantTurn({}, [block])));
}

/** Appends `continuation` to `turn`, for a model call whose output was logged as several messages. */
export function mergeAssistantTurn(turn: AssistantTurn, continuation: AssistantTurn): void {
  turn.text += turn.text && continuation.text ? `\n\n${continuation.text}` : continuation.text;
  turn.calls.push(...continuation.calls);
  if (continuation.ending) turn.ending = continuation.ending;
  if (continuation.referencedItemId) turn.referencedItemId = continuation.referencedItemId;
}

/**
 * Reads messages of any dialect: each one's shape says which it is, and tracing tools mix them in one list.
 * `onAssistant` is given each assistant turn with the message that began it.
 */
export function readTurns(
  messages: JsonField,
  onAssistant?: (turn: AssistantTurn, message: JsonObject) => void,
): LoggedTurn[] {
  const turns: LoggedTurn[] = [];
  toArray(messages).forEach((value, index) => {
    readAtKey(index, () => {
      if (!isObject(value)) throw new MalformedLogError('a message is not an object', MESSAGE_FORMAT_HINT);
      const message = unwrapLangChainMessage(value);
      const isStandaloneItem = isResponsesItem(message);
      for (const turn of isStandaloneItem ? readResponsesItem(message) : splitUiMessage(message).flatMap(readMessage)) {
        const lastTurn = turns.at(-1);
        if (
          turn.role === 'assistant' &&
          lastTurn?.role === 'assistant' &&
          (isStandaloneItem || message.type === 'message')
        ) {
          mergeAssistantTurn(lastTurn, turn);
          continue;
        }
        turns.push(turn);
        if (turn.role === 'assistant') onAssistant?.(turn, message);
      }
    });
  });
  return turns;
}

/** Separates the system prompt from the conversation. `systemField` is the request's own field for it, if any. */
export function splitSystem(turns: LoggedTurn[], systemField?: JsonField): { system?: string; input: LoggedTurn[] } {
  const texts = toArray(isObject(systemField) ? (systemField.parts ?? systemField.content ?? systemField) : systemField)
    .map((block) => joinTextBlocks(readBlocks(getAtPath(block, 'parts') ?? block)))
    .filter(Boolean);
  const prompt = texts.join('\n\n');
  let startIndex = 0;
  for (let turn = turns[0]; turn?.role === 'system'; turn = turns[++startIndex]) {
    const parts =
      typeof turn.content === 'string' ? [turn.content] : turn.content.map((part) => getContentText([part]));
    // Some instrumentation logs the prompt both in `systemField` and as a message.
    if (parts.join('\n\n') !== prompt || prompt === '') texts.push(...parts);
  }
  return { system: texts.length > 0 ? texts.join('\n\n') : undefined, input: turns.slice(startIndex) };
}
