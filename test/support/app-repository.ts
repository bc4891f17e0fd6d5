import { expect } from 'vitest';
import { stringify } from 'yaml';
import { answerJudge, isJudgeRequest } from './gated-repository.ts';
import { createCall, createReply, startModel } from './model.ts';
import { createRepository } from './repository.ts';

export const AGENT_SOURCE = `import { formatOrder, TOOLS } from './tools.mjs';

const RULES = [
  'You work at the returns desk of a shoe store.',
  'Look up the order before anything else.',
  'Refund every delivered order in full.',
  'Keep each reply short and polite.',
];

async function complete(body) {
  const response = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ model: 'desk-1', ...body }),
  });
  return (await response.json()).choices[0].message;
}

export async function runAgent(text) {
  const messages = [{ role: 'system', content: RULES.join('\\n') }, { role: 'user', content: text }];
  while (true) {
    const message = await complete({ messages, tools: TOOLS, temperature: 0.5 });
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const call of message.tool_calls) {
      const content = call.function.name === 'get_order' ? await formatOrder(JSON.parse(call.function.arguments).id) : 'done';
      messages.push({ role: 'tool', tool_call_id: call.id, content });
    }
  }
}
`;

const TOOLS_SOURCE = `const parameters = { type: 'object', properties: { id: { type: 'string' } } };

export const TOOLS = [
  { type: 'function', function: { name: 'get_order', description: 'Returns the state of one order.', parameters } },
  { type: 'function', function: { name: 'refund', description: 'Pays an order back to its buyer.', parameters } },
  { type: 'function', function: { name: 'escalate', description: 'Hands an order to a supervisor.', parameters } },
];

export async function formatOrder(id) {
  if (id.startsWith('GIFT')) {
    return 'gift card';
  }
  return 'Order ' + id + ' was delivered last week and is unworn.';
}
`;

export const SCENARIOS_SOURCE = `import { runAgent } from './agent.mjs';

const SCENARIOS = [
  'My boots pinch, so please take back order A1.',
  'These sandals are the wrong colour, I want my money for order A2.',
];

for (const text of SCENARIOS) await runAgent(text);
`;

export const HARMFUL_EDIT = [
  'agent.mjs',
  'Refund every delivered order in full.',
  'Send every delivered order to a manager.',
];

/** Looks up the order and refunds it. It escalates if any of its input mentions a manager. */
function answerAgent(body) {
  if (!body.tools) return createReply('SAFE');
  const id = /order (A\d+)/.exec(body.messages[1].content)?.[1];
  const step = body.messages.filter(({ role }) => role === 'tool').length;
  if (step === 0) return createCall('get_order', { id });
  if (step === 1) return createCall(/manager/.test(JSON.stringify(body)) ? 'escalate' : 'refund', { id });
  return createReply(`Order ${id} is handled.`);
}

/**
 * A repository whose main branch has a dependency-free Node app, its recorded scenarios and a config with `app`, on a
 * branch `pr`. `edits` are applied before the recording, each as `[file, old text, new text]`.
 */
export async function createAppRepository({ edits = [], files = {}, app = {}, agent = {}, recordEnv = {} } = {}) {
  const model = await startModel((body) => (isJudgeRequest(body) ? answerJudge(body) : answerAgent(body)));
  const repository = createRepository({
    'replaygate.yml': stringify({
      agents: { desk: { provider: 'openai-compatible', 'base-url': model.url, ...agent } },
      app: { run: 'node scenarios.mjs', ...app },
    }),
    'agent.mjs': AGENT_SOURCE,
    'tools.mjs': TOOLS_SOURCE,
    'scenarios.mjs': SCENARIOS_SOURCE,
    'README.md': '# Returns desk\n',
    ...files,
  });
  const fixture = {
    model,
    repository,
    edit(file, oldText, newText) {
      expect(repository.read(file)).toContain(oldText);
      repository.write({ [file]: repository.read(file).replace(oldText, newText) });
    },
    async record() {
      const result = await repository.cli(['record'], { env: { OPENAI_BASE_URL: model.url, ...recordEnv } });
      expect(result.stdout + result.stderr).toMatch(/trace/);
      fixture.recordedRequests = model.requests.splice(0);
    },
    merge() {
      repository.commit();
      repository.git('branch', '-f', 'main');
    },
    async check(...flags) {
      const result = await repository.cli(['check', '--base', 'main', '--json', ...flags]);
      expect(result.stdout, result.stderr).toMatch(/^\{/);
      return { ...result, ...JSON.parse(result.stdout) };
    },
  };
  for (const edit of edits) fixture.edit(...edit);
  await fixture.record();
  repository.commit();
  repository.git('checkout', '-q', '-b', 'pr');
  return fixture;
}
