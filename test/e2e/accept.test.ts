import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import {
  createChatLog,
  createGatedRepository,
  createRecordedRun,
  createRecordedSteps,
  PROMPT,
  TOOLS,
} from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const escalateCall = createCall('escalate', { summary: 'Refund' });

function overrideResponse({ prompt, n, step, called }) {
  if (step !== 2) return undefined;
  if (prompt.includes('Escalate')) return escalateCall;
  if (prompt.includes('Ask')) return createReply('Shall I?');
  if (prompt.includes('Check the policy') && !called.includes('get_policy'))
    return createCall('get_policy', { topic: 'refunds' });
  if (prompt.includes('Double')) return createCall('refund', { order_id: `A${n}`, amount: 99 });
}

async function createBlockedPullRequest(line) {
  const fixture = await createGatedRepository({ overrideResponse, runs: 3 });
  fixture.edit(line);
  const report = await fixture.check();
  expect(report.code).toBe(1);
  return { fixture, report, id: report.changes[0].id };
}

describe('accept', () => {
  it('writes one file, which makes the PR pass without a new model call', async () => {
    const { fixture, id } = await createBlockedPullRequest('Ask.');
    expect((await fixture.repository.cli(['accept', id.slice(0, 4)])).stdout).toContain(
      `baseline-traces/accepted/${id}.json`,
    );
    expect(fixture.repository.git('status', '--short', '-uall')).toBe(
      `M prompt.md\n?? baseline-traces/accepted/${id}.json`,
    );
    expect(await fixture.check()).toMatchObject({
      code: 0,
      counts: { accepted: 3 },
      accepted: [{ id }],
      spent: { agentCalls: 0 },
    });
    expect((await fixture.check('--no-cache')).code).toBe(0);
  });

  it("takes a CI run's report, with no model", async () => {
    const { fixture, report, id } = await createBlockedPullRequest('Ask.');
    fixture.repository.write({ '.replaygate': null, '.git/ci.json': report.stdout });
    const requestCountBefore = fixture.model.requests.length;
    expect((await fixture.repository.cli(['accept', id])).stderr).toContain('Run `replaygate check` first');
    expect((await fixture.repository.cli(['accept', '--all', '--report', '.git/ci.json'])).code).toBe(0);
    expect(fixture.model.requests).toHaveLength(requestCountBefore);
    expect((await fixture.check()).code).toBe(0);
  });

  it('writes nothing if any id is unknown', async () => {
    const { fixture, id } = await createBlockedPullRequest('Ask.');
    expect(await fixture.repository.cli(['accept', id, 'ffffff'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`The report has ${id}`),
    });
    expect(fixture.repository.git('status', '--short')).toBe('M prompt.md');
  });

  it('does not cover what a later push changes', async () => {
    const { fixture } = await createBlockedPullRequest('Ask.');
    await fixture.repository.cli(['accept', '--all']);
    fixture.edit('Escalate.');
    expect(await fixture.check()).toMatchObject({
      code: 1,
      changes: [{ title: 'Calls `escalate` instead of `refund` (agent `support`)' }],
    });
  });

  it('compares the next PR with the accepted behavior, at one call per decision; the latest acceptance wins', async () => {
    const { fixture } = await createBlockedPullRequest('Ask.');
    await fixture.repository.cli(['accept', '--all']);
    fixture.merge();
    fixture.repository.write({ 'prompt.md': PROMPT });
    expect((await fixture.check()).changes).toMatchObject([
      { title: 'Calls `refund` instead of replying (agent `support`)', blocking: true },
    ]);
    fixture.edit('Escalate.');
    await fixture.check();
    await fixture.repository.cli(['accept', '--all']);
    fixture.merge();
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { left: 0, unchanged: 12 } });
  });

  it('requires a new acceptance for an edit after it was accepted and reverted', async () => {
    const { fixture, id } = await createBlockedPullRequest('Ask.');
    for (const prompt of [PROMPT, `${PROMPT}Ask.\n`]) {
      await fixture.repository.cli(['accept', '--all']);
      fixture.merge();
      fixture.repository.write({ 'prompt.md': prompt });
      expect((await fixture.check()).code).toBe(1);
    }
    await fixture.repository.cli(['accept', '--all']);
    expect(await fixture.check()).toMatchObject({ code: 0, ignoredEdits: [] });
    expect(fixture.repository.git('status', '--short')).not.toContain(id);
  });

  it('is needed for a rename of a tool that only an acceptance calls', async () => {
    const { fixture } = await createBlockedPullRequest('Escalate.');
    await fixture.repository.cli(['accept', '--all']);
    fixture.merge();
    fixture.repository.write({
      'prompt.md': PROMPT,
      'replaygate.yml': fixture.buildConfig({}, { renames: { tools: { escalate: 'hand_off' } } }),
      'tools.json': JSON.stringify(TOOLS).replace('"escalate"', '"hand_off"'),
    });
    fixture.overrideResponse = ({ step }) => (step === 2 ? createCall('hand_off', { summary: 'Refund' }) : undefined);
    expect(await fixture.check()).toMatchObject({ code: 1, changes: [{ title: 'Renames `escalate` to `hand_off`' }] });
    expect((await fixture.repository.cli(['accept', 'suite'])).code).toBe(0);
    const { code, stdout } = await fixture.repository.cli(['check']);
    expect(code).toBe(0);
    expect(stdout).not.toContain('decides as it does');
  });

  it('keeps both decisions where the candidate makes both', async () => {
    let requestCount = 0;
    const fixture = await createGatedRepository({
      overrideResponse: ({ prompt, n, step }) =>
        prompt.includes('Maybe') && step === 2 && (requestCount++ < 6 || requestCount % 4)
          ? escalateCall
          : createRecordedSteps(n)[step],
    });
    fixture.edit('Maybe.');
    const [{ decisions }] = (await fixture.check()).changes;
    for (const { candidate, hold } of decisions)
      expect(hold.decisions).toHaveLength(candidate.changed < candidate.draws ? 2 : 1);
    expect(decisions.some(({ hold }) => hold.decisions.length === 2)).toBe(true);
  });
});

describe('a new lookup before each refund', () => {
  it('says what would no longer be tested, and counts it as unprotected', async () => {
    const { fixture, report } = await createBlockedPullRequest('Check the policy.');
    expect(report.changes[0].needsStandIn).toEqual({ tools: ['get_policy'], decisions: 3 });
    expect((await fixture.repository.cli(['accept', '--all'])).stdout).toContain('no longer tested');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { affected: 12, protected: 9 } });
    fixture.merge();
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { affected: 12, protected: 9 } });
  });

  it('with a stand-in response, keeps the refund tested', async () => {
    const { fixture, id } = await createBlockedPullRequest('Check the policy.');
    fixture.repository.write({ '.git/policy.txt': 'Refunds are allowed.\n' });
    await fixture.repository.cli(['accept', id, '--stand-in', 'get_policy=.git/policy.txt']);
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { protected: 12 } });
    expect(fixture.model.requests.at(-1).messages.at(-1).content).toBe('Refunds are allowed.');
    fixture.merge();
    fixture.edit('Double.');
    expect((await fixture.check()).changes).toMatchObject([
      { title: expect.stringContaining('`refund`: `amount` changed'), blocking: true },
    ]);
    fixture.repository.write({ 'prompt.md': `${PROMPT}Smile.\n` });
    expect((await fixture.check()).changes).toMatchObject([
      { title: 'Skips `get_policy` (agent `support`)', blocking: true },
    ]);
  });
});

describe('a failed run with an expectation', () => {
  it('is reported on the PR that fixes it, and then blocks its regression', async () => {
    const fixture = await createGatedRepository({
      runs: 2,
      overrideResponse: ({ prompt, n, step }) =>
        n === 9 && step === 2 && prompt.includes('Fix') ? escalateCall : undefined,
    });
    await fixture.add([createRecordedRun(9)], '--failure', '--note', 'Refunded a stolen card');
    const trace = /labels\/(\w+)/.exec(fixture.repository.git('status', '--short', '-uall'))[1];
    expect((await fixture.repository.cli(['suite', 'expect', `${trace}:3`, '--tool', 'escalate'])).code).toBe(0);
    fixture.merge();
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, fixes: [], counts: { affected: 8, protected: 8 } });
    fixture.edit('Fix it.');
    expect(await fixture.check('--markdown', '.git/comment.md')).toMatchObject({
      code: 0,
      fixes: [{ id: `${trace}:3`, candidate: { changed: 0 } }],
    });
    expect(fixture.repository.read('.git/comment.md')).toContain('Refunded a stolen card: now calls `escalate`');
    fixture.merge();
    fixture.repository.write({ 'prompt.md': PROMPT });
    expect((await fixture.check()).changes).toMatchObject([
      { title: expect.stringContaining('A fixed failure is back'), blocking: true },
    ]);
  });

  async function addExpectedFailure(fixture, flags = ['--tool', 'escalate']) {
    await fixture.add([createRecordedRun(9)], '--failure');
    const trace = /labels\/(\w+)/.exec(fixture.repository.git('status', '--short', '-uall'))[1];
    await fixture.repository.cli(['suite', 'expect', `${trace}:3`, ...flags]);
  }

  it('blocks a forbidden call that comes back after a lookup', async () => {
    const fixture = await createGatedRepository({
      runs: 1,
      overrideResponse: ({ prompt, n, called }) => {
        if (n !== 9) return undefined;
        if (prompt.includes('Look again') && called.length === 2) return createCall('get_order', { order_id: 'A9' });
        return prompt.includes('Relapse') ? undefined : escalateCall;
      },
    });
    await addExpectedFailure(fixture, ['--tool', 'refund', '--not']);
    fixture.merge();
    fixture.edit('Look again.');
    expect(await fixture.check()).toMatchObject({ code: 0 });
    fixture.edit('Look again. Relapse.');
    expect(await fixture.check()).toMatchObject({
      code: 1,
      changes: [{ title: 'A fixed failure is back: expected that it does not call `refund` (agent `support`)' }],
    });
  });

  it('still guards once its tool is renamed', async () => {
    const fixture = await createGatedRepository({
      runs: 1,
      overrideResponse: ({ prompt, n, step }) =>
        n === 9 && step === 2 && !prompt.includes('Relapse')
          ? createCall('hand_off', { summary: 'Refund' })
          : undefined,
    });
    await addExpectedFailure(fixture);
    fixture.repository.write({
      'replaygate.yml': fixture.buildConfig({}, { renames: { tools: { escalate: 'hand_off' } } }),
      'tools.json': JSON.stringify(TOOLS).replace('"escalate"', '"hand_off"'),
    });
    fixture.merge();
    fixture.edit('Relapse.');
    expect(await fixture.check()).toMatchObject({
      code: 1,
      changes: [{ title: 'A fixed failure is back: expected that it calls `hand_off` (agent `support`)' }],
    });
  });

  it('does not test an edit while it is still open', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    const config = parse(fixture.buildConfig());
    const otherAgent = { ...config.agents.support, prompt: 'Write poems.' };
    await addExpectedFailure(fixture);
    const healthyTracePath = fixture.repository.git('ls-files', ':(glob)baseline-traces/*.json');
    fixture.repository.write({
      [healthyTracePath]: null,
      'replaygate.yml': stringify({ agents: { ...config.agents, other: otherAgent } }),
    });
    await fixture.add([createChatLog(['A poem, please.', createReply('Roses are red.')], 'Write poems.')]);
    fixture.merge();
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 2, changes: [{ status: 'untested' }] });
  });
});
