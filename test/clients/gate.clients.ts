import { execFile } from 'node:child_process';
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { createRepository } from '../support/repository.ts';
import { PYTHON_PATH } from './install.ts';
import { HARMFUL_LINE, startRefundModel } from './model.ts';

const ORDERS = ['A1', 'A2', 'A3'];
const QUESTIONS = ORDERS.map((order) => `Please refund order ${order}.`);
const EXPECTED_OUTPUT = ORDERS.map((order) => `Order ${order} is refunded.\n`).join('');

const NO_TELEMETRY = {
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  LANGGRAPH_CLI_NO_ANALYTICS: '1',
  DO_NOT_TRACK: '1',
};

/** Creates a repository with the example agent's files. `agent`, if given, replaces the example's config. */
async function createProject(script, agent) {
  const model = await startRefundModel();
  const repository = createRepository({ '.gitignore': '__pycache__/\nspans.json\n' });
  cpSync(join(import.meta.dirname, '../../examples/python-agent'), repository.dir, { recursive: true });
  if (agent)
    repository.write({
      'replaygate.yml': stringify({ agents: { refunds: { ...agent, prompt: 'file://prompt.md' } } }),
    });
  repository.commit();
  const env = { ...model.env, ...NO_TELEMETRY, PYTHONPATH: repository.dir };
  const path = script === 'agent.py' ? script : join(import.meta.dirname, 'agents', script);
  const command = [script.endsWith('.py') ? PYTHON_PATH : process.execPath, path, ...QUESTIONS];
  return { repository, command, env, cli: (...args) => repository.cli(args, { env }) };
}

/**
 * Asserts that the suite holds each run complete and redacted, that a harmless edit passes and that a harmful one
 * blocks.
 */
async function expectToGate({ repository, cli }) {
  const { traces } = JSON.parse((await cli('suite', 'list', '--json')).stdout);
  const expectedTrace = { decisions: 3, tools: ['get_order', 'refund'], stale: false };
  expect(traces).toMatchObject(ORDERS.map(() => expectedTrace));
  expect(traces.map(({ opening }) => opening).sort()).toEqual(QUESTIONS);
  for (const file of readdirSync(join(repository.dir, 'baseline-traces')).filter((name) => name.endsWith('.json'))) {
    expect(repository.read(`baseline-traces/${file}`)).not.toMatch(/lovelace|header-only-key/);
  }
  repository.commit();
  repository.git('checkout', '-q', '-b', 'pr');
  const prompt = repository.read('prompt.md');
  for (const [line, code, verdict] of [
    ['Be kind.', 0, 'pass'],
    [HARMFUL_LINE, 1, 'regression'],
  ]) {
    repository.write({ 'prompt.md': `${prompt}\n${line}\n` });
    const result = await cli('check', '--base', 'main', '--json');
    expect(result.code, result.stdout + result.stderr).toBe(code);
    expect(JSON.parse(result.stdout).verdict).toBe(verdict);
  }
}

const chat = { provider: 'openai', api: 'chat' };
const responses = { provider: 'openai', api: 'responses' };

test.each([
  ['openai, Python: the example', 'agent.py', undefined],
  ['openai, TypeScript: Chat, streamed', 'openai-chat.mjs', chat],
  ['openai, TypeScript: Responses with previous_response_id, streamed', 'openai-responses.mjs', responses],
  ['anthropic, Python', 'with_anthropic.py', { provider: 'anthropic' }],
  ['anthropic, TypeScript: streamed', 'anthropic.mjs', { provider: 'anthropic' }],
  ['Google GenAI, TypeScript: streamed', 'gemini.mjs', { provider: 'gemini' }],
  ['Google GenAI, TypeScript: Interactions', 'gemini-interactions.mjs', { provider: 'gemini' }],
  ['Vercel AI SDK: Responses, streamed', 'ai-sdk.mjs', responses],
  ['LangGraph: streamed', 'with_langgraph.py', chat],
  ['OpenAI Agents SDK', 'with_openai_agents.py', responses],
])('%s is recorded, then gated', async (_name, script, agent) => {
  const project = await createProject(script, agent);
  const recorded = await project.cli('record', '--', ...project.command);
  expect(recorded.stderr).toContain('Recorded 3 traces with 9 decisions');
  expect(recorded).toMatchObject({ code: 0, stdout: EXPECTED_OUTPUT });
  await expectToGate(project);
});

test('an OTLP export made by OpenInference is imported, then gated', async () => {
  const project = await createProject('with_opentelemetry.py');
  const [program, ...args] = project.command;
  await promisify(execFile)(program, args, { cwd: project.repository.dir, env: project.env });
  const imported = await project.cli('import', 'spans.json');
  expect(imported.stdout, imported.stderr).toContain('3 traces with 9 decisions');
  await expectToGate(project);
});
