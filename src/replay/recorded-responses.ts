import { compareDecisions } from '../diff/compare-decisions.ts';
import { isLookupOrScratch } from '../diff/lookup-route.ts';
import type { ToolPolicyResolver } from '../diff/tool-policy.ts';
import type { Message, ToolCall } from '../trace/types.ts';
import type { ReplayCase } from './build-cases.ts';
import { renameDecision } from './expected-decisions.ts';

/** The maximum number of steps that are sampled in one turn. */
export const MAX_TURN_STEPS = 12;

/**
 * Returns the trace's tool calls that have a response: those from the case's decision on, then earlier ones, nearest
 * first. Earlier actions are excluded, because repeating an action may give a different response.
 */
function listCallsWithResponses({ recordedCalls: [{ messages, messageIndex }], arms, policy }: ReplayCase): ToolCall[] {
  const listCalls = (range: Message[]): ToolCall[] =>
    range
      .flatMap((message) => (message.role === 'assistant' ? renameDecision(message, arms.candidate.renames).calls : []))
      .filter(({ response }) => response !== undefined);
  const earlierCalls = listCalls(messages.slice(0, messageIndex)).filter((call) => isLookupOrScratch(call, policy));
  return [...listCalls(messages.slice(messageIndex)), ...earlierCalls.reverse()];
}

/** Returns `call` with the response that the case's trace recorded for the same arguments, if there is one. */
export function attachRecordedResponse(call: ToolCall, replayCase: ReplayCase): ToolCall {
  if (call.response !== undefined) return call;
  const { policy } = replayCase;
  // Under `policy`, any two optional calls are equivalent, whatever their arguments.
  const strictPolicy: ToolPolicyResolver = (name) => ({ ...policy(name), isOptional: false });
  const match = listCallsWithResponses(replayCase).find(
    (each) => compareDecisions({ text: '', calls: [each] }, { text: '', calls: [call] }, strictPolicy).kind === 'same',
  );
  const { isOptional, response } = policy(call.name);
  return { ...call, response: match?.response ?? (isOptional ? response : undefined), isError: match?.isError };
}
