import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compareDecisions } from '../../src/diff/compare-decisions.ts';
import { formatChangeTitle } from '../../src/diff/differences.ts';
import { createToolPolicyResolver } from '../../src/diff/tool-policy.ts';
import { formatValueChange } from '../../src/diff/value-change.ts';

const policy = createToolPolicyResolver({}, { tools: [] }, { tools: [] }, { tools: {}, arguments: {} });
const createTransfer = (json) => ({ text: '', calls: [{ name: 'transfer', arguments: json }] });
const getDifference = (expected, actual) => {
  const { difference, questions } = compareDecisions(expected, actual, policy);
  return difference ?? questions[0].differenceIfUnequal;
};
const compareArguments = (expected, actual) => getDifference(createTransfer(expected), createTransfer(actual));

it.each([
  [[2, 2], ['desk', 'desk'], 'changed from `1` to `2` (agent `desk`)'],
  [[2, 3], ['desk', 'billing'], 'changed, for example from `1` to `2` (agents `billing` and `desk`)'],
])('names the agents in the title of a change to the amounts %j', (amounts, agentNames, expected) => {
  const differences = amounts.map((amount) => compareArguments('{"amount":1}', `{"amount":${amount}}`));
  expect(formatChangeTitle(differences, agentNames)).toBe(`\`transfer\`: \`amount\` ${expected}`);
});

describe('the title of a changed value', () => {
  it.each([
    ['{"team":"security"}', '{"team":"support"}', '`team` changed from `"security"` to `"support"`'],
    ['{"id":"1"}', '{"id":1}', '`id` changed from `"1"` to `1`'],
    ['{"id":9007199254740993}', '{"id":2}', '`id` changed from `9007199254740993` to `2`'],
    ['{}', '{"team":null}', '`team` changed from (omitted) to `null`'],
    ['{"to":[1,2]}', '{"to":[2,1]}', '`to` changed from `[1,2]` to `[2,1]`'],
    ['{"legs":[{"seat":1},{"seat":2}]}', '{"legs":[{"seat":1},{"seat":3}]}', '`legs.seat` changed from `2` to `3`'],
    ['{"a":1,"b":1}', '{"a":2,"b":2}', '`a` changed from `1` to `2`, and `b` changed too'],
    ['{"query":"red shoes"}', '{"query":"blue hats"}', '`query` changed from `"red shoes"` to `"blue hats"`'],
    ['[1]', '2', 'arguments changed from `[1]` to `2`'],
  ])('names the tool, the argument and both values of %s and %s', (expected, actual, title) => {
    expect(compareArguments(expected, actual).title).toBe(`\`transfer\`: ${title}`);
  });

  it.each([
    ['spam', 'ham', 'Reply changed from `"spam"` to `"ham"`'],
    ['{"label":"spam"}', '{"label":"ham"}', 'Reply field `label` changed from `"spam"` to `"ham"`'],
  ])('names both values of the replies %s and %s', (expected, actual, title) => {
    expect(getDifference({ text: expected, calls: [] }, { text: actual, calls: [] }).title).toBe(title);
  });

  it('gives one pair as an example for a group, whose name contains no value', () => {
    expect(compareArguments('{"amount":1}', '{"amount":2}')).toMatchObject({
      group: '["values",["transfer"],["amount"]]',
      broadTitle: '`transfer`: `amount` changed, for example from `1` to `2`',
    });
  });

  it('shows any two unequal strings as two short, unequal code spans on one line', () => {
    const text = fc.string({ unit: fc.constantFrom('a', ' ', '`', '\n', '\u200b', '\u00a0', '😀'), maxLength: 60 });
    fc.assert(
      fc.property(text, text, text, (prefix, expected, actual) => {
        fc.pre(expected !== actual);
        const title = formatValueChange(prefix + expected, prefix + actual);
        const [, before, after] = /^from `([^`\n]{1,41})` to `([^`\n]{1,41})`$/.exec(title);
        expect(before.replace(/\s+/g, ' ')).not.toBe(after.replace(/\s+/g, ' '));
        expect(title.isWellFormed()).toBe(true);
      }),
      { seed: 7, numRuns: 300 },
    );
  });
});
