import { isObject, type Json, type JsonObject } from '../util/json.ts';
import {
  getAtPath,
  type JsonField,
  omitUndefined,
  toArray,
  toNonEmptyString,
  toObject,
  toObjects,
} from '../util/json-access.ts';
import { UnreplayableLogError } from './logged-call.ts';
import { FAILED_CALL_REASON } from './response.ts';
import { INCOMPLETE_STREAM_REASON } from './stream-events.ts';

/*
 * Converts the bodies of Gemini's Interactions API to shapes that the other parsers read. Its steps correspond to the
 * items of OpenAI's Responses API, and its settings to those of `generateContent`, through which it is replayed.
 */

const ROLES_BY_STEP: Record<string, string> = { user_input: 'user', model_output: 'assistant', system_input: 'system' };
const MEDIA_TYPE = /^(image|audio|video|document)$/;
/** Reasoning, and the steps of tools that Google runs. */
const IGNORED_STEP = /^thought$|^(?!function_).*_(call|result)$/;

function convertContent(content: Json): Json {
  const { type, mime_type: mimeType = null, data, uri = null } = toObject(content);
  if (!MEDIA_TYPE.test(String(type))) return content;
  return data ? { inlineData: { mimeType, data } } : { fileData: { mimeType, fileUri: uri } };
}

function convertStep(step: JsonObject): JsonObject[] {
  const type = String(step.type);
  if (IGNORED_STEP.test(type)) return [];
  if (Object.hasOwn(ROLES_BY_STEP, type))
    return [
      { type: 'message', role: ROLES_BY_STEP[type] as string, content: toArray(step.content).map(convertContent) },
    ];
  if (type !== 'function_result') return [step];
  const { call_id = null, name = null, result = '', is_error = false } = step;
  return [{ role: 'tool', tool_call_id: call_id, name, content: result, is_error }];
}

function convertInput(input: JsonField): Json {
  if (typeof input === 'string') return input;
  const items = toObjects(input);
  const isContent = items.every(({ type }) => type === 'text' || MEDIA_TYPE.test(String(type)));
  return isContent ? [{ role: 'user', content: items.map(convertContent) }] : items.flatMap(convertStep);
}

export function convertInteractionRequest(body: JsonObject): JsonObject {
  if (body.agent) throw new UnreplayableLogError('the request names an agent that Google runs, not a model');
  const { tool_choice, thinking_level, temperature, top_p, seed, max_output_tokens, stop_sequences } = toObject(
    body.generation_config,
  );
  const allowedTools = getAtPath(tool_choice, 'allowed_tools');
  const format = toObjects(body.response_format).find(({ type }) => !MEDIA_TYPE.test(String(type)));
  const isTextFormat = format?.type === 'text';
  return omitUndefined({
    model: body.model,
    input: convertInput(body.input),
    previous_response_id: body.previous_interaction_id,
    systemInstruction: body.system_instruction,
    tools: body.tools,
    tool_choice: isObject(allowedTools)
      ? omitUndefined({ mode: allowedTools.mode, allowedFunctionNames: allowedTools.tools })
      : tool_choice,
    responseMimeType: isTextFormat ? format.mime_type : (body.response_mime_type ?? (format && 'application/json')),
    responseJsonSchema: isTextFormat ? format.schema : format,
    temperature,
    topP: top_p,
    seed,
    maxOutputTokens: max_output_tokens,
    stopSequences: stop_sequences,
    thinkingConfig: thinking_level && { thinkingLevel: thinking_level },
  }) as JsonObject;
}

export function convertInteractionResponse({ steps, ...interaction }: JsonObject): JsonObject {
  return { ...interaction, object: 'response', output: toObjects(steps).flatMap(convertStep) };
}

/** Returns the interaction that a stream's `events` describe. */
export function foldInteractionStream(events: JsonObject[]): JsonObject {
  if (events.some(({ event_type }) => event_type === 'error')) throw new UnreplayableLogError(FAILED_CALL_REASON);
  if (!events.some(({ event_type }) => event_type === 'interaction.completed'))
    throw new UnreplayableLogError(INCOMPLETE_STREAM_REASON);
  const drafts = new Map<JsonField, { step: JsonObject; text: string }>();
  for (const { index, step, delta } of events) {
    if (isObject(step)) drafts.set(index, { step, text: '' });
    const draft = drafts.get(index);
    const { text, arguments: argumentText } = toObject(delta);
    if (draft) draft.text += toNonEmptyString(text ?? argumentText) ?? '';
  }
  const steps = Array.from(drafts.values(), ({ step, text }) => {
    if (!text) return step;
    if (step.type === 'function_call') return { ...step, arguments: text };
    return { ...step, content: [...toArray(step.content), { type: 'text', text }] };
  });
  return Object.assign({}, ...events.map(({ interaction }) => toObject(interaction)), steps.length > 0 && { steps });
}
