import { isObject, type Json, type JsonObject, stringifyJson, tryParseJson } from './json.ts';

/** A field of a log, which may be missing. */
export type JsonField = Json | undefined;

export function toObject(value: JsonField): JsonObject {
  return isObject(value) ? value : {};
}

/** Returns `value` as an array. Producers often write a one-element list as the element alone. */
export function toArray(value: JsonField): Json[] {
  if (Array.isArray(value)) return value;
  return value === undefined || value === null ? [] : [value];
}

export function toObjects(value: JsonField): JsonObject[] {
  return toArray(value).filter(isObject);
}

/** Returns a name or an id as a string, or undefined if `value` is empty or neither a string nor a number. */
export function toNonEmptyString(value: JsonField): string | undefined {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function getAtPath(value: JsonField, ...path: (string | number)[]): JsonField {
  let current = value;
  for (const key of path) current = typeof key === 'number' ? toArray(current)[key] : toObject(current)[key];
  return current ?? undefined;
}

/** Parses `value` repeatedly while it is a string that contains JSON. Other strings are returned unchanged. */
export function decodeNestedJson(value: JsonField): JsonField {
  const inner = typeof value === 'string' && /^\s*["[{]/.test(value) ? tryParseJson(value) : undefined;
  return inner === undefined ? value : decodeNestedJson(inner);
}

export function toText(value: JsonField): string {
  return typeof value === 'string' ? value : stringifyJson(value ?? null);
}

/** Returns a copy of `fields` without the undefined ones. */
export function omitUndefined<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}

/** Returns `table[key]`, ignoring inherited properties: `key` comes from a log, and may be `constructor`. */
export function getOwnEntry<T>(table: Record<string, T>, key: JsonField): T | undefined {
  return typeof key === 'string' && Object.hasOwn(table, key) ? table[key] : undefined;
}
