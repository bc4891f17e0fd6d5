import { isObject, type Json } from '../util/json.ts';
import { decodeNestedJson, type JsonField } from '../util/json-access.ts';
import { formatSafeName, type LoggedTurn, UnreplayableLogError } from '../wire/logged-call.ts';
import { isSdkRepr, parsePythonRepr } from './python-repr.ts';

export const NOT_LOGGED_REASON =
  'a model call was logged without its messages; turn on content capture in the instrumentation';

/** What OpenInference, LiteLLM, Braintrust, Langfuse and OpenTelemetry (sic) write instead of hidden content. */
const PLACEHOLDER =
  /^(__REDACTED__|redacted-by-litellm|<omitted>|<truncated due to size exceeding limit>|readacted|\[object Object\](,\[object Object\])*|<[\w. ]+ object (\S+ )?at 0x[\da-f]+>)$/;

/** Matched only against a whole input or output: inside a message, the application may have sent this to the model. */
const OMISSION = /^[[<][\w ]{0,30}(omitted|redacted|truncated|filtered|masked|hidden)[\w ]{0,40}[\]>]$/i;

const MESSAGE_JSON_PREFIX = /^[\s[]{0,9}\{\s*["'](role|messages|parts|content|lc|id|model|choices|generations)["']/;

/** Decodes a logged input or output from JSON or a Python repr. Throws for a placeholder or a truncated value. */
export function decodePayload(payload: JsonField): JsonField {
  const value = decodeNestedJson(payload);
  if (typeof value !== 'string') return value;
  if (PLACEHOLDER.test(value) || OMISSION.test(value)) throw new UnreplayableLogError(NOT_LOGGED_REASON);
  if (!MESSAGE_JSON_PREFIX.test(value) && !isSdkRepr(value)) return value;
  const parsed = parsePythonRepr(value);
  if (parsed !== undefined) return parsed;
  throw new UnreplayableLogError(
    "a model call's messages are not whole JSON; raise the exporter's limit on an attribute's length",
  );
}

/** Throws if the instrumentation replaced the text of any of `turns` with a placeholder. */
export function rejectPlaceholders(turns: LoggedTurn[]): void {
  for (const turn of turns) {
    const content = turn.role === 'assistant' ? turn.text : turn.content;
    const texts = typeof content === 'string' ? [content] : content.map((part) => ('text' in part ? part.text : ''));
    // An application can send a stringified object as a tool result, and the model then sees exactly that.
    const isPlaceholder = (text: string) => PLACEHOLDER.test(text) && !(turn.role === 'tool' && /object /.test(text));
    if (turn.role === 'assistant') texts.push(...turn.calls.map((call) => call.arguments));
    if (texts.some(isPlaceholder)) throw new UnreplayableLogError(NOT_LOGGED_REASON);
  }
}

const ENVELOPE_KEY =
  /^((tool|function)_?(call|use|invocation)(s|_?id)?|(finish|stop|done)_?reason|(prompt|completion|input|output|total)_?tokens|usage_?metadata|additional_kwargs|response_metadata|llm_output|part_kind)$/i;
const ENVELOPE_TYPE = /^((tool|function)[-_]?(call|use)|(output_)?text|response\..+)$/;

/** Returns a field, at any depth of `value`, that marks it as an SDK's response and not as structured output. */
function findEnvelopeField(value: Json): string | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (isObject(value)) {
    const key = Object.keys(value).find((name) => ENVELOPE_KEY.test(name));
    if (key) return key;
    if (/^(assistant|model|ai)$/i.test(typeof value.role === 'string' ? value.role : '')) return 'role';
    if (typeof value.object === 'string' && /^(chat\.completion|response$)/.test(value.object)) return 'object';
    const hasPayload = ['text', 'name', 'toolName', 'delta'].some((name) => name in value);
    if (typeof value.type === 'string' && ENVELOPE_TYPE.test(value.type)) {
      if (value.type === 'text' ? 'text' in value : hasPayload) return 'type';
    }
  }
  for (const child of Object.values(value)) {
    const key = findEnvelopeField(child);
    if (key) return key;
  }
  return undefined;
}

/** Throws if `output` is a response object of an unknown format, which must not be stored as the reply. */
export function rejectUnknownEnvelope(output: Json): void {
  const key = findEnvelopeField(output);
  if (key)
    throw new UnreplayableLogError(
      `a model call's output is a response of an unknown format, with the field ${formatSafeName(key)}`,
    );
}
