import { isObject, type JsonObject } from '../util/json.ts';
import { getAtPath, type JsonField, omitUndefined, toArray, toNonEmptyString, toObject } from '../util/json-access.ts';
import { type AssistantTurn, type LoggedResponse, UnreplayableLogError } from './logged-call.ts';
import { isMessage, mergeAssistantTurn, parseFinishReason, readTurns } from './messages.ts';

export const FAILED_CALL_REASON = 'the model call failed, so it made no decision';

export const MULTIPLE_CALLS = "a model call's output holds several model calls";
export const TOOL_CALL_LOST = "a model call's finish reason is a tool call, but its logged output has no tool call";

/** Throws if `finishReason` says that the model called a tool and `output` has no call: its text is then no reply. */
export function rejectLostToolCall(output: AssistantTurn, finishReason: JsonField): void {
  const isToolCall = /^(tool|function)[-_](calls?|use)$/i.test(toNonEmptyString(finishReason) ?? '');
  if (isToolCall && output.calls.length === 0) throw new UnreplayableLogError(TOOL_CALL_LOST);
}

/** Returns one model call's output, merged from its logged messages or items. */
export function readOutput(messages: JsonField, finishReason?: JsonField): AssistantTurn {
  const output: AssistantTurn = { role: 'assistant', text: '', calls: [] };
  const outputMessages = toArray(messages).map((message) => {
    if (!isObject(message)) return { role: 'assistant', content: message };
    return message.role || message.type ? message : { ...message, role: 'assistant' };
  });
  let hasToolResult = false;
  for (const turn of readTurns(outputMessages)) {
    hasToolResult ||= turn.role === 'tool';
    if (turn.role !== 'assistant') continue;
    if (hasToolResult && output.calls.length > 0) throw new UnreplayableLogError(MULTIPLE_CALLS);
    mergeAssistantTurn(output, turn);
  }
  const lastMessage = outputMessages.at(-1);
  rejectLostToolCall(
    output,
    finishReason ?? getAtPath(lastMessage, 'finish_reason') ?? getAtPath(lastMessage, 'stop_reason'),
  );
  return omitUndefined({ ...output, ending: output.ending ?? parseFinishReason(finishReason) });
}

function isResponsesBody({ object, id, model, usage, status, output }: JsonObject): boolean {
  const hasTypedItems = toArray(output).every((item) => getAtPath(item, 'type'));
  const hasResponseField = model || usage || status || toNonEmptyString(id)?.startsWith('resp');
  return object === 'response' || toArray(output).some(isMessage) || (hasTypedItems && Boolean(hasResponseField));
}

/** Returns the message and finish reason in any API's response body. Of several choices, it reads the first. */
function findMessageAndFinishReason(body: JsonObject): [JsonField, JsonField] | undefined {
  // Structured output may also have a field named `choices`, `output` or `candidates`, with other contents.
  const choice = toObject(getAtPath(body.choices, 0));
  const candidate = toObject(getAtPath(body.candidates, 0));
  const isCompletion = 'text' in choice && (body.model || 'index' in choice);
  if (!choice.delta && (isObject(choice.message) || choice.error || 'finish_reason' in choice || isCompletion)) {
    if (choice.error || choice.finish_reason === 'error') throw new UnreplayableLogError(FAILED_CALL_REASON);
    return [choice.message ?? choice.text, choice.finish_reason];
  }
  if (Array.isArray(body.output) && isResponsesBody(body)) {
    if (/failed|cancelled|queued|in_progress/.test(toNonEmptyString(body.status) ?? ''))
      throw new UnreplayableLogError(FAILED_CALL_REASON);
    return [body.output, getAtPath(body.incomplete_details, 'reason') ?? body.status];
  }
  const { content, finishReason, finish_reason } = candidate;
  if (
    isObject(content) ||
    finishReason ||
    finish_reason ||
    body.promptFeedback ||
    (body.candidates && body.usageMetadata)
  ) {
    return [content, getAtPath(body.promptFeedback, 'blockReason') ? 'blocked' : (finishReason ?? finish_reason)];
  }
  if (isObject(getAtPath(body.output, 'message'))) return [getAtPath(body.output, 'message'), body.stopReason];
  if (isMessage(body)) return [body, undefined];
  // Google's ADK logs one candidate, and Ollama answers with one message.
  const singleMessage = body.message ?? body.content;
  return isMessage(singleMessage)
    ? [singleMessage, body.finish_reason ?? body.finishReason ?? body.done_reason]
    : undefined;
}

/** Reads a response body of any API, or a bare message. Returns undefined for anything else. */
export function readResponse(body: JsonObject): LoggedResponse | undefined {
  if (body.error) throw new UnreplayableLogError(FAILED_CALL_REASON);
  const messageAndReason = findMessageAndFinishReason(body);
  return (
    messageAndReason &&
    omitUndefined({
      output: readOutput(...messageAndReason),
      servedModel: toNonEmptyString(body.model ?? body.modelVersion ?? body.model_version),
      id: toNonEmptyString(body.id ?? body.responseId),
      itemIds: Array.isArray(body.output)
        ? body.output.flatMap((item) => toNonEmptyString(getAtPath(item, 'id')) ?? [])
        : undefined,
    })
  );
}
