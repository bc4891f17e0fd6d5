import { isObject, type Json, type JsonObject, stringifyCanonicalJson } from '../../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  type JsonField,
  toNonEmptyString,
  toObjects,
  toText,
} from '../../util/json-access.ts';
import { computeHash } from '../../util/text.ts';
import { catchUnreplayable, formatSafeName, type LoggedToolCall } from '../../wire/logged-call.ts';
import { readOutput } from '../../wire/response.ts';
import { isSdkRepr, parsePythonRepr } from '../python-repr.ts';
import type { SpanOperation } from '../spans/span.ts';
import { findLogged, ToolSpanIndex } from '../spans/tool-spans.ts';
import type { ImportFormat } from './format.ts';

const isItemRepr = (text: string) =>
  isSdkRepr(text) || (text.startsWith("{'") && /'(type': '(in|out)put_\w+|role': 'assistant)'/.test(text));

/** Replaces a text part that holds the repr of an item, a content part or a message with that value's parts. */
function parsePart(part: JsonObject): Json[] {
  if (part.type !== 'text' || typeof part.content !== 'string' || !isItemRepr(part.content)) return [part];
  const value = parsePythonRepr(part.content);
  if (!isObject(value) || !(value.type ?? value.role)) return [{ type: 'python-repr' }];
  if (!value.role) return [value];
  const calls = toObjects(value.tool_calls).map(({ id = null, function: call }) => ({
    type: 'tool_call',
    id,
    name: getAtPath(call, 'name') ?? null,
    arguments: getAtPath(call, 'arguments') ?? null,
  }));
  return [...[value.content ?? []].flat(), ...calls];
}

const parseMessages = (messages: JsonField): JsonObject[] =>
  toObjects(decodeNestedJson(messages)).map((message) => ({
    ...message,
    parts: toObjects(message.parts).flatMap(parsePart),
  }));

const getParts = (messages: JsonObject[]) => messages.flatMap((message) => toObjects(message.parts));
const hasToolParts = (messages: JsonObject[]) => getParts(messages).some(({ type }) => /^tool_call/.test(toText(type)));

interface ModelCallOperation extends SpanOperation {
  input: JsonObject[];
  output: JsonObject[];
  /** The sibling tool spans that started between this call and the next. */
  toolSpans: SpanOperation[];
}

interface RebuiltHistory {
  parentId?: string;
  messages: Json[];
  hasToolCalls: boolean;
  /** The name of a tool whose result is in no span. */
  unansweredTool?: string;
}

function collectModelCalls(operations: SpanOperation[]): ModelCallOperation[] {
  const calls: ModelCallOperation[] = [];
  const latestByParent = new Map<string | undefined, ModelCallOperation>();
  for (const { span, fields } of operations) {
    if (fields.kind === 'tool') latestByParent.get(span.parentId)?.toolSpans.push({ span, fields });
    const [input, output] = [span.attributes['gen_ai.input.messages'], span.attributes['gen_ai.output.messages']];
    if (fields.kind !== 'model' || !input || !output) continue;
    const call = {
      span,
      fields,
      input: toObjects(decodeNestedJson(input)),
      output: toObjects(decodeNestedJson(output)),
      toolSpans: [],
    };
    if (call.input.length === 0 || ![...call.input, ...call.output].every((message) => message.parts)) continue;
    calls.push(call);
    latestByParent.set(span.parentId, call);
  }
  return calls;
}

/** Whether `calls` show this instrumentation's losses: a repr as text, or a tool span that no message accounts for. */
function isLossy(calls: ModelCallOperation[]): boolean {
  return calls.some(({ input, output, toolSpans }, index) => {
    if (getParts([...input, ...output]).some(({ content }) => typeof content === 'string' && isItemRepr(content)))
      return true;
    const nextInput = calls[index + 1]?.input ?? [];
    return toolSpans.length > 0 && nextInput.at(-1)?.role === 'assistant' && !hasToolParts([...output, ...nextInput]);
  });
}

/** Returns the tool calls of `call`. An output that has text omits them, and they are then taken from the tool spans. */
function getToolCalls({ output, toolSpans }: ModelCallOperation): LoggedToolCall[] {
  const turn = catchUnreplayable(() => readOutput(output));
  if ('skipped' in turn) return [];
  if (turn.calls.length > 0) return turn.calls;
  const calls = toolSpans.map(({ fields }) => ({
    name: toNonEmptyString(fields.toolName) ?? '',
    arguments: toText(findLogged(fields.inputs) ?? {}),
  }));
  output.push({ role: 'assistant', parts: calls.map((call) => ({ type: 'tool_call', ...call })) });
  return calls;
}

/** Returns, for each message of `input`, a hash of the non-assistant messages up to it. */
function hashPrefixes(input: JsonObject[]): string[] {
  let key = '';
  return input.map((message) => {
    if (message.role !== 'assistant') key = computeHash(key, stringifyCanonicalJson(message));
    return key;
  });
}

function rebuildHistories(calls: ModelCallOperation[], toolSpans: ToolSpanIndex): void {
  const histories = new Map<string | undefined, RebuiltHistory>();
  for (const call of calls) {
    const { span, fields, input, output } = call;
    if (hasToolParts(input)) continue;
    const keys = hashPrefixes(input);
    const previousLength = keys.findLastIndex((key) => histories.has(key)) + 1;
    const previous = histories.get(keys[previousLength - 1]);
    // Another agent, such as a guardrail, may receive the same input. A hand-off is a tool call without a span.
    const isContinued =
      previous &&
      (previous.parentId === span.parentId || previous.unansweredTool) &&
      (previous.hasToolCalls || previousLength < input.length);
    const messages = isContinued ? [...previous.messages, ...input.slice(previousLength)] : [...input];
    if (isContinued && previous.unansweredTool) {
      fields.skipReason = `the run went on after a call to ${formatSafeName(previous.unansweredTool)} whose response is not in the log`;
      continue;
    }
    const toolCalls = getToolCalls(call);
    fields.inputs = [[...messages]];
    const parts = getParts(output);
    fields.outputs = [{ role: 'assistant', parts }];
    const history: RebuiltHistory = { parentId: span.parentId, messages, hasToolCalls: toolCalls.length > 0 };
    messages.push({ role: 'assistant', parts });
    for (const toolCall of toolCalls) {
      const result = findLogged(toolSpans.consumeSpan(toolCall)?.fields.outputs ?? []);
      if (result === undefined) history.unansweredTool = toolCall.name;
      else messages.push({ role: 'tool', tool_call_id: toolCall.id ?? null, name: toolCall.name, content: result });
    }
    if (!previous || isContinued || !previous.hasToolCalls || previousLength < input.length)
      histories.set(keys.at(-1), history);
  }
}

/**
 * OpenTelemetry's instrumentation of the OpenAI Agents SDK logs a tool call as a text part with its Python repr, and
 * omits tool calls and their results from later inputs. The results are in the tool spans.
 */
export const openAiAgentsOtel: ImportFormat = {
  normalizeTrace(operations) {
    const calls = collectModelCalls(operations);
    if (!isLossy(calls)) return undefined;
    for (const call of calls) {
      call.input = parseMessages(call.input);
      call.output = parseMessages(call.output);
      Object.assign(call.fields, { inputs: [call.input], outputs: [call.output] });
    }
    rebuildHistories(calls, new ToolSpanIndex(operations));
    return undefined;
  },
};
