import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { decodeNestedJson, toNonEmptyString } from '../util/json-access.ts';
import { isMessage } from '../wire/messages.ts';
import { createMessageItem, createMessageListItem } from './formats/chat-log.ts';
import type { DetectedItem } from './formats/format.ts';
import { FORMATS } from './formats/index.ts';

/** The keys under which exports and API responses nest their records. */
const CONTAINER_KEYS = `resourceSpans resource_spans batches scopeSpans scope_spans instrumentationLibrarySpans spans
  resourceLogs resource_logs scopeLogs scope_logs logRecords log_records raw_otel_json observations runs child_runs
  post patch traces trace data result results conversations simulations logs`.split(/\s+/);

function isResponse(log: JsonObject): boolean {
  const isEvent = /^(response\.|message_|content_block_|error$|ping$)/.test(toNonEmptyString(log.type) ?? '');
  return (
    isEvent ||
    ['choices', 'candidates', 'stop_reason', 'stopReason'].some((key) => key in log) ||
    log.object === 'response'
  );
}

/**
 * Whether `log` is a part of an export that has no model call: metrics, a log record without a span, or an empty batch.
 */
function isTelemetryOnly(log: JsonObject, path: PropertyKey[]): boolean {
  const keys = ['resourceMetrics', 'severityNumber', 'severity_number', 'timeUnixNano', 'observedTimeUnixNano'];
  return path.at(-2) === 'logRecords' || keys.some((key) => key in log) || isObject(log.resource ?? log.scope);
}

/** Returns the items under `key` of `record`, or undefined if that field is not a container of log data. */
function detectNestedItems(record: JsonObject, path: PropertyKey[], key: string): DetectedItem[] | undefined {
  const value = decodeNestedJson(record[key]);
  if (typeof value !== 'object' || value === null) return undefined;
  const items = [...detectItems(value, [...path, key])];
  // A key such as `data` or `results` may also name an unrelated field.
  const isUnrelated = key !== 'spans' && items.length > 0 && items.every(({ kind }) => kind === 'unknown');
  return isUnrelated ? undefined : items;
}

/** Yields the items in `value`, which is at `path` in its record. The first of `FORMATS` that accepts an object reads it. */
export function* detectItems(value: Json, path: PropertyKey[] = []): Generator<DetectedItem> {
  if (Array.isArray(value)) {
    for (const format of FORMATS) {
      const items = format.readList?.(value, path);
      if (items) return yield* items;
    }
    if (value.some(isMessage)) yield createMessageListItem(value, path);
    else for (const [index, member] of value.entries()) yield* detectItems(member, [...path, index]);
    return;
  }
  if (!isObject(value)) return yield { path, kind: 'unknown' };
  const detectNested = (key: string) => detectNestedItems(value, path, key);
  for (const format of FORMATS) {
    const items = format.readRecord?.(value, path, detectNested);
    if (items) return yield* items;
  }
  if (isResponse(value) && !(value.role && value.type !== 'message')) return yield { path, kind: 'response' };
  if (isMessage(value)) return yield createMessageItem(value, path);

  const containerKeys = 'observations' in value ? ['observations'] : CONTAINER_KEYS;
  const containers = containerKeys.map(detectNested).filter((items) => items !== undefined);
  for (const items of containers) yield* items;
  if (containers.length === 0 && !isTelemetryOnly(value, path)) yield { path, kind: 'unknown' };
}
