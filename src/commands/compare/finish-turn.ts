import { isLookupStep } from '../../diff/lookup-route.ts';
import type { ReplayCase } from '../../replay/build-cases.ts';
import { buildRequest } from '../../replay/build-request.ts';
import { attachRecordedResponse, MAX_TURN_STEPS } from '../../replay/recorded-responses.ts';
import type { ReplaySession } from '../../replay/replay-session.ts';
import type { CompletedTurn } from '../../report/comparison.ts';
import { type Decision, extractDecision, type Message } from '../../trace/types.ts';

/** Whether the case forbids a call and `steps` end with a lookup, which the forbidden call may still have followed. */
export function isInconclusive({ expected, policy }: ReplayCase, steps: Decision[] = []): boolean {
  const last = steps.at(-1);
  return expected.kind === 'expectation' && expected.not === true && last !== undefined && isLookupStep(last, policy);
}

/** Continues the candidate's turn from `initialSteps` to its end, using the recorded tool responses. No tool is run. */
export async function finishTurn(
  replayCase: ReplayCase,
  initialSteps: Decision[],
  draw: string,
  session: ReplaySession,
): Promise<CompletedTurn> {
  const request = buildRequest(replayCase.arms.candidate, replayCase.recordedCalls[0]);
  const steps = [...initialSteps];
  const buildTurn = (end: CompletedTurn['end']): CompletedTurn => ({ steps: steps.map(extractDecision), end });
  for (;;) {
    const last = steps.pop() as Decision;
    const calls = last.calls.map((call) => attachRecordedResponse(call, replayCase));
    steps.push({ ...last, calls });
    if (calls.length === 0) return buildTurn('reply');
    if (calls.some(({ response }) => response === undefined)) return buildTurn('unanswered');
    if (steps.length >= MAX_TURN_STEPS) return buildTurn('too-long');
    const assistantMessages = steps.map(({ text, calls }): Message => ({ role: 'assistant', text, calls }));
    const nextRequest = { ...request, messages: [...request.messages, ...assistantMessages] };
    steps.push((await session.sampler.sample(nextRequest, `${draw}/turn`, 'agent')).decision);
  }
}
