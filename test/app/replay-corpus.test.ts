import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compareCaptures } from '../../src/app/compare/compare-captures.ts';
import { CORPUS_DIRECTORY, isCorpusMissing } from '../support/repository.ts';
import { NO_DIFFERENCE, recordApp, replayApp } from '../support/scripted-app.ts';

const RUN_COUNT = 20;
const readCorpusFile = (name) => readFileSync(join(CORPUS_DIRECTORY, 'airline', name), 'utf8');
const listCalls = ({ tool_calls }) =>
  (tool_calls ?? []).map(({ function: call }) => [call.name, JSON.parse(call.arguments)]);

test.skipIf(isCorpusMissing)('redacted airline runs are reproduced, and the app gets its own values back', async () => {
  const tools = JSON.parse(readCorpusFile('tools.json'));
  const system = { role: 'system', content: readCorpusFile('policy.md') };
  const runs = readCorpusFile('healthy.jsonl')
    .split('\n', RUN_COUNT)
    .map((line) => JSON.parse(line).messages.filter(({ role }) => role !== 'system'));
  let originalOutput = {};
  const createApp = (orderedRuns) => async (complete) => {
    const calls = { expected: [], received: [] };
    for (const run of orderedRuns) {
      const messages = [system];
      for (const message of run) {
        originalOutput = message;
        messages.push(message.role === 'assistant' ? await complete({ model: 'gpt-4o', tools, messages }) : message);
        calls.expected.push(...listCalls(message));
        calls.received.push(...listCalls(messages.at(-1)));
      }
    }
    return calls;
  };
  const traces = await recordApp(createApp(runs), () => originalOutput);
  const { result, capture } = await replayApp(traces, createApp(runs.toReversed()));
  expect(capture.unmatchedRequests).toEqual([]);
  expect(result.received).toEqual(result.expected);
  expect(compareCaptures({ traces, base: [capture], candidate: capture })).toMatchObject(NO_DIFFERENCE);
});
