import { expect, it } from 'vitest';
import { buildDecisionDetails } from '../../src/gate/measure-replay.ts';
import type { ReplayResult } from '../../src/replay/replay-result.ts';

/** Returns an unchanged case that expects the reply `text` at each `[traceId, conversationIndex, messageIndex]`. */
function createCaseResult(text: string, ...positions: [string, number, number][]) {
  const recordedCalls = positions.map(([id, conversationIndex, messageIndex]) => ({
    trace: { id },
    conversationIndex,
    messageIndex,
  }));
  return {
    replayCase: { recordedCalls },
    expected: { kind: 'decision', displayed: { text, calls: [] } },
    verdict: { state: 'unchanged' },
  };
}

it('finds a decision by its trace, conversation and message', () => {
  const cases = [
    createCaseResult('shared', ['a', 0, 1], ['b', 0, 1]),
    createCaseResult('sub-agent', ['a', 1, 1]),
    createCaseResult('later', ['a', 1, 10]),
    createCaseResult('renamed file', ['a:1', 0, 3]),
  ];
  const details = buildDecisionDetails({ cases } as unknown as ReplayResult);
  const ids = ['a:1', 'b:1', 'a:1.1', 'a:1.10', 'a:1:3', 'a:3', 'c:1'];
  expect(ids.map((id) => details.get(id)?.expected?.text)).toEqual([
    'shared',
    'shared',
    'sub-agent',
    'later',
    'renamed file',
    undefined,
    undefined,
  ]);
});
