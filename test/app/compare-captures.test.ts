import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { applyHunks, diffTokenPairs, diffTokens } from '../../src/app/alignment/hunks.ts';
import { tokenizeText } from '../../src/app/alignment/tokens.ts';
import { compareCaptures } from '../../src/app/compare/compare-captures.ts';
import { NO_DIFFERENCE } from '../support/scripted-app.ts';

const POLICY =
  'You are the support agent of a shop. Refund at most 100 dollars, and confirm before you cancel a 30-day order.';

function createRequest({ system = POLICY, result = 'ok', ...settings }) {
  const calls = [{ name: 'get_order', arguments: '{}', response: result }];
  return {
    settings: { system, tools: [], model: 'gpt-4o', ...settings },
    messages: [
      { role: 'user', content: 'Hello' },
      { role: 'assistant', text: '', calls },
    ],
  };
}

/** Compares scenarios, each given as the request's fields in the recording, base, the candidate and base's second run. */
function compareScenarios(...scenarios) {
  const traces = scenarios.map(([recorded], index) => {
    const { settings, messages } = createRequest(recorded);
    return {
      id: `t${index}`,
      conversations: [[...messages, { role: 'assistant', text: 'Hi', calls: [], by: { setup: settings } }]],
    };
  });
  const createCapture = (runIndex) => ({
    requests: Object.fromEntries(
      scenarios.map((runs, index) => [`t${index}:2`, createRequest(runs[runIndex] ?? runs[1])]),
    ),
    unmatchedRequests: [],
  });
  return compareCaptures({ traces, base: [createCapture(1), createCapture(3)], candidate: createCapture(2) });
}

const comparePrompts = (...prompts) => compareScenarios(prompts.map((system) => ({ system })));
const compareResults = (...results) => compareScenarios(results.map((result) => ({ result })));

function getPrompts({ changedRequests }) {
  const { base, candidate } = changedRequests.get('t0:2');
  return [base.settings.system, candidate.settings.system];
}

test('hunks turn one text into the other', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.array(fc.nat(400), { maxLength: 600, size: 'max' }).map((words) => words.join(' ')),
  );
  const property = fc.property(text, text, (before, after) => {
    for (const diff of [diffTokens, diffTokenPairs])
      expect(applyHunks(tokenizeText(before), diff(tokenizeText(before), tokenizeText(after)))).toBe(after);
  });
  fc.assert(property, { seed: 13, numRuns: 60 });
});

describe('noise', () => {
  const timestamp = fc
    .integer({ min: 0, max: 300 * 86_400_000 })
    .map((offset) => new Date(Date.UTC(2027, 0) + offset).toISOString());
  const createValues = (value) => fc.uniqueArray(value, { minLength: 4, maxLength: 4 });
  const values = fc.oneof(
    ...[timestamp, fc.uuid(), fc.nat().map(String), fc.stringMatching(/^[A-Z0-9]{6}$/)].map(createValues),
  );

  test('is replaced by the recorded value, and hides no edit', () => {
    const property = fc.property(values, values, fc.nat(), (firstValues, secondValues, wordIndex) => {
      const prompts = firstValues.map(
        (value, index) => `Request ${value} follows. ${POLICY} Session: ${secondValues[index]}`,
      );
      expect(comparePrompts(...prompts)).toMatchObject(NO_DIFFERENCE);
      const words = POLICY.split(' ');
      const editPrompt = (prompt) => prompt.replace(POLICY, words.with(wordIndex % words.length, 'edited').join(' '));
      expect(getPrompts(comparePrompts(...prompts.with(2, editPrompt(prompts[2]))))).toEqual([
        prompts[0],
        editPrompt(prompts[0]),
      ]);
    });
    fc.assert(property, { seed: 13, numRuns: 200 });
  });

  test('is listed', () => {
    expect(comparePrompts('Seat 1A', 'Seat 2B', 'Seat 3C', 'Seat 4D').maskedValues).toEqual(['2B']);
  });

  test('is recognized where two runs drew the same value by chance', () => {
    const createRuns = (...seats) => seats.map((seat) => ({ result: `Your seat is ${seat}.` }));
    expect(compareScenarios(createRuns(1, 2, 3, 2), createRuns(4, 5, 6, 7))).toMatchObject(NO_DIFFERENCE);
  });

  test('does not include a constant beside it', () => {
    const results = ['1,25', '2,25', '3,2500', '4,25'].map((row) => `id,total\n${row}`);
    expect(compareResults(...results).changedRequests.size).toBe(1);
  });

  test('includes a long list of values, some of which recur in other rows', () => {
    const createRows = (offset) => JSON.stringify(Array.from({ length: 400 }, (_, index) => ({ id: offset + index })));
    expect(compareResults(...[1000, 1100, 1200, 1300].map(createRows))).toMatchObject(NO_DIFFERENCE);
  });

  test('includes the order of a set, a phrase of any length and a random parameter', () => {
    expect(comparePrompts('Tags: a, b, c', 'Tags: b, a, c', 'Tags: c, b, a', 'Tags: a, c, b')).toMatchObject(
      NO_DIFFERENCE,
    );
    expect(comparePrompts('In Rome now', 'In San Jose now', 'In Rio de Janeiro now', 'In Oslo now')).toMatchObject(
      NO_DIFFERENCE,
    );
    expect(compareScenarios([1, 2, 3, 4].map((seed) => ({ params: { seed } })))).toMatchObject(NO_DIFFERENCE);
  });

  test.each([
    ['another year', 'Now: 2020-01-08T10:00:02Z'],
    ['another format', 'Now: 08/01/2027'],
    ['a removed value', 'Now:'],
  ])('does not include %s', (_name, candidate) => {
    const comparison = comparePrompts(
      'Now: 2027-01-01T09:00:00Z',
      'Now: 2027-01-08T10:00:01Z',
      candidate,
      'Now: 2027-01-08T10:00:03Z',
    );
    expect(getPrompts(comparison)[1]).toBe(candidate);
  });

  test('does not include text that a PR adds beside it', () => {
    const comparison = comparePrompts('In Rome now', 'In San Jose now', 'In Paris never refund now', 'In Oslo now');
    expect(getPrompts(comparison)[1]).toContain('never refund');
  });
});

describe('on another day than the recording', () => {
  test.each([
    ['2026-12-31', '2027-01-08'],
    ['Thursday, December 31, 2026', 'Friday, January 8, 2027'],
    ['31st of December 2026, 11:59 PM', '8th of January 2027, 9:05 AM'],
    ['12/31/2026', '1/8/2027'],
    ['Thu Dec 31 2026', 'Fri Jan 08 2027'],
  ])('both arms get the recorded date %s', (recordedDate, today) => {
    const [recorded, base] = [recordedDate, today].map((date) => `Today is ${date}. ${POLICY}`);
    expect(comparePrompts(recorded, base, base)).toMatchObject(NO_DIFFERENCE);
    expect(getPrompts(comparePrompts(recorded, base, `${base} Be kind.`))).toEqual([recorded, `${recorded} Be kind.`]);
  });

  test('a moved date is the recorded one, and a reformatted date is the same day in both arms', () => {
    const [recorded, base] = ['2026-12-31', '2027-01-08'].map((date) => `Today is ${date}. ${POLICY}`);
    expect(getPrompts(comparePrompts(recorded, base, `${POLICY} Today is 2027-01-08.`))).toEqual([
      recorded,
      `${POLICY} Today is 2026-12-31.`,
    ]);
    const reformatted = `Today is January 8, 2027. ${POLICY}`;
    expect(getPrompts(comparePrompts(recorded, base, reformatted))).toEqual([base, reformatted]);
  });

  test('both arms get the recorded ids, although a seeded generator repeats its own', () => {
    const [recorded, base] = ['FLT-204, confirmation number is QXZTRB', 'FLT-91, confirmation number is LL0EZ6'];
    expect(comparePrompts(recorded, base, base)).toMatchObject(NO_DIFFERENCE);
    expect(getPrompts(comparePrompts(recorded, base, `Be kind. ${base}`))).toEqual([recorded, `Be kind. ${recorded}`]);
  });

  test('an edit of a constant date is a change', () => {
    const [base, candidate] = ['Offers end on 2027-03-01.', 'Offers end on 2027-04-01.'];
    expect(getPrompts(comparePrompts(base, base, candidate))).toEqual([base, candidate]);
  });
});

describe('tool results', () => {
  const getResults = ({ changedRequests }) =>
    Object.values(changedRequests.get('t0:2')).map(({ messages }) => messages[1].calls[0].response);

  test('are the recorded ones where the arms agree', () => {
    const comparison = compareScenarios([
      { result: 'delivered' },
      { result: 'Error' },
      { result: 'Error', model: 'gpt-5' },
    ]);
    expect(getResults(comparison)).toEqual(['delivered', 'delivered']);
  });

  test("are each arm's own where they differ", () => {
    expect(getResults(compareResults('total 25', 'total 25', 'total 2500'))).toEqual(['total 25', 'total 2500']);
  });
});

describe('base differs from the recording', () => {
  const ORDER = '{"status":"delivered","items":["lamp","desk"],"days_since_order":3}';

  test.each([
    ['an error', () => compareResults(ORDER, 'Error: connection refused')],
    ['an empty result', () => compareResults(ORDER, '[]')],
    ['a default value', () => compareResults(ORDER, ORDER.replace('delivered', 'unknown'))],
    ['a prompt that lacks most of its text', () => comparePrompts(POLICY, 'You are the support agent of a shop.')],
    ['a failure in the prompt', () => comparePrompts(`${POLICY} Tier: gold`, `${POLICY} Tier: unavailable`)],
    [
      "one default for each scenario's data",
      () =>
        compareScenarios(
          ...['gold', 'silver'].map((tier) => [
            { system: `${POLICY} Tier: ${tier}` },
            { system: `${POLICY} Tier: basic` },
          ]),
        ),
    ],
  ])('by a fallback: %s', (_name, compare) => {
    const { unreproduced, outdated } = compare();
    expect(unreproduced[0]).toEqual({
      decisionId: 't0:2',
      difference: expect.stringMatching(/base has .+ where the recording has /),
    });
    expect(outdated).toEqual([]);
  });

  test.each([
    ['a changed limit', { system: POLICY.replace('100', '500') }],
    ['a changed period', { system: POLICY.replace('30-day', '14-day') }],
    ['an instruction about errors', { system: `${POLICY} If a tool gives an error, say so.` }],
    ['another model', { model: 'gpt-5' }],
    ['a new tool', { tools: [{ name: 'refund', parameters: {} }] }],
    ['a new field in a result', { result: ORDER.replace('{', '{"currency":"EUR",') }],
    ['a new optional field in a result', { result: ORDER.replace('{', '{"coupon":null,') }],
  ])('by a merged edit: %s', (_name, fields) => {
    const base = { result: ORDER, ...fields };
    const comparison = compareScenarios([{ result: ORDER }, base, { ...base, params: { temperature: 1 } }]);
    expect(comparison).toMatchObject({ unreproduced: [], outdated: [{ decisionId: 't0:2' }] });
    expect(comparison.changedRequests.get('t0:2').base.settings).toEqual(createRequest(base).settings);
  });

  test('a PR that reverts a merged edit is a change', () => {
    const base = POLICY.replace('100', '500');
    expect(getPrompts(comparePrompts(POLICY, base, POLICY))).toEqual([base, POLICY]);
  });
});
