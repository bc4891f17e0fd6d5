import { expect, test } from 'vitest';
import { startProxy } from '../../src/capture/recorder/proxy.ts';
import { resolveUpstreams } from '../../src/capture/recorder/upstreams.ts';
import { startLoopbackServer } from '../clients/model.ts';
import { createRepository } from '../support/repository.ts';

const AZURE_ENV = { AZURE_OPENAI_ENDPOINT: 'http://127.0.0.1:1' };

test.each([
  ['an Azure endpoint', AZURE_ENV, 'openai', {}, false],
  ['an Azure key only', { AZURE_OPENAI_API_KEY: 'invented' }, 'openai', {}, false],
  ['an Azure endpoint in .env', {}, 'openai', { '.env': 'AZURE_OPENAI_ENDPOINT=http://127.0.0.1:1' }, false],
  ['an Azure agent', { OPENAI_API_KEY: 'invented' }, 'azure', {}, false],
  ['a framework variable', { OPENAI_API_BASE: 'http://127.0.0.1:1' }, 'openai', {}, false],
  ['an OpenAI agent and key beside Azure variables', { ...AZURE_ENV, OPENAI_API_KEY: 'invented' }, 'openai', {}, true],
  ['an explicit value', { ...AZURE_ENV, OPENAI_BASE_URL: 'http://127.0.0.1:2' }, 'azure', {}, true],
])('whether OPENAI_BASE_URL is redirected, with %s', (_name, env, provider, files, expected) => {
  const upstreams = resolveUpstreams(env, [{ provider }], createRepository({ 'README.md': '', ...files }).dir);
  expect(upstreams.some(({ variable }) => variable === 'OPENAI_BASE_URL')).toBe(expected);
});

test.each([
  ['OPENAI_BASE_URL', '', { authorization: 'Bearer sk-proj-invented' }, 200],
  ['OPENAI_BASE_URL', '', { authorization: 'Bearer sk-or-v1-invented' }, 400],
  ['OPENAI_BASE_URL', '', { authorization: 'Bearer sk-ant-invented' }, 400],
  ['OPENAI_BASE_URL', '', { 'api-key': 'invented' }, 400],
  ['OPENAI_BASE_URL', '?api-version=1', { authorization: 'Bearer sk-proj-invented' }, 400],
  ['OPENAI_BASE_URL', '', {}, 400],
  ['ANTHROPIC_BASE_URL', '', { 'x-api-key': 'sk-ant-invented' }, 200],
  ['ANTHROPIC_BASE_URL', '', { 'x-api-key': 'sk-ant-invented', authorization: 'Bearer invented' }, 400],
  ['GOOGLE_GEMINI_BASE_URL', '?key=AIza-invented', {}, 200],
  ['GOOGLE_GEMINI_BASE_URL', '', { 'x-goog-api-key': 'invented' }, 400],
])('with %s unset, a request with query "%s" and headers %j gets %i', async (name, query, headers, expected) => {
  let requestCount = 0;
  const origin = await startLoopbackServer((_, response) => response.end(String(++requestCount)));
  const upstream = resolveUpstreams({}, []).find(({ variable }) => variable === name);
  // The loopback server replaces the default URL, so a broken guard cannot reach a provider.
  const proxy = await startProxy({ ...upstream, url: new URL(origin) }, () => {});
  const response = await fetch(`${proxy.url}/models${query}`, { headers });
  const body = await response.text();
  await proxy.close();
  expect([response.status, requestCount]).toEqual([expected, expected === 200 ? 1 : 0]);
  expect(body).not.toContain('invented');
});
