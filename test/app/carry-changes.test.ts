import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { carryChanges } from '../../src/app/carry/carry-changes.ts';
import { listRecordedCalls } from '../../src/trace/types.ts';

const TEMPLATE =
  'You are the support agent of a shop.\nThe customer is {name} and has the tier {tier} today.\nConfirm before you cancel an order, and refund at most 100 dollars.';
const SCENARIO = { name: 'Test User', tier: 'gold' };
const PRODUCTION = { name: 'Bado Kelu Mira', tier: 'silver' };
const renderPrompt = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const createTool = (name, description = `Runs ${name}.`) => ({ name, description, parameters: { type: 'object' } });
const SETTINGS = {
  tools: [createTool('get_order'), createTool('refund')],
  model: 'gpt-4o',
  params: { temperature: 0 },
  dialect: 'openai-chat',
};
const BASE = { ...SETTINGS, system: renderPrompt(TEMPLATE, SCENARIO) };
const RECORDED = { ...SETTINGS, system: renderPrompt(TEMPLATE, PRODUCTION) };
const HISTORY = [{ role: 'user', content: 'Hello' }];

const createPair = (edit, base = BASE) => ({
  base: { settings: base, messages: [] },
  candidate: { settings: { ...base, ...edit }, messages: [] },
});

function carryPairs(pairs, setup = RECORDED, history = HISTORY) {
  const [recordedCall] = listRecordedCalls({
    conversations: [[...history, { role: 'assistant', text: 'Hi', calls: [], by: { setup } }]],
  });
  return carryChanges(pairs, recordedCall);
}

const carryTemplate = (template, values = PRODUCTION) =>
  carryPairs([createPair({ system: renderPrompt(template, SCENARIO) })], {
    ...SETTINGS,
    system: renderPrompt(TEMPLATE, values),
  });

test('a wording edit gives the edited template with the production values, or a conflict', () => {
  const words = TEMPLATE.split(' ');
  const phrase = fc.array(fc.constantFrom('never', 'always', 'the', 'order', 'kindly', '500'), { maxLength: 3 });
  const value = fc
    .array(fc.constantFrom('Bado', 'Kelu', 'silver', '42', 'the', 'is'), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join(' '));
  let mergeCount = 0;
  const property = fc.property(
    fc.nat(words.length - 1),
    fc.nat(2),
    phrase,
    value,
    value,
    (index, count, inserted, name, tier) => {
      const template = words.toSpliced(index, count, ...inserted).join(' ');
      fc.pre(template !== TEMPLATE && template.includes('{name}') && template.includes('{tier}'));
      const result = carryTemplate(template, { name, tier });
      if (result.conflict) return;
      mergeCount++;
      expect(result.candidate.settings.system).toBe(renderPrompt(template, { name, tier }));
    },
  );
  fc.assert(property, { seed: 13, numRuns: 500 });
  expect(mergeCount).toBeGreaterThan(425);
});

test.each([
  ['repeats a variable', `${TEMPLATE} Greet {name}.`],
  ['repeats a lower-case variable', `${TEMPLATE} Mention {tier}.`],
  ['removes a variable', TEMPLATE.replace(' and has the tier {tier}', '')],
])('an edit that %s is a conflict', (_name, template) => {
  expect(carryTemplate(template)).toEqual({ conflict: expect.stringContaining('in the system prompt') });
});

test('tools, model, parameters and response format are carried, and what only the trace has is kept', () => {
  const edit = { model: 'gpt-5', params: { temperature: 1 }, responseFormat: { schema: { type: 'object' } } };
  const tools = [createTool('get_order', 'Finds an order.'), createTool('cancel')];
  const recorded = {
    ...RECORDED,
    model: 'gpt-4o-2024-08-06',
    params: { temperature: 0, seed: 7 },
    tools: [...SETTINGS.tools, createTool('escalate')],
  };
  expect(carryPairs([createPair({ ...edit, tools })], recorded)).toEqual({
    base: { settings: recorded, messages: HISTORY },
    candidate: {
      settings: {
        ...recorded,
        ...edit,
        params: { temperature: 1, seed: 7 },
        tools: [tools[0], createTool('escalate'), tools[1]],
      },
      messages: HISTORY,
    },
  });
});

test('a field that the log omits is taken from base', () => {
  const { base, candidate } = carryPairs([createPair({ params: { temperature: 1 } })], { system: RECORDED.system });
  expect([base.settings, candidate.settings]).toEqual([RECORDED, { ...RECORDED, params: { temperature: 1 } }]);
});

test.each([
  [{ model: 'gpt-5' }, { model: 'o3' }],
  [{ params: { temperature: 1 } }, { params: { temperature: 0.5 } }],
])('%j conflicts with a trace that has %j', (edit, fields) => {
  expect(carryPairs([createPair(edit)], { ...RECORDED, ...fields })).toHaveProperty('conflict');
});

test('edits that differ between scenarios are a conflict', () => {
  const pairs = ['Be kind.', 'Be brief.'].map((line) => createPair({ system: `${BASE.system} ${line}` }));
  expect(carryPairs(pairs)).toHaveProperty('conflict');
});

test("another agent's edit is not carried", () => {
  const guardrail = { ...SETTINGS, tools: [], system: 'Determine if the message is related to the shop.' };
  const guardrailPair = createPair({ model: 'gpt-5' }, guardrail);
  expect(carryPairs([guardrailPair])).toBeUndefined();
  expect(carryPairs([createPair({ model: 'gpt-5' }, { ...SETTINGS, system: guardrail.system })])).toBeUndefined();
  expect(carryPairs([guardrailPair, createPair({ model: 'o3' })]).candidate.settings.model).toBe('o3');
});

test('an edit of a template in a user message is carried to the messages that were rendered from it', () => {
  const createRequest = (template) => ({
    settings: SETTINGS,
    messages: [{ role: 'user', content: renderPrompt(template, SCENARIO) }],
  });
  const editedTemplate = TEMPLATE.replace('100', '500');
  const pairs = [{ base: createRequest(TEMPLATE), candidate: createRequest(editedTemplate) }];
  const history = [{ role: 'user', content: renderPrompt(TEMPLATE, PRODUCTION) }, ...HISTORY];
  expect(carryPairs(pairs, {}, history).candidate).toEqual({
    settings: SETTINGS,
    messages: [{ role: 'user', content: renderPrompt(editedTemplate, PRODUCTION) }, ...HISTORY],
  });
  expect(carryPairs(pairs, SETTINGS)).toBeUndefined();
});
