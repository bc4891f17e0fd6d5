import type { Dialect } from '../trace/types.ts';
import type { Json, JsonObject } from '../util/json.ts';
import {
  getAtPath,
  type JsonField,
  toArray,
  toNonEmptyString,
  toObject,
  toObjects,
  toText,
} from '../util/json-access.ts';
import { UnreplayableLogError } from './logged-call.ts';
import { FAILED_CALL_REASON } from './response.ts';
import { INCOMPLETE_STREAM_REASON } from './stream-events.ts';

/** Converts a stream's events to the equivalent non-streaming body. Returns undefined if the stream is incomplete. */
type StreamReducer = (events: JsonObject[]) => JsonObject | undefined;

const toStringOrEmpty = (value: JsonField) => (typeof value === 'string' ? value : '');
const findLastValue = (events: JsonObject[], ...path: (string | number)[]): Json =>
  events.map((event) => getAtPath(event, ...path)).findLast(Boolean) ?? null;

const foldChatStream: StreamReducer = (events) => {
  const choices = events.flatMap((event) => toObjects(event.choices)).filter((choice) => !choice.index);
  const deltas = choices.map((choice) => toObject(choice.delta));
  const calls: { id: string; name: string; arguments: string }[] = [];
  const callsByIndex = new Map<JsonField, (typeof calls)[number]>();
  for (const fragment of deltas.flatMap((delta) => toObjects(delta.tool_calls ?? delta.function_call))) {
    const id = toStringOrEmpty(fragment.id);
    const { name, arguments: text } = toObject(fragment.function ?? fragment);
    let call = callsByIndex.get(fragment.index);
    // Some compatible servers number every call 0, or not at all; there a name marks the next one.
    const isNextCall = name && call?.name && (id ? id !== call.id : /\}\s*$/.test(call.arguments));
    if (!call || isNextCall) {
      call = { id: '', name: '', arguments: '' };
      calls.push(call);
      callsByIndex.set(fragment.index, call);
    }
    call.id ||= id;
    call.name ||= toStringOrEmpty(name);
    call.arguments += toText(text ?? '');
  }
  const finish_reason = findLastValue(choices, 'finish_reason');
  if (!finish_reason && !findLastValue(events, 'done')) return undefined;
  const joinDeltas = (key: string) => deltas.map((delta) => toStringOrEmpty(delta[key])).join('');
  const message = {
    role: 'assistant',
    content: joinDeltas('content'),
    refusal: joinDeltas('refusal'),
    tool_calls: calls,
  };
  return {
    id: findLastValue(events, 'id'),
    model: findLastValue(events, 'model'),
    choices: [{ message, finish_reason }],
  };
};

const foldResponsesStream: StreamReducer = (events) => {
  const endEvent = events.findLast(({ type }) =>
    /^response\.(completed|incomplete|failed)$/.test(toStringOrEmpty(type)),
  );
  if (!endEvent) return undefined;
  const response = toObject(endEvent.response);
  if (toArray(response.output).length > 0) return response;
  const doneEvents = events.filter(({ type }) => type === 'response.output_item.done');
  return { ...response, output: doneEvents.map(({ item }) => toObject(item)) };
};

/** Anthropic and Bedrock both number a message's blocks, and send each one's start and then pieces of it. */
function foldBlocks(
  blockEvents: { index: JsonField; start?: JsonObject; text: JsonField; input: JsonField }[],
): JsonObject[] {
  const blocks = new Map<JsonField, { start: JsonObject; text: string; input: string }>();
  for (const { index, start = { type: 'text' }, text, input } of blockEvents) {
    const block = blocks.get(index) ?? { start, text: toStringOrEmpty(start.text), input: '' };
    block.text += toStringOrEmpty(text);
    block.input += toStringOrEmpty(input);
    blocks.set(index, block);
  }
  return Array.from(blocks.values(), ({ start, text, input }) => ({ ...start, text, ...(input && { input }) }));
}

const foldAnthropicStream: StreamReducer = (events) => {
  const stop_reason = findLastValue(events, 'delta', 'stop_reason');
  if (!stop_reason) return undefined;
  const content = foldBlocks(
    events
      .filter(({ type }) => type === 'content_block_start' || type === 'content_block_delta')
      .map(({ index, content_block, delta }) => ({
        index,
        start: toObject(content_block),
        text: getAtPath(delta, 'text'),
        input: getAtPath(delta, 'partial_json'),
      })),
  );
  return { ...toObject(findLastValue(events, 'message')), role: 'assistant', content, stop_reason };
};

const foldBedrockStream: StreamReducer = (events) => {
  const stopReason = findLastValue(events, 'messageStop', 'stopReason');
  if (!stopReason) return undefined;
  const content = foldBlocks(
    events
      .flatMap((event) => toObjects(event.contentBlockStart ?? event.contentBlockDelta))
      .map(({ contentBlockIndex, start, delta }) => {
        const { toolUseId = null, name } = toObject(getAtPath(start, 'toolUse'));
        return {
          index: contentBlockIndex,
          start: name ? { type: 'tool_use', id: toolUseId, name } : undefined,
          text: getAtPath(delta, 'text'),
          input: getAtPath(delta, 'toolUse', 'input'),
        };
      }),
  );
  return { output: { message: { role: 'assistant', content } }, stopReason };
};

const foldGeminiStream: StreamReducer = (events) => {
  const finishReason =
    findLastValue(events, 'candidates', 0, 'finishReason') ?? findLastValue(events, 'promptFeedback', 'blockReason');
  if (!finishReason) return undefined;
  const parts = events.flatMap((event) => toArray(getAtPath(event, 'candidates', 0, 'content', 'parts')));
  return { ...events.at(-1), candidates: [{ content: { role: 'model', parts }, finishReason }] };
};

const STREAM_REDUCERS: Record<Dialect, StreamReducer> = {
  'openai-chat': foldChatStream,
  'openai-responses': foldResponsesStream,
  anthropic: foldAnthropicStream,
  bedrock: foldBedrockStream,
  gemini: foldGeminiStream,
};

export function foldStream(events: JsonObject[], dialect: Dialect): JsonObject {
  if (events.some((event) => event.error || toNonEmptyString(event.type) === 'error'))
    throw new UnreplayableLogError(FAILED_CALL_REASON);
  const body = STREAM_REDUCERS[dialect](events);
  if (!body) throw new UnreplayableLogError(INCOMPLETE_STREAM_REASON);
  return body;
}
