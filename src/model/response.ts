import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import type { Decision, Dialect, Ending } from '../trace/types.ts';
import { isObject, type Json, type JsonObject, stringifyJson, tryParseJson } from '../util/json.ts';
import { getAtPath, toObject, toObjects } from '../util/json-access.ts';
import { sanitizeLogText, truncateText } from '../util/text.ts';
import { parseFinishReason } from '../wire/messages.ts';
import { createRetryableError } from './errors.ts';
import { maskLongIntegers } from './providers/long-integers.ts';

const NORMAL_FINISH =
  /^(stop(_sequence|_token|ped)?|end(_turn|_of_turn)?|eo[st](_token)?|complete(d)?|finish(ed)?|normal|tool_(calls?|use)|function_calls?)$/i;
/** Checked before `parseFinishReason`, whose patterns also match reasons such as `deadline_exceeded` and `unexpected_error`. */
const FAULT_FINISH = /error|abort|cancel|deadline|time_?out|resource|overload|unavailable/i;
/** Finish reasons of Gemini that describe the model's output. */
const GEMINI_ENDINGS = new Map<string, Ending>([
  ['LANGUAGE', 'refusal'],
  ['TOO_MANY_TOOL_CALLS', 'malformed'],
]);

/** Returns undefined for a normal finish. Throws a retryable error for a provider fault or an unknown finish reason. */
export function getEnding({ finishReason: { raw, unified } }: LanguageModelV4GenerateResult): Ending | undefined {
  if (unified === 'content-filter') return 'refusal';
  if (!raw || NORMAL_FINISH.test(raw)) return undefined;
  const ending = FAULT_FINISH.test(raw) ? undefined : (parseFinishReason(raw) ?? GEMINI_ENDINGS.get(raw));
  if (ending) return ending;
  throw createRetryableError(
    'failed',
    `the response ended with the finish reason "${sanitizeLogText(truncateText(raw, 60))}"`,
  );
}

/** An overloaded server can return such a response with HTTP 200 and a normal finish reason. */
export function isEmptyDecision({ text, calls, ending }: Decision): boolean {
  return calls.length === 0 && !ending && !/\S/.test(text);
}

/** For each API: the tool calls of a response body, and the key of their arguments. */
const CALL_LOCATIONS: Record<Dialect, { key: string; findCalls(body: JsonObject): Json[] }> = {
  'openai-chat': {
    key: 'arguments',
    findCalls: (body) =>
      toObjects(getAtPath(body, 'choices', 0, 'message', 'tool_calls')).map((call) => call.function ?? null),
  },
  'openai-responses': {
    key: 'arguments',
    findCalls: (body) => toObjects(body.output).filter(({ type }) => type === 'function_call'),
  },
  anthropic: { key: 'input', findCalls: (body) => toObjects(body.content).filter(({ type }) => type === 'tool_use') },
  gemini: {
    key: 'args',
    findCalls: (body) =>
      toObjects(getAtPath(body, 'candidates', 0, 'content', 'parts')).map((part) => part.functionCall ?? null),
  },
  bedrock: {
    key: 'input',
    findCalls: (body) =>
      toObjects(getAtPath(body, 'output', 'message', 'content')).map((block) => block.toolUse ?? null),
  },
};

/**
 * Returns the body of an HTTP 200 response in the form that the SDK accepts: absent, blank and `null` arguments are
 * `{}`, and OpenAI's arguments are JSON text. Throws if the body reports an error, even beside partial output.
 */
export function normalizeResponse(text: string, dialect: Dialect): string {
  const body = tryParseJson(text);
  if (!isObject(body)) return text;
  const error = body.error || getAtPath(body, 'choices', 0, 'error');
  if (typeof error === 'string' ? error : Object.values(toObject(error)).some(Boolean)) {
    throw new Error('the response body has an "error" field');
  }
  const isOpenAi = dialect.startsWith('openai');
  const { key, findCalls } = CALL_LOCATIONS[dialect];
  let isModified = false;
  for (const call of findCalls(body).filter(isObject)) {
    const value = call[key] ?? '';
    if (typeof value === 'string' && /^(null)?$/.test(value.trim())) call[key] = isOpenAi ? '{}' : {};
    else if (isOpenAi && typeof value !== 'string') call[key] = stringifyJson(value);
    else continue;
    isModified = true;
  }
  const normalized = isModified ? stringifyJson(body) : text;
  // The SDK does not parse OpenAI's arguments, so their long integers need no mask.
  return isOpenAi ? normalized : maskLongIntegers(normalized);
}
