import { type JsonField, toNonEmptyString } from '../util/json-access.ts';

/**
 * Returns fractional milliseconds since the epoch. `value` is a date (UTC if it has no offset), or an epoch time in
 * seconds, milliseconds, microseconds or nanoseconds.
 */
export function parseTimestamp(value: JsonField): number | undefined {
  // OpenTelemetry's JavaScript SDK writes [seconds, nanoseconds].
  const text = Array.isArray(value) ? String(Number(value[0]) + Number(value[1]) / 1e9) : toNonEmptyString(value);
  if (!text) return undefined;
  const date = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)? ?(Z|[+-]\d\d:?\d\d)?/.exec(text);
  const epochCount = Number(text);
  const candidatesMs = date
    ? [Date.parse(`${date[1]}T${date[2]}${date[4] ?? 'Z'}`) + Number(date[3] ?? 0) * 1000]
    : [epochCount * 1e3, epochCount, epochCount / 1e3, epochCount / 1e6];
  return candidatesMs.find((timeMs) => timeMs > 0 && timeMs < 1e14);
}

export function formatIsoTime(timeMs: number | undefined): string | undefined {
  return timeMs === undefined ? undefined : new Date(Math.round(timeMs)).toISOString();
}
