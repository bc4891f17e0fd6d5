import type { Agent } from '../config/project.ts';
import { renameDefinition } from '../config/renames.ts';
import { createInvalidCallDifference, type Difference, NEW_REMARK_DIFFERENCE } from '../diff/differences.ts';
import { compareFreeText } from '../diff/free-text.ts';
import { listRemarks } from '../diff/lookup-route.ts';
import { validateNewCalls } from '../diff/validate-calls.ts';
import type { Tool, ToolCall } from '../trace/types.ts';
import { truncateText } from '../util/text.ts';
import type { ReplayCase } from './build-cases.ts';
import { buildRequest } from './build-request.ts';
import type { ExpectedBehavior, ExpectedDecision } from './expected-decisions.ts';
import type { ComparisonContext, DetourResult } from './follow-detour.ts';

const MAX_CALL_CONTEXT_LENGTH = 1000;

/** Returns the tools that `agent` sends for `replayCase`, under the candidate's names, which a sample's steps use too. */
export function getTools(replayCase: ReplayCase, agent: Agent): Tool[] {
  const { tools } = buildRequest(agent, replayCase.recordedCalls[0]);
  const { renames } = replayCase.arms.candidate;
  return agent.renames === renames ? tools : tools.map((tool) => renameDefinition(tool, renames));
}

export function listExpectedCalls(expected: ExpectedDecision): ToolCall[] {
  const { lookups, parallelLookups, outcomes } = expected.getRoute();
  return [...lookups, ...parallelLookups, ...[...expected.options, ...outcomes].flatMap(({ calls }) => calls)];
}

/**
 * Returns the difference for a call that is invalid under `agent`'s tools. A defect that the expected calls also have
 * under base's tools is ignored, because applications often coerce such arguments.
 */
async function findInvalidCall(
  { steps }: DetourResult,
  expected: ExpectedBehavior,
  replayCase: ReplayCase,
  agent: Agent,
): Promise<Difference | undefined> {
  const calls = steps.flatMap((step) => step.calls);
  if (calls.length === 0) return undefined;
  const isAccepted = expected === replayCase.accepted && replayCase.acceptedForKey === replayCase.keys.candidate;
  const defects = await validateNewCalls(calls, getTools(replayCase, agent), () => ({
    calls: expected.kind === 'expectation' ? calls : listExpectedCalls(expected),
    tools: getTools(replayCase, isAccepted ? replayCase.arms.candidate : replayCase.arms.base),
  }));
  return createInvalidCallDifference(defects, replayCase.policy);
}

/**
 * Returns the difference for text beside a tool call that states a new fact or promise. After a detour, a remark may
 * repeat any text of the route, because the steps are in another order.
 */
async function findNewRemark(
  { steps }: DetourResult,
  expected: ExpectedDecision,
  { classifyDifference }: ComparisonContext,
): Promise<Difference | undefined> {
  const remarks = listRemarks(steps);
  if (remarks.length === 0) return undefined;
  const expectedTexts = [...listRemarks(expected.options), ...(steps.length > 1 ? expected.getRoute().texts : [])];
  // An accepted detour stores its remarks joined by line breaks.
  const isExpected = (remark: string): boolean =>
    expectedTexts.some((text) => `\n${text}\n`.includes(`\n${remark}\n`) || compareFreeText(text, remark) === 'same');
  const newRemarks = remarks.filter((remark) => !isExpected(remark));
  if (newRemarks.length === 0) return undefined;
  const calls = steps.flatMap((step) => step.calls).map((call) => `${call.name}(${call.arguments})`);
  const meaning = await classifyDifference({
    path: '',
    expected: [...new Set(expectedTexts)].join('\n'),
    actual: newRemarks.join('\n'),
    besideCalls: truncateText(calls.join(', '), MAX_CALL_CONTEXT_LENGTH),
  });
  return meaning && NEW_REMARK_DIFFERENCE;
}

/**
 * Checks a `path` whose calls and reply match `expected` for what that comparison leaves out: a call that is invalid
 * under `agent`'s tools, and a new fact or promise beside a call. They come last, so neither masks a changed action.
 */
export async function verifyPath(
  path: DetourResult,
  expected: ExpectedBehavior,
  replayCase: ReplayCase,
  agent: Agent,
  context: ComparisonContext,
): Promise<DetourResult> {
  if (path.difference) return path;
  const difference =
    (await findInvalidCall(path, expected, replayCase, agent)) ??
    (expected.kind === 'expectation' ? undefined : await findNewRemark(path, expected, context));
  return difference ? { ...path, difference: { ...difference, hasExpectedCalls: true } } : path;
}
