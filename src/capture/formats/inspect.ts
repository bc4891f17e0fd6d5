import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import {
  getAtPath,
  getOwnEntry,
  type JsonField,
  toArray,
  toNonEmptyString,
  toObject,
  toObjects,
} from '../../util/json-access.ts';
import type { Span, SpanFields } from '../spans/span.ts';
import { parseTimestamp } from '../timestamps.ts';
import { readTranscripts } from '../transcript.ts';
import type { DetectedItem, ImportFormat } from './format.ts';

const ATTACHMENT_REFERENCE = /^(?:attachment|tc):\/\/(\w+)$/;

/** Returns `value` with the text of each attachment that it refers to. Adds absent attachments to `missingIds`. */
function resolveAttachments(value: Json, attachments: JsonObject, missingIds: string[]): Json {
  const resolve = (member: Json) => resolveAttachments(member, attachments, missingIds);
  if (Array.isArray(value)) return value.map(resolve);
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, resolve(member)]));
  const id = typeof value === 'string' ? ATTACHMENT_REFERENCE.exec(value)?.[1] : undefined;
  const text = getOwnEntry(attachments, id);
  if (id && text === undefined) missingIds.push(id);
  return text ?? value;
}

function convertMessage({
  role = null,
  content = null,
  tool_calls,
  tool_call_id = null,
  error,
  model = null,
}: JsonObject): JsonObject {
  if (role === 'tool')
    return { role, tool_call_id, content: getAtPath(error, 'message') ?? content, is_error: Boolean(error) };
  return {
    role,
    model,
    // A `tool_use` block is a tool that the provider ran.
    content: Array.isArray(content) ? content.filter((block) => getAtPath(block, 'type') !== 'tool_use') : content,
    tool_calls: toObjects(tool_calls).map((call) => ({ ...call, function: null, name: call.function ?? null })),
  };
}

/** Inspect prefixes a model's name with its provider. */
const removeProvider = (model: JsonField) => toNonEmptyString(model)?.replace(/^[^/]+\//, '') ?? null;

interface ResolvedMessage {
  /** Absent if the logged value is not an object. */
  message?: JsonObject;
  lacksAttachment: boolean;
}

function resolveMessages(messages: JsonField, sample: JsonObject): ResolvedMessage[] {
  return toArray(messages).map((value) => {
    const missingIds: string[] = [];
    const message = resolveAttachments(value, toObject(sample.attachments), missingIds);
    return { message: isObject(message) ? convertMessage(message) : undefined, lacksAttachment: missingIds.length > 0 };
  });
}

/** `pool` has the messages that the sample's events refer to by index. */
function readModelEvent(event: JsonObject, sample: JsonObject, pool: ResolvedMessage[]): SpanFields {
  const ranges = toArray(event.input_refs).map((range) => toArray(range).map(Number));
  const missingIds: string[] = [];
  const resolve = (value: JsonField) => resolveAttachments(value ?? null, toObject(sample.attachments), missingIds);
  const input =
    ranges.length > 0 ? ranges.flatMap(([start, end]) => pool.slice(start, end)) : resolveMessages(event.input, sample);
  const { message, stop_reason } = toObject(resolve(getAtPath(event.output, 'choices', 0)));
  const { stop_seqs = null, response_schema, ...config } = toObject(event.config);
  const { name = null, json_schema: schema } = toObject(response_schema);
  const tools = toArray(resolve(event.tools));
  const isIncomplete = missingIds.length > 0 || input.some(({ lacksAttachment }) => lacksAttachment);
  return {
    kind: 'model',
    inputs: [input.map(({ message }) => message).filter((message) => message !== undefined)],
    outputs: [isObject(message) ? convertMessage(message) : undefined],
    settings: {
      ...config,
      stop: stop_seqs,
      model: removeProvider(event.model),
      tools,
      tool_choice: tools.length > 0 ? (event.tool_choice ?? null) : null,
      response_format: schema ? { type: 'json_schema', name, schema } : null,
    },
    servedModel: getAtPath(event.output, 'model'),
    finishReason: stop_reason,
    skipReason: isIncomplete ? 'a model call refers to an attachment that is not in the log' : undefined,
  };
}

/** Returns the model and tool events of the solver. The calls of a scorer are not the agent's decisions. */
function listSolverEvents(events: JsonField): JsonObject[] {
  const allEvents = toObjects(events);
  const scoringIndex = allEvents.findIndex(
    ({ event, type }) => /^(span_begin|step)$/.test(String(event)) && /^scorers?$/.test(String(type)),
  );
  return allEvents
    .slice(0, scoringIndex < 0 ? undefined : scoringIndex)
    .flatMap((event) => [event, ...listSolverEvents(event.events)])
    .filter(({ event, role }) => (event === 'model' && role !== 'grader') || event === 'tool');
}

function detectSample(sample: JsonObject, path: PropertyKey[], evaluation: JsonObject): DetectedItem[] {
  const traceId =
    toNonEmptyString(sample.uuid) ??
    [evaluation.task_id, evaluation.run_id, sample.id, sample.epoch].filter(Boolean).join('/');
  const events = listSolverEvents(sample.events);
  if (!events.some(({ event }) => event === 'model')) {
    const buildTranscript = () => ({
      messages: toObjects(sample.messages).map((message) => ({
        ...convertMessage(message),
        weight: message.source === 'input' ? 0 : 1,
      })),
      request: { model: removeProvider(evaluation.model) },
    });
    const log = { trace_id: traceId, timestamp: evaluation.created ?? null };
    return [{ path, kind: 'runs', readRuns: ({ location }) => readTranscripts(log, location, [buildTranscript]) }];
  }
  const pool = resolveMessages(getAtPath(sample.events_data, 'messages'), sample);
  const spans = events.map((event, index): Span => {
    const result = resolveAttachments(event.result ?? null, toObject(sample.attachments), []);
    const fields: SpanFields =
      event.event === 'model'
        ? readModelEvent(event, sample, pool)
        : {
            kind: 'tool',
            toolName: event.function,
            toolCallId: event.id,
            inputs: [event.arguments],
            outputs: [result],
          };
    const span = {
      traceId,
      id: String(index),
      startMs: parseTimestamp(event.timestamp),
      isFailed: Boolean(event.error),
    };
    return { ...span, attributes: {}, events: [], envelopeFields: [fields] };
  });
  return [{ path, kind: 'trace', spans }];
}

/** An evaluation log of Inspect in its JSON format, or one sample of it. */
export const inspect: ImportFormat = {
  readRecord(record, path) {
    if ('epoch' in record && 'target' in record && 'messages' in record) return detectSample(record, path, {});
    const evaluation = toObject(record.eval);
    if (!evaluation.task || !evaluation.model) return undefined;
    const samples = toObjects(record.samples);
    if (samples.length === 0) return [{ path, kind: 'skipped', reason: 'the Inspect log has no samples' }];
    return samples.flatMap((sample, index) => detectSample(sample, [...path, 'samples', index], evaluation));
  },
};
