import type { ArgumentRule } from '../config/settings.ts';
import { isObject, type Json, type JsonObject, stringifyCanonicalJson } from '../util/json.ts';
import { getOwnEntry } from '../util/json-access.ts';
import { compareFreeText, splitWords } from './free-text.ts';
import { splitIdentifier } from './identifiers.ts';
import type { ToolPolicy } from './tool-policy.ts';

/** Two texts that only a judge can compare. */
export interface TextPair {
  /** The dotted path, without array indexes. Empty for a whole reply. */
  path: string;
  expected: string;
  actual: string;
  /** Set if the texts accompany these tool calls. Then only a fact or promise that `actual` adds is a difference. */
  besideCalls?: string;
}

export interface Mismatch {
  path: string;
  /** The two values at `path`. Undefined for an omitted one. */
  expected: Json | undefined;
  actual: Json | undefined;
  /** A rule under which the two values would be the same. */
  rule?: ArgumentRule;
}

export interface ValueDiff {
  mismatches: Mismatch[];
  texts: TextPair[];
}

interface SchemaLocation {
  path: string;
  schema?: JsonObject;
  newSchema?: JsonObject;
  /** Either arm's schema lists the property as required. */
  isRequired?: boolean;
}

const PROSE_NAMES = new Set(
  (
    'query q question prompt summary thought thoughts reason reasoning rationale explanation justification message body ' +
    'text content description comment note notes subject title answer response reply feedback instructions input task'
  ).split(' '),
);
const EXACT_NAMES = new Set(
  'id ids code command cmd sql script path url name address label status type date'.split(' '),
);

function countWords(text: string): number {
  return splitWords(text).length;
}

/** Returns whether the values are free text. The default is false, since an exact comparison never passes a wrong id. */
function isProse(expected: string, actual: string, { path, schema }: SchemaLocation): boolean {
  if (schema && ['enum', 'const', 'format', 'pattern'].some((key) => key in schema)) return false;
  const name = splitIdentifier(path).at(-1) ?? '';
  if (EXACT_NAMES.has(name)) return false;
  if (PROSE_NAMES.has(name)) return [expected, actual].some((text) => countWords(text) > 1);
  return Math.min(countWords(expected), countWords(actual)) >= 8;
}

/** Returns `schema` with its `$ref`, or the `anyOf` that generators write for a nullable field, resolved. */
export function resolveSchema(
  schema: Json | undefined,
  root: JsonObject | undefined,
  depth = 0,
): JsonObject | undefined {
  if (!isObject(schema) || depth > 8) return undefined;
  const { $ref, anyOf = schema.oneOf ?? schema.allOf, ...rest } = schema;
  let inner: Json | undefined;
  if (typeof $ref === 'string') {
    const keys = $ref.split('/').slice(1);
    inner = keys.reduce<Json | undefined>(
      (parent, key) => (isObject(parent) ? getOwnEntry(parent, key) : undefined),
      root,
    );
  } else if (Array.isArray(anyOf)) {
    inner = anyOf.find((option) => isObject(option) && option.type !== 'null');
  }
  return inner === undefined ? schema : { ...resolveSchema(inner, root, depth + 1), ...rest };
}

function sortCanonically(list: Json[]): Json[] {
  const keyed = list.map((value) => ({ value, key: stringifyCanonicalJson(value) }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ value }) => value);
}

/**
 * Returns the value that an omitted argument stands for: the default on which both arms agree, or null for a required
 * property, since strict schemas have no other way to omit one. Elsewhere null is a value, which may clear a field.
 */
function getImplicitValue({ schema, newSchema = schema, isRequired }: SchemaLocation): Json | undefined {
  if (stringifyCanonicalJson(schema?.default) !== stringifyCanonicalJson(newSchema?.default)) return undefined;
  return schema?.default ?? (isRequired || schema?.default === null || newSchema?.default === null ? null : undefined);
}

function suggestRule(expected: Json | undefined, actual: Json | undefined): ArgumentRule | undefined {
  if (typeof expected === 'number' && typeof actual === 'number') {
    const delta = Math.abs(expected - actual);
    // An integer may be an id or a count, for which a tolerance is unsafe.
    const isFractional = !Number.isInteger(expected) || !Number.isInteger(actual);
    return isFractional && delta <= 0.05 * Math.abs(expected)
      ? { tolerance: Number(delta.toPrecision(10)) }
      : undefined;
  }
  if (typeof expected === 'string' && typeof actual === 'string') {
    return Math.max(countWords(expected), countWords(actual)) > 2 ? 'text' : undefined;
  }
  return undefined;
}

/** Compares a call's arguments, or structured output, under the tool's schema and rules. */
export function compareValues(expectedRoot: Json, actualRoot: Json, policy: ToolPolicy): ValueDiff {
  const diff: ValueDiff = { mismatches: [], texts: [] };
  const getChildLocation = (
    location: SchemaLocation,
    path: string,
    selectSchema: (schema: JsonObject) => Json | undefined,
  ): SchemaLocation => ({
    path,
    schema: resolveSchema(location.schema && selectSchema(location.schema), policy.schema),
    newSchema: resolveSchema(location.newSchema && selectSchema(location.newSchema), policy.newSchema),
  });

  function walkLists(expected: Json[], actual: Json[], location: SchemaLocation, rule: ArgumentRule | undefined): void {
    const { path } = location;
    const [left, right] =
      rule === 'unordered' || location.schema?.uniqueItems
        ? [sortCanonically(expected), sortCanonically(actual)]
        : [expected, actual];
    if (stringifyCanonicalJson(left) === stringifyCanonicalJson(right)) return;
    if (left.length !== right.length) diff.mismatches.push({ path, expected, actual });
    else if (stringifyCanonicalJson(sortCanonically(left)) === stringifyCanonicalJson(sortCanonically(right)))
      diff.mismatches.push({ path, expected, actual, rule: 'unordered' });
    else {
      const item = getChildLocation(location, path, (schema) => schema.items);
      for (const [index, value] of left.entries())
        walkValues(value, right[index], item, rule === 'unordered' ? undefined : rule);
    }
  }

  /** A rule on an object or an array also applies to its members, as `inheritedRule`. */
  function walkValues(
    expectedInput: Json | undefined,
    actualInput: Json | undefined,
    location: SchemaLocation,
    inheritedRule?: ArgumentRule,
  ): void {
    const { path } = location;
    const rule = policy.getRule(path) ?? inheritedRule;
    const expected = expectedInput === undefined ? getImplicitValue(location) : expectedInput;
    const actual = actualInput === undefined ? getImplicitValue(location) : actualInput;
    if (rule === 'ignore' || expected === actual) return;
    if (isObject(expected) && isObject(actual)) {
      for (const key of new Set([...Object.keys(expected), ...Object.keys(actual)])) {
        const inner = getChildLocation(location, path ? `${path}.${key}` : key, ({ properties }) =>
          isObject(properties) ? getOwnEntry(properties, key) : undefined,
        );
        inner.isRequired = [location.schema, location.newSchema].some(
          (schema) => Array.isArray(schema?.required) && schema.required.includes(key),
        );
        walkValues(
          getOwnEntry(expected, key),
          getOwnEntry(actual, key),
          inner,
          rule === 'unordered' ? undefined : rule,
        );
      }
    } else if (Array.isArray(expected) && Array.isArray(actual)) {
      walkLists(expected, actual, location, rule);
    } else if (
      typeof expected === 'string' &&
      typeof actual === 'string' &&
      rule !== 'exact' &&
      (rule === 'text' || isProse(expected, actual, location))
    ) {
      const equivalence = compareFreeText(expected, actual);
      if (equivalence === 'different') diff.mismatches.push({ path, expected, actual });
      else if (equivalence === 'needs-judge') diff.texts.push({ path, expected, actual });
    } else if (typeof expected === 'number' && typeof actual === 'number' && typeof rule === 'object') {
      // `toPrecision` removes floating-point error, which could exceed the tolerance.
      if (Number(Math.abs(expected - actual).toPrecision(10)) > rule.tolerance)
        diff.mismatches.push({ path, expected, actual });
    } else {
      const isOmitted = expectedInput === undefined || actualInput === undefined;
      const suggestedRule = isOmitted ? 'ignore' : suggestRule(expected, actual);
      diff.mismatches.push({
        path,
        expected: expectedInput,
        actual: actualInput,
        rule: rule ? undefined : suggestedRule,
      });
    }
  }

  walkValues(
    expectedRoot,
    actualRoot,
    getChildLocation({ path: '', ...policy }, '', (schema) => schema),
  );
  return diff;
}
