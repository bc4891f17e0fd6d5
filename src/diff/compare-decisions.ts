import type { Expectation } from '../trace/annotations.ts';
import { stripReasoning } from '../trace/reasoning.ts';
import type { Decision, ToolCall } from '../trace/types.ts';
import { isObject, type Json, stringifyCanonicalJson, tryParseJson } from '../util/json.ts';
import { compareValues, type TextPair, type ValueDiff } from './compare-values.ts';
import {
  createWriteOrderDifference,
  type Difference,
  describeEndingDifference,
  describeToolDifference,
  describeValueDifference,
} from './differences.ts';
import { collectWords, compareFreeText, splitWords } from './free-text.ts';
import { REPLY, type ToolPolicyResolver } from './tool-policy.ts';
import { findReorderedWrites } from './write-order.ts';

/** Two texts for the judge to compare. */
export interface JudgeQuery extends TextPair {
  /** The difference if their meanings differ. Absent for a whole reply, whose difference the judge classifies. */
  differenceIfUnequal?: Difference;
}

export type DecisionComparison =
  { kind: 'same' } | { kind: 'different'; difference: Difference } | { kind: 'needs-judge'; questions: JudgeQuery[] };

const SAME: DecisionComparison = { kind: 'same' };

function createDifferentResult(difference: Difference): DecisionComparison {
  return { kind: 'different', difference };
}

function parseArguments(call: ToolCall): Json | undefined {
  return ['', 'null'].includes(call.arguments.trim()) ? {} : tryParseJson(call.arguments);
}

function diffCalls(expected: ToolCall, actual: ToolCall, policy: ToolPolicyResolver): ValueDiff {
  if (expected.arguments === actual.arguments) return { mismatches: [], texts: [] };
  const [before, after] = [parseArguments(expected), parseArguments(actual)];
  if (before === undefined || after === undefined)
    return { mismatches: [{ path: '', expected: expected.arguments, actual: actual.arguments }], texts: [] };
  return compareValues(before, after, policy(expected.name));
}

/** Returns the cost of pairing two calls: exact mismatches dominate, and the Jaccard distance of texts breaks ties. */
function computeDistance({ mismatches, texts }: ValueDiff): number {
  const textDistances = texts.map(({ expected, actual }) => {
    const [left, right] = [collectWords(expected), collectWords(actual)];
    const sharedCount = left.intersection(right).size;
    return 1.001 - sharedCount / Math.max(1, left.size + right.size - sharedCount);
  });
  return mismatches.length * 1000 + textDistances.reduce((sum, textDistance) => sum + textDistance, 0);
}

export interface CallPairing {
  pairs: { expected: ToolCall; actual: ToolCall; diff: ValueDiff; expectedIndex: number; actualIndex: number }[];
  removed: ToolCall[];
  added: ToolCall[];
}

/** Pairing is quadratic. With more calls than this, each is tried only with an equal call or the next to the same tool. */
const MAX_PAIRED_CALLS = 100;

/** Returns, for each expected call, the indexes in `actual` to try pairing it with. */
function listPartnerIndexes(expected: ToolCall[], actual: ToolCall[]): number[][] {
  if (expected.length * actual.length <= MAX_PAIRED_CALLS ** 2) return expected.map(() => [...actual.keys()]);
  const partners = expected.map((): number[] => []);
  const pairedIndexes = new Set<number>();
  for (const getKey of [
    (call: ToolCall) => stringifyCanonicalJson([call.name, parseArguments(call)]),
    (call: ToolCall) => call.name,
  ]) {
    const queuesByKey = new Map<string, number[]>();
    for (const [actualIndex, call] of [...actual.entries()].reverse()) {
      const queue = queuesByKey.get(getKey(call)) ?? [];
      if (!pairedIndexes.has(actualIndex)) queue.push(actualIndex);
      queuesByKey.set(getKey(call), queue);
    }
    for (const [expectedIndex, call] of expected.entries()) {
      const actualIndex = partners[expectedIndex]?.length === 0 ? queuesByKey.get(getKey(call))?.pop() : undefined;
      if (actualIndex === undefined) continue;
      partners[expectedIndex] = [actualIndex];
      pairedIndexes.add(actualIndex);
    }
  }
  return partners;
}

/** Pairs calls to the same tool greedily by distance, regardless of their order. */
export function pairCalls(expected: ToolCall[], actual: ToolCall[], policy: ToolPolicyResolver): CallPairing {
  const options = listPartnerIndexes(expected, actual).flatMap((partners, expectedIndex) =>
    partners.flatMap((actualIndex) => {
      const [left, right] = [expected[expectedIndex], actual[actualIndex]] as [ToolCall, ToolCall];
      if (left.name !== right.name) return [];
      const diff = diffCalls(left, right, policy);
      return {
        distance: computeDistance(diff),
        pair: { expected: left, actual: right, diff, expectedIndex, actualIndex },
      };
    }),
  );
  const [usedExpectedIndexes, usedActualIndexes] = [new Set<number>(), new Set<number>()];
  const pairs: CallPairing['pairs'] = [];
  for (const { pair } of options.sort((left, right) => left.distance - right.distance)) {
    const { expectedIndex, actualIndex } = pair;
    if (usedExpectedIndexes.has(expectedIndex) || usedActualIndexes.has(actualIndex)) continue;
    usedExpectedIndexes.add(expectedIndex);
    usedActualIndexes.add(actualIndex);
    pairs.push(pair);
  }
  return {
    pairs,
    removed: expected.filter((_, expectedIndex) => !usedExpectedIndexes.has(expectedIndex)),
    added: actual.filter((_, actualIndex) => !usedActualIndexes.has(actualIndex)),
  };
}

export function listToolNames(calls: ToolCall[]): string[] {
  return calls.map((call) => call.name);
}

/** Returns one result for all `diffs`. Actions are reported first, so that a changed lookup can't mask a changed action. */
function combineValueDiffs(
  diffs: { tool?: string; diff: ValueDiff }[],
  policy: ToolPolicyResolver,
): DecisionComparison {
  const isLookup = (tool?: string): number => Number(tool !== undefined && policy(tool).isLookup);
  const ordered = diffs.toSorted((a, b) => isLookup(a.tool) - isLookup(b.tool));
  const first = ordered.find(({ diff }) => diff.mismatches.length > 0);
  if (first) {
    const mismatches = ordered.flatMap(({ tool, diff }) => (tool === first.tool ? diff.mismatches : []));
    return createDifferentResult(describeValueDifference(first.tool, mismatches, policy));
  }
  const questions = ordered.flatMap(({ tool, diff }) =>
    diff.texts.map((pair) => ({
      ...pair,
      differenceIfUnequal: describeValueDifference(
        tool,
        [{ path: pair.path, expected: pair.expected, actual: pair.actual }],
        policy,
      ),
    })),
  );
  return questions.length > 0 ? { kind: 'needs-judge', questions } : SAME;
}

function compareCalls(expected: ToolCall[], actual: ToolCall[], policy: ToolPolicyResolver): DecisionComparison {
  const isIdentical = (call: ToolCall, index: number): boolean =>
    call.name === actual[index]?.name && call.arguments === actual[index].arguments;
  if (expected.length === actual.length && expected.every(isIdentical)) return SAME;
  const omitOptional = (calls: ToolCall[]): ToolCall[] => calls.filter((call) => !policy(call.name).isOptional);
  const [left, right] = [omitOptional(expected), omitOptional(actual)];
  // Optional calls on both sides are equal. Where only one side has just optional calls, a detour resolves it.
  if (left.length + right.length === 0) return SAME;
  const { pairs, removed, added } = pairCalls(left, right, policy);
  const values = combineValueDiffs(
    pairs.map(({ actual: { name }, diff }) => ({ tool: name, diff })),
    policy,
  );
  if (removed.length + added.length === 0) {
    if (values.kind === 'different' && values.difference.tier === 'actions') return values;
    const reordered = findReorderedWrites(
      pairs
        .filter((pair) => !policy(pair.actual.name).isLookup)
        .sort((a, b) => a.expectedIndex - b.expectedIndex)
        .map(({ actual: call, actualIndex }) => ({ call, actualIndex })),
    );
    return reordered ? createDifferentResult(createWriteOrderDifference(reordered)) : values;
  }
  const tools = describeToolDifference(
    listToolNames(removed),
    listToolNames(right.length > 0 ? added : actual),
    policy,
  );
  const isValueChangeWorse =
    values.kind === 'different' && values.difference.tier === 'actions' && tools.tier !== 'actions';
  return isValueChangeWorse ? values : createDifferentResult(tools);
}

/** Parses a JSON object or array. `isFenced` matters, because a code fence breaks the application's parser. */
function parseStructuredReply(text: string): { isFenced: boolean; value: Json } | undefined {
  const trimmed = text.trim();
  const isFenced = trimmed.startsWith('```') && trimmed.endsWith('```');
  const value = tryParseJson(isFenced ? trimmed.slice(3, -3).replace(/^json/i, '') : trimmed);
  return isObject(value) || Array.isArray(value) ? { isFenced, value } : undefined;
}

function isLabel(text: string): boolean {
  return /^"?[\p{L}\p{M}\p{N}_-]+(\.\d+)?"?$/u.test(text.trim()) && splitWords(text).length === 1;
}

function compareReplies(expected: string, actual: string, policy: ToolPolicyResolver): DecisionComparison {
  if (expected === actual || expected.trim() + actual.trim() === '') return SAME;
  if (actual.trim() === '') return createDifferentResult(describeEndingDifference('empty', [], policy));
  const [before, after] = [parseStructuredReply(expected), parseStructuredReply(actual)];
  if (before) {
    if (before.isFenced !== after?.isFenced)
      return createDifferentResult(describeEndingDifference('malformed', [], policy));
    return combineValueDiffs([{ diff: compareValues(before.value, after.value, policy(REPLY)) }], policy);
  }
  const equivalence = compareFreeText(expected, actual);
  if (equivalence === 'same') return SAME;
  if (after || equivalence === 'different' || isLabel(expected))
    return createDifferentResult(describeValueDifference(undefined, [{ path: '', expected, actual }], policy));
  return { kind: 'needs-judge', questions: [{ path: '', expected, actual }] };
}

function getEnding(decision: Decision): Decision['ending'] {
  return (
    decision.ending ?? (decision.calls.some((call) => parseArguments(call) === undefined) ? 'malformed' : undefined)
  );
}

/**
 * Compares two decisions' calls, or their replies. A difference in lookups may still be resolved by a detour (see
 * `LookupRoute`). Remarks and the validity of calls are checked over the whole path, by `verifyPath`.
 */
export function compareDecisions(expected: Decision, actual: Decision, policy: ToolPolicyResolver): DecisionComparison {
  const ending = getEnding(actual);
  if (ending !== getEnding(expected))
    return createDifferentResult(describeEndingDifference(ending ?? 'normal', listToolNames(expected.calls), policy));
  if (expected.calls.length > 0 && actual.calls.length > 0) return compareCalls(expected.calls, actual.calls, policy);
  if (expected.calls.length > 0)
    return createDifferentResult(describeToolDifference(listToolNames(expected.calls), [], policy, 'actual'));
  if (actual.calls.length > 0)
    return createDifferentResult(describeToolDifference([], listToolNames(actual.calls), policy, 'expected'));
  return compareReplies(stripReasoning(expected.text), stripReasoning(actual.text), policy);
}

/** Returns whether `actual` meets the expectation. Only its listed arguments are compared, exactly, free text included. */
export function meetsExpectation(
  { tool, arguments: expectedArguments = {}, not = false }: Expectation,
  actual: Decision,
  policy: ToolPolicyResolver,
): boolean {
  const isCalled = actual.calls.some((call) => {
    const actualArguments = call.name === tool ? parseArguments(call) : undefined;
    if (!isObject(actualArguments)) return false;
    const namedArguments = Object.fromEntries(
      Object.entries(actualArguments).filter(([key]) => Object.hasOwn(expectedArguments, key)),
    );
    const { mismatches, texts } = compareValues(expectedArguments, namedArguments, policy(tool));
    return mismatches.length + texts.length === 0;
  });
  return isCalled !== not;
}
