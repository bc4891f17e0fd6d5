import { expect, it } from 'vitest';
import { getSampleOutcome, startProvider } from '../support/providers/index.ts';
import { createOllamaResponse } from '../support/providers/ollama.ts';

/** Returns a text that the fake server counts as `tokenCount` tokens. */
const createText = (tokenCount) => 'word'.repeat(tokenCount);
const createUserMessage = (tokenCount) => ({ role: 'user', content: createText(tokenCount) });

async function startOllama(settings) {
  return startProvider({}, (_, { body }) => createOllamaResponse(body, settings));
}

it.each([
  ['the context length', { contextLength: 4096 }],
  ['half of it', { contextLength: 4096, truncatedLength: 2050 }],
  ['a custom context length', { contextLength: 3000 }],
])('rejects a response to a prompt that was cut to %s, and does not cache it', async (_, settings) => {
  const provider = await startOllama(settings);
  const request = provider.buildRequest({ system: createText(4200) });
  const drawSample = () => provider.sampler.sample(request, 'draw', 'agent');
  await expect(drawSample()).rejects.toThrow(/truncated a request to \d+ tokens.*OLLAMA_CONTEXT_LENGTH/);
  expect(await getSampleOutcome(drawSample())).toBe('truncated');
});

it('sends no extra request to another server that reports one of those lengths', async () => {
  const provider = await startOllama({ contextLength: 8192, fingerprint: null });
  expect(await getSampleOutcome(provider.drawSample({ messages: [createUserMessage(4096)] }))).toBe('ok');
  expect(provider.requests).toHaveLength(1);
});

it('rejects a response to a history whose oldest messages were dropped', async () => {
  const provider = await startOllama({ contextLength: 4096 });
  const messages = [createUserMessage(4000), { role: 'assistant', text: 'Yes?', calls: [] }, createUserMessage(200)];
  expect(await getSampleOutcome(provider.drawSample({ system: 'Be brief.', messages }))).toBe('truncated');
});

it.each([2048, 2050, 3000])('accepts a prompt of %d tokens that fits, with one budgeted check', async (tokenCount) => {
  const provider = await startOllama({ contextLength: 4096 });
  const fields = { messages: [createUserMessage(tokenCount)], params: { max_completion_tokens: 500 } };
  for (let index = 0; index < 3; index++) expect(await getSampleOutcome(provider.drawSample(fields))).toBe('ok');
  expect(provider.requests.map(({ body }) => body.max_tokens)).toEqual([undefined, 1, undefined, undefined]);
  expect(provider.sampler.getSpending().agentCalls).toBe(4);
});

it('sends no check for a request far below the context length', async () => {
  const provider = await startOllama({ contextLength: 4096 });
  await provider.drawSample({ system: createText(500) });
  expect(provider.requests).toHaveLength(1);
});

it('accepts a constant token count from another server', async () => {
  const provider = await startProvider({}, () => ({ text: 'Yes', usage: { input: 100, output: 1 } }));
  expect(await getSampleOutcome(provider.drawSample({ system: createText(9000) }))).toBe('ok');
  expect(provider.requests).toHaveLength(1);
});

it('accepts a token count that omits cached tokens', async () => {
  const tokenCounts = [12, 15];
  const provider = await startProvider({}, (_, { body }) => {
    const response = createOllamaResponse(body, { contextLength: 32768 });
    response.body.usage.prompt_tokens = tokenCounts.shift();
    return response;
  });
  expect(await getSampleOutcome(provider.drawSample({ system: createText(9000) }))).toBe('ok');
});

it('accepts a response if the server rejects only the check', async () => {
  const provider = await startProvider({}, (_, { body }) =>
    body.max_tokens
      ? { status: 400, body: 'Roles must alternate' }
      : createOllamaResponse(body, { contextLength: 4096 }),
  );
  expect(await getSampleOutcome(provider.drawSample({ system: createText(3000) }))).toBe('ok');
});
