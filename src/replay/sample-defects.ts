import { isDeepStrictEqual } from 'node:util';
import type { Agent } from '../config/project.ts';
import { renameCall } from '../config/renames.ts';
import { findDefects } from '../diff/defects/find-defects.ts';
import { type Defect, type DefectContext, getDefectKey, isBrokenInvariant } from '../diff/defects/types.ts';
import { findUngroundedValues } from '../diff/defects/ungrounded-values.ts';
import { isLookupOrScratch } from '../diff/lookup-route.ts';
import type { Decision, Message, ToolCall } from '../trace/types.ts';
import type { ReplayCase } from './build-cases.ts';
import { buildRequest } from './build-request.ts';
import { getTools, listExpectedCalls } from './verify-path.ts';

/** Returns the request of `agent` for `replayCase`, under the candidate's tool names. */
function buildDefectContext(replayCase: ReplayCase, agent: Agent): DefectContext {
  const { renames } = replayCase.arms.candidate;
  const { system, messages } = buildRequest(agent, replayCase.recordedCalls[0]);
  const renameMessage = (message: Message): Message =>
    message.role === 'assistant'
      ? { ...message, calls: message.calls.map((call) => renameCall(call, renames)) }
      : message;
  return {
    system,
    messages: agent.renames === renames ? messages : messages.map(renameMessage),
    tools: getTools(replayCase, agent),
    policy: replayCase.policy,
  };
}

/** Returns the defects of a sample of `agent` for `replayCase`. `steps` use the candidate's tool names on any arm. */
export async function findSampleDefects(replayCase: ReplayCase, agent: Agent, steps: Decision[]): Promise<Defect[]> {
  if (steps.every(({ calls }) => calls.length === 0)) return [];
  const { arms, expected } = replayCase;
  const getExpectedCalls = (): ToolCall[] => (expected.kind === 'decision' ? listExpectedCalls(expected) : []);
  const defects = await findDefects(steps, {
    ...buildDefectContext(replayCase, agent),
    getExpected: () => ({ calls: getExpectedCalls(), tools: getTools(replayCase, arms.base) }),
  });
  if (!defects.some(({ kind }) => kind === 'ungrounded-value')) return defects;
  // If the recorded or expected value is not in base's context either, the model chooses or computes that argument.
  const recordedCalls = replayCase.recordedCalls[0].recorded.calls.map((call) =>
    renameCall(renameCall(call, arms.base.renames), arms.candidate.renames),
  );
  const { lookups = [], writes = [] } = Object.groupBy([...getExpectedCalls(), ...recordedCalls], (call) =>
    isLookupOrScratch(call, replayCase.policy) ? 'lookups' : 'writes',
  );
  const expectedSteps = [lookups, writes].map((calls) => ({ text: '', calls }));
  const chosenKeys = findUngroundedValues(expectedSteps, buildDefectContext(replayCase, arms.base)).map(getDefectKey);
  return defects.filter((defect) => !chosenKeys.includes(getDefectKey(defect)));
}

/**
 * Returns the keys of `defects` that the sampling plan tests: those that the PR does not accept for `replayCase`. A
 * decision that was accepted for this very request also covers its own values and arguments, but never an invariant.
 */
export async function listUnacceptedKeys(defects: readonly Defect[], replayCase: ReplayCase): Promise<string[]> {
  const { accepted, acceptedForKey, acceptedDefectKeys, keys, arms } = replayCase;
  const calls = accepted && acceptedForKey === keys.candidate ? listExpectedCalls(accepted) : [];
  const reviewedDefects = await findSampleDefects(replayCase, arms.candidate, [{ text: '', calls }]);
  const isReviewed = (defect: Defect): boolean =>
    !isBrokenInvariant({ defect }) && reviewedDefects.some((each) => isDeepStrictEqual(each, defect));
  return defects
    .filter((defect) => !isReviewed(defect))
    .map(getDefectKey)
    .filter((key) => !acceptedDefectKeys?.includes(key));
}

/** Returns the keys of the expected decision's defects, which a base that can no longer be sampled is assumed to have. */
export async function listExpectedDefectKeys(replayCase: ReplayCase): Promise<string[]> {
  const { expected, arms } = replayCase;
  const steps = expected.kind === 'decision' ? [expected.displayed] : [];
  return (await findSampleDefects(replayCase, arms.base, steps)).map(getDefectKey);
}
