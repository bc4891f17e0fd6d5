import { describe, expect, test } from 'vitest';
import { buildRequest } from '../../src/replay/build-request.ts';
import { stringifyJson } from '../../src/util/json.ts';
import { readExchange } from '../../src/wire/exchange.ts';
import { readRequestSettings } from '../../src/wire/request-settings.ts';
import { startProvider } from '../support/providers/index.ts';

const parameters = { type: 'object', properties: { id: { type: 'string' } } };
const tools = [{ name: 'get_order', description: 'Looks up an order.', parameters }];
const LANGFUSE = { temperature: 1, max_tokens: 'Infinity', top_p: 1, frequency_penalty: 0, presence_penalty: 0 };

/** Replays a call whose log has `fields`, as a suite stores it. Returns the request that the provider accepted. */
async function replayLog(providerName, model, fields, { dialect, servedModel, ...agentFields } = {}) {
  const provider = await startProvider({ provider: providerName });
  const setup = JSON.parse(stringifyJson(readRequestSettings({ model, tools, ...fields }, dialect)));
  const call = { setup, servedModel };
  const recorded = { role: 'assistant', text: '', calls: [{ name: 'get_order', arguments: '{"id":"A1"}' }], by: call };
  const messages = [{ role: 'user', content: 'Hello' }, recorded];
  const agent = { name: 'desk', endpoint: provider.endpoint, renames: { tools: {}, arguments: {} }, ...agentFields };
  const request = buildRequest(agent, { trace: {}, messages, messageIndex: 1, recorded, call });
  await provider.sampler.sample(request, 'draw', 'agent');
  const { url, headers, body } = provider.getLastRequest();
  const { model: _, messages: __, input, contents, store, tools: sentTools, toolConfig, ...params } = body;
  return { url, headers, params, tools: sentTools };
}

describe('a logged parameter', () => {
  test.each([
    ['Langfuse', 'gpt-5', LANGFUSE, {}],
    ['Langfuse', 'gpt-5.6', LANGFUSE, {}],
    ['Langfuse', 'gpt-4o', { ...LANGFUSE, temperature: 0.2 }, { temperature: 0.2 }],
    ['Langfuse', 'gpt-5', { ...LANGFUSE, reasoning: { effort: 'low' } }, { reasoning: { effort: 'low' } }],
    ['LangSmith', 'gpt-4o', { max_tokens: 99, max_completion_tokens: 99 }, { max_completion_tokens: 99 }],
    ['LangSmith', 'gpt-5.6', { max_tokens: 99, max_output_tokens: 99 }, { max_output_tokens: 99 }],
    ['OpenTelemetry', 'o4-mini', { max_tokens: 99 }, { max_completion_tokens: 99 }],
    ['OpenTelemetry', 'gpt-5', { reasoning: { level: 'HIGH' } }, { reasoning_effort: 'high' }],
    ['OpenTelemetry', 'gpt-6', { reasoning: { level: 'low' }, seed: 1 }, { reasoning: { effort: 'low' } }],
    ['the AI SDK', 'gpt-5', { temperature: 0, topP: 0.5, maxOutputTokens: 99 }, { max_completion_tokens: 99 }],
    ['the AI SDK', 'gpt-4o', { topP: 0.5, topK: 4, stopSequences: ['END'] }, { top_p: 0.5, stop: ['END'] }],
    ['any tool', 'gpt-5.6', { reasoning_effort: 'none', top_p: 0.5 }, { reasoning_effort: 'none', top_p: 0.5 }],
    ['any tool', 'gpt-5', { text: { verbosity: 'low' } }, { text: { verbosity: 'low' } }],
  ])('from %s is sent as %s accepts it: %j', async (_producer, model, fields, expected) => {
    expect((await replayLog('openai', model, fields)).params).toEqual(expected);
  });

  test('is converted for Claude and Gemini', async () => {
    const fields = { max_tokens: 99, temperature: 0.5, stop: ['END'], reasoning: { level: 'low' } };
    expect((await replayLog('anthropic', 'claude-sonnet-5', fields)).params).toEqual({
      max_tokens: 99,
      stop_sequences: ['END'],
      output_config: { effort: 'low' },
    });
    expect((await replayLog('gemini', 'gemini-3-flash', fields)).params.generationConfig).toEqual({
      maxOutputTokens: 99,
      temperature: 0.5,
      stopSequences: ['END'],
      thinkingConfig: { thinkingLevel: 'low' },
    });
  });

  test('is corrected for the served model of a deployment', async () => {
    const { params } = await replayLog('azure', 'desk', { max_tokens: 99 }, { servedModel: 'gpt-5-2025-08-07' });
    expect(params).toEqual({ max_completion_tokens: 99 });
    const sent = await replayLog('azure', 'desk', { reasoning_effort: 'low' }, { servedModel: 'gpt-5.6' });
    expect(sent).toMatchObject({ url: '/openai/v1/responses', params: { reasoning: { effort: 'low' } } });
  });

  test('that the recorded model accepts is still sent to a new model that rejects it', async () => {
    await expect(replayLog('openai', 'gpt-4o', { max_tokens: 99 }, { model: 'gpt-5' })).rejects.toThrow(
      'use max_completion_tokens',
    );
  });
});

test('tools that are logged by name alone need configured schemas', async () => {
  const fields = { tools: [{ type: 'function', name: 'get_order' }] };
  await expect(replayLog('openai', 'gpt-4o', fields)).rejects.toThrow('does not have their schemas');
  expect((await replayLog('openai', 'gpt-4o', fields, { tools })).tools[0].function.parameters).toEqual(parameters);
});

test('configured Chat parameters are converted for a model that needs Responses', async () => {
  const params = { seed: 7, verbosity: 'low', reasoning_effort: 'low' };
  const sent = await replayLog('openai', 'gpt-5.6', {}, { dialect: 'openai-chat', params });
  expect(sent.params).toEqual({ text: { verbosity: 'low' }, reasoning: { effort: 'low' } });
  expect(sent.tools[0].strict).toBe(false);
});

test('an agent that was recorded on Responses stays there with configured parameters', async () => {
  const sent = await replayLog('openai', 'gpt-4o', {}, { dialect: 'openai-responses', params: { temperature: 0 } });
  expect(sent.url).toBe('/v1/responses');
  expect(sent.tools[0].strict).toBeUndefined();
});

test('Claude gets the beta header of a recorded parameter, and the limit of one tool call', async () => {
  const fields = {
    max_tokens: 99,
    context_management: { edits: [{ type: 'clear_tool_uses_20250919' }] },
    tool_choice: { type: 'any', disable_parallel_tool_use: true },
  };
  expect((await replayLog('anthropic', 'claude-sonnet-5', fields, { dialect: 'anthropic' })).params).toEqual(fields);
});

test('an Azure call is recorded under the deployment in its URL', () => {
  const { call } = readExchange({
    url: '/openai/deployments/desk/chat/completions?api-version=2024-10-21',
    request: JSON.stringify({ model: 'gpt-4o', messages: [{ role: 'user', content: 'Hello' }] }),
    status: 200,
    response: JSON.stringify({ model: 'gpt-4o-2024-11-20', choices: [{ message: { content: 'Hi' } }] }),
  });
  expect(call).toMatchObject({ setup: { model: 'desk' }, servedModel: 'gpt-4o-2024-11-20' });
});
