import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  type JsonField,
  omitUndefined,
  toNonEmptyString,
  toObject,
  toObjects,
} from '../../util/json-access.ts';
import { listPrefixedFields } from '../spans/attributes.ts';
import type { Span, SpanEvent } from '../spans/span.ts';
import { parseTimestamp } from '../timestamps.ts';
import { createSpanFormat } from './span-format.ts';

/** Returns the plain value of an OTLP `AnyValue`, such as `{stringValue: "a"}`. */
function decodeAnyValue(value: JsonField): Json {
  if (!isObject(value)) return value ?? null;
  const [[type, inner] = ['', null], ...others] = Object.entries(value);
  if (others.length > 0 || !/^[a-z]+(Value|_value)$/.test(type)) return value;
  if (type.startsWith('array')) return toObjects(getAtPath(inner, 'values')).map(decodeAnyValue);
  if (type.startsWith('kvlist')) return parseAttributes(getAtPath(inner, 'values'));
  if (!type.startsWith('int') || typeof inner !== 'string' || !/^-?\d{1,20}$/.test(inner)) return inner;
  return Number.isSafeInteger(Number(inner)) ? Number(inner) : BigInt(inner);
}

/** Returns attributes from an object, or from a list of `{key, value}` as OTLP and Jaeger write it. */
function parseAttributes(value: JsonField): JsonObject {
  const decoded = decodeNestedJson(value);
  if (!Array.isArray(decoded)) return toObject(decoded);
  return Object.fromEntries(
    toObjects(decoded).map((entry) => [toNonEmptyString(entry.key) ?? '', decodeAnyValue(entry.value)]),
  );
}

/** Converts a base64 or `0x` id to plain hex, because a span and its log records may come from different exporters. */
function normalizeId(value: JsonField): string | undefined {
  const id = toNonEmptyString(value);
  return id?.endsWith('=') ? Buffer.from(id, 'base64').toString('hex') : id?.replace(/^0x/, '');
}

function parseSpanIds(record: JsonObject): { traceId: string; id: string } | undefined {
  const ids: JsonObject = { ...record, ...toObject(record.context ?? record.spanContext) };
  const id = normalizeId(
    ids.spanId ?? ids.span_id ?? ids.spanID ?? ids['context.span_id'] ?? (ids.attributes && ids.id),
  );
  const traceId = normalizeId(ids.traceId ?? ids.trace_id ?? ids.traceID ?? ids['context.trace_id']);
  return traceId && id ? { traceId, id } : undefined;
}

function parseEvent(event: JsonObject): SpanEvent {
  const attributes = parseAttributes(event.attributes ?? event.fields);
  return {
    name:
      toNonEmptyString(
        event.eventName ?? event.event_name ?? attributes['event.name'] ?? event.name ?? attributes.event,
      ) ?? '',
    timeMs: parseTimestamp(event.timeUnixNano ?? event.time_unix_nano ?? event.timestamp ?? event.observedTimeUnixNano),
    body: { ...attributes, ...toObject(decodeNestedJson(decodeAnyValue(event.body))) },
  };
}

/** Parses a span or a log record of OTLP, Jaeger, MLflow, Phoenix or an SDK's console exporter. */
function parseOpenTelemetrySpan(span: JsonObject): Span | undefined {
  const ids = parseSpanIds(span);
  if (!ids) return undefined;
  if ('body' in span || span.eventName || span.event_name) {
    return { ...ids, attributes: {}, events: [parseEvent(span)], envelopeFields: [] };
  }
  const attributes: JsonObject = {
    ...parseAttributes(span.attributes ?? span.tags),
    ...listPrefixedFields(span, 'attributes.'),
  };
  if (span.span_kind) attributes['openinference.span.kind'] ??= span.span_kind;
  const status = getAtPath(span.status, 'code') ?? getAtPath(span.status, 'status_code') ?? span.status_code;
  const parent = span.parentSpanId ?? span.parent_span_id ?? span.parent_id ?? span.parentId;
  return omitUndefined({
    ...ids,
    parentId: normalizeId(
      parent ?? getAtPath(span.parentSpanContext, 'spanId') ?? getAtPath(span.references, 0, 'spanID'),
    ),
    name: toNonEmptyString(span.name ?? span.operationName),
    startMs: parseTimestamp(
      span.startTimeUnixNano ?? span.start_time_unix_nano ?? span.start_time ?? span.startTime ?? span.timestamp,
    ),
    isFailed: /^2$|ERROR/.test(toNonEmptyString(status ?? attributes['otel.status_code']) ?? ''),
    isPartial: Number(toNonEmptyString(span.droppedAttributesCount ?? span.dropped_attributes_count)) > 0,
    attributes,
    events: toObjects(span.events ?? span.logs).map(parseEvent),
    envelopeFields: [],
  });
}

export const openTelemetry = createSpanFormat(parseOpenTelemetrySpan);
