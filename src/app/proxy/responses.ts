import type { Dialect, Ending, Tool } from '../../trace/types.ts';
import { type JsonObject, stringifyJson, tryParseJson } from '../../util/json.ts';
import { toObject } from '../../util/json-access.ts';
import type { AssistantTurn, LoggedToolCall } from '../../wire/logged-call.ts';

/** A decision to send, with an id for each of its calls. */
export interface ReplayedOutput extends AssistantTurn {
  /** The suffix of the response's id and of its items' ids. */
  id: string;
  model: string;
  /** The tools of the request. */
  tools: Tool[];
}

/** A response in both of its forms. */
export interface EncodedResponse {
  body: object;
  events: (object | string)[];
}

export const getResponseId = (id: string): string => `resp_${id}`;
export const getItemId = (id: string, callIndex?: number): string =>
  callIndex === undefined ? `msg_${id}` : `fc_${id}_${callIndex}`;

const parseArguments = (call: LoggedToolCall): JsonObject => toObject(tryParseJson(call.arguments));

function selectFinishReason(
  { ending, calls }: ReplayedOutput,
  reasons: Partial<Record<Ending | 'calls', string>>,
  normal: string,
): string {
  return (ending && reasons[ending]) ?? (calls.length > 0 ? reasons.calls : undefined) ?? normal;
}

function encodeChat(output: ReplayedOutput): EncodedResponse {
  const { id, model, text, calls, ending } = output;
  const toolCalls = calls.map((call) => ({
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: call.arguments },
  }));
  const isRefusal = ending === 'refusal' && text !== '';
  const content = {
    role: 'assistant',
    content: isRefusal || (!text && calls.length > 0) ? null : text,
    refusal: isRefusal ? text : null,
  };
  const finish_reason = selectFinishReason(
    output,
    { 'cut-off': 'length', refusal: isRefusal ? 'stop' : 'content_filter', calls: 'tool_calls' },
    'stop',
  );
  const usage = { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 };
  const header = { id: `chatcmpl-${id}`, created: 1, model };
  const createChunk = (delta: object, reason: string | null = null): object => ({
    ...header,
    object: 'chat.completion.chunk',
    choices: [{ index: 0, delta, finish_reason: reason }],
  });
  const message = { ...content, ...(calls.length > 0 && { tool_calls: toolCalls }) };
  return {
    body: {
      ...header,
      object: 'chat.completion',
      choices: [{ index: 0, message, finish_reason, logprobs: null }],
      usage,
    },
    events: [
      createChunk(content),
      ...toolCalls.map((call, index) => createChunk({ tool_calls: [{ index, ...call }] })),
      { ...createChunk({}, finish_reason), usage },
      '[DONE]',
    ],
  };
}

/** An output item of the Responses API, as it starts and as it ends, with the events between the two. */
interface StreamedItem {
  start: object;
  item: { id: string };
  events: object[];
}

function createMessageItem({ id, text, ending }: ReplayedOutput): StreamedItem {
  const [type, field] = ending === 'refusal' ? ['refusal', 'refusal'] : ['output_text', 'text'];
  const part = { type, [field]: text, annotations: [], logprobs: [] };
  const item = { id: getItemId(id), type: 'message', role: 'assistant', status: 'completed', content: [part] };
  const events = [
    { type: 'response.content_part.added', part: { ...part, [field]: '' } },
    { type: `response.${type}.delta`, delta: text, logprobs: [] },
    { type: `response.${type}.done`, [field]: text, logprobs: [] },
    { type: 'response.content_part.done', part },
  ];
  return {
    start: { ...item, status: 'in_progress', content: [] },
    item,
    events: events.map((event) => ({ ...event, content_index: 0 })),
  };
}

function createCallItem({ id, tools }: ReplayedOutput, call: LoggedToolCall, callIndex: number): StreamedItem {
  const fields = { name: call.name, arguments: call.arguments };
  const namespace = tools.find(({ name }) => name === call.name)?.namespace?.name;
  const item = {
    id: getItemId(id, callIndex),
    type: 'function_call',
    status: 'completed',
    call_id: call.id,
    namespace,
    ...fields,
  };
  return {
    start: { ...item, status: 'in_progress', arguments: '' },
    item,
    events: [
      { type: 'response.function_call_arguments.delta', delta: call.arguments },
      { type: 'response.function_call_arguments.done', ...fields },
    ],
  };
}

function encodeResponses(output: ReplayedOutput): EncodedResponse {
  const { id, model, text, calls, ending } = output;
  const items = [
    ...(text || calls.length === 0 ? [createMessageItem(output)] : []),
    ...calls.map((call, index) => createCallItem(output, call, index)),
  ];
  const status = ending === 'cut-off' ? 'incomplete' : 'completed';
  const body = {
    id: getResponseId(id),
    object: 'response',
    created_at: 1,
    model,
    status,
    error: null,
    incomplete_details: ending === 'cut-off' ? { reason: 'max_output_tokens' } : null,
    output: items.map(({ item }) => item),
    parallel_tool_calls: true,
    tool_choice: 'auto',
    tools: [],
    usage: {
      input_tokens: 0,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens: 0,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: 0,
    },
  };
  const pending = { ...body, status: 'in_progress', output: [], incomplete_details: null, usage: null };
  const events = [
    { type: 'response.created', response: pending },
    { type: 'response.in_progress', response: pending },
    ...items.flatMap(({ start, item, events: itemEvents }, output_index) => [
      { type: 'response.output_item.added', output_index, item: start },
      ...itemEvents.map((event) => ({ ...event, output_index, item_id: item.id })),
      { type: 'response.output_item.done', output_index, item },
    ]),
    { type: `response.${status}`, response: body },
  ];
  return { body, events: events.map((event, sequence_number) => ({ ...event, sequence_number })) };
}

function encodeAnthropic(output: ReplayedOutput): EncodedResponse {
  const { id, model, text, calls } = output;
  const blocks = [
    ...(text ? [{ block: { type: 'text', text }, empty: { text: '' }, delta: { type: 'text_delta', text } }] : []),
    ...calls.map((call) => ({
      block: { type: 'tool_use', id: call.id, name: call.name, input: parseArguments(call) },
      empty: { input: {} },
      delta: { type: 'input_json_delta', partial_json: stringifyJson(parseArguments(call)) },
    })),
  ];
  const stop_reason = selectFinishReason(
    output,
    { 'cut-off': 'max_tokens', refusal: 'refusal', calls: 'tool_use' },
    'end_turn',
  );
  const usage = { input_tokens: 0, output_tokens: 0 };
  const header = { id: getItemId(id), type: 'message', role: 'assistant', model, stop_sequence: null, usage };
  return {
    body: { ...header, content: blocks.map(({ block }) => block), stop_reason },
    events: [
      { type: 'message_start', message: { ...header, content: [], stop_reason: null } },
      ...blocks.flatMap(({ block, empty, delta }, index) => [
        { type: 'content_block_start', index, content_block: { ...block, ...empty } },
        { type: 'content_block_delta', index, delta },
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage },
      { type: 'message_stop' },
    ],
  };
}

function encodeGemini(output: ReplayedOutput): EncodedResponse {
  const { id, model, text, calls } = output;
  const parts = [
    ...(text || calls.length === 0 ? [{ text }] : []),
    ...calls.map((call) => ({ functionCall: { id: call.id, name: call.name, args: parseArguments(call) } })),
  ];
  const finishReason = selectFinishReason(
    output,
    { 'cut-off': 'MAX_TOKENS', refusal: 'SAFETY', malformed: 'MALFORMED_FUNCTION_CALL' },
    'STOP',
  );
  const body = {
    responseId: id,
    modelVersion: model,
    candidates: [{ index: 0, content: { role: 'model', parts }, finishReason }],
    usageMetadata: { promptTokenCount: 0, candidatesTokenCount: 0, totalTokenCount: 0 },
  };
  return { body, events: [body] };
}

export const RESPONSE_ENCODERS: Partial<Record<Dialect, (output: ReplayedOutput) => EncodedResponse>> = {
  'openai-chat': encodeChat,
  'openai-responses': encodeResponses,
  anthropic: encodeAnthropic,
  gemini: encodeGemini,
};
