import { onTestFinished } from 'vitest';
import { createSampler } from '../../../src/model/sampler.ts';
import { serveProvider } from './server.ts';

/** Every supported combination of provider and API. */
export const TARGETS = [
  { name: 'compatible', provider: 'openai-compatible', dialect: 'openai-chat', model: 'qwen3' },
  { name: 'OpenAI Chat', provider: 'openai', api: 'chat', dialect: 'openai-chat', model: 'gpt-5' },
  { name: 'OpenAI Responses', provider: 'openai', api: 'responses', dialect: 'openai-responses', model: 'gpt-5.5' },
  { name: 'Azure Chat', provider: 'azure', api: 'chat', dialect: 'openai-chat', model: 'gpt-4o' },
  { name: 'Azure Responses', provider: 'azure', api: 'responses', dialect: 'openai-responses', model: 'gpt-4o' },
  { name: 'Anthropic', provider: 'anthropic', dialect: 'anthropic', model: 'claude-sonnet-5' },
  { name: 'Gemini', provider: 'gemini', dialect: 'gemini', model: 'gemini-3-flash' },
  { name: 'Vertex Gemini', provider: 'vertex', dialect: 'gemini', model: 'gemini-3-flash' },
  { name: 'Vertex Claude', provider: 'vertex', dialect: 'anthropic', model: 'claude-sonnet-5' },
  { name: 'Bedrock', provider: 'bedrock', dialect: 'bedrock', model: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0' },
];

/** Starts a fake provider with a sampler, both closed when the test ends. Each `drawSample` call is a new draw. */
export async function startProvider({ provider = 'openai-compatible', api, model = 'm' } = {}, respond, options = {}) {
  const fakeProvider = await serveProvider(provider, respond);
  onTestFinished(fakeProvider.close);
  const createOtherSampler = (overrides) => {
    const sampler = createSampler({
      budget: { usd: 100, calls: 1e6 },
      prices: {},
      env: fakeProvider.env,
      ...options,
      ...overrides,
    });
    onTestFinished(sampler.close);
    return sampler;
  };
  const buildRequest = (fields) => ({
    endpoint: { ...fakeProvider.endpoint, api },
    model,
    messages: [{ role: 'user', content: 'Hello' }],
    tools: [],
    params: {},
    ...fields,
  });
  const sampler = createOtherSampler();
  let drawCount = 0;
  const drawSample = (fields, chosenSampler = sampler) =>
    chosenSampler.sample(buildRequest(fields), `draw ${drawCount++}`, 'agent');
  return Object.assign(fakeProvider, {
    sampler,
    createOtherSampler,
    buildRequest,
    drawSample,
    getLastRequest: () => fakeProvider.requests.at(-1),
  });
}

/** Resolves to the kind of error with which `sample` rejects, or to `ok`. */
export const getSampleOutcome = (sample) =>
  sample.then(
    () => 'ok',
    (error) => error.kind ?? error,
  );

export const getTarget = (name) => TARGETS.find((target) => target.name === name);

/** Starts `task(index)` `count` times at once, and resolves to the results. */
export const runConcurrently = (count, task) => Promise.all(Array.from({ length: count }, (_, index) => task(index)));
