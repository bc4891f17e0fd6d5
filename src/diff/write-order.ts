import type { ToolCall } from '../trace/types.ts';
import { isObject, type Json, tryParseJson } from '../util/json.ts';
import { splitIdentifier } from './identifiers.ts';

/** The last word of an argument name whose value identifies a resource. */
const IDENTIFIER_NAME = /^(ids?|uuid|key|sku|number|path|file|filename|table|url|account|recipient|to)$/;
const MAX_PATH_DEPTH = 32;

interface WriteCall {
  call: ToolCall;
  /** The call's index in the sample. */
  actualIndex: number;
}

function listIdentifiers(value: Json | undefined, name = ''): { name: string; value: string }[] {
  if (Array.isArray(value)) return value.flatMap((item) => listIdentifiers(item, name));
  if (isObject(value)) return Object.entries(value).flatMap(([key, member]) => listIdentifiers(member, key));
  const isIdentifier = value !== null && IDENTIFIER_NAME.test(splitIdentifier(name).at(-1) ?? '');
  return isIdentifier ? [{ name, value: String(value).replace(/^\.\/|\/$/g, '') }] : [];
}

function listAncestors(path: string): string[] {
  return path
    .split('/', MAX_PATH_DEPTH)
    .slice(0, -1)
    .map((_, index, segments) => segments.slice(0, index + 1).join('/'));
}

/** Keeps, for each key, the write that comes last in the sample. */
function storeLatest(latest: Map<string, WriteCall>, keys: string[], write: WriteCall): void {
  for (const key of keys) if (write.actualIndex > (latest.get(key)?.actualIndex ?? -1)) latest.set(key, write);
}

/**
 * Returns the tool names of two dependent writes whose order changed, if there are any. `writes` is in the expected
 * order. Two writes are independent only where they have an identifier name in common, and no identifier value.
 */
export function findReorderedWrites(writes: WriteCall[]): string[] | undefined {
  if (writes.every(({ actualIndex }, index) => actualIndex > (writes[index - 1]?.actualIndex ?? -1))) return undefined;
  const byNames = new Map<string, WriteCall>();
  const byValue = new Map<string, WriteCall>();
  const byAncestor = new Map<string, WriteCall>();
  for (const write of writes) {
    const identifiers = listIdentifiers(tryParseJson(write.call.arguments));
    const names = new Set(identifiers.map(({ name }) => name));
    const values = identifiers.map(({ value }) => value);
    const ancestors = values.flatMap(listAncestors);
    const dependency = [
      ...[...byNames].flatMap(([key, other]) => (key.split('\n').some((name) => names.has(name)) ? [] : other)),
      ...[...values, ...ancestors].map((value) => byValue.get(value)),
      ...values.map((value) => byAncestor.get(value)),
    ].find((other) => other && other.actualIndex > write.actualIndex);
    if (dependency) return [dependency.call.name, write.call.name];
    storeLatest(byNames, [[...names].sort().join('\n')], write);
    storeLatest(byValue, values, write);
    storeLatest(byAncestor, ancestors, write);
  }
  return undefined;
}
