import { expect, it } from 'vitest';
import { callLog } from '../../src/capture/formats/call-log.ts';
import { RunCollector } from '../../src/capture/run-collector.ts';
import { createChatMessages, formatTranscript } from '../fixtures/import/runs.ts';

const RUN_COUNT = 100;
const source = { file: 'log.jsonl', location: 'log.jsonl:1', recordLocation: 'log.jsonl:1' };

/** The two calls of each run, in time order. Each run overlaps the next. */
const logs = Array.from({ length: RUN_COUNT }, (_, runIndex) => {
  const messages = createChatMessages(`Where is ${runIndex}?`);
  return [2, 4].map((index) => ({
    timestamp: 1_800_000_000 + 2 * runIndex + 1.5 * index,
    request: { model: 'small', messages: messages.slice(0, index) },
    response: { choices: [{ message: messages[index] }] },
  }));
})
  .flat()
  .sort((a, b) => a.timestamp - b.timestamp);

/** Returns the runs that are yielded while `records` are read, and those yielded at the end. Each record is 1 byte. */
function collectRuns(records, maxBytes) {
  const collector = new RunCollector();
  const early = records.flatMap((record) => [
    ...collector.addItem(callLog.readRecord(record, [])[0], source, 1),
    ...collector.drainBuffers(maxBytes),
  ]);
  return { early, late: [...collector.drainBuffers(0)] };
}

const listTranscripts = ({ early, late }) =>
  [...early, ...late].map(({ run }) => run.conversations.map(formatTranscript).join()).sort();

it.each([
  ['oldest first', logs],
  ['newest first', logs.toReversed()],
])('does not split a run when the call buffer is full, %s', (_order, records) => {
  const result = collectRuns(records, 200);
  expect(result.early.length).toBeGreaterThan(RUN_COUNT / 2);
  expect(listTranscripts(result)).toHaveLength(RUN_COUNT);
  expect(listTranscripts(result)).toEqual(listTranscripts(collectRuns(records, Infinity)));
});

it('empties the call buffer if the open runs would fill it', () => {
  expect(collectRuns(logs, 1).late).toEqual([]);
});
