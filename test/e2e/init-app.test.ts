import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { startLoopbackServer, startScriptedModel } from '../clients/model.ts';
import { createRepository } from '../support/repository.ts';

/** An app with a guardrail and a refund agent. `EXTRA` marks where a test adds code. */
const APP = `
const { OPENAI_BASE_URL: base, OPENAI_API_KEY: key } = process.env;
async function chat(messages, more) {
  const body = JSON.stringify({ model: 'm', messages, ...more });
  const response = await fetch(base + '/chat/completions', { method: 'POST', headers: { authorization: key }, body });
  return (await response.json()).choices[0].message;
}
const start = (system, user) => [{ role: 'system', content: system }, { role: 'user', content: user }];
const tools = [{ type: 'function', function: { name: 'get_order', parameters: { type: 'object' } } }];
const getOrder = async () => 'shipped';
for (const question of ['Where is order A1?', 'Cancel order B2.']) {
  await chat(start('Classify the message as safe or unsafe.', question));
  const messages = start('You are the refund agent of a shop. Look up each order. Now: ' + Date.now(), question);
  const message = await chat(messages, { tools });
  await chat([...messages, message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: await getOrder() }], { tools });
}
// EXTRA
`;

function chooseDecision({ tools, turns }) {
  if (tools.length === 0) return { text: 'safe', calls: [] };
  return turns.length > 1
    ? { text: 'It has shipped.', calls: [] }
    : { text: '', calls: [{ name: 'get_order', input: {} }] };
}

async function createApp(files = {}) {
  const { env } = await startScriptedModel(chooseDecision);
  const repository = createRepository({ 'app.mjs': APP, ...files });
  repository.commit();
  const runCli = (...args) => repository.cli(args, { env });
  const listTraces = async () => JSON.parse((await runCli('suite', 'list', '--json')).stdout).traces;
  const readTrace = ({ id }) => JSON.parse(repository.read(`baseline-traces/${id}.json`));
  const readConfig = () => parse(repository.read('replaygate.yml'));
  return { repository, env, runCli, listTraces, readTrace, readConfig };
}

const createLogLine = (system, fields) =>
  JSON.stringify({
    model: 'm',
    ...fields,
    messages: [
      { role: 'system', content: system },
      { role: 'user', content: 'Where is order Z9?' },
      { role: 'assistant', content: 'Which shop?' },
    ],
  });

test('init records a command, and binds its calls and the imported ones to its agents', async () => {
  const tools = [{ type: 'function', function: { name: 'get_order', parameters: { type: 'object' } } }];
  const { runCli, listTraces, readTrace, readConfig, repository, env } = await createApp({
    'package-lock.json': '{}',
    'log.jsonl': [
      createLogLine('You are the refund agent of a shop. Look up each order. Now: 5', { tools }),
      createLogLine('Translate every message into Dutch.'),
    ].join('\n'),
  });
  const result = await runCli(
    'init',
    'log.jsonl',
    '--uses',
    'a/b@v1',
    '--',
    'node',
    join(repository.dir, 'app.mjs'),
    "it's",
  );
  expect(result).toMatchObject({ code: 0 });
  expect(result.stdout).toContain('fit no agent that app.run calls');
  const endpoint = { provider: 'openai-compatible', 'base-url': env.OPENAI_BASE_URL };
  expect(readConfig()).toEqual({
    app: { run: `node ./app.mjs 'it'\\''s'`, setup: 'npm ci' },
    agents: { 'classify-message-as': endpoint, refund: endpoint },
    rules: { get_order: { lookup: true } },
  });
  const traces = (await listTraces()).map(readTrace);
  expect(traces.map(({ captured, bindings }) => `${bindings[0].agent} ${captured.app}`).sort()).toEqual([
    'classify-message-as true',
    'classify-message-as true',
    'refund true',
    'refund true',
    'refund undefined',
  ]);

  repository.write({ 'log.jsonl': createLogLine('Classify the message as safe or as unsafe.') });
  expect((await runCli('import', 'log.jsonl')).stdout).toContain('1 trace with 1 decision');
});

test('init says whether the app reproduces its recording', async () => {
  const isolated = await createApp();
  expect((await isolated.runCli('init', '--', 'node', 'app.mjs')).stdout).toContain(
    'The app reproduces its recording.',
  );

  const origin = await startLoopbackServer((_, response) => response.end('shipped on Monday'));
  const getOrder = `fetch('${origin}').then((response) => response.text(), () => 'The service is unavailable.');`;
  const connected = await createApp({ 'app.mjs': APP.replace("'shipped';", getOrder) });
  expect((await connected.runCli('init', '--', 'node', 'app.mjs')).stdout).toMatch(
    /does not reproduce.*get_order.*Mock/s,
  );
});

test.each([
  ['fails', ['node', '-e', 'import("./app.mjs").then(() => process.exit(3))'], 'exited with code 3'],
  ['makes no call', ['node', '-e', '0'], 'no model call came through'],
  ['contains a key', ['node', 'app.mjs', '--key=header-only-key'], 'contains a secret'],
])('init writes nothing if the command %s', async (_, command, problem) => {
  const { runCli, repository } = await createApp();
  expect(await runCli('init', '--', ...command)).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
  expect(existsSync(join(repository.dir, 'replaygate.yml'))).toBe(false);
  expect(repository.git('status', '--short')).toBe('');
});

test("record replaces the app's traces, and keeps labels, comments and agent names", async () => {
  const { runCli, listTraces, readTrace, readConfig, repository } = await createApp();
  await runCli('init', '--', 'node', 'app.mjs');
  const findTraces = async (question) =>
    (await listTraces()).filter((trace) => {
      const stored = readTrace(trace);
      return stored.bindings[0].agent === 'refund' && JSON.stringify(stored).includes(question);
    });
  const [[tagged], [failed]] = [await findTraces('A1'), await findTraces('B2')];
  await runCli('suite', 'tag', 'vip', tagged.id);
  await runCli('suite', 'fail', failed.id, '--note', 'It did not cancel.');
  repository.commit({ 'replaygate.yml': `# Ours.\n${repository.read('replaygate.yml')}` });

  repository.write({ 'app.mjs': APP.replace('// EXTRA', 'process.exit(1);') });
  expect((await runCli('record')).code).toBe(2);
  expect(repository.git('status', '--short')).toBe('M app.mjs');

  const extraCall = "await chat(start('Summarize the day.', 'Monday'));";
  repository.write({ 'app.mjs': APP.replace('Look up each order.', 'Be brief.').replace('// EXTRA', extraCall) });
  expect(await runCli('record')).toMatchObject({ code: 0, stderr: expect.stringContaining('Removed 1 earlier trace') });
  expect(repository.read('replaygate.yml')).toMatch(/^# Ours/);
  expect(Object.keys(readConfig().agents)).toEqual(['classify-message-as', 'refund', 'summarize-day']);
  const [successor, ...others] = await findTraces('A1');
  expect([successor.id === tagged.id, successor.tags, others]).toEqual([false, ['vip'], []]);
  expect(await findTraces('B2')).toHaveLength(2);
  expect(readTrace(failed).captured.app).toBeUndefined();
  expect(repository.read(`baseline-traces/labels/${failed.id}.json`)).toContain('It did not cancel.');
});
