import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { renderCalibrationMarkdown } from '../../src/report/calibration.ts';
import { createGatedRepository, PROMPT } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const replyBeforeRefund = ({ prompt, step }) =>
  prompt.includes('Ask first') && step === 2 ? createReply('Shall I?') : undefined;

async function runCalibrate(fixture, ...flags) {
  const result = await fixture.repository.cli(['calibrate', '--json', ...flags]);
  expect(result.stdout, result.stderr).toMatch(/^\{/);
  return { ...result, ...JSON.parse(result.stdout) };
}

describe('calibrate', () => {
  it('samples a stable suite without the cache, estimates the cost of a PR and writes nothing', async () => {
    const fixture = await createGatedRepository({
      runs: 3,
      config: { prices: { 'desk-1': { input: 1000, output: 0 } } },
    });
    const report = await runCalibrate(fixture, '--samples', '3', '--store');
    expect(report).toMatchObject({
      code: 0,
      verdict: 'protected',
      measured: { counts: { decisions: 12, protected: 12 }, noise: 0, flaky: [], left: [], references: { traces: 0 } },
    });
    expect(report.measured.power.oneBreaks).toBeGreaterThan(0.9);
    await runCalibrate(fixture, '--samples', '3');
    expect(fixture.model.requests).toHaveLength(72);
    expect(fixture.repository.git('status', '--short')).toBe('');
    fixture.edit('Smile.');
    const { spent } = await fixture.check();
    expect(report.measured.harmlessPr.usd / spent.usd).toBeCloseTo(1, 0);
  });

  it('names the flaky decisions, and shows a hostile tool name as text', async () => {
    const requestCounts = [0, 0, 0, 0];
    // The action stays protected, and the reply does not.
    const overrideResponse = ({ n, step }) =>
      n === 1 && step >= 2 && requestCounts[step]++ % 2 ? createCall('a|b <img> @all', {}) : undefined;
    const fixture = await createGatedRepository({ runs: 2, overrideResponse });
    const report = await runCalibrate(fixture);
    expect(report.measured).toMatchObject({
      counts: { protected: 7, flaky: 2, left: 0 },
      flaky: [3, 4].map((step) => ({ ids: [expect.stringMatching(`^\\w+:${step}$`)], usual: 3, samples: 5 })),
    });
    expect(report.measured.noise).toBeCloseTo(4 / 40);
    const markdown = renderCalibrationMarkdown(report);
    expect(markdown).toContain('### ✅ 7 of 8 decisions protected (87%)');
    expect(markdown).toContain('| 3/5 | Calls `a\\|b <img> @all` instead of `refund` |');
    expect((await fixture.repository.cli(['calibrate'])).stdout).toContain(report.measured.flaky[0].ids[0]);
  });

  it('stores references, after which a PR needs no screen of base and reverting the edit blocks', async () => {
    const fixture = await createGatedRepository({ runs: 3, overrideResponse: replyBeforeRefund });
    fixture.edit('Ask first.');
    expect((await runCalibrate(fixture, '--store', '--samples', '2')).measured).toMatchObject({
      counts: { left: 3, protected: 12 },
      references: { traces: 3, stored: true },
    });
    fixture.edit('Smile.');
    // The older references still hold, under the new prompt too.
    expect((await runCalibrate(fixture, '--store', '--samples', '2')).measured.counts.left).toBe(0);
    fixture.merge();
    await runCalibrate(fixture, '--store', '--samples', '2');
    expect(fixture.repository.git('status', '--short')).toBe('');

    fixture.edit('Wave.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { protected: 12 }, spent: { agentCalls: 37 } });
    fixture.repository.write({ 'prompt.md': PROMPT });
    expect((await fixture.check()).changes).toMatchObject([
      { title: 'Calls `refund` instead of replying (agent `support`)' },
    ]);

    await runCalibrate(fixture, '--store', '--samples', '2');
    const [file] = readdirSync(join(fixture.repository.dir, 'baseline-traces/references'));
    expect(JSON.parse(fixture.repository.read(`baseline-traces/references/${file}`)).held).toEqual({});
  });

  it('reports a protected share below min-protected after drift, which --store restores', async () => {
    const fixture = await createGatedRepository({ runs: 2 });
    fixture.overrideResponse = ({ step }) => (step < 3 ? createCall('escalate', { summary: 'help' }) : undefined);
    expect(await runCalibrate(fixture, '--samples', '2')).toMatchObject({
      code: 2,
      verdict: 'under-protected',
      measured: { counts: { protected: 2, protectedOnceStored: 8, left: 6 } },
    });
    expect(await runCalibrate(fixture, '--samples', '2', '--store')).toMatchObject({ code: 0, verdict: 'protected' });
    fixture.merge();
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { protected: 8 } });
  });

  it('stores a reference for an accepted decision only while base makes it', async () => {
    const fixture = await createGatedRepository({ runs: 3, overrideResponse: replyBeforeRefund });
    fixture.edit('Ask first.');
    await fixture.check();
    await fixture.repository.cli(['accept', '--all']);
    fixture.edit('Smile.');
    await runCalibrate(fixture, '--store', '--samples', '2');
    fixture.merge();
    fixture.edit('Wave.');
    expect(await fixture.check()).toMatchObject({ code: 0, spent: { agentCalls: 37 } });

    fixture.repository.write({ 'prompt.md': `${PROMPT}Nod.\n` });
    await runCalibrate(fixture, '--store', '--samples', '2');
    fixture.merge();
    fixture.edit('Ask first.');
    expect((await fixture.check()).changes).toMatchObject([
      { title: 'Replies instead of calling `refund` (agent `support`)' },
    ]);
  });

  it('is undecided when it cannot sample', async () => {
    const fixture = await createGatedRepository({ runs: 1, config: { budget: { calls: 6 } } });
    const report = await runCalibrate(fixture, '--store');
    expect(report).toMatchObject({ code: 2, verdict: 'undecided' });
    expect(report.problems).toEqual([expect.stringContaining('fewer --samples'), '4 decisions could not be sampled.']);
    expect(fixture.repository.git('status', '--short')).toBe('');
    expect((await runCalibrate(fixture, '--samples', '1')).problems[0]).toContain('Give 2 or more');
    expect((await runCalibrate(fixture, '--config', 'none.yml')).problems[0]).toContain('no such config');
  });
});
