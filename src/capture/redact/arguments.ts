import { isObject, type Json, tryParseJson } from '../../util/json.ts';

export interface ArgumentValue {
  /** The nearest enclosing key. */
  key: string;
  value: string;
}

function flattenValue(value: Json, key: string): ArgumentValue[] {
  if (Array.isArray(value)) return value.flatMap((item) => flattenValue(item, key));
  if (isObject(value)) return Object.entries(value).flatMap(([name, member]) => flattenValue(member, name));
  return value === null || typeof value === 'boolean' ? [] : [{ key, value: String(value) }];
}

/** Lists the strings and numbers in a call's JSON arguments. */
export function listArgumentValues(json: string): ArgumentValue[] {
  return flattenValue(tryParseJson(json) ?? null, '');
}

/** Lists the top-level keys of a call's JSON arguments. */
export function listArgumentKeys(json: string): string[] {
  const value = tryParseJson(json);
  return isObject(value) ? Object.keys(value) : [];
}
