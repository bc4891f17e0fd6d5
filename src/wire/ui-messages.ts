import type { Json, JsonObject } from '../util/json.ts';
import { getAtPath, toArray, toNonEmptyString, toObject, toObjects } from '../util/json-access.ts';
import { formatSafeName, UnreplayableLogError } from './logged-call.ts';

/** Parts that the Vercel AI SDK shows in the UI and does not send to the model. */
const UI_ONLY_PART = /^(data-|source-)/;

const getPartType = (part: Json) => toNonEmptyString(getAtPath(part, 'type')) ?? '';

/** Returns the tool call of a version 4 or version 5 part, which also holds the result. */
function getInvocation(part: Json): JsonObject | undefined {
  const fields = toObject(part);
  const type = getPartType(part);
  if (fields.toolInvocation) return toObject(fields.toolInvocation);
  if (type === 'dynamic-tool') return fields;
  return type.startsWith('tool-') && fields.state ? { ...fields, toolName: type.slice('tool-'.length) } : undefined;
}

function convertResult(invocation: JsonObject): JsonObject | undefined {
  const { state, toolName, output = null, result = output, errorText = '', approval } = invocation;
  if (state === 'result' || state === 'output-available') return { value: result };
  if (state === 'output-error') return { type: 'error-text', value: errorText };
  if (state === 'output-denied')
    return { type: 'error-text', value: getAtPath(approval, 'reason') ?? 'Tool execution denied.' };
  if (state === undefined) return 'result' in invocation ? { value: result } : undefined;
  if (/^(call|input-available|approval-\w+)$/.test(toNonEmptyString(state) ?? '')) return undefined;
  throw new UnreplayableLogError(
    `a call to ${formatSafeName(toolName)} is in the state ${formatSafeName(state)}, so it may be incomplete`,
  );
}

/** `toolInvocations` repeats the tool parts. Without such parts, the message's text follows the last result. */
function getParts(message: JsonObject): Json[] {
  const parts = toArray(message.parts ?? message.content);
  if (parts.some(getInvocation)) return parts;
  const attachments = toObjects(message.experimental_attachments).map(({ contentType = null, ...file }) => ({
    ...file,
    type: 'file',
    mediaType: contentType,
  }));
  const invocations = toArray(message.toolInvocations).map((toolInvocation) => ({ toolInvocation }));
  return [...invocations, ...parts.filter((part) => part !== ''), ...attachments];
}

function isUiMessage(message: JsonObject): boolean {
  const isUiPart = (part: Json) =>
    getInvocation(part) || getPartType(part) === 'step-start' || UI_ONLY_PART.test(getPartType(part));
  return Boolean(message.toolInvocations ?? message.experimental_attachments) || toArray(message.parts).some(isUiPart);
}

/**
 * Converts a UI message of the Vercel AI SDK, which holds every step of an agent loop, to one message for each model
 * call, followed in its content by the tool results. Any other message is returned as it is.
 */
export function splitUiMessage(message: JsonObject): JsonObject[] {
  if (!isUiMessage(message)) return [message];
  const parts = getParts(message);
  const hasStepMarkers = parts.some((part) => getPartType(part) === 'step-start');
  const steps: { content: Json[]; results: Json[]; index?: Json }[] = [];
  for (const part of parts) {
    const type = getPartType(part);
    const invocation = getInvocation(part);
    if (UI_ONLY_PART.test(type) || type === 'reasoning' || invocation?.providerExecuted === true) continue;
    let step = steps.at(-1);
    const startsStep = hasStepMarkers
      ? type === 'step-start'
      : Boolean(step?.results.length) && (!invocation || invocation.step !== step?.index);
    if (!step || startsStep) {
      step = { content: [], results: [] };
      steps.push(step);
    }
    if (invocation) {
      const { toolCallId = null, toolName = null, rawInput = null, args = rawInput } = invocation;
      const output = convertResult(invocation);
      step.index = invocation.step;
      step.content.push({ type: 'tool-call', toolCallId, toolName, input: invocation.input ?? args });
      if (output) step.results.push({ type: 'tool-result', toolCallId, toolName, output });
    } else if (type !== 'step-start') step.content.push(part);
  }
  return steps
    .filter(({ content }) => content.length > 0)
    .map(({ content, results }) => ({ role: message.role ?? null, content: [...content, ...results] }));
}
