import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { addInvariants, InvariantMiner } from '../../../src/commands/init/propose-invariants.ts';

const TOOLS = ['get_order', 'get_user', 'think', 'refund', 'delete_user'].map((name) => ({ name, parameters: {} }));
const HEALTHY_STEPS = ['think', 'get_order', 'refund'];
const repeatSteps = (count, steps = HEALTHY_STEPS) => Array(count).fill(steps);

/** Returns the proposed rules. A step is a tool's name, or a list of names for parallel calls. */
function proposeRules(runs) {
  const miner = new InvariantMiner(new Map());
  for (const steps of runs) {
    const messages = steps.map((step) => ({
      role: 'assistant',
      calls: [step].flat().map((name) => ({ name })),
      by: { setup: { tools: TOOLS } },
    }));
    miner.addRun({ conversations: [messages] });
  }
  return parse(addInvariants('agents: {}\n', miner).text).rules;
}

it.each([
  ['too few traces', repeatSteps(4), undefined],
  ['five traces', repeatSteps(5), { refund: { requires: ['get_order'], 'max-calls': 1 } }],
  ['a parallel lookup', [...repeatSteps(5), [['get_order', 'refund']]], { refund: { 'max-calls': 1 } }],
  ['one repeated write', [...repeatSteps(5), [...HEALTHY_STEPS, 'refund']], { refund: { requires: ['get_order'] } }],
  [
    'a write that is never called',
    repeatSteps(20, ['get_order', 'delete_user']).with(0, ['delete_user', 'delete_user']),
    { refund: { forbidden: true } },
  ],
])('proposes what every trace obeys, with %s', (_, runs, expected) => {
  expect(proposeRules(runs)).toEqual(expected);
});
