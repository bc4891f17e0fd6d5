import { isObject, type Json } from '../util/json.ts';

/** Returns every scalar and empty container in `value` by its path, such as `flights[0].date`. */
export function flattenLeaves(value: Json, path = '', leaves = new Map<string, Json>()): Map<string, Json> {
  if (Array.isArray(value) && value.length > 0) {
    for (const [index, item] of value.entries()) flattenLeaves(item, `${path}[${index}]`, leaves);
  } else if (isObject(value) && Object.keys(value).length > 0) {
    for (const [key, item] of Object.entries(value)) {
      flattenLeaves(
        item,
        /^[\w-]+$/.test(key) ? `${path && `${path}.`}${key}` : `${path}[${JSON.stringify(key)}]`,
        leaves,
      );
    }
  } else if (path) leaves.set(path, value);
  return leaves;
}
