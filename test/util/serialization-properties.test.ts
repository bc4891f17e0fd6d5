import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { maskLongIntegers, unmaskLongIntegers } from '../../src/model/providers/long-integers.ts';
import { computeTraceId, encodeTrace } from '../../src/trace/codec.ts';
import { openSuiteLayer, readSuite } from '../../src/trace/suite-reader.ts';
import { UserError } from '../../src/util/errors.ts';
import { MAX_JSON_DEPTH, parseJson, stringifyCanonicalJson, stringifyJson, tryParseJson } from '../../src/util/json.ts';

const assertProperty = (numRuns, ...parts) => fc.assert(fc.property(...parts), { seed: 8, numRuns });

const SPECIAL_STRINGS = [
  '"',
  '\\',
  '\n',
  '\r\n',
  '[',
  '{',
  ':12345678901234567890',
  '\u2028',
  '\ud800',
  '😀',
  '\0',
  'word ',
];
const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...SPECIAL_STRINGS) }));
const key = fc.oneof(text, fc.constantFrom('__proto__', 'constructor', 'toJSON', 'isLosslessNumber', 'format'));
const longInteger = fc.bigInt(2n ** 53n, 10n ** 40n).chain((n) => fc.constantFrom(n, -n));
const number = fc.double({ min: -1e15, max: 1e15, noNaN: true }).map((n) => n + 0);
const { json, object } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, longInteger, number, fc.constantFrom(null, true)),
    tie('array'),
    tie('object'),
  ),
  array: fc.array(tie('json'), { maxLength: 4 }),
  object: fc.array(fc.tuple(key, tie('json')), { maxLength: 4 }).map(Object.fromEntries),
}));

/** Generates a function that truncates a text, or replaces a range of it. */
const corruption = fc
  .tuple(
    fc.nat(),
    fc.constantFrom(0, 1, 5, 40, Infinity),
    fc.constantFrom('', '0', 'null', '}', ',', '<<<<<<< HEAD\n', ...SPECIAL_STRINGS),
  )
  .map(([position, length, insert]) => (original) => {
    const offset = position % original.length;
    return original.slice(0, offset) + insert + original.slice(offset + length);
  });

/** Returns the line number of the `UserError` that `read` throws, if any. */
function getErrorLine(read) {
  try {
    read();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    expect(error.location).toMatch(/\.json:[1-9]\d*$/);
    return Number(error.location.split(':').at(-1));
  }
}

describe('JSON', () => {
  it('round-trips, also with long integers masked for the SDK', () => {
    assertProperty(1000, json, fc.constantFrom(undefined, '\t'), (value, indent) => {
      const written = stringifyJson(value, indent);
      expect(stringifyCanonicalJson(parseJson(written, 'a.json'))).toBe(stringifyCanonicalJson(value));
      expect(unmaskLongIntegers(JSON.stringify(JSON.parse(maskLongIntegers(written)), null, indent))).toBe(written);
    });
  });

  it('is rejected exactly when the built-in parser rejects it, and not before the corrupted line', () => {
    assertProperty(2000, json, corruption, (value, corrupt) => {
      const original = stringifyJson(value, 1);
      const corrupted = corrupt(original);
      const line = getErrorLine(() => parseJson(corrupted, 'a.json'));
      expect(tryParseJson(corrupted) === undefined).toBe(line !== undefined);
      if (line === undefined) return void JSON.parse(corrupted);
      expect(() => JSON.parse(corrupted)).toThrow();
      const [before, after] = [original.split('\n'), corrupted.split('\n')];
      expect(line).toBeGreaterThan(after.findIndex((each, n) => each !== before[n]));
      expect(line).toBeLessThanOrEqual(after.length);
    });
  });

  it.each(['563435661307991.', '123456789e', '123456789.1.2', '-123456789-'])(
    'reports the line of the number %s',
    (token) => {
      expect(getErrorLine(() => parseJson(`[\n [],\n ${token}\n]`, 'a.json'))).toBe(3);
    },
  );

  it.each([
    ['9007199254740991', 9007199254740991],
    ['9007199254740993', 9007199254740993n],
    ['-9007199254740993', -9007199254740993n],
    ['9007199254740993.5', 9007199254740994],
    ['9007199254740993e1', Number('9007199254740993e1')],
    ['9'.repeat(400), 10n ** 400n - 1n],
  ])('parses a number as a bigint only if it is an unsafe integer: %#', (token, expected) => {
    expect(parseJson(token, 'a.json')).toBe(expected);
    expect(parseJson(`{"a": 1, "a": ${token}, "b": "${token}"}`, 'a.json')).toEqual({ a: expected, b: token });
  });

  it('may be nested up to the limit, which brackets in strings do not count towards', () => {
    const buildNestedJson = (depth) => `${'[\n'.repeat(depth)}"\\"[[["${']'.repeat(depth)}`;
    expect(getErrorLine(() => parseJson(buildNestedJson(MAX_JSON_DEPTH), 'a.json'))).toBeUndefined();
    expect(getErrorLine(() => parseJson(buildNestedJson(MAX_JSON_DEPTH + 1), 'a.json'))).toBe(MAX_JSON_DEPTH + 1);
  });
});

describe('a stored trace', () => {
  const shortArray = (item) => fc.array(item, { maxLength: 3 });
  const partialRecord = (fields, ...requiredKeys) => fc.record(fields, { requiredKeys });
  const file = partialRecord(
    { type: fc.constant('file'), mediaType: text, data: text, url: text },
    'type',
    'mediaType',
  );
  const content = fc.oneof(text, shortArray(fc.oneof(fc.record({ type: fc.constant('text'), text }), file)));
  const tools = shortArray(partialRecord({ name: text, description: text, parameters: object }, 'name', 'parameters'));
  const setup = partialRecord({ system: text, tools, model: text, params: object });
  const by = partialRecord(
    { setup, servedModel: text, binding: partialRecord({ agent: text, vars: object }, 'agent') },
    'setup',
  );
  const calls = shortArray(
    partialRecord(
      { name: text, arguments: text, response: content, isError: fc.boolean() },
      'name',
      'arguments',
      'response',
    ),
  );
  const message = fc.oneof(
    fc.record({ role: fc.constantFrom('user', 'system'), content }),
    partialRecord(
      { role: fc.constant('assistant'), text, calls, ending: fc.constant('cut-off'), by },
      'role',
      'text',
      'calls',
    ),
  );
  const runs = fc.record({
    captured: fc.record({ from: text, at: text }),
    metadata: object,
    conversations: shortArray(shortArray(message)),
  });

  function readTraces(files) {
    const readAll = (paths) => paths.map((path) => ({ file: path, text: Buffer.from(files.get(path)).toString() }));
    return readSuite(openSuiteLayer({ list: () => [...files.keys()], readAll }, '.')).traces;
  }

  it('round-trips under the same id, also with CRLF', () => {
    assertProperty(300, runs, fc.constantFrom('\n', '\r\n'), (run, lineEnd) => {
      const id = computeTraceId(run);
      const [trace] = readTraces(
        new Map(Array.from(encodeTrace(run, id), ([path, each]) => [path, each.replaceAll('\n', lineEnd)])),
      );
      expect(stringifyCanonicalJson(trace)).toBe(stringifyCanonicalJson({ ...run, id }));
      expect(computeTraceId(trace)).toBe(id);
    });
  });

  it('is read or rejected with a line number, however its text or its values are corrupted', () => {
    const valueReplacement = fc.tuple(fc.nat(), json).map(([position, value]) => (original) => {
      const values = [...original.matchAll(/(?<=": )[^[{\n]+?(?=,?$)/gm)];
      const { 0: oldValue, index } = values[position % values.length];
      return original.slice(0, index) + stringifyJson(value) + original.slice(index + oldValue.length);
    });
    let errorCount = 0;
    assertProperty(600, runs, fc.nat(), fc.oneof(corruption, valueReplacement), (run, fileIndex, corrupt) => {
      const files = encodeTrace(run, 'a');
      const path = [...files.keys()][fileIndex % files.size];
      files.set(path, corrupt(files.get(path)));
      if (getErrorLine(() => readTraces(files))) errorCount++;
    });
    expect(errorCount).toBeGreaterThan(300);
  });
});
