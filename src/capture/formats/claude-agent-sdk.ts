import type { Json, JsonObject } from '../../util/json.ts';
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
import type { SpanOperation } from '../spans/span.ts';
import { findLogged, ToolSpanIndex } from '../spans/tool-spans.ts';
import type { ImportFormat } from './format.ts';

const getInput = (operation?: SpanOperation) => decodeNestedJson(findLogged(operation?.fields.inputs ?? []));
const unwrapField = (value: JsonField, key: string) =>
  Object.keys(toObject(decodeNestedJson(value))).join() === key ? getAtPath(decodeNestedJson(value), key) : value;

function getLoggedMessages(turn: SpanOperation): JsonObject[] {
  const input = getInput(turn);
  return toObjects(getAtPath(input, 'messages') ?? input).filter((message) => message.role);
}

function getOutputBlocks({ fields }: SpanOperation): Json[] {
  const output = decodeNestedJson(findLogged(fields.outputs));
  return toObjects(getAtPath(output, 'messages') ?? output).flatMap((message) => toArray(message.content));
}

/** Whether each input of `turns` is only the prompt and earlier output, or was lost: the history has no tool results. */
function isHistoryMissing(turns: SpanOperation[]): boolean {
  const isInput = (message: JsonObject) => message.role !== 'assistant';
  const [promptLength = 0, ...laterLengths] = turns.map((turn) => getLoggedMessages(turn).filter(isInput).length);
  return laterLengths.length > 0 && laterLengths.every((length) => length <= promptLength);
}

/** Merges the spans of one model call into the first of them, and sets its input to the history up to that call. */
function rebuildHistory(turns: SpanOperation[], prompt: Json[], toolSpans: ToolSpanIndex): void {
  const history = [...prompt];
  let content: Json[] | undefined;
  let results: Json[] = [];
  /** The latest start of a tool span of the current call; Infinity if a tool call has no span. */
  let toolStartMs: number | undefined;
  for (const turn of turns) {
    const blocks = getOutputBlocks(turn);
    const isToolCall = getAtPath(blocks, 0, 'type') === 'tool_use';
    if (content && toolStartMs !== undefined && (!isToolCall || toolStartMs < (turn.span.startMs ?? 0))) {
      history.push({ role: 'assistant', content }, ...(results.length > 0 ? [{ role: 'user', content: results }] : []));
      [content, results, toolStartMs] = [undefined, [], undefined];
    }
    if (blocks.length === 0) turn.fields.skipReason = 'a turn of the Claude Agent SDK was logged without its output';
    if (content && blocks.length > 0) turn.fields.kind = 'other';
    else if (blocks.length > 0) {
      content = [];
      Object.assign(turn.fields, { inputs: [[...history]], outputs: [{ role: 'assistant', content }] });
    }
    content?.push(...blocks);
    for (const { type, id = null, name, input } of toObjects(blocks)) {
      if (type !== 'tool_use') continue;
      const tool = toolSpans.consumeSpan({
        id: toNonEmptyString(id),
        name: toNonEmptyString(name) ?? '',
        arguments: toText(input),
      });
      toolStartMs = Math.max(toolStartMs ?? 0, tool?.span.startMs ?? Number.POSITIVE_INFINITY);
      if (tool) results.push({ type: 'tool_result', tool_use_id: id, content: findLogged(tool.fields.outputs) ?? '' });
    }
  }
}

/**
 * LangSmith's integration of the Claude Agent SDK, also as exported to Langfuse. The system prompt is on the parent span.
 * Some versions log one span for each content block of a response, and tool results only in the tool spans.
 */
export const claudeAgentSdk: ImportFormat = {
  normalizeTrace(operations) {
    const allTurns = operations.filter(({ span }) => span.name === 'claude.assistant.turn');
    if (allTurns.length === 0) return undefined;
    for (const { fields } of operations.filter(({ fields }) => fields.kind === 'tool')) {
      fields.inputs = fields.inputs.map((input) => unwrapField(input, 'input'));
      fields.outputs = fields.outputs.map((output) => unwrapField(output, 'content'));
    }
    const toolSpans = new ToolSpanIndex(operations);
    const operationsById = new Map(operations.map((operation) => [operation.span.id, operation]));
    for (const [parentId = '', turns] of Map.groupBy(allTurns, ({ span }) => span.parentId)) {
      const { system, prompt } = toObject(getInput(operationsById.get(parentId)));
      if (typeof system === 'string') for (const { fields } of turns) fields.settings.system ??= system;
      const [loggedPrompt = []] = turns.slice(0, 1).map(getLoggedMessages);
      const messages = loggedPrompt.length > 0 || !prompt ? loggedPrompt : [{ role: 'user', content: prompt }];
      if (messages.length > 0 && isHistoryMissing(turns)) rebuildHistory(turns, messages, toolSpans);
    }
    return undefined;
  },
};
