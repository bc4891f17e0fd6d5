import { expect, it } from 'vitest';
import { BudgetTracker } from '../../src/model/budget-tracker.ts';

/** Makes 2,000 calls of 4,000 input and 100 output tokens under the default budget, or fewer if it refuses one. */
async function simulateSpending(provider, baseUrl, model, { servedModel, prices = {} } = {}) {
  const tracker = new BudgetTracker({ usd: 25, calls: 5000 }, prices);
  const request = { endpoint: { provider, baseUrl }, model, messages: [], tools: [], params: {} };
  const sample = { servedModel, usage: { input: 4000, output: 100, cacheRead: 0, cacheWrite: 0 } };
  for (let index = 0; index < 2000 && !tracker.exhaustedError; index++)
    await tracker.runWithinBudget(request, 'agent', async () => sample).catch(() => undefined);
  return tracker;
}

it.each([
  ['openai', undefined, 'unreleased-model'],
  ['anthropic', 'http://127.0.0.1:4000', 'unreleased-model'],
  ['azure', 'https://acme.example.com', 'deployment'],
  ['openai-compatible', 'https://llm.example.com/v1', 'unreleased-model'],
  ['openai-compatible', 'http://litellm:4000/v1', 'alias', { servedModel: 'claude-unreleased' }],
])('limits an unpriced model: %s %s %s', async (...args) => {
  const tracker = await simulateSpending(...args);
  expect(tracker.exhaustedError?.message).toMatch(/\$25 .*no listed price.*`prices`/);
  // $0.045 a call, less the reservation for the refused one.
  expect(tracker.getSpending().agentCalls).toBeGreaterThan(545);
  expect(tracker.getSpending().agentCalls).toBeLessThanOrEqual(555);
  expect(tracker.getSpending().usd).toBeNull();
});

it.each([
  ['openai-compatible', 'http://localhost:8080/v1', 'fine-tune'],
  ['openai-compatible', 'http://10.0.3.7:8000/v1', 'gpt-oss-120b'],
  ['openai-compatible', 'http://vllm.models.svc.cluster.local/v1', 'fine-tune'],
  ['openai', 'http://localhost:11434/v1', 'qwen3:8b'],
  ['openai-compatible', 'https://router.example.com/v1', 'vendor/model:free'],
  ['openai-compatible', 'https://llm.example.com/v1', 'llama-70b'],
  ['openai', undefined, 'unreleased-model', { prices: { 'unreleased-model': { input: 0, output: 0 } } }],
])('does not stop a local, free or open-weight model: %s %s %s', async (...args) => {
  expect((await simulateSpending(...args)).getSpending().agentCalls).toBe(2000);
});
