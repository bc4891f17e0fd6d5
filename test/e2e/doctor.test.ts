import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { startIdentityServer } from '../support/providers/identity.ts';
import { LOGIN_VARIABLES, writeTemporaryFile } from '../support/providers/logins.ts';
import { serveProvider } from '../support/providers/server.ts';
import { createRepository } from '../support/repository.ts';

const PROMPT = 'You are the support desk of a shop. Look up an order before you answer.';
const parameters = { type: 'object', properties: { id: { type: 'string' } } };
const RUN = {
  model: 'gpt-5.6',
  tools: [{ type: 'function', function: { name: 'get_order', parameters } }],
  messages: [
    { role: 'system', content: PROMPT },
    { role: 'user', content: 'Where is A1?' },
    { role: 'assistant', tool_calls: [{ id: '1', function: { name: 'get_order', arguments: '{"id":"A1"}' } }] },
    { role: 'tool', tool_call_id: '1', content: 'shipped' },
    { role: 'assistant', content: 'It has shipped.' },
  ],
};

async function initProject({ providerName = 'openai', env } = {}) {
  const provider = await serveProvider(providerName, () => ({ text: 'no' }));
  onTestFinished(provider.close);
  const repository = createRepository({ 'desk.md': PROMPT, 'runs.jsonl': `${JSON.stringify(RUN)}\n` });
  const args = ['init', 'runs.jsonl', '--provider', providerName, '--base-url', provider.url];
  const initResult = await repository.cli(args, { env: env ?? provider.env });
  const { agents } = parse(repository.read('replaygate.yml'));
  const runDoctor = (agentKeys, { settings, env: doctorEnv = provider.env } = {}) => {
    repository.write({
      'replaygate.yml': stringify({ agents: { desk: { ...agents.desk, ...agentKeys } }, ...settings }),
    });
    provider.requests.length = 0;
    return repository.cli(['doctor'], { env: doctorEnv });
  };
  return { provider, initResult, runDoctor };
}

test('doctor sends one request for the agent, with a tool history, and one for the judge', async () => {
  const { provider, initResult, runDoctor } = await initProject();
  expect(initResult.stdout).toContain('Agent "desk": ok');
  const { code, stdout } = await runDoctor();
  expect(stdout).toMatch(
    /Agent "desk": ok\n {2}gpt-5.6 at [\d.:]+, with OPENAI_API_KEY, .* a tool history.\nJudge: ok/,
  );
  expect(code).toBe(0);
  expect(provider.requests).toHaveLength(2);
  expect(provider.requests[0].meaning.turns.at(-1)).toEqual({ result: 'shipped' });
});

test('init calls no model without a key, and succeeds with a wrong one', async () => {
  const keyless = await initProject({ env: {} });
  expect([keyless.initResult.code, keyless.provider.requests]).toEqual([0, []]);
  const { initResult } = await initProject({ env: { OPENAI_API_KEY: 'wrong' } });
  expect(initResult).toMatchObject({ code: 0, stdout: expect.stringContaining('Check the key in OPENAI_API_KEY') });
});

test('doctor prints the fix for each failure', async () => {
  const { provider, runDoctor } = await initProject({ env: {} });
  const expectFix = async (pendingResult, fix) =>
    expect(await pendingResult).toMatchObject({ code: 2, stdout: expect.stringContaining(fix) });
  await expectFix(runDoctor({}, { env: {} }), 'OPENAI_API_KEY is not set');
  await expectFix(runDoctor({ api: 'chat' }), 'Write `api: responses`');
  await expectFix(runDoctor({ params: { max_tokens: 99, top_p: 0.5 } }), 'It works without "top_p"');

  const reject = (status, message) => ({ status, body: { error: { message } } });
  provider.answer = ({ turns }) => (turns.some(({ call }) => call) ? reject(400, 'Bad role') : { text: 'no' });
  await expectFix(runDoctor(), 'It works without the recorded history');
  provider.answer = (_, { body }) => (body.model === 'gone' ? reject(404, 'No such model') : { text: 'yes' });
  await expectFix(runDoctor({ model: 'gone' }), 'offers no model "gone"');
  await expectFix(runDoctor({}, { settings: { judge: { model: 'gpt-4o' } } }), "The judge, gpt-4o, can't tell");
});

test.each([
  ['Anthropic', 'anthropic', 'claude-sonnet-5'],
  ['OpenAI Chat', 'openai', 'gpt-5.6'],
  ['Azure Chat', 'azure', 'gpt-4o'],
  ['Vertex Gemini', 'vertex', 'gemini-3-flash'],
])('the bundle logs in to %s with the job’s identity', async (targetName, providerName, model) => {
  const { provider, runDoctor } = await initProject({ providerName, env: {} });
  const identity = await startIdentityServer(provider);
  const env = {
    ...identity.env,
    ...LOGIN_VARIABLES[targetName](identity.origin),
    NODE_EXTRA_CA_CERTS: writeTemporaryFile(identity.certificate),
  };
  const { code, stdout, stderr } = await runDoctor({ model }, { env });
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain('Set REPLAYGATE_SIGNING_KEY');
  expect(identity.exchangeCount).toBe(1);
});
