import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  getOwnEntry,
  type JsonField,
  omitUndefined,
  toArray,
  toNonEmptyString,
  toObject,
} from '../../util/json-access.ts';
import { isMessage } from '../../wire/messages.ts';
import type { Span, SpanFields } from '../spans/span.ts';
import { parseTimestamp } from '../timestamps.ts';
import type { ImportFormat } from './format.ts';

const SCORER_ATTRIBUTE = 'braintrust.is_scorer';
const KINDS: Record<string, SpanFields['kind']> = { llm: 'model', tool: 'tool', function: 'tool' };

const isRow = (value: Json): boolean =>
  isObject(value) && typeof value.span_id === 'string' && typeof value.root_span_id === 'string' && !value.attributes;

/** Converts the options of the Vercel AI SDK, whose `model` is an object and whose `tools` may be keyed by name. */
function convertOptions(options: JsonObject): JsonObject {
  const { model, tools, toolChoice, responseFormat, schema } = options;
  const toolList = isObject(tools)
    ? Object.entries(tools).map(([name, tool]) => ({ type: 'function', name, ...toObject(tool) }))
    : undefined;
  const overrides = omitUndefined({
    model: getAtPath(model, 'modelId'),
    tools: toolList,
    tool_choice: toolChoice,
    response_format: responseFormat ?? (isObject(schema) ? { type: 'json_schema', schema } : undefined),
  });
  return { ...options, ...(overrides as JsonObject) };
}

function convertInput(input: JsonField, isAnthropic: boolean): JsonField {
  const value = decodeNestedJson(input);
  // The `input` string of the Responses API may itself be JSON.
  if (typeof input === 'string' && !toArray(value).flat().some(isMessage) && !getAtPath(value, 'messages')) {
    return typeof value === 'string' ? input : [{ role: 'user', content: input }];
  }
  if (!Array.isArray(value)) return isObject(value) ? convertOptions(value) : value;
  // Older versions of the Anthropic wrapper append the system prompt to the messages.
  const isSystem = (message: JsonField) => getAtPath(message, 'role') === 'system';
  return isAnthropic && isSystem(value.at(-1)) ? [...value.slice(-1), ...value.slice(0, -1)] : value;
}

function readRow(row: JsonObject): Span {
  const { name, type, purpose } = toObject(decodeNestedJson(row.span_attributes));
  const metadata = toObject(decodeNestedJson(row.metadata));
  const isAnthropic = metadata.provider
    ? metadata.provider === 'anthropic'
    : Array.isArray(getAtPath(row.output, 'content'));
  const kind = getOwnEntry(KINDS, type) ?? 'other';
  return omitUndefined({
    traceId: String(row.root_span_id),
    id: String(row.span_id),
    parentId: toNonEmptyString(getAtPath(decodeNestedJson(row.span_parents), 0)),
    name: toNonEmptyString(name),
    startMs: parseTimestamp(getAtPath(decodeNestedJson(row.metrics), 'start') ?? row.created),
    isFailed: Boolean(row.error),
    attributes: { [SCORER_ATTRIBUTE]: purpose === 'scorer' || type === 'score' },
    events: [],
    envelopeFields: [
      {
        kind,
        inputs: [kind === 'model' ? convertInput(row.input, isAnthropic) : row.input],
        // The wrappers log a reply as `{text}`, and structured output as `{object}` or inside a message.
        outputs: [
          kind === 'model' && Object.keys(toObject(row.output)).join() === 'text'
            ? getAtPath(row.output, 'text')
            : row.output,
        ],
        settings: convertOptions({
          ...metadata,
          ...toObject(metadata.invocation_params ?? metadata.model_config ?? metadata.options),
        }),
        responseId: metadata.object === 'response' ? metadata.id : undefined,
        finishReason:
          getAtPath(metadata.incomplete_details, 'reason') ?? metadata.stop_reason ?? metadata.finish_reason,
      },
    ],
  });
}

/** Rows of Braintrust's logs and experiments: a JSON or JSONL export, or the `events` of the fetch API. */
export const braintrust: ImportFormat = {
  readRecord(record, path) {
    if (isRow(record)) return [{ path, kind: 'span', span: readRow(record) }];
    const { events } = record;
    if (!Array.isArray(events) || events.length === 0 || !events.every(isRow)) return undefined;
    return events.map((row, index) => ({
      path: [...path, 'events', index],
      kind: 'span',
      span: readRow(toObject(row)),
    }));
  },

  /** A scorer's model calls are not the agent's decisions. */
  normalizeTrace(operations) {
    const children = Map.groupBy(operations, ({ span }) => span.parentId);
    const scorers = new Set(operations.filter(({ span }) => span.attributes[SCORER_ATTRIBUTE] === true));
    for (const { span, fields } of scorers) {
      fields.kind = 'other';
      for (const child of children.get(span.id) ?? []) scorers.add(child);
    }
    return undefined;
  },
};
