import { describe, expect, it } from 'vitest';
import { getTarget, startProvider } from '../support/providers/index.ts';

const API_TARGETS = ['compatible', 'OpenAI Responses', 'Anthropic', 'Gemini', 'Bedrock'].map(getTarget);
const question = { role: 'user', content: 'Classify this.' };
const tools = [{ name: 'list_orders', parameters: { type: 'object', properties: {} } }];

describe.each(API_TARGETS)('$name', (target) => {
  it('retries a fault or unknown finish reason, and caches only the complete response', async () => {
    const reasons = ['abort', 'deadline_exceeded', 'OTHER'];
    await Promise.all(
      reasons.map(async (finish) => {
        const responses = [{ text: 'Parti', finish }, { text: 'Complete.' }];
        const faulty = await startProvider(target, () => responses.shift());
        for (let attempt = 0; attempt < 2; attempt++) {
          const { decision } = await faulty.sampler.sample(faulty.buildRequest(), 'draw', 'agent');
          expect(decision).toEqual({ text: 'Complete.', calls: [] });
        }
        expect(faulty.requests).toHaveLength(2);
      }),
    );
  });

  it('caches an empty response only if it is expected', async () => {
    const provider = await startProvider(target, () => ({ text: ' \n' }));
    for (const isEmptyExpected of [false, false, true, true]) {
      await provider.sampler.sample(provider.buildRequest(), 'draw', 'agent', isEmptyExpected);
    }
    expect(provider.requests).toHaveLength(3);
  });

  it.each([null, undefined, '', ' null '])('reads the arguments %j as {}', async (args) => {
    const provider = await startProvider(target, () => ({ calls: [{ name: 'list_orders', args }] }));
    expect((await provider.drawSample({ tools })).decision.calls).toEqual([{ name: 'list_orders', arguments: '{}' }]);
    expect(provider.requests).toHaveLength(1);
  });

  it('sends a prefill as the last message', async () => {
    const provider = await startProvider(target);
    const model = { anthropic: 'claude-haiku-4-5', gemini: 'gemini-2.5-flash' }[target.dialect] ?? target.model;
    const prefill = { role: 'assistant', text: '<label>', calls: [] };
    for (const message of [prefill, { ...prefill, ending: 'cut-off', by: { setup: {} } }]) {
      await provider.drawSample({ model, messages: [question, message] });
      expect(provider.getLastRequest().meaning.turns.at(-1)).toEqual({ assistant: '<label>' });
    }
  });
});

it('reports the rejection of a prefill by a model that does not support it', async () => {
  const provider = await startProvider(getTarget('Anthropic'));
  const messages = [question, { role: 'assistant', text: '[', calls: [] }];
  await expect(provider.drawSample({ messages })).rejects.toThrow(/prefill is not supported/);
});

it('marks a prefill where the server requires `prefix`', async () => {
  const message = 'Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant';
  const provider = await startProvider({ model: 'mistral-small' }, (_, { body }) =>
    body.messages.at(-1).prefix ? { text: '1]' } : { status: 400, body: { message } },
  );
  const messages = [question, { role: 'assistant', text: '[', calls: [] }];
  expect((await provider.drawSample({ messages })).decision.text).toBe('1]');
  await expect(provider.drawSample({ messages: [question] })).rejects.toThrow(/Expected last role/);
  expect(provider.requests).toHaveLength(3);
});

const createChatResponse = (choice, fields = {}) => ({ status: 200, body: { choices: [choice], ...fields } });

it('reads Chat arguments that are an object, with long integers intact', async () => {
  const call = { function: { name: 'get_order', arguments: { id: 12345678901234567891n } } };
  const provider = await startProvider({}, () => createChatResponse({ message: { tool_calls: [call] } }));
  expect((await provider.drawSample()).decision.calls[0].arguments).toBe('{"id":12345678901234567891}');
});

it('retries an HTTP 200 response that has an error beside partial output', async () => {
  const choice = { message: { content: 'Parti' }, finish_reason: 'stop' };
  const error = { code: 502, message: 'Upstream disconnected' };
  const responses = [
    createChatResponse({ ...choice, error }),
    createChatResponse(choice, { error }),
    { text: 'Complete.' },
  ];
  const provider = await startProvider({}, () => responses.shift());
  expect((await provider.drawSample()).decision.text).toBe('Complete.');
});

describe('reasoning_content', () => {
  const messages = [
    question,
    { role: 'assistant', text: 'Which order?', calls: [] },
    question,
    { role: 'assistant', text: '', calls: [{ name: 'list_orders', arguments: 'null', response: '[]' }] },
  ];

  it('is added to every assistant message once the server requires it', async () => {
    const error = { message: 'thinking is enabled but reasoning_content is missing in assistant message' };
    const provider = await startProvider({ model: 'gateway-alias' }, (_, { body }) =>
      body.messages.some((message) => message.role === 'assistant' && !message.reasoning_content)
        ? { status: 400, body: { error } }
        : { text: 'None.' },
    );
    for (const requestCount of [2, 3]) {
      expect((await provider.drawSample({ messages, tools })).decision.text).toBe('None.');
      expect(provider.requests).toHaveLength(requestCount);
    }
  });

  it('is not sent to other servers', async () => {
    const provider = await startProvider({ model: 'deepseek-r1-distill' });
    await provider.drawSample({ messages, tools });
    expect(provider.getLastRequest().text).not.toContain('reasoning_content');
    expect(provider.getLastRequest().meaning.turns).toContainEqual({ call: 'list_orders', args: {} });
  });
});

it('retries a rejection that the provider marks with x-should-retry', async () => {
  const responses = [{ status: 400, headers: { 'x-should-retry': 'true' }, body: {} }, { text: 'Done.' }];
  const provider = await startProvider({}, () => responses.shift());
  expect((await provider.drawSample()).decision.text).toBe('Done.');
});
