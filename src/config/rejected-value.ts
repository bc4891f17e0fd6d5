import { isObject, stringifyJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';

const MAX_VALUE_LENGTH = 80;
/** Keys under which a user may paste a credential by mistake, or a URL that contains one. */
const SENSITIVE_KEYS = new Set<unknown>(['api-key-env', 'base-url']);

/**
 * Returns a rejected config value as an error message shows it. A scalar is quoted and truncated. A mapping or a list
 * may contain credentials, so it is described by its keys or its length, and so is a value of a sensitive `key`.
 */
export function formatRejectedValue(value: unknown, key?: PropertyKey): string {
  if (Array.isArray(value)) return `a list of length ${value.length}`;
  if (isObject(value)) {
    const keys = Object.keys(value).join(', ');
    return keys ? `a mapping with the keys {${truncateText(keys, MAX_VALUE_LENGTH)}}` : 'an empty mapping';
  }
  if (typeof value !== 'string') return String(value);
  if (SENSITIVE_KEYS.has(key) && !/^\$\{?[A-Z_\d]+\}?$|^(localhost|[\w-]+(\.[\w-]+)+):\d+(\/v\d)?\/?$|^$/.test(value))
    return `a string of length ${value.length}, not shown because it may contain a credential`;
  return stringifyJson(truncateText(value, MAX_VALUE_LENGTH));
}
