import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { listInputDifferences, mergeRequests } from '../../src/cause/input-differences.ts';

const line = fc.constantFrom('Be brief.', 'Be very brief.', 'Refund in full.', 'Never refund twice.', '');
const tool = fc.record({ name: fc.constantFrom('a', 'b', 'c'), description: line, parameters: fc.constant({}) });
const request = fc.record({
  settings: fc.record({
    system: fc.array(line, { maxLength: 5 }).map((lines) => lines.join('\n')),
    tools: fc.uniqueArray(tool, { selector: ({ name }) => name }),
    model: fc.constantFrom('small', 'large'),
    params: fc.dictionary(fc.constantFrom('temperature', 'top_p'), fc.nat(2)),
  }),
  messages: fc.array(fc.record({ role: fc.constant('user'), content: line }), { maxLength: 2 }),
});

test("no difference gives base's request, and all of them give the candidate's", () => {
  const property = fc.property(request, request, (base, candidate) => {
    expect(mergeRequests({ base, candidate }, () => false)).toEqual(base);
    expect(mergeRequests({ base, candidate }, () => true)).toEqual(candidate);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("one edit is one difference, whatever each trace's own values", () => {
  const pairs = ['Ann', 'Bob'].map((name) => ({
    base: { settings: { system: `Greet ${name} by name, briefly.` }, messages: [] },
    candidate: { settings: { system: `Greet ${name} by name, warmly.` }, messages: [] },
  }));
  expect(listInputDifferences(pairs)).toMatchObject([{ part: 'prompt', after: 'Greet Ann by name, warmly.' }]);
});
