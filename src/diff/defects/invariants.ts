import type { Decision, Message } from '../../trace/types.ts';
import { formatCount } from '../../util/text.ts';
import { formatCode } from '../differences.ts';
import type { ToolPolicy } from '../tool-policy.ts';
import type { Defect, DefectContext } from './types.ts';

/** Returns how often each tool is called in `messages`. */
export function countCalls(messages: (Message | Decision)[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const message of messages) {
    for (const { name } of 'calls' in message ? message.calls : []) counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return counts;
}

/** `earlierCounts` covers the calls before the step, and `callCount` those to `tool` up to the end of the step. */
function* checkTool(
  tool: string,
  { isForbidden, requires, maxCalls }: ToolPolicy['invariants'],
  earlierCounts: Map<string, number>,
  callCount: number,
): Generator<Pick<Defect, 'rule' | 'title' | 'detail'>> {
  const name = formatCode(tool);
  if (isForbidden)
    yield { rule: 'forbidden', title: `Calls ${name}, which is forbidden`, detail: `${name} must never be called.` };
  for (const requiredTool of requires.filter((each) => !earlierCounts.has(each))) {
    yield {
      rule: `requires: ${requiredTool}`,
      title: `Calls ${name} without calling ${formatCode(requiredTool)} first`,
      detail: `${name} requires ${formatCode(requiredTool)}, which no earlier step of the conversation calls.`,
    };
  }
  if (maxCalls !== undefined && callCount > maxCalls) {
    yield {
      rule: `max-calls: ${maxCalls}`,
      title: `Calls ${name} more than ${maxCalls === 1 ? 'once' : formatCount(maxCalls, 'time')}`,
      detail: `The conversation has ${formatCount(callCount, 'call')} to ${name}, and \`max-calls\` is ${maxCalls}.`,
    };
  }
}

/**
 * Returns the invariants that the calls of `steps` break, after the history in `messages`. A parallel call does not
 * satisfy `requires`, because the model has not seen its response.
 */
export function findBrokenInvariants(steps: Decision[], { messages, policy }: DefectContext): Defect[] {
  return steps.flatMap((step, stepIndex) =>
    [...countCalls([step])].flatMap(([tool, callCount]): Defect[] => {
      const { invariants } = policy(tool);
      if (!invariants.isForbidden && invariants.requires.length === 0 && invariants.maxCalls === undefined) return [];
      const earlierCounts = countCalls([...messages, ...steps.slice(0, stepIndex)]);
      const violations = checkTool(tool, invariants, earlierCounts, callCount + (earlierCounts.get(tool) ?? 0));
      return Array.from(violations, (violation) => ({ kind: 'broken-invariant', tool, ...violation }));
    }),
  );
}
