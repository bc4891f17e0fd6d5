import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { maskLongIntegers, unmaskLongIntegers } from '../../src/model/providers/long-integers.ts';
import { stringifyJson } from '../../src/util/json.ts';
import { getSampleOutcome, getTarget, startProvider, TARGETS } from '../support/providers/index.ts';

const createUserMessage = (content) => ({ role: 'user', content });
const createAssistantMessage = (text, ...calls) => ({ role: 'assistant', text, calls });
const schema = {
  type: 'object',
  properties: { id: { type: 'integer', maximum: 9223372036854775807n }, code: { type: 'string', pattern: '^[A-Z]+$' } },
  additionalProperties: false,
};
const tools = ['find', 'refund'].map((name) => ({ name, description: `To ${name}.`, parameters: schema }));
const createFindCall = (args, response) => ({ name: 'find', arguments: args, response });

describe.each(TARGETS)('$name', (target) => {
  it('sends the prompt, history and tools, and reads the decision without its reasoning', async () => {
    const args = '{"id":12345678901234567891,"constructor":{"prototype":1}}';
    const provider = await startProvider(target, () => ({
      reasoning: 'Hmm.',
      text: 'One moment.',
      calls: [{ name: 'refund', args }],
      model: 'served-1',
    }));
    const history = createAssistantMessage(
      'Looking.',
      createFindCall('{"id":98765432109876543211}', '{"paid":true}'),
      createFindCall('{}', 'none'),
    );
    const sample = await provider.drawSample({
      system: 'Be brief.',
      messages: [createUserMessage('Refund me'), history],
      tools,
      toolChoice: { name: 'refund' },
    });
    expect(provider.getLastRequest().meaning).toEqual({
      system: 'Be brief.',
      turns: [
        { user: 'Refund me' },
        { assistant: 'Looking.' },
        { call: 'find', args: { id: 98765432109876543211n } },
        { call: 'find', args: {} },
        { result: { paid: true } },
        { result: 'none' },
      ],
      tools: tools.map(({ name, description }) => ({ name, description, schema })),
      choice: 'refund',
    });
    expect(sample.decision).toEqual({ text: 'One moment.', calls: [{ name: 'refund', arguments: args }] });
    expect(sample.servedModel).toBe(target.provider === 'bedrock' ? undefined : 'served-1');
    expect(sample.usage.output).toBe(20);
    expect(provider.getLastRequest().text).not.toMatch(/temperature|top_?p|seed|"n"|stream|include/i);
  });

  it('sends images and files, also from a tool', async () => {
    const provider = await startProvider(target);
    const file = (mediaType, data) => ({ type: 'file', mediaType, data });
    const question = createUserMessage([
      { type: 'text', text: 'See' },
      file('image/png', 'AAAA'),
      file('application/pdf', 'BBBB'),
    ]);
    await provider.drawSample({
      messages: [question, createAssistantMessage('', createFindCall('{}', [file('image/png', 'CCCC')]))],
      tools,
    });
    expect(provider.getLastRequest().meaning.turns.flatMap((turn) => turn.file ?? [])).toEqual([
      'AAAA',
      'BBBB',
      'CCCC',
    ]);
  });

  it('never fetches a URL of the history', async () => {
    const [provider, host] = await Promise.all([startProvider(target), startProvider()]);
    const url = `${host.url}/chat/completions`;
    const result = await getSampleOutcome(
      provider.drawSample({ messages: [createUserMessage([{ type: 'file', mediaType: 'image/png', url }])] }),
    );
    if (target.provider === 'bedrock') expect(result).toBe('rejected');
    else expect(provider.getLastRequest().meaning.turns).toEqual([{ file: url }]);
    expect(host.requests).toEqual([]);
  });

  it('replays any history within the API’s rules', async () => {
    const provider = await startProvider(target);
    const text = fc.constantFrom('', ' ', 'word');
    const args = fc.constantFrom('', '{}', '{"cut', '[1]', '{"__proto__":1}');
    const message = fc.oneof(
      fc.record({ role: fc.constantFrom('user', 'system'), content: text }),
      fc.tuple(text, fc.array(fc.tuple(args, text), { maxLength: 2 })).map(([messageText, calls]) => ({
        ...createAssistantMessage(messageText, ...calls.map((call) => createFindCall(...call))),
        by: { setup: {} },
      })),
    );
    const request = fc.record({
      system: fc.constant('S'),
      messages: fc.array(message, { maxLength: 5 }),
      tools: fc.constantFrom([], tools),
      toolChoice: fc.constantFrom(undefined, 'auto', 'none', 'required'),
    });
    await fc.assert(
      fc.asyncProperty(
        request,
        async (fields) => expect((await provider.drawSample(fields)).decision.text).toBe('Done.') && undefined,
      ),
      { seed: 1, numRuns: 40 },
    );
  });

  it('asks for structured output', async () => {
    const provider = await startProvider(target);
    const expectedSchema = { type: 'object', properties: { label: { type: 'string' } }, additionalProperties: false };
    await provider.drawSample({ responseFormat: { name: 'answer', schema: expectedSchema } });
    expect(provider.getLastRequest().meaning.schema).toEqual(expectedSchema);
  });

  it.each([
    [
      { anthropic: 'max_tokens', gemini: 'MAX_TOKENS', bedrock: 'max_tokens', 'openai-responses': 'max_output_tokens' },
      'length',
      'cut-off',
    ],
    [{ anthropic: 'refusal', gemini: 'SAFETY', bedrock: 'guardrail_intervened' }, 'content_filter', 'refusal'],
    [{ gemini: 'MALFORMED_FUNCTION_CALL' }, 'malformed_tool_use', 'malformed'],
  ])('reads the ending (%#)', async (reasons, defaultReason, ending) => {
    const calls = [{ name: 'find', args: '{}' }];
    const provider = await startProvider(target, () => ({ calls, finish: reasons[target.dialect] ?? defaultReason }));
    expect((await provider.drawSample()).decision.ending).toBe(ending);
  });

  it('retries an HTTP 200 response with an invalid body', async () => {
    const bodies = ['{"choices":[{"mess', '{}'];
    const provider = await startProvider(target, () =>
      bodies.length ? { status: 200, body: bodies.pop() } : { text: 'Yes' },
    );
    expect((await provider.drawSample()).decision).toEqual({ text: 'Yes', calls: [] });
  });
});

describe('parameters', () => {
  const thinking = { type: 'enabled', budget_tokens: 2000 };
  const chat = { top_k: 3, chat_template_kwargs: { enable_thinking: false }, seed: 2n ** 63n - 1n, verbosity: 'low' };
  it.each([
    ['compatible', 'm', chat, chat],
    ['Anthropic', 'claude-haiku-4-5', { max_tokens: 3000, thinking, top_p: 0.99, temperature: 1 }],
    ['OpenAI Responses', 'gpt-5.5', { reasoning: { effort: 'none' }, temperature: 0.2, max_output_tokens: 99 }],
    [
      'Gemini',
      'gemini-2.5-flash',
      { topK: 3, thinkingConfig: { thinkingBudget: 0 }, safetySettings: [] },
      { generationConfig: { topK: 3, thinkingConfig: { thinkingBudget: 0 } }, safetySettings: [] },
    ],
    [
      'Bedrock',
      'anthropic.claude-haiku-4-5',
      { maxTokens: 3000, thinking },
      { inferenceConfig: { maxTokens: 3000 }, additionalModelRequestFields: { thinking } },
    ],
  ])('reach %s as they are written', async (name, model, params, expectedBody = params) => {
    const provider = await startProvider(getTarget(name));
    await provider.drawSample({ model, params });
    expect(provider.getLastRequest().body).toMatchObject(expectedBody);
  });

  it('are not adjusted if the model rejects them, so the PR gets the error', async () => {
    const provider = await startProvider(getTarget('Anthropic'));
    await expect(provider.drawSample({ params: { temperature: 0 } })).rejects.toThrow(/sampling is not supported/);
    expect(
      await getSampleOutcome(provider.drawSample({ model: 'claude-opus-5-5', tools, toolChoice: 'required' })),
    ).toBe('rejected');
  });

  it.each([
    ['OpenAI Chat', 'gpt-4o', { max_completion_tokens: 50, temperature: 1.5, top_p: 0.9, stop: ['END'] }],
    ['OpenAI Chat', 'gpt-5', { max_completion_tokens: 50 }],
    ['Anthropic', 'claude-sonnet-4-5', { max_tokens: 50, temperature: 1, stop_sequences: ['END'] }],
    ['Anthropic', 'claude-opus-4-7', { max_tokens: 50, stop_sequences: ['END'] }],
  ])('of a Gemini recording carry over to %s, %s', async (name, model, expectedBody) => {
    const provider = await startProvider(getTarget(name));
    const params = { maxOutputTokens: 50, temperature: 1.5, topP: 0.9, stopSequences: ['END'], thinkingConfig: {} };
    await provider.drawSample({ model, params, paramsFrom: 'gemini' });
    const { messages: _, store: __, ...body } = provider.getLastRequest().body;
    expect(body).toEqual({ model, ...expectedBody });
  });

  it('choose Responses for a model that needs it, in either spelling', async () => {
    const provider = await startProvider({ provider: 'openai', model: 'gpt-5.6' });
    await provider.drawSample({ tools, params: { max_completion_tokens: 99, reasoning_effort: 'low' } });
    expect(provider.getLastRequest().body).toMatchObject({ max_output_tokens: 99, reasoning: { effort: 'low' } });
  });

  it('can’t stream, store or multiply an answer', async () => {
    const provider = await startProvider(getTarget('OpenAI Chat'));
    await provider.drawSample({ params: { stream: true, store: true, n: 3, metadata: {}, model: 'gpt-5' } });
    expect(provider.getLastRequest().body).toEqual({
      model: 'gpt-5',
      messages: [createUserMessage('Hello')],
      store: false,
    });
  });

  it.each([
    { params: { messages: [] } },
    { params: { Tools: [{ type: 'web_search' }] } },
    { params: { model: 'other' } },
    { params: { conversation: 'conv_1' } },
    { params: { web_search_options: {} } },
    { params: { extra_body: { plugins: [{ id: 'web' }] } } },
    { params: { additionalModelRequestFields: { mcp_servers: [] } } },
    { model: 'openai/gpt-4o:online' },
    { model: 'gpt-4o-search-preview' },
    { model: 'groq/compound' },
  ])('can’t replace the request or run a tool: %j', async (fields) => {
    const provider = await startProvider();
    expect(await getSampleOutcome(provider.drawSample(fields))).toBe('rejected');
    expect(provider.requests).toEqual([]);
  });
});

it('treats Azure’s content filter as a refusal', async () => {
  const body = { error: { code: 'content_filter', message: 'Filtered' } };
  const provider = await startProvider(getTarget('Azure Chat'), () => ({ status: 400, body }));
  expect((await provider.drawSample()).decision).toEqual({ text: '', calls: [], ending: 'refusal' });
});

it('treats a prompt that Gemini blocks as a refusal', async () => {
  const body = { promptFeedback: { blockReason: 'OTHER' } };
  const provider = await startProvider(getTarget('Gemini'), () => ({ status: 200, body }));
  expect((await provider.drawSample()).decision.ending).toBe('refusal');
});

it('keeps a Gemini model’s name from changing the path', async () => {
  const provider = await startProvider(getTarget('Gemini'));
  expect(await getSampleOutcome(provider.drawSample({ model: 'models/../models/gemini-3-flash' }))).toBe('no-model');
});

it('leaves out reasoning that a server left in the text', async () => {
  const provider = await startProvider({}, () => ({ text: '<think>\nHmm.\n</think>\n\nYes.' }));
  expect((await provider.drawSample()).decision.text).toBe('Yes.');
});

it('carries any JSON through a parser that rounds numbers', () => {
  const value = fc.dictionary(
    fc.oneof(fc.string(), fc.constant('constructor')),
    fc.oneof(
      fc.bigInt(),
      fc.bigInt().map((integer) => `"${integer}"`),
      fc.jsonValue(),
    ),
  );
  fc.assert(
    fc.property(value, (jsonValue) => {
      const json = stringifyJson(jsonValue);
      expect(unmaskLongIntegers(JSON.stringify(JSON.parse(maskLongIntegers(json))))).toBe(json);
    }),
    { seed: 1 },
  );
});
