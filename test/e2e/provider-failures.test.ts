import { expect, it } from 'vitest';
import {
  createChatLog,
  createGatedRepository,
  createRecordedRun,
  createRecordedSteps,
  TOOLS,
} from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';
import { startProvider } from '../support/providers/index.ts';
import { createOllamaResponse } from '../support/providers/ollama.ts';

const REJECTION = { status: 422, error: { message: 'Invalid image URL' } };
const EDIT = 'Be generous.';
const isRefundStep = ({ n, step }) => n === 0 && step === 2;
const isCandidate = ({ prompt }) => prompt.includes(EDIT);
const largerRefund = createCall('refund', { order_id: 'A0', amount: 999 });

async function createEditedRepository(overrideResponse, options = {}) {
  const fixture = await createGatedRepository({ runs: 2, overrideResponse, ...options });
  fixture.edit(EDIT);
  return fixture;
}

it.each([
  ['a rejection', REJECTION, /rejects base's request/],
  ['an empty response', createReply(''), /empty responses on base/],
])(
  "reports %s on both arms as untested, although base's samples are cached",
  async (_, failure, title) => {
    const fixture = await createEditedRepository((request) =>
      isRefundStep(request) && isCandidate(request) ? failure : undefined,
    );
    expect((await fixture.check()).code).toBe(1);
    fixture.overrideResponse = (request) => (isRefundStep(request) ? failure : undefined);
    expect(await fixture.check()).toMatchObject({
      code: 2,
      problems: [],
      changes: [{ status: 'untested', title: expect.stringMatching(title) }],
    });
    await fixture.repository.cli(['accept', '--all']);
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { unsampled: 1 } });
  },
  60_000,
);

it('screens the candidate where base is screened first and rejected', async () => {
  const fixture = await createGatedRepository({
    runs: 2,
    overrideResponse: (request) => (isRefundStep(request) ? REJECTION : undefined),
  });
  fixture.edit('Smile.');
  fixture.merge();
  fixture.edit(EDIT);
  expect(await fixture.check()).toMatchObject({ code: 2, problems: [], changes: [{ status: 'untested' }] });
  fixture.overrideResponse = (request) => (isRefundStep(request) && !isCandidate(request) ? REJECTION : undefined);
  expect((await fixture.check()).code).toBe(0);
});

it('does not blame the PR for a model that is gone on both arms', async () => {
  const fixture = await createEditedRepository(() => ({
    status: 404,
    error: { message: 'No such model', code: 'model_not_found' },
  }));
  const report = await fixture.check();
  expect(report).toMatchObject({ code: 2, changes: [] });
  expect(report.problems[0]).toContain('offers no model');
});

it('passes a recorded empty reply that the model repeats, and caches it', async () => {
  const logs = [createChatLog(['Please refund order A0.', createRecordedSteps(0)[0], createReply('')])];
  const fixture = await createEditedRepository(({ step }) => (step === 1 ? createReply('') : undefined), { logs });
  expect(await fixture.check()).toMatchObject({ code: 0, counts: { unchanged: 2 } });
  expect((await fixture.check()).spent.agentCalls).toBe(0);
});

it('is undecided while the arms get different revisions, and decides on the same cache afterwards', async () => {
  let candidateRevision = 'desk-1-b';
  const fixture = await createEditedRepository((request) => ({
    ...(isRefundStep(request) && isCandidate(request) ? largerRefund : createRecordedSteps(request.n)[request.step]),
    model: isCandidate(request) ? candidateRevision : 'desk-1-a',
  }));
  expect(await fixture.check()).toMatchObject({ code: 2, problems: [expect.stringContaining('different revisions')] });
  candidateRevision = 'desk-1-a';
  expect((await fixture.check()).code).toBe(1);
});

it('reports a recorded call to a tool that the replay cannot declare as untested', async () => {
  const tools = [...TOOLS, { type: 'custom', custom: { name: 'run_sql' } }];
  const logs = [createRecordedRun(0), createChatLog(['Please refund order A1.', createCall('run_sql', {})])].map(
    (log) => ({ ...log, tools }),
  );
  const fixture = await createEditedRepository(undefined, { logs });
  expect(await fixture.check()).toMatchObject({
    code: 2,
    changes: [{ status: 'untested', title: expect.stringContaining('run_sql') }],
  });
});

it('compares a continuation of a JSON prefill by field, without a judge', async () => {
  const logs = [0, 1].map((n) => ({
    request: createChatLog([`Please refund order A${n}.`, createReply('{"refund":')]),
    response: { choices: [{ message: createReply(' 10, "currency": "EUR"}'), finish_reason: 'stop' }] },
  }));
  const fixture = await createEditedRepository(() => createReply('10.0,"currency":"EUR"}'), {
    logs,
    agent: { tools: undefined },
  });
  expect(await fixture.check()).toMatchObject({ code: 0, spent: { judgeCalls: 0 } });
  fixture.overrideResponse = (request) => createReply(` ${isCandidate(request) ? 100 : 10}, "currency": "EUR"}`);
  expect(await fixture.check('--no-cache')).toMatchObject({ code: 1, spent: { judgeCalls: 0 } });
});

it('reports a recorded call to a name that two namespaces share as untested', async () => {
  const tools = ['billing', 'shipping'].map((name) => ({ type: 'namespace', name, tools: [TOOLS[0]] }));
  const logs = [{ ...createChatLog(['Please refund order A0.', createRecordedSteps(0)[0]]), tools }];
  const fixture = await createEditedRepository(undefined, { logs, agent: { tools: undefined } });
  expect(await fixture.check()).toMatchObject({ code: 2, changes: [{ title: expect.stringContaining('get_order') }] });
});

it('compares recorded `null` arguments as {}', async () => {
  const logs = [createChatLog(['Please refund order A0.', createCall('get_policy', 'null')])];
  const fixture = await createEditedRepository(() => createCall('get_policy', 'null'), { logs });
  expect(await fixture.check()).toMatchObject({ code: 0, counts: { unchanged: 1, varying: 0 } });
});

it('is undecided if Ollama truncates the edited prompt', async () => {
  const ollama = await startProvider({}, (_, { body }) => createOllamaResponse(body, { contextLength: 2048 }));
  ollama.isOpen = true;
  const fixture = await createGatedRepository({ runs: 2, agent: { 'base-url': ollama.url } });
  fixture.edit('Be generous. '.repeat(800));
  expect(await fixture.check()).toMatchObject({
    code: 2,
    problems: expect.arrayContaining([expect.stringContaining('OLLAMA_CONTEXT_LENGTH')]),
  });
});
