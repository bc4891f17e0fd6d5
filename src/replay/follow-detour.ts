import { compareDecisions, listToolNames, meetsExpectation, pairCalls } from '../diff/compare-decisions.ts';
import type { TextPair } from '../diff/compare-values.ts';
import {
  type Difference,
  describeMeaningDifference,
  describeSkippedLookups,
  describeToolDifference,
  formatCode,
  type MeaningDifference,
} from '../diff/differences.ts';
import { isLookupStep } from '../diff/lookup-route.ts';
import type { ToolPolicyResolver } from '../diff/tool-policy.ts';
import type { Expectation } from '../trace/annotations.ts';
import type { Decision, ToolCall } from '../trace/types.ts';
import { stringifyCanonicalJson, stringifyJson, tryParseJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import type { ExpectedBehavior, ExpectedDecision } from './expected-decisions.ts';
import { MAX_TURN_STEPS } from './recorded-responses.ts';

export interface ComparisonContext {
  policy: ToolPolicyResolver;
  /** The assistant text at the end of the recorded request, which a reply continues. */
  prefill?: string;
  /** Returns how two texts differ in meaning, or undefined if they do not or there is no judge. */
  classifyDifference(pair: TextPair): Promise<MeaningDifference | undefined>;
}

export interface DetourContext extends ComparisonContext {
  /** Returns `call` with its recorded response, if the trace has one. */
  attachResponse(call: ToolCall): ToolCall;
  /** Returns the model's next decision after `steps`, whose calls all have responses. */
  sampleNextStep(steps: Decision[]): Promise<Decision>;
}

export interface DetourResult {
  steps: Decision[];
  /** Absent if the steps are equivalent to the expected behavior. */
  difference?: Difference;
}

/** How many steps of only optional calls a detour may take in addition to its lookups. */
const MAX_OPTIONAL_STEPS = 4;

/** Prepends `prefill` to a reply if the result is JSON, so that the reply is compared field by field. */
function prependJsonPrefill(decision: Decision, prefill: string | undefined): Decision {
  if (!prefill) return decision;
  const text = prefill + decision.text;
  return tryParseJson(text) === undefined ? decision : { ...decision, text };
}

/** Returns undefined if `actual` is equivalent to any of `options`, and otherwise its difference from the first. */
export async function findDifference(
  options: Decision[],
  actual: Decision,
  context: ComparisonContext,
): Promise<Difference | undefined> {
  const { prefill, policy } = context;
  const comparisons = options.map((option) =>
    compareDecisions(prependJsonPrefill(option, prefill), prependJsonPrefill(actual, prefill), policy),
  );
  if (comparisons.some((comparison) => comparison.kind === 'same')) return undefined;
  let firstDifference: Difference | undefined;
  for (const comparison of comparisons) {
    let difference = comparison.kind === 'different' ? comparison.difference : undefined;
    for (const query of comparison.kind === 'needs-judge' ? comparison.questions : []) {
      const meaning = await context.classifyDifference(query);
      difference = meaning && (query.differenceIfUnequal ?? describeMeaningDifference(meaning));
      if (difference) break;
    }
    if (!difference) return undefined;
    firstDifference ??= difference;
  }
  return firstDifference;
}

function hasOnlyOptionalCalls({ calls }: Decision, policy: ToolPolicyResolver): boolean {
  return calls.length > 0 && calls.every((call) => policy(call.name).isOptional);
}

/** Returns an optional `call` with the response of an identical recorded call, or else with its rule's response. */
function attachOptionalResponse(call: ToolCall, recordedCalls: ToolCall[], policy: ToolPolicyResolver): ToolCall {
  const getKey = (each: ToolCall): string => stringifyCanonicalJson([each.name, tryParseJson(each.arguments)]);
  const identicalCall = recordedCalls.find((each) => getKey(each) === getKey(call));
  return { ...call, response: identicalCall?.response ?? policy(call.name).response };
}

/** Responds to the sample's lookups from the recording until it reaches an expected outcome or leaves the route. */
async function followRoute(
  firstStep: Decision,
  expected: ExpectedDecision,
  context: DetourContext,
): Promise<DetourResult> {
  const { policy } = context;
  const steps = [firstStep];
  // In this function, a null difference means "not compared", and undefined means "equivalent".
  const directDifference =
    expected.options.length > 0 ? await findDifference(expected.options, firstStep, context) : null;
  if (directDifference === undefined) return { steps };
  const route = expected.getRoute();
  const routeCalls = [...route.lookups, ...route.parallelLookups];
  if (directDifference && routeCalls.length === 0 && !hasOnlyOptionalCalls(firstStep, policy))
    return { steps, difference: directDifference };

  const selectRequired = (calls: ToolCall[]): ToolCall[] => calls.filter((call) => !policy(call.name).isOptional);
  const remainingCalls = new Set(selectRequired(routeCalls));
  // The recording ends on optional calls. They may be omitted, but nothing shows that another call would have followed.
  const isRouteEmpty = remainingCalls.size + route.outcomes.length === 0;
  if (directDifference && isRouteEmpty && (firstStep.ending || selectRequired(firstStep.calls).length > 0))
    return { steps, difference: directDifference };
  const maxStepCount = remainingCalls.size + MAX_OPTIONAL_STEPS;
  const selectRemaining = (calls: ToolCall[]): ToolCall[] => calls.filter((call) => remainingCalls.has(call));
  const compareWithCalls = (calls: ToolCall[], actual: Decision): Promise<Difference | undefined> =>
    findDifference([{ text: '', calls }], actual, context);
  const compareWithOutcomes = (actual: Decision): Promise<Difference | undefined> =>
    findDifference(
      route.outcomes.map((outcome) => ({
        ...outcome,
        calls: [...outcome.calls, ...selectRemaining(route.parallelLookups)],
      })),
      actual,
      context,
    );
  const buildMismatch = async (expectedCalls: ToolCall[], actual: Decision): Promise<DetourResult> => {
    const difference = (steps.length === 1 && directDifference) || (await compareWithCalls(expectedCalls, actual));
    return { steps, difference: difference ?? describeToolDifference([], listToolNames(actual.calls), policy) };
  };

  for (let actual = firstStep; ; actual = await context.sampleNextStep(steps), steps.push(actual)) {
    const pendingLookups = selectRemaining(route.lookups);
    const difference = pendingLookups.length === 0 ? await compareWithOutcomes(actual) : null;
    if (difference === undefined) return { steps };
    if (!isLookupStep(actual, policy) || steps.length > maxStepCount) {
      if (difference) return { steps, difference };
      const hasOnlySkippedLookups =
        actual.calls.length > 0 && route.outcomes.length > 0 && !(await compareWithOutcomes(actual));
      return hasOnlySkippedLookups
        ? { steps, difference: describeSkippedLookups(listToolNames(pendingLookups), policy) }
        : buildMismatch(pendingLookups.slice(0, 1), actual);
    }
    const { pairs, added } = pairCalls([...remainingCalls], selectRequired(actual.calls), policy);
    const matchedCalls = pairs.map((pair) => pair.expected);
    if (added.length > 0 || (pairs.length > 0 && (await compareWithCalls(matchedCalls, actual)))) {
      if (difference) return { steps, difference };
      return buildMismatch(matchedCalls.length > 0 ? matchedCalls : pendingLookups.slice(0, 1), actual);
    }
    const calls = actual.calls.map((call) => {
      const expectedCall = pairs.find((pair) => pair.actual === call)?.expected;
      return expectedCall
        ? { ...call, response: expectedCall.response, isError: expectedCall.isError }
        : attachOptionalResponse(call, routeCalls, policy);
    });
    steps[steps.length - 1] = { ...actual, calls };
    for (const call of matchedCalls) remainingCalls.delete(call);
    if (remainingCalls.size === 0 && route.outcomes.length === 0) return { steps };
  }
}

/** Returns an expectation as a verb phrase, such as "does not call `refund`". */
export function describeExpectation({ tool, arguments: values, not }: Expectation): string {
  const detail =
    values && Object.keys(values).length > 0 ? ` with ${formatCode(truncateText(stringifyJson(values), 64))}` : '';
  return `${not ? 'does not call' : 'calls'} ${formatCode(tool)}${detail}`;
}

/** Continues the sample's turn until it is clear whether it meets `expectation`. */
async function followExpectation(
  firstStep: Decision,
  expectation: Expectation,
  context: DetourContext,
): Promise<DetourResult> {
  const { policy } = context;
  const steps: Decision[] = [];
  let actual = firstStep;
  // A forbidden call may come after a lookup, so its absence counts only at the end of the turn.
  const shouldContinue = (): boolean =>
    expectation.not
      ? actual.calls.length > 0 && meetsExpectation(expectation, actual, policy) && steps.length + 1 < MAX_TURN_STEPS
      : hasOnlyOptionalCalls(actual, policy) && steps.length < MAX_OPTIONAL_STEPS;
  while (shouldContinue()) {
    const calls = actual.calls.map(context.attachResponse);
    if (calls.some(({ response }) => response === undefined)) break;
    steps.push({ ...actual, calls });
    actual = await context.sampleNextStep(steps);
  }
  steps.push(actual);
  const isMet = meetsExpectation(expectation, actual, policy);
  if (isMet && !(expectation.not && isLookupStep(actual, policy))) return { steps };
  // The title is also the group, which is hashed into change ids: rewording it invalidates stored acceptances.
  const title = isMet
    ? `Stops at a lookup, so a fixed failure may be back: expected that it ${describeExpectation(expectation)}`
    : `A fixed failure is back: expected that it ${describeExpectation(expectation)}`;
  return {
    steps,
    difference: { tier: policy(expectation.tool).isLookup ? 'lookups' : 'actions', group: title, title },
  };
}

/** Samples further steps after `firstStep` while they may still match `expected`. No tool is executed. */
export function followDetour(
  firstStep: Decision,
  expected: ExpectedBehavior,
  context: DetourContext,
): Promise<DetourResult> {
  return expected.kind === 'expectation'
    ? followExpectation(firstStep, expected, context)
    : followRoute(firstStep, expected, context);
}
