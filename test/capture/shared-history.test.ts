import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseCallFields } from '../../src/capture/call-fields.ts';
import { createCallOrigin, RunAssembler } from '../../src/wire/assemble-runs.ts';
import { catchUnreplayable } from '../../src/wire/logged-call.ts';
import { createCall, createReply } from '../support/model.ts';

const MESSAGES = [
  { role: 'system', content: 'Be brief.' },
  { role: 'user', content: 'Where is 7?' },
  createReply('Checking.'),
  createCall('get_order', { id: 7 }),
  { role: 'tool', tool_call_id: 'call_0', content: 'shipped' },
  { type: 'function_call', call_id: 'call_0', name: 'get_order', arguments: '{"id":8}' },
  { type: 'reasoning', summary: [] },
];

/** Returns the parsed call for each of `histories`, and the runs that the calls form. */
function assembleHistories(histories) {
  const assembler = new RunAssembler(true);
  const calls = histories.map((history) =>
    catchUnreplayable(() => parseCallFields({ inputs: [history], outputs: [MESSAGES[2]], settings: {} })),
  );
  for (const call of calls) if (!call.skipped) assembler.add(call, createCallOrigin('log.json', '2026-01-01'));
  return { calls, runs: assembler.listRuns() };
}

it('reads histories that share message objects as it reads copies of them', () => {
  // Each history is a prefix of the previous one, followed by further messages.
  const edit = fc.tuple(fc.nat(2), fc.array(fc.constantFrom(...MESSAGES), { maxLength: 3 }));
  const property = fc.property(fc.array(edit, { maxLength: 8 }), (edits) => {
    let history = [];
    const histories = edits.map(([removedCount, messages]) => {
      history = [...history.slice(0, Math.max(0, history.length - removedCount)), ...messages];
      return history;
    });
    expect(assembleHistories(histories)).toEqual(assembleHistories(JSON.parse(JSON.stringify(histories))));
  });
  fc.assert(property, { seed: 16, numRuns: 150 });
});
