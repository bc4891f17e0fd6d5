import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { getAtPath, type JsonField, toObject } from '../../util/json-access.ts';

const MAX_SEGMENT_COUNT = 16;

/** Converts `{"a.0.b": 1}` to `{a: {0: {b: 1}}}`. The objects have no prototype, so `__proto__` is an ordinary key. */
export function nestAttributes(attributes: JsonField): JsonObject {
  const root: JsonObject = Object.create(null);
  for (const [key, value] of Object.entries(toObject(attributes))) {
    const path = key.split('.', MAX_SEGMENT_COUNT);
    const leaf = path.pop() as string;
    let node = root;
    for (const segment of path) {
      const child = node[segment];
      const isOwn = isObject(child) && Object.getPrototypeOf(child) === null;
      node[segment] = isOwn ? child : Object.assign(Object.create(null), toObject(child));
      node = node[segment] as JsonObject;
    }
    node[leaf] ??= value;
  }
  return root;
}

/** Returns the items of a list that is stored as indexed attributes, or as an array that the exporter rebuilt. */
export function readIndexedList(value: JsonField): JsonObject[] {
  const entries: [string, Json][] = typeof value === 'object' && value ? Object.entries(value) : [];
  return entries.filter(([key]) => /^\d+$/.test(key)).map(([, item]) => nestAttributes(item));
}

/** Returns the attribute with the dotted `name`, whether the exporter wrote it flat or nested. */
export type AttributeReader = (name: string) => JsonField;

export function createAttributeReader(attributes: JsonObject): AttributeReader {
  const tree = nestAttributes(attributes);
  return (name) => attributes[name] ?? getAtPath(tree, ...name.split('.'));
}

/** Returns the fields of `record` whose names start with `prefix`, without that prefix. */
export function listPrefixedFields(record: JsonObject, prefix: string): JsonObject {
  const entries = Object.entries(record).filter(([key]) => key.startsWith(prefix));
  return Object.fromEntries(entries.map(([key, value]) => [key.slice(prefix.length), value]));
}
