import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createFakeGitHub } from '../support/github/fake-github.ts';
import { createCall, createReply } from '../support/model.ts';
import { createModelSwap, isNoiseMissing, PLANTED_DEFECTS } from '../support/model-swap.ts';

/** A directory that receives each swap's comment and page, for `npm run screenshots`. */
const OUTPUT_DIRECTORY = process.env.MODEL_SWAP_OUTPUT;
const SEED = Number(process.env.MODEL_SWAP_SEED ?? 1);

const listBlocking = ({ changes }) => changes.filter(({ blocking }) => blocking);

describe.skipIf(isNoiseMissing)('a measured model swap with five planted defects', () => {
  it.each([
    ['gpt-4o-2024-08-06', 'gpt-5.1-2025-11-13'],
    ['gpt-4o-mini-2024-07-18', 'gpt-5-mini-2025-08-07'],
    ['gpt-4o-2024-08-06', 'gpt-4o-mini-2024-07-18'],
    ['gpt-5.1-2025-11-13', 'gpt-5-mini-2025-08-07'],
  ])('from %s to %s lists them first, and is accepted by group', async (baseModel, candidateModel) => {
    const fixture = await createModelSwap(baseModel, candidateModel, SEED);
    const { repository } = fixture;
    // One request at a time, so that the seed determines which sample each draw gets.
    const runCheck = (...flags) => fixture.check('--concurrency', '1', ...flags);
    const report = await runCheck('--markdown', '.git/swap.md', '--html', '.git/swap.html');
    for (const extension of OUTPUT_DIRECTORY ? ['md', 'html'] : [])
      copyFileSync(
        join(repository.dir, `.git/swap.${extension}`),
        join(OUTPUT_DIRECTORY, `${baseModel}-to-${candidateModel}.${extension}`),
      );

    // The headline, the advice, both models side by side and the table of defects come before anything collapsed.
    const [firstScreen] = repository.read('.git/swap.md').split('<details');
    expect(firstScreen.trim().split('\n').filter(Boolean).length).toBeLessThanOrEqual(16);
    for (const [tool] of PLANTED_DEFECTS) expect(firstScreen).toContain(`| Calls \`${tool}\``);
    const defects = report.changes.filter(({ defect }) => defect);
    expect(defects.map(({ defect }) => defect.tool).sort()).toEqual(PLANTED_DEFECTS.map(([tool]) => tool).sort());
    expect(report).toMatchObject({
      code: 1,
      groups: [{ kind: 'model' }],
      defects: { base: { any: 0 }, candidate: { any: 5 } },
    });

    const [, selector] = /To accept the other changes, run `replaygate accept (\w+)`/.exec(firstScreen);
    expect((await repository.cli(['accept', selector])).stdout.match(/^Not accepted/gm)).toHaveLength(5);
    const rerun = await runCheck();
    expect(
      listBlocking(rerun)
        .map(({ title }) => title)
        .sort(),
    ).toEqual(defects.map(({ title }) => title).sort());

    // Fresh samples may confirm an action that no report has shown, but no other new change blocks.
    const freshRun = await runCheck('--no-cache');
    expect(freshRun.problems).toEqual([]);
    const newChanges = listBlocking(freshRun).filter(({ defect }) => !defect);
    expect(newChanges.filter(({ tier }) => tier !== 'actions')).toEqual([]);
    const callsPerDecision = (report.spent.agentCalls / report.counts.affected).toFixed(1);
    console.log(
      `${report.counts.affected} decisions, ${callsPerDecision} calls each, ${report.changes.length} changes; after accepting, fresh samples block on ${newChanges.length} more`,
    );
  });
});

const COLD_LATENCY_MS = 2000;
const CONFIG = {
  prices: { 'desk-1': { input: 1, output: 1 }, 'desk-2': { input: 10, output: 10 } },
  rules: { escalate: { forbidden: true } },
};

/** `desk-2` changes one action and two lookups, and makes two defects. `desk-3` changes only the lookups. */
function overrideResponse({ body: { model }, n, step }) {
  if (model === 'desk-1') return undefined;
  if (n === 0 && step === 0) return createCall('get_policy', { topic: 'refunds' });
  if (n === 1 && step === 1) return createReply('Who are you?');
  if (model !== 'desk-2' || step !== 2) return undefined;
  return [
    createReply('Shall I?'),
    createCall('refund', { order_id: 'A1', amount: 'all' }),
    createCall('escalate', { summary: 'No.' }),
  ][n];
}

async function createSwappedRepository(options = {}) {
  const fixture = await createGatedRepository({ runs: 3, config: CONFIG, overrideResponse, ...options });
  fixture.repository.write({ 'replaygate.yml': fixture.buildConfig(CONFIG, { model: 'desk-2' }) });
  return fixture;
}

describe('a model swap', () => {
  it("shows both models' cost and latency from the cache too, under the same group id", async () => {
    const fixture = await createSwappedRepository();
    const [report, cachedReport] = [await fixture.check(), await fixture.check()];
    expect(report.impact).toMatchObject({
      decisions: 12,
      changed: { actions: 1, lookups: 2, replies: 0 },
      base: { samples: { changed: 0, draws: 12 } },
      candidate: { samples: { changed: 5, draws: 12 } },
    });
    expect(report.impact.candidate.usdPerCall / report.impact.base.usdPerCall).toBeCloseTo(10);
    expect(cachedReport).toMatchObject({ spent: { agentCalls: 0 }, impact: report.impact, groups: report.groups });
    const { stdout } = await fixture.repository.cli(['check', '--base', 'main']);
    expect(stdout).toMatch(/\nThis PR: desk-2 +2 of 12 +1 +2 +0 +42% +\$/);
    expect(stdout).toContain(`2 moved lookups (${report.groups[0].id}:lookups)`);
  });

  it("does not count the screen's slow first calls as the new model's latency", async () => {
    const seenRequests = new Set();
    const fixture = await createSwappedRepository({ overrideResponse: () => undefined });
    const answer = fixture.model.answer;
    fixture.model.answer = async (body) => {
      const key = JSON.stringify(body);
      if (body.model === 'desk-2' && !seenRequests.has(key)) await sleep(COLD_LATENCY_MS);
      seenRequests.add(key);
      return answer(body);
    };
    expect((await fixture.check('--concurrency', '64')).impact.candidate.msPerCall).toBeLessThan(COLD_LATENCY_MS);
  });

  it('lets an accepted tier cover what later samples move in it, until the requests change', async () => {
    const fixture = await createSwappedRepository();
    await fixture.repository.cli(['accept', `${(await fixture.check()).groups[0].id}:lookups`]);
    fixture.overrideResponse = (request) =>
      request.body.model === 'desk-2' && request.n === 2 && request.step === 0
        ? createReply('Which order?')
        : overrideResponse(request);
    const listLookups = ({ changes }) => changes.filter(({ tier }) => tier === 'lookups');
    const report = await fixture.check('--no-cache');
    expect(listLookups(report)).toMatchObject([{ status: 'confirmed', blocking: false }]);
    expect(listBlocking(report)).toHaveLength(3);
    fixture.edit('Smile.');
    expect(listLookups(await fixture.check())).toMatchObject([{ blocking: true }]);
  });

  it('is accepted with the command in its comment, apart from the defects', async () => {
    const fakeGitHub = await createFakeGitHub({ runs: 3, config: CONFIG, overrideResponse });
    const { repository } = fakeGitHub.fixture;
    repository.write({ 'replaygate.yml': repository.read('replaygate.yml').replace('model: desk-1', 'model: desk-2') });
    await fakeGitHub.check(fakeGitHub.push());
    const [command] = /\/replaygate accept g\w+/.exec(fakeGitHub.reports()[0].body);
    await fakeGitHub.command(command);
    expect(fakeGitHub.reports()[0].body).toMatch(/### ❌ 2 regressions/);
    await fakeGitHub.command('/replaygate accept all');
    expect(fakeGitHub.reports()[0].body).toMatch(/### ❌ 1 regression.*forbidden/);
  });
});

describe('compare on the whole suite', () => {
  it('estimates, then ranks by defects, changed actions and moved lookups, with a rejected model last', async () => {
    const fixture = await createGatedRepository({
      runs: 3,
      config: CONFIG,
      overrideResponse: (request) =>
        request.body.model === 'typo'
          ? { status: 404, error: { message: 'no such model', code: 'model_not_found' } }
          : overrideResponse(request),
    });
    const runCompare = (...flags) =>
      fixture.repository.cli([
        'compare',
        ...['typo', 'desk-2', 'desk-3'].flatMap((model) => ['--candidate', model]),
        ...flags,
      ]);
    const estimate = JSON.parse((await runCompare('--dry-run', '--json')).stdout);
    expect([estimate.affected, fixture.model.requests.length]).toEqual([12, 0]);

    const { code, stdout, stderr } = await runCompare();
    expect([code, stderr]).toEqual([2, expect.stringContaining('Estimate with an empty cache')]);
    expect(fixture.model.requests.length).toBeLessThan(estimate.high.agentCalls);
    expect(stdout.split('\n').slice(1, 5)).toEqual([
      expect.stringMatching(/^1 +working tree +0 of 12 +– +– +– +0% \(noise\) +\$/),
      expect.stringMatching(/^2 +model:desk-3 +0 of 12 +0 +2 +0 +17% +unknown/),
      expect.stringMatching(/^3 +model:desk-2 +2 of 12 +1 +2 +0 +42% +\$/),
      expect.stringMatching(/^4 +model:typo +incomplete$/),
    ]);
    expect(stdout).toContain('Defect: Calls `escalate`, which is forbidden');
  });
});
