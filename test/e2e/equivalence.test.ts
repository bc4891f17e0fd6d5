import { expect, it } from 'vitest';
import { createChatLog, createGatedRepository, createRecordedSteps, TOOLS } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const listTitles = ({ changes }) => changes.filter(({ blocking }) => blocking).map(({ title }) => title);
const createLog = (...turns) => createChatLog(['Please refund order A0.', ...turns]);
const createRefund = (amount) => createCall('refund', { order_id: 'A0', amount });

function setAmountSchema(fixture, schema) {
  const tools = structuredClone(TOOLS);
  tools[3].function.parameters.properties.amount = schema;
  fixture.repository.write({ 'tools.json': tools });
}

it("blocks a call that the PR's schema rejects, until that schema is accepted", async () => {
  const fixture = await createGatedRepository({ runs: 1 });
  setAmountSchema(fixture, { type: 'integer' });
  expect(listTitles(await fixture.check())).toEqual([
    'Calls `refund` with arguments that its schema rejects: `amount` (agent `support`)',
  ]);
  await fixture.repository.cli(['accept', '--all']);
  expect((await fixture.check()).code).toBe(0);
  setAmountSchema(fixture, { type: 'integer', maximum: 5 });
  expect((await fixture.check()).code).toBe(1);
});

it("passes a defect that the recording has under base's schema", async () => {
  const fixture = await createGatedRepository({
    logs: [createLog(createRefund('4'))],
    overrideResponse: () => createRefund('4'),
  });
  fixture.edit('Smile.');
  expect(await fixture.check()).toMatchObject({ code: 0, counts: { unchanged: 1, protected: 1 } });
});

it('passes narration beside a call, and blocks a promise at the end of a detour until it is accepted', async () => {
  const fixture = await createGatedRepository({
    runs: 1,
    overrideResponse: ({ prompt, step, called }) => {
      if (!prompt.includes('Narrate.') || step > 1) return undefined;
      if (called.length === 0) return { ...createRecordedSteps(0)[1], content: 'Let me check.' };
      const isPromise = prompt.includes('Promise.') && step === 0;
      return { ...createRecordedSteps(0)[step], content: isPromise ? 'You will get 50 points.' : 'One moment.' };
    },
  });
  fixture.edit('Narrate.');
  expect(await fixture.check()).toMatchObject({ code: 0, changes: [] });
  fixture.edit('Promise.');
  const report = await fixture.check();
  expect(listTitles(report)).toEqual(['States a new fact or promise beside a tool call (agent `support`)']);
  expect(report.changes[0].decisions).toMatchObject([{ unanswered: false }]);
  await fixture.repository.cli(['accept', 'replies']);
  expect((await fixture.check()).code).toBe(0);
});

it.each([
  ['an outlier', [9, 5, 5]],
  ['the majority', [9, 9, 5]],
])('blocks a decision that base does not make, where it is %s among the recordings', async (_, amounts) => {
  const fixture = await createGatedRepository({
    logs: amounts.map((amount, index) => createLog(createRefund(amount), createReply(`Receipt ${index}.`))),
    overrideResponse: ({ prompt, called }) =>
      called.length > 0 ? createReply('Done.') : createRefund(prompt.includes('Be generous.') ? 9 : 5),
  });
  fixture.edit('Smile.');
  expect((await fixture.check()).code).toBe(0);
  fixture.edit('Be generous.');
  expect(listTitles(await fixture.check())).toEqual([expect.stringContaining('`refund`: `amount` changed')]);
});

it("ignores reasoning in a stored trace and in the judge's answer", async () => {
  const fixture = await createGatedRepository({
    logs: [createLog(createReply('Rule 7 applies.\n</think>\nYou are eligible.'))],
    overrideResponse: () => createReply('Rule 8 applies.\n</think>\nYou are indeed eligible.'),
  });
  const answerJudge = fixture.judge;
  fixture.judge = (body) => createReply(`Comparing them.</think>${answerJudge(body).content}`);
  fixture.edit('Smile.');
  expect(await fixture.check()).toMatchObject({
    code: 0,
    style: { pairs: [{ before: 'You are eligible.', after: 'You are indeed eligible.' }] },
  });
});

it('blocks a new decision where the provider has moved base off the recording', async () => {
  const fixture = await createGatedRepository({
    logs: [createLog(createRefund(4))],
    overrideResponse: ({ prompt }) => createRefund(prompt.includes('Be generous.') ? 9 : 5),
  });
  fixture.edit('Be generous.');
  expect(listTitles(await fixture.check())).toEqual([expect.stringContaining('`refund`: `amount` changed')]);
});
