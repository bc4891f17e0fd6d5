import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { createRepository } from '../support/repository.ts';
import { startLoopbackServer } from './model.ts';

const ANSWER = { choices: [{ message: { role: 'assistant', content: 'Hi' }, finish_reason: 'stop' }] };

test.each(['environment', 'option'])('AzureOpenAI with its endpoint from the %s is recorded', async (source) => {
  const requests = [];
  const origin = await startLoopbackServer(({ url, headers }, response) => {
    requests.push([url, headers['api-key']]);
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(ANSWER));
  });
  const repository = createRepository({
    'replaygate.yml': stringify({ agents: { desk: { provider: 'openai', prompt: 'file://prompt.md' } } }),
    'prompt.md': 'Refund.',
  });
  const env = {
    AZURE_OPENAI_ENDPOINT: origin,
    AZURE_OPENAI_API_KEY: 'invented-key',
    OPENAI_API_VERSION: '2024-10-21',
    ANTHROPIC_BASE_URL: origin,
    GOOGLE_GEMINI_BASE_URL: origin,
  };
  const script = join(import.meta.dirname, 'agents/azure.mjs');
  const { stderr } = await repository.cli(['record', '--', process.execPath, script, source], { env });
  expect(stderr).toContain('Recorded 1 trace with 1 decision');
  expect(requests).toEqual([['/openai/deployments/desk/chat/completions?api-version=2024-10-21', 'invented-key']]);
});
