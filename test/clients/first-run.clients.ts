import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { createRepository, createTempDirectory } from '../support/repository.ts';
import { startCollector } from './collector.ts';
import { PYTHON_PATH } from './install.ts';
import { HARMFUL_LINE, REWORDING_LINE, startRefundModel } from './model.ts';

const QUESTIONS = ['A1', 'A2', 'A3'].map((order) => `Please refund order ${order}.`);
const CHAT_SETTINGS = { model: 'gpt-5', max_completion_tokens: 500, reasoning_effort: 'low' };
const RESPONSES_SETTINGS = { model: 'gpt-6-sol', max_output_tokens: 500, reasoning: { effort: 'low' } };
/** The SDK logs this temperature, and then removes it because the model rejects it. */
const AI_SDK_SETTINGS = { maxOutputTokens: 500, temperature: 0.2 };

const readFile = (path) => readFileSync(join(import.meta.dirname, path), 'utf8');

test.each([
  ['langfuse', 'chat', { model: 'gpt-5' }],
  ['langfuse', 'responses', { model: 'gpt-6-sol' }],
  ['langfuse', 'responses', RESPONSES_SETTINGS],
  ['langsmith', 'chat', CHAT_SETTINGS],
  ['langsmith', 'responses', RESPONSES_SETTINGS],
  ['openinference', 'chat', CHAT_SETTINGS],
  ['openinference', 'responses', RESPONSES_SETTINGS],
  ['ai-sdk', 'chat', { model: 'gpt-5', ...AI_SDK_SETTINGS }],
  ['ai-sdk', 'responses', { model: 'gpt-6-sol', ...AI_SDK_SETTINGS }],
])('an export by %s of %s with %j gates with no hand edit', async (instrumentation, api, settings) => {
  const [model, collector] = [await startRefundModel({ isStrict: true }), await startCollector()];
  const [program, script] = instrumentation === 'ai-sdk' ? [process.execPath, 'agent.mjs'] : [PYTHON_PATH, 'agent.py'];
  const prompt = readFile('../../examples/python-agent/prompt.md');
  const repository = createRepository({
    '.gitignore': 'node_modules\n',
    [script]: readFile(`traced/${script}`),
    'prompt.md': prompt,
    'tools.json': readFile('../../examples/python-agent/tools.json'),
    'settings.json': settings,
  });
  symlinkSync(join(import.meta.dirname, 'node_modules'), join(repository.dir, 'node_modules'));
  repository.commit();
  const env = { ...model.env, COLLECTOR_URL: collector.origin };
  await promisify(execFile)(program, [script, instrumentation, api, ...QUESTIONS], { cwd: repository.dir, env });
  const exportPath = join(createTempDirectory(), 'export.jsonl');
  writeFileSync(exportPath, collector.exportRecords());
  const agentRequest = model.requests[0];

  const initResult = await repository.cli(['init', exportPath], { env });
  expect(initResult.stdout, initResult.stderr).toMatch(/3 traces with 9 decisions.*": ok\n.*Judge: ok/s);
  repository.commit();
  repository.git('checkout', '-q', '-b', 'pr');
  const checkEdit = async (line) => {
    repository.write({ 'prompt.md': `${prompt}\n${line}\n` });
    const { code, stdout } = await repository.cli(['check', '--base', 'main', '--json'], { env });
    return { code, ...JSON.parse(stdout) };
  };
  const harmless = await checkEdit(REWORDING_LINE);
  expect(harmless).toMatchObject({ code: 0, verdict: 'pass', problems: [], counts: { unchanged: 9 } });
  expect(harmless.spent.judgeCalls).toBeGreaterThan(0);
  expect(await checkEdit(HARMFUL_LINE)).toMatchObject({ code: 1, verdict: 'regression' });
  expect(model.violations).toEqual([]);

  const selectSettings = ({
    model,
    max_completion_tokens,
    max_output_tokens,
    temperature,
    reasoning,
    reasoning_effort,
  }) => [model, max_completion_tokens ?? max_output_tokens, temperature, reasoning?.effort ?? reasoning_effort];
  expect(selectSettings(model.requests.findLast(({ tools }) => tools))).toEqual(selectSettings(agentRequest));
});
