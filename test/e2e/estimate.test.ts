import { describe, expect, it } from 'vitest';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createReply } from '../support/model.ts';

const prices = { 'desk-1': { input: 100, output: 0 } };

describe('check --dry-run', () => {
  it('calls no model, and its range covers the usage of real runs', async () => {
    const overrideResponse = ({ prompt, step }) =>
      prompt.includes('Ask') && step === 2 ? createReply('Shall I?') : undefined;
    const fixture = await createGatedRepository({ overrideResponse, config: { prices } });
    fixture.edit('Smile.');
    const { code, expected, high, ...counts } = await fixture.check('--dry-run');
    expect([code, fixture.model.requests]).toEqual([0, []]);
    expect(counts).toMatchObject({ decisions: 24, affected: 24, baseUnknown: 0, budget: { usd: 75, calls: 3720 } });
    expect(expected).toMatchObject({ agentCalls: 168, fitsBudget: true });
    expect(expected.usd).toBeCloseTo((expected.inputTokens * 100) / 1e6);
    expect((await fixture.check()).spent.agentCalls).toBeLessThanOrEqual(expected.agentCalls);
    fixture.edit('Ask.');
    expect((await fixture.check('--no-cache')).spent.agentCalls).toBeLessThanOrEqual(high.agentCalls);
  });

  it('covers the deeper screen of a small suite whose samples vary', async () => {
    let sampleCount = 0;
    const overrideResponse = ({ n, step }) =>
      n === 0 && step === 2 && sampleCount++ % 4 === 1 ? createReply('Shall I?') : undefined;
    const fixture = await createGatedRepository({ overrideResponse });
    fixture.edit('Smile.');
    const { expected } = await fixture.check('--dry-run');
    const { verdict, spent } = await fixture.check('--concurrency', '1');
    expect(verdict).toBe('pass');
    // The screen alone draws seven samples for each of 6 actions, and five for each of 18 other decisions.
    expect(spent.agentCalls).toBeGreaterThan(132);
    expect(spent.agentCalls).toBeLessThanOrEqual(expected.agentCalls);
  });

  it('needs no key, says that a price is unknown, and counts the samples of base', async () => {
    const agent = { provider: 'anthropic', 'base-url': undefined, model: 'no-such-model' };
    const fixture = await createGatedRepository({ runs: 2, agent, config: { judge: false, budget: { calls: 70 } } });
    fixture.edit('Nod.');
    fixture.merge();
    fixture.edit('Smile.');
    const { code, stdout } = await fixture.repository.cli(['check', '--dry-run']);
    expect(code).toBe(0);
    expect(stdout).toMatch(/is harmless +64 +0 +[\d,]+ +[\d,]+ +unknown +yes\nchanges much .* unknown +no\n/);
    expect(stdout).toContain('Base is sampled first for 8 requests');
  });

  it('says when nothing is affected, and what is wrong with a config', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    expect(await fixture.check('--dry-run')).toMatchObject({ affected: 0, high: { agentCalls: 0, usd: 0 } });
    fixture.repository.write({ 'prompt.md': null });
    expect(await fixture.repository.cli(['check', '--dry-run'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('prompt.md'),
    });
  });

  it("lists untested edits to the agent's source until they are accepted", async () => {
    const createSource = (temperature) =>
      `def run(messages):\n    return client.chat.completions.create(model="desk-1", temperature=${temperature}, messages=[{"role": "system", "content": open("prompt.md").read()}] + messages)\n`;
    const fixture = await createGatedRepository({ runs: 1, files: { 'agent.py': createSource(0) } });
    expect((await fixture.check('--dry-run')).untestedEdits).toEqual([]);
    fixture.repository.write({ 'agent.py': createSource(1) });
    const [{ id, title, status }] = (await fixture.check()).changes;
    expect(status).toBe('untested');
    expect(await fixture.check('--dry-run')).toMatchObject({ code: 0, affected: 0, untestedEdits: [{ id, title }] });

    fixture.edit('Smile.');
    const { stdout } = await fixture.repository.cli(['check', '--dry-run']);
    expect(stdout).toContain('4 of 4 decisions affected');
    expect(stdout).toContain(`1 edit to the agent's source or config, so \`check\` would not pass:\n  ${title}\n`);
    await fixture.repository.cli(['accept', id]);
    expect((await fixture.check('--dry-run')).untestedEdits).toEqual([]);
  });
});
