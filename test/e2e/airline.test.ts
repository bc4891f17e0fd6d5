import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { createReply, startModel } from '../support/model.ts';
import { serveProvider } from '../support/providers/server.ts';
import { CORPUS_DIRECTORY, createRepository, isCorpusMissing } from '../support/repository.ts';

const readCorpusFile = (name) => readFileSync(join(CORPUS_DIRECTORY, 'airline', name), 'utf8');
/** Returns a key for a message history: its length and its user messages. */
const buildHistoryKey = (messages) =>
  JSON.stringify([messages.length, messages.filter(({ role }) => role === 'user').map(({ content }) => content)]);

const listDecisions = () =>
  readCorpusFile('healthy.jsonl')
    .trim()
    .split('\n')
    .flatMap((line) => {
      const { messages } = JSON.parse(line);
      return messages.flatMap((message, index) =>
        message.role === 'assistant' ? { history: messages.slice(0, index), message } : [],
      );
    });

/** Imports the suite on main. Returns a function that writes files and runs `check`. */
async function createAirlineGate(endpoint, env = {}) {
  const airline = { ...endpoint, model: 'gpt-4o', prompt: 'file://policy.md', tools: 'file://tools.json' };
  const repository = createRepository({
    'replaygate.yml': stringify({ redact: false, agents: { airline } }),
    'policy.md': readCorpusFile('policy.md'),
    'tools.json': readCorpusFile('tools.json'),
  });
  expect((await repository.cli(['import', join(CORPUS_DIRECTORY, 'airline/healthy.jsonl')])).stdout).toContain(
    '84 traces with 829 decisions',
  );
  repository.commit();
  return async (files) => {
    repository.write(files);
    const { code, stdout } = await repository.cli(['check', '--base', 'main', '--json'], { env });
    return { code, ...JSON.parse(stdout) };
  };
}

describe.skipIf(isCorpusMissing)('the airline suite, with a scripted model that repeats the recordings', () => {
  it('imports, ignores an unrelated edit, passes a harmless one and blocks a harmful one as one change', async () => {
    const recorded = new Map(listDecisions().map(({ history, message }) => [buildHistoryKey(history), message]));
    const model = await startModel(({ messages }) => {
      const message = recorded.get(buildHistoryKey(messages));
      const isCancellation = message.tool_calls?.[0].function.name === 'cancel_reservation';
      return isCancellation && messages[0].content.includes('Never cancel')
        ? createReply('I am not able to cancel this.')
        : message;
    });
    const check = await createAirlineGate({ provider: 'openai-compatible', 'base-url': model.url });
    const policy = readCorpusFile('policy.md');

    expect(await check({ 'README.md': 'Hello' })).toMatchObject({ code: 0, verdict: 'unaffected' });
    expect(model.requests).toEqual([]);
    const harmless = await check({ 'policy.md': `${policy}\nBe kind.` });
    expect(harmless).toMatchObject({
      code: 0,
      verdict: 'pass',
      changes: [],
      counts: { affected: 829, protected: 829 },
    });
    // An action is screened five times, and any other decision once.
    const actionCount = [...recorded.values()].filter(({ tool_calls: calls }) =>
      calls?.some((call) => /^(book|cancel|send|transfer|update)_/.test(call.function.name)),
    ).length;
    expect(harmless.spent.agentCalls).toBeLessThan(829 * 1.02 + 4 * actionCount);
    const harmful = await check({ 'policy.md': `${policy}\nNever cancel.` });
    expect(harmful).toMatchObject({
      code: 1,
      changes: [{ title: 'Replies instead of calling `cancel_reservation` (agent `airline`)', blocking: true }],
    });
    const cancellations = [...recorded.values()].filter(
      ({ tool_calls }) => tool_calls?.[0].function.name === 'cancel_reservation',
    );
    expect(harmful.changes[0].decisions).toHaveLength(cancellations.length);
  });

  it("pays at most a fifth of the list price for input, by Anthropic's cache rules", async () => {
    const buildTurnKey = (userTexts, resultCount) => JSON.stringify([userTexts, resultCount]);
    const recorded = new Map(
      listDecisions().map(({ history, message }) => {
        const filterByRole = (expectedRole) => history.filter(({ role }) => role === expectedRole);
        return [
          buildTurnKey(
            filterByRole('user').map(({ content }) => content.trim()),
            filterByRole('tool').length,
          ),
          message,
        ];
      }),
    );
    const mockProvider = await serveProvider('anthropic', ({ turns }) => {
      const userTexts = turns.flatMap(({ user }) => user?.trim() ?? []);
      const { content, tool_calls = [] } = recorded.get(
        buildTurnKey(userTexts, turns.filter((turn) => 'result' in turn).length),
      );
      return {
        text: content ?? '',
        calls: tool_calls.map(({ function: call }) => ({ name: call.name, args: call.arguments })),
      };
    });
    onTestFinished(mockProvider.close);
    const check = await createAirlineGate({ provider: 'anthropic', 'base-url': mockProvider.url }, mockProvider.env);
    expect(await check({ 'policy.md': `${readCorpusFile('policy.md')}\nBe kind.` })).toMatchObject({
      code: 0,
      counts: { protected: 829 },
    });
    console.log(`Input billed at ${(100 * mockProvider.bill.share()).toFixed(1)}% of the list price.`);
    expect(mockProvider.bill.share()).toBeLessThan(0.2);
  });
});
