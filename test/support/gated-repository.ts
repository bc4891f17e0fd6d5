import { expect } from 'vitest';
import { stringify } from 'yaml';
import { createCall, createReply, startModel } from './model.ts';
import { createRepository } from './repository.ts';

const createTool = (name, properties) => ({
  type: 'function',
  function: { name, description: name, parameters: { type: 'object', properties } },
});
const text = { type: 'string' };

export const TOOLS = [
  createTool('get_order', { order_id: text }),
  createTool('get_customer', { customer_id: text }),
  createTool('get_policy', { topic: text }),
  createTool('refund', { order_id: text, amount: { type: 'number' } }),
  createTool('escalate', { summary: text }),
  createTool('think', { thought: text }),
];

export const PROMPT = '# Desk\n\nLook up the order and the customer.\n\nThen refund.\n\nBe polite.\n';

/** A log from user texts and assistant messages. Each call is answered with its own name and arguments. */
export function createChatLog(turns, prompt = PROMPT) {
  const messages = turns.flatMap((turn) => {
    if (typeof turn === 'string') return { role: 'user', content: turn };
    const results = (turn.tool_calls ?? []).map(({ id, function: { name, arguments: args } }) => ({
      role: 'tool',
      tool_call_id: id,
      content: `result of ${name} ${args}`,
    }));
    return [turn, ...results];
  });
  return { model: 'desk-1', messages: [{ role: 'system', content: prompt }, ...messages] };
}

/** The four decisions of run `n`. */
export const createRecordedSteps = (n) => [
  createCall('get_order', { order_id: `A${n}` }),
  createCall('get_customer', { customer_id: `C${n}` }),
  createCall('refund', { order_id: `A${n}`, amount: 10.5 + n }),
  createReply(`You are eligible. Order A${n} is refunded.`),
];

export const createRecordedRun = (n) => createChatLog([`Please refund order A${n}.`, ...createRecordedSteps(n)]);

/** What a request to the desk's model says: its prompt, the run, and the tools that were called so far. */
export function parseAgentRequest(body) {
  const called = body.messages.flatMap((message) => message.tool_calls?.map((each) => each.function.name) ?? []);
  const n = Number(/order A(\d+)/.exec(body.messages[1].content)?.[1]);
  const next = ['get_order', 'get_customer', 'refund'].findIndex((name) => !called.includes(name));
  return { prompt: body.messages[0].content, n, called, step: next < 0 ? 3 : next, body };
}

export const isJudgeRequest = (body) => body.messages[0].content.startsWith('You compare two texts');

/** The two texts that a judge is asked about. */
export const getJudgedTexts = (body) =>
  body.messages
    .at(-1)
    .content.split('\n', 2)
    .map((line) => JSON.parse(line.slice(3)));

/** A scripted judge: it goes by negation, numbers, links and a German word. */
export function answerJudge(body) {
  const [a, b] = getJudgedTexts(body);
  const differ = (pattern) => String(a.match(pattern)) !== String(b.match(pattern));
  let kind: string | undefined;
  if (differ(/https:/)) kind = /https:/.test(a) ? 'extra_a' : 'extra_b';
  if (differ(/\bnot\b|\d+/g)) kind = 'facts';
  if (differ(/\bist\b/)) kind = 'language';
  return createReply(body.messages.at(-1).content.endsWith('Same meaning?') ? (kind ? 'No.' : 'Yes.') : kind);
}

/**
 * A repository whose main branch has a config and an imported suite, on a branch `pr`, and a scripted model. The model
 * repeats the recordings, except where `behave(situation)` gives a message.
 */
export async function createGatedRepository({
  overrideResponse = () => undefined,
  runs = 6,
  logs,
  config = {},
  agent = {},
  files = {},
} = {}) {
  const model = await startModel((body) => {
    if (isJudgeRequest(body)) return fixture.judge(body);
    const now = parseAgentRequest(body);
    return fixture.overrideResponse(now) ?? createRecordedSteps(now.n)[now.step];
  });
  const buildConfig = (settings = config, keys = agent) => {
    const support = {
      provider: 'openai-compatible',
      'base-url': model.url,
      model: 'desk-1',
      prompt: 'file://prompt.md',
      tools: 'file://tools.json',
    };
    return stringify({ agents: { support: { ...support, ...keys } }, ...settings });
  };
  const repository = createRepository({
    'replaygate.yml': buildConfig(),
    'prompt.md': PROMPT,
    'tools.json': TOOLS,
    ...files,
  });
  const fixture = {
    model,
    repository,
    overrideResponse,
    judge: answerJudge,
    buildConfig,
    async add(entries, ...flags) {
      const input = entries.map((log) => JSON.stringify(log)).join('\n');
      repository.write({ '.git/runs.jsonl': input });
      const result = await repository.cli(['import', '.git/runs.jsonl', ...flags]);
      expect(result.code, result.stderr).toBe(0);
    },
    /** Appends a line to the prompt. */
    edit: (line) => repository.write({ 'prompt.md': `${repository.read('prompt.md')}${line}\n` }),
    /** Commits the working tree and makes it main. */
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
  await fixture.add(logs ?? Array.from({ length: runs }, (_, n) => createRecordedRun(n)));
  repository.commit();
  repository.git('checkout', '-q', '-b', 'pr');
  return fixture;
}
