import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compareDecisions } from '../../src/diff/compare-decisions.ts';
import { createToolPolicyResolver } from '../../src/diff/tool-policy.ts';

const SEEDED = { seed: 7, numRuns: 300 };
const createSchema = (properties, rest = {}) => ({
  tools: [{ name: 'book', parameters: { type: 'object', properties, ...rest } }],
});
const createPolicy = (rules = {}, base = { tools: [] }, candidate = base) =>
  createToolPolicyResolver(rules, base, candidate, { tools: {}, arguments: {} });
const createCalls = (...list) => ({
  text: '',
  calls: list.map((args) => ({ name: 'book', arguments: typeof args === 'string' ? args : JSON.stringify(args) })),
});
const createReply = (text) => ({ text, calls: [] });
const getAnswer = (left, right, policy = createPolicy()) => compareDecisions(left, right, policy).kind;
const createRulePolicy = (path, rule) => createPolicy({ book: { arguments: { [path]: rule } } });

describe('arguments', () => {
  it.each([
    ['same', '{"a":1,"b":2}', '{ "b": 2.0, "a": 1e0 }'],
    ['same', '', '{}'],
    ['different', '{"a":null}', '{}'],
    ['different', '{"id":9007199254740993}', '{"id":9007199254740992}'],
    ['different', '{"id":"1"}', '{"id":1}'],
    ['different', '{"id":"ab1"}', '{"id":"AB1"}'],
    ['different', '{"reason":"duplicate"}', '{"reason":"fraud"}'],
    [
      'different',
      '{"address":"12 High Street, Flat 3, Old Town, North Side, York"}',
      '{"address":"12 High Street, Flat 4, Old Town, North Side, York"}',
    ],
    ['different', '{"a":[1,2]}', '{"a":[2,1]}'],
    ['different', '{"a":1}', '{"a":1'],
    ['different', '{"__proto__":1}', '{"__proto__":2}'],
    ['different', '{"query":"red shoes","page":1}', '{"query":"shoes in red","page":2}'],
    ['needs-judge', '{"query":"red shoes"}', '{"query":"shoes in red"}'],
    ['needs-judge', '{"summary":"客户要求退款并取消订单"}', '{"summary":"客户希望取消订单并退款"}'],
  ])('are %s: %s and %s', (expected, left, right) => {
    expect(getAnswer(createCalls(left), createCalls(right))).toBe(expected);
  });

  it('are exact where the schema has an enum, also behind a reference that the PR removes', () => {
    const base = createSchema(
      { reason: { anyOf: [{ $ref: '#/$defs/Reason' }, { type: 'null' }] } },
      { $defs: { Reason: { enum: ['too late', 'too dear'] } } },
    );
    const policy = createPolicy({}, base, createSchema({ reason: { type: 'string' } }));
    expect(getAnswer(createCalls({ reason: 'too late' }), createCalls({ reason: 'too dear' }), policy)).toBe(
      'different',
    );
  });

  it('may omit a default, unless the PR changes it', () => {
    const [economy, business] = ['economy', 'business'].map((value) => createSchema({ cabin: { default: value } }));
    expect(getAnswer(createCalls({ cabin: 'economy' }), createCalls({}), createPolicy({}, economy))).toBe('same');
    expect(getAnswer(createCalls({ cabin: 'business' }), createCalls({}), createPolicy({}, economy))).toBe('different');
    expect(getAnswer(createCalls({ cabin: 'economy' }), createCalls({}), createPolicy({}, economy, business))).toBe(
      'different',
    );
  });

  it.each([
    ['same', 'legs.seat', 'ignore', { legs: [{ seat: 1, to: 'A' }] }, { legs: [{ seat: 2, to: 'A' }] }],
    ['different', 'legs.seat', 'ignore', { legs: [{ seat: 1, to: 'A' }] }, { legs: [{ seat: 1, to: 'B' }] }],
    ['same', 'price', { tolerance: 0.2 }, { price: 0.1 }, { price: 0.3 }],
    ['different', 'price', { tolerance: 0.2 }, { price: 0.1 }, { price: 0.31 }],
    ['same', 'to', 'unordered', { to: [{ n: 1 }, { n: 2 }] }, { to: [{ n: 2 }, { n: 1 }] }],
    ['different', 'to', 'unordered', { to: [1, 1, 2] }, { to: [1, 2, 2] }],
    ['needs-judge', 'city', 'text', { city: 'NYC' }, { city: 'New York' }],
    ['different', 'query', 'exact', { query: 'red shoes' }, { query: 'shoes in red' }],
  ])('are %s with %s: %j', (expected, path, rule, left, right) => {
    expect(getAnswer(createCalls(left), createCalls(right), createRulePolicy(path, rule))).toBe(expected);
  });
});

describe('replies', () => {
  it.each([
    ['same', 'Done.\n', ' Done. '],
    ['same', '{"label":"spam","score":1}', '{"score": 1.0, "label": "spam"}'],
    ['different', '{"label":"spam"}', '{"label":"ham"}'],
    ['different', '{"label":"spam"}', '```json\n{"label":"spam"}\n```'],
    ['different', '{"label":"spam"}', 'It is spam.'],
    ['different', 'spam', 'ham'],
    ['needs-judge', '{"label":"spam","reason":"It sells pills"}', '{"label":"spam","reason":"An advert for pills"}'],
    ['needs-judge', 'You are eligible.', 'You are not eligible.'],
  ])('are %s: %j and %j', (expected, left, right) => {
    expect(getAnswer(createReply(left), createReply(right))).toBe(expected);
  });
});

describe('for any calls', () => {
  const args = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }), { maxKeys: 4 });
  const reverseKeys = (value) => {
    if (Array.isArray(value)) return value.map(reverseKeys);
    return value && typeof value === 'object'
      ? Object.fromEntries(
          Object.entries(value)
            .map(([k, v]) => [k, reverseKeys(v)])
            .reverse(),
        )
      : value;
  };

  it('the order of keys and of parallel lookups, and spacing, make no difference', () => {
    fc.assert(
      fc.property(fc.array(args, { minLength: 1, maxLength: 4 }), (list) => {
        const reformatted = createCalls(...list.map((item) => JSON.stringify(reverseKeys(item), null, 1)).reverse());
        expect(getAnswer(createCalls(...list), reformatted, createPolicy({ book: { lookup: true } }))).toBe('same');
      }),
      SEEDED,
    );
  });

  it('another id in any one of them is a difference', () => {
    fc.assert(
      fc.property(
        fc.array(args, { minLength: 1, maxLength: 4 }),
        fc.nat(),
        fc.bigInt({ min: 0n, max: 2n ** 70n }),
        (list, position, id) => {
          const createCallsWithId = (value) =>
            createCalls(
              ...list.map(
                (item, index) =>
                  `{"id":${index === position % list.length ? value : -1},"rest":${JSON.stringify(item)}}`,
              ),
            );
          expect(getAnswer(createCallsWithId(id), createCallsWithId(id + 1n))).toBe('different');
        },
      ),
      SEEDED,
    );
  });

  it('the comparison is symmetric', () => {
    fc.assert(
      fc.property(args, args, (left, right) => {
        expect(getAnswer(createCalls(left), createCalls({ ...left, ...right }))).toBe(
          getAnswer(createCalls({ ...left, ...right }), createCalls(left)),
        );
      }),
      SEEDED,
    );
  });
});
