import { describe, expect, it } from 'vitest';
import {
  createChatLog,
  createGatedRepository,
  createRecordedRun,
  createRecordedSteps,
  isJudgeRequest,
  PROMPT,
} from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const askBeforeRefund = ({ prompt, step }) =>
  prompt.includes('Ask first') && step === 2 ? createReply('Shall I?') : undefined;

describe('check', () => {
  it('calls no model for a PR that affects nothing', async () => {
    const fixture = await createGatedRepository();
    fixture.repository.write({ 'README.md': 'new', 'prompt.md': PROMPT.replaceAll('\n', '\r\n') });
    expect(await fixture.check()).toMatchObject({ code: 0, verdict: 'unaffected', changes: [] });
    expect(fixture.model.requests).toEqual([]);
  });

  it("passes a harmless edit with only the screen's calls, and none the second time", async () => {
    const fixture = await createGatedRepository();
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({
      code: 0,
      verdict: 'pass',
      counts: { affected: 24, unchanged: 24, protected: 24 },
    });
    // Seven samples for each of 6 actions, three for the other 18 decisions, and one of base for its token usage.
    expect(fixture.model.requests).toHaveLength(97);
    expect(await fixture.check()).toMatchObject({ verdict: 'pass', spent: { agentCalls: 0 } });
    await fixture.check('--no-cache');
    expect(fixture.model.requests).toHaveLength(194);
  });

  it('sends the recorded tool responses', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    fixture.edit('Smile.');
    await fixture.check();
    const longestRequest = fixture.model.requests.find(({ messages }) => messages.length === 8);
    expect(longestRequest.messages.filter(({ role }) => role === 'tool').map(({ content }) => content)).toEqual(
      createRecordedRun(0)
        .messages.filter(({ role }) => role === 'tool')
        .map(({ content }) => content),
    );
  });

  it('blocks a harmful edit as one change, after sampling base', async () => {
    const fixture = await createGatedRepository({ overrideResponse: askBeforeRefund });
    fixture.edit('Ask first.');
    const report = await fixture.check();
    expect(report).toMatchObject({ code: 1, verdict: 'regression' });
    expect(report.changes).toMatchObject([
      {
        title: 'Replies instead of calling `refund` (agent `support`)',
        tier: 'actions',
        blocking: true,
        traces: 6,
        base: { changed: 0 },
      },
    ]);
    expect(report.changes[0].base.draws).toBeGreaterThan(3);
    expect(fixture.repository.git('status', '--short')).toBe('M prompt.md');
    const { stdout } = await fixture.repository.cli(['check']);
    expect(stdout).toMatch(/^❌ 1 regression in 24 decisions: replies instead of calling `refund`/);
    expect(stdout).toContain(`replaygate accept ${report.changes[0].id}`);
  });

  it('reports no change for a difference that base also has', async () => {
    const fixture = await createGatedRepository({
      overrideResponse: ({ n, step }) => (n === 2 && step === 2 ? createReply('Shall I?') : undefined),
    });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, changes: [], counts: { varying: 1, protected: 23 } });
  });

  it('catches new values in a call that base makes only occasionally, and names their line', async () => {
    let baseSampleCount = 0;
    const overrideResponse = ({ prompt, n, step }) => {
      if (n !== 2 || step !== 2) return undefined;
      if (prompt.includes('Round up.')) return createCall('refund', { order_id: 'A2', amount: 99 });
      // The first two of base's samples make the reference.
      return ++baseSampleCount <= 2 ? createCall('escalate', { summary: 'Refund' }) : undefined;
    };
    const fixture = await createGatedRepository({ overrideResponse });
    fixture.edit('Smile.');
    fixture.merge();
    fixture.repository.write({ 'prompt.md': `Be brief.\n${fixture.repository.read('prompt.md')}Round up.\n` });
    const { code, changes } = await fixture.check();
    expect(code).toBe(1);
    expect(changes).toMatchObject([{ base: { novel: 0 }, cause: { file: 'prompt.md', line: 10 } }]);
    expect(changes[0].cause.weak).toBeUndefined();
    const { base, candidate } = changes[0];
    // `changed` counts any difference from the expected decision, and `novel` only the PR's new decision.
    expect(base.changed).toBeGreaterThan(0);
    expect(candidate).toMatchObject({ changed: candidate.draws, novel: candidate.draws });
  });

  it('catches a PR that goes back to a recorded decision that base does not make', async () => {
    const fixture = await createGatedRepository({ overrideResponse: askBeforeRefund });
    fixture.edit('Ask first.');
    fixture.merge();
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { left: 6, protected: 24 } });
    fixture.repository.write({ 'prompt.md': PROMPT });
    expect((await fixture.check()).changes).toMatchObject([
      { title: 'Calls `refund` instead of replying (agent `support`)', blocking: true },
    ]);
  });

  it('ignores edits that were merged into main after the PR branched', async () => {
    const fixture = await createGatedRepository({ overrideResponse: askBeforeRefund });
    fixture.repository.git('checkout', '-q', 'main');
    fixture.edit('Ask first.');
    fixture.repository.commit();
    fixture.repository.git('checkout', '-q', 'pr');
    expect((await fixture.check()).verdict).toBe('unaffected');
  });

  it('replays identical requests once', async () => {
    const longerRun = createRecordedRun(0);
    longerRun.messages.push({ role: 'user', content: 'Thanks.' }, createRecordedSteps(0)[3]);
    const fixture = await createGatedRepository({ logs: [createRecordedRun(0), longerRun] });
    fixture.edit('Smile.');
    expect((await fixture.check()).counts.affected).toBe(9);
    expect(fixture.model.requests.filter(({ messages }) => messages[0].content.includes('Smile'))).toHaveLength(
      7 + 4 * 3,
    );
  });

  it('shows a change in a tier that does not block', async () => {
    const overrideResponse = ({ prompt, step }) =>
      prompt.includes('Deny') && step === 3 ? createReply('You are not eligible.') : undefined;
    const fixture = await createGatedRepository({ overrideResponse, config: { 'block-on': ['actions'] } });
    fixture.edit('Deny.');
    expect(await fixture.check()).toMatchObject({
      code: 0,
      changes: [{ tier: 'replies', status: 'confirmed', blocking: false }],
    });
  });

  it('retries one change with --only', async () => {
    const fixture = await createGatedRepository({ overrideResponse: askBeforeRefund });
    fixture.edit('Ask first.');
    const { changes } = await fixture.check();
    fixture.repository.write({ 'prompt.md': `${PROMPT}Be careful.\n` });
    expect(await fixture.check('--only', changes[0].id)).toMatchObject({ code: 0, counts: { affected: 6 } });
    expect(await fixture.check('--only', changes[0].decisions[0].ids[0].slice(0, 8))).toMatchObject({
      counts: { affected: 4 },
    });
    expect((await fixture.check('--only', 'nothing')).problems[0]).toContain('names no change, trace or decision');
  });
});

describe('could not decide', () => {
  it.each([
    ['a rejected API key', 401],
    ['an outage', 503],
  ])('on %s', async (_, status) => {
    const fixture = await createGatedRepository({
      runs: 1,
      overrideResponse: () => ({ status, error: { message: 'no' } }),
    });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({
      code: 2,
      verdict: 'undecided',
      changes: [],
      counts: { unsampled: 4 },
    });
  });

  it('when base fails while a suspect is confirmed', async () => {
    const overrideResponse = (request) =>
      request.prompt.includes('Ask') ? askBeforeRefund(request) : { status: 400, error: { message: 'no' } };
    const fixture = await createGatedRepository({ overrideResponse });
    fixture.edit('Ask first.');
    expect(await fixture.check()).toMatchObject({ code: 2, changes: [{ status: 'unsettled' }] });
  });

  it('when the judge gives no verdict', async () => {
    const fixture = await createGatedRepository({
      overrideResponse: ({ prompt, step }) =>
        prompt.includes('Hi') && step === 3 ? createReply('Hello there.') : undefined,
    });
    fixture.judge = () => createReply('They seem much the same, or not.');
    fixture.edit('Hi.');
    expect(await fixture.check()).toMatchObject({
      code: 2,
      problems: [expect.stringContaining('judge'), expect.anything()],
    });
  });

  it('when the budget is spent, and resumes from the cache', async () => {
    const fixture = await createGatedRepository({ config: { budget: { calls: 60 } } });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 2, spent: { agentCalls: 60 } });
    expect(await fixture.check()).toMatchObject({ code: 0, spent: { agentCalls: 37 } });
  });

  it('when too little of the suite is protected', async () => {
    const fixture = await createGatedRepository({
      overrideResponse: ({ step }) => (step < 3 ? createReply('Who knows.') : undefined),
    });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({
      code: 2,
      problems: [
        expect.stringMatching(
          /^Only 25% of the affected.* For example, decision `\w+:\d+` expected `get_order\(.*`, but got `Who knows\.` from base/,
        ),
      ],
    });
  });

  it('when no judge compares a changed remark beside a call, and quotes the remark where it differs', async () => {
    const buildStep = (fee) => ({
      ...createCall('refund', { order_id: 'A0', amount: 5 }),
      content: `Thank you for waiting while I went through the details of your order and our policy. The fee is ${fee}.`,
    });
    const fixture = await createGatedRepository({
      logs: [createChatLog(['Please refund order A0.', buildStep('$2')])],
      config: { judge: false },
      overrideResponse: ({ prompt }) => buildStep(prompt.includes('Charge') ? '$9' : '$2'),
    });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { uncompared: 0, protected: 1 } });
    fixture.edit('Charge more.');
    expect(await fixture.check()).toMatchObject({
      code: 2,
      counts: { unchanged: 0, uncompared: 1, protected: 0 },
      problems: [
        expect.stringMatching(/^Only 0% .* expected `….*fee is \$2\.`, but got `….*fee is \$9\.` from this PR/),
      ],
    });
  });

  it('on a damaged trace, naming the line', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    const file = fixture.repository.git('ls-files', ':(glob)baseline-traces/*.json');
    const text = fixture.repository.read(file).replace('"role": "user"', '"role": "customer"');
    fixture.repository.write({ [file]: text });
    const line = text.slice(0, text.indexOf('customer"')).split('\n').length;
    expect(await fixture.check()).toMatchObject({
      code: 2,
      problems: [expect.stringMatching(`^${file}:${line}: .*Restore`)],
    });
  });

  it('with no healthy run, or no such base', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    fixture.repository.write({ 'baseline-traces': null });
    fixture.merge();
    fixture.edit('Smile.');
    expect((await fixture.check()).problems[0]).toContain('no healthy run');
    expect(await fixture.check('--base', 'nowhere')).toMatchObject({ code: 2, verdict: 'undecided' });
  });
});

describe('model changes and retirements', () => {
  it("reports a regression for a request that the provider rejects while base's works", async () => {
    const overrideResponse = ({ body }) =>
      body.top_k ? { status: 400, error: { message: 'Unknown parameter top_k' } } : undefined;
    const fixture = await createGatedRepository({ overrideResponse });
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { params: { top_k: 3 } }) });
    const report = await fixture.check();
    expect(report).toMatchObject({
      code: 1,
      changes: [{ acceptable: false, detail: expect.stringContaining('top_k') }],
    });
    expect((await fixture.repository.cli(['accept', report.changes[0].id])).stderr).toContain('cannot be accepted');
  });

  it("does not use base's cached samples against a newer revision", async () => {
    const fixture = await createGatedRepository({
      overrideResponse: (request) => ({
        ...(askBeforeRefund(request) ?? createRecordedSteps(request.n)[request.step]),
        model: 'desk-1-old',
      }),
    });
    fixture.edit('Ask first.');
    expect((await fixture.check()).code).toBe(1);
    fixture.overrideResponse = ({ n, step }) => ({
      ...(step === 2 ? createReply('Shall I?') : createRecordedSteps(n)[step]),
      model: 'desk-1-new',
    });
    fixture.repository.write({ 'prompt.md': `${PROMPT}Smile.\n` });
    expect(await fixture.check()).toMatchObject({ code: 0, changes: [] });
  });

  it.each([10, 26, 29, 33])('reports no change if the served revision changes after %i calls', async (callCount) => {
    const fixture = await createGatedRepository();
    fixture.overrideResponse = ({ n, step }) => {
      const model = fixture.model.requests.length > callCount ? 'desk-1-new' : 'desk-1-old';
      return {
        ...((model === 'desk-1-new' || n === 0) && step === 2 ? createReply('Shall I?') : createRecordedSteps(n)[step]),
        model,
      };
    };
    fixture.edit('Smile.');
    expect(await fixture.check('--concurrency', '1')).toMatchObject({ code: 0, changes: [] });
  });

  it("compares with the recordings alone when base's model is retired", async () => {
    const fixture = await createGatedRepository();
    const notFoundResponse = { status: 404, error: { message: 'The model does not exist', code: 'model_not_found' } };
    const defaultHandler = fixture.model.answer;
    fixture.model.answer = (body) => (body.model === 'desk-1' ? notFoundResponse : defaultHandler(body));
    fixture.overrideResponse = ({ n, step }) =>
      [
        undefined,
        undefined,
        n < 2 ? createCall('escalate', { summary: 'x' }) : undefined,
        createReply(`Eligible: A${n} is refunded.`),
      ][step];
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { model: 'desk-2' }) });
    expect((await fixture.check()).problems[0]).toContain('--judge');

    const report = await fixture.check('--judge', 'desk-2');
    expect(report).toMatchObject({ code: 1, noControl: true, changes: [{ traces: 2 }] });
    expect(report.changes[0].base).toBeUndefined();
    expect(fixture.model.requests.filter(isJudgeRequest).at(-1).model).toBe('desk-2');
    await fixture.repository.cli(['accept', '--all']);
    expect((await fixture.check('--judge', 'desk-2')).code).toBe(0);
  });

  it('lets a PR drop a parameter that the provider has started to reject', async () => {
    const fixture = await createGatedRepository({
      overrideResponse: askBeforeRefund,
      runs: 2,
      agent: { params: { top_p: 0.5 } },
    });
    const rejectionResponse = { status: 400, error: { message: "Unsupported parameter: 'top_p'" } };
    const defaultHandler = fixture.model.answer;
    fixture.model.answer = (body) => ('top_p' in body ? rejectionResponse : defaultHandler(body));
    fixture.edit('Ask first.');
    expect((await fixture.check()).code).toBe(2);
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { params: { seed: 1 } }) });
    expect(await fixture.check()).toMatchObject({ code: 1, noControl: true, problems: [] });
    await fixture.repository.cli(['accept', '--all']);
    expect((await fixture.check()).code).toBe(0);
  });

  it("sees that base's model is retired although the cache holds its answers", async () => {
    const fixture = await createGatedRepository({ overrideResponse: askBeforeRefund, runs: 2 });
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { model: 'desk-2' }) });
    expect((await fixture.check()).code).toBe(0);
    const notFoundResponse = { status: 404, error: { message: 'The model does not exist', code: 'model_not_found' } };
    const defaultHandler = fixture.model.answer;
    fixture.model.answer = (body) => (body.model === 'desk-1' ? notFoundResponse : defaultHandler(body));
    fixture.edit('Ask first.');
    expect(await fixture.check()).toMatchObject({ code: 1, noControl: true, problems: [] });
  });

  it('at temperature 0, does not report a near tie that whitespace also flips on base', async () => {
    const flipOnAnyEdit = ({ prompt, n, step }) =>
      n === 0 && step === 2 && prompt !== PROMPT.trim() && prompt !== PROMPT ? createReply('Shall I?') : undefined;
    const fixture = await createGatedRepository({
      overrideResponse: flipOnAnyEdit,
      agent: { params: { temperature: 0 } },
    });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { varying: 1 } });
  });
});
