import { describe, expect, it } from 'vitest';
import { computeCost, estimateTokens } from '../../src/model/pricing.ts';
import { getSampleOutcome, runConcurrently, startProvider, TARGETS } from '../support/providers/index.ts';

const usage = { input: 100_000, output: 10_000, cacheRead: 50_000, cacheWrite: 10_000 };

describe('prices', () => {
  it.each([
    [{ provider: 'anthropic' }, 'claude-sonnet-4-5', 0.12 + 0.015 + 0.0375 + 0.15],
    [{ provider: 'openai' }, 'gpt-4o', 0.125 + 0.0625 + 0.1],
    [{ provider: 'openai-compatible', baseUrl: 'https://api.openai.com/v1' }, 'gpt-4o', 0.125 + 0.0625 + 0.1],
  ])('come from the bundled list: %j', async (endpoint, model, usd) => {
    expect(await computeCost(endpoint, model, usage, {})).toBeCloseTo(usd);
  });

  it.each([
    ['gemini', 'gemini-2.5-flash'],
    ['azure', 'gpt-4o'],
    ['bedrock', 'us.anthropic.claude-sonnet-4-5-20250929-v1:0'],
  ])('are known at %s', async (provider, model) => {
    expect(await computeCost({ provider }, model, usage, {})).toBeGreaterThan(0);
  });

  it.each([
    [{ provider: 'anthropic' }, 'constructor'],
    [{ provider: 'openai-compatible', baseUrl: 'http://127.0.0.1:1/v1' }, 'gpt-4o'],
    [{ provider: 'openai-compatible', baseUrl: 'https://llm.example.com/v1' }, 'gpt-4o'],
  ])('are null where unknown: %j', async (endpoint, model) => {
    expect(await computeCost(endpoint, model, usage, {})).toBeNull();
  });

  it('come first from the config', async () => {
    const prices = { 'gpt-4o': { input: 1, output: 10, 'cache-read': 0.1 } };
    expect(await computeCost({ provider: 'openai' }, 'gpt-4o', usage, prices)).toBeCloseTo(0.05 + 0.005 + 0.1);
  });

  it('of an Azure deployment are its served model’s', async () => {
    const provider = await startProvider({ provider: 'azure', model: 'ours' }, () => ({ model: 'gpt-4o-2024-11-20' }));
    await provider.drawSample();
    expect(provider.sampler.getSpending().usd).toBeGreaterThan(0);
  });
});

it('estimates a file by its kind, not by its bytes', () => {
  const content = [{ type: 'file', mediaType: 'image/png', data: 'A'.repeat(1e6) }];
  const tokens = estimateTokens({ system: 'word '.repeat(800), messages: [{ role: 'user', content }], tools: [] });
  expect(tokens).toBeCloseTo(2500, -2);
});

describe('the budget', () => {
  it('counts in-flight calls, and still returns cached samples', async () => {
    const provider = await startProvider({}, undefined, { concurrency: 32, budget: { usd: 1, calls: 10 } });
    const outcomes = await runConcurrently(40, () => getSampleOutcome(provider.drawSample()));
    expect(outcomes).toEqual([...Array(10).fill('ok'), ...Array(30).fill('budget')]);
    expect(provider.requests).toHaveLength(10);
    await expect(provider.drawSample()).rejects.toThrow(/10 calls.*budget\.calls/);
    expect(await getSampleOutcome(provider.sampler.sample(provider.buildRequest(), 'draw 0', 'agent'))).toBe('ok');
    expect(provider.sampler.getSpending()).toMatchObject({
      agentCalls: 10,
      cached: 0,
      usd: null,
      usage: { output: 200 },
    });
  });

  it('is exhausted in dollars, but not exceeded', async () => {
    const options = { concurrency: 32, budget: { usd: 1, calls: 999 }, prices: { m: { input: 20, output: 10 } } };
    const provider = await startProvider({}, undefined, options);
    await runConcurrently(100, () => getSampleOutcome(provider.drawSample({ system: 'word '.repeat(800) })));
    expect(provider.sampler.getSpending().usd).toBeGreaterThan(0.9);
    expect(provider.sampler.getSpending().usd).toBeLessThanOrEqual(1);
    await expect(provider.drawSample()).rejects.toThrow(/\$1 .*budget\.usd/);
  });
});

describe.each(TARGETS.filter(({ model }) => model.includes('claude')))('prompt caching at $name', (target) => {
  const system = 'Follow the policy. '.repeat(400);

  it('writes a new prefix once, before fanning out', async () => {
    const provider = await startProvider(target, () => new Promise((resolve) => setTimeout(resolve, 20, {})), {
      concurrency: 16,
    });
    const samples = await runConcurrently(16, (index) =>
      provider.drawSample({ system, messages: [{ role: 'user', content: `${index}` }] }),
    );
    expect(samples.filter(({ usage }) => usage.cacheRead === 0)).toHaveLength(1);
  });

  it('pays in full only for what each step adds', async () => {
    const provider = await startProvider(target);
    const messages = [{ role: 'user', content: 'Hello' }];
    let previousInputTokens = 0;
    for (let step = 0; step < 4; step++) {
      const { usage } = await provider.drawSample({
        system,
        messages: [...messages],
        tools: [{ name: 'find', parameters: {} }],
      });
      expect(usage).toMatchObject({ cacheRead: previousInputTokens, cacheWrite: usage.input - previousInputTokens });
      previousInputTokens = usage.input;
      messages.push({ role: 'assistant', text: '', calls: [{ name: 'find', arguments: '{}', response: `${step}` }] });
    }
  });
});
