import { formatCode } from '../diff/differences.ts';
import { collapseWhitespace } from '../diff/free-text.ts';
import type { Sample } from '../model/types.ts';
import { getAgentModel } from '../replay/build-request.ts';
import type { CaseResult, CaseSamples, ReplayResult } from '../replay/replay-result.ts';
import { createEmptyOutcomeCounts } from '../report/finalize-report.ts';
import type { DecisionCounts, DecisionDetail, Footprint, ReportDetails, StyleShift } from '../report/types.ts';
import { extractDecision, getDecisionId, splitDecisionId } from '../trace/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { truncateText } from '../util/text.ts';
import { isDetectable } from './protection.ts';

type ReplayOutcome = Exclude<DecisionDetail['outcome'], 'screened' | 'deferred'>;

/** The outcomes in which a change to the decision would have been detected. */
const PROTECTED_OUTCOMES = new Set<ReplayOutcome>(['unchanged', 'accepted', 'changed']);
const MAX_EXAMPLE_LENGTH = 1000;
/** Output length and latency vary between calls, so their ratios are reported only for this many pairs or more. */
const MIN_USAGE_PAIR_COUNT = 8;
/** A lower latency measures this machine rather than the model. */
const MIN_MEASURABLE_LATENCY_MS = 200;
const MAX_LISTED_REVISIONS = 4;

/** Returns the outcome that the report shows for the decisions of one case. */
export function getOutcome({ verdict, expected, candidate, uncomparedPair }: CaseResult): ReplayOutcome {
  const { state } = verdict;
  if (state === 'changed' || state === 'unsampled') return state;
  if (expected.kind === 'expectation' && verdict.hasBaseDiverged) return 'failing';
  if (state === 'varies' || (state === 'shifted' && verdict.base.misses > 0)) return 'varies';
  if (uncomparedPair) return 'uncompared';
  return candidate?.isAccepted ? 'accepted' : 'unchanged';
}

/** Returns whether this run would probably have blocked a PR that always makes a wrong decision in this case. */
export function isProtected(result: CaseResult): boolean {
  if (result.replayCase.isHiddenByAcceptance) return false;
  const outcome = getOutcome(result);
  return outcome === 'varies' ? !result.uncomparedPair && isDetectable(result) : PROTECTED_OUTCOMES.has(outcome);
}

/** Counts the recorded decisions of `replay` by outcome. */
export function countOutcomes(replay: ReplayResult): Omit<DecisionCounts, 'traces' | 'decisions'> {
  const counts = createEmptyOutcomeCounts();
  for (const result of replay.cases) {
    const outcome = getOutcome(result);
    // A failed run's decision does not gate until base meets its expectation.
    if (outcome === 'failing') continue;
    const decisionCount = result.replayCase.recordedCalls.length;
    counts.affected += decisionCount;
    counts[outcome === 'varies' ? 'varying' : outcome] += decisionCount;
    if (result.verdict.hasBaseDiverged && outcome !== 'varies') counts.left += decisionCount;
    if (isProtected(result)) counts.protected += decisionCount;
  }
  return counts;
}

/** Returns how many replies were reworded without a change in meaning, with examples, or undefined if none was. */
export function measureStyleShift(replay: ReplayResult): StyleShift | undefined {
  let replyCount = 0;
  const reworded: StyleShift['pairs'] = [];
  for (const { expected, candidate } of replay.cases) {
    const actual = candidate?.steps[0];
    if (expected.kind === 'expectation' || !actual) continue;
    if (candidate.difference || candidate.isAccepted || candidate.uncomparedPair) continue;
    if (actual.calls.length + expected.displayed.calls.length > 0) continue;
    replyCount++;
    const [before, after] = [expected.displayed.text, actual.text];
    if (before !== after && collapseWhitespace(before) !== collapseWhitespace(after)) reworded.push({ before, after });
  }
  if (reworded.length === 0) return undefined;
  const sumLengths = (side: 'before' | 'after'): number => reworded.reduce((sum, pair) => sum + pair[side].length, 1);
  // The examples have the median, the lowest and the highest length ratio.
  const sorted = reworded.toSorted(
    (left, right) => left.after.length * right.before.length - right.after.length * left.before.length,
  );
  const examples = new Set([sorted.length >> 1, 0, sorted.length - 1].flatMap((index) => sorted[index] ?? []));
  const pairs = [...examples].map(({ before, after }) => ({
    before: truncateText(before, MAX_EXAMPLE_LENGTH),
    after: truncateText(after, MAX_EXAMPLE_LENGTH),
  }));
  const lengthRatio = sumLengths('after') / sumLengths('before');
  return { replies: replyCount, reworded: reworded.length, lengthRatio, pairs };
}

/** Returns the ratios of the candidate's token usage and latency to base's, or undefined if no case has both samples. */
export function measureFootprint({ usagePairs }: ReplayResult): Footprint | undefined {
  if (usagePairs.length === 0) return undefined;
  const computeRatio = (getValue: (sample: Sample) => number): number | undefined => {
    const [base, candidate] = (['base', 'candidate'] as const).map((arm) =>
      usagePairs.reduce((sum, pair) => sum + getValue(pair[arm]), 0),
    );
    return base && candidate ? candidate / base : undefined;
  };
  const hasEnoughPairs = usagePairs.length >= MIN_USAGE_PAIR_COUNT;
  const isLatencyMeasurable = hasEnoughPairs && usagePairs.every(({ base }) => base.ms >= MIN_MEASURABLE_LATENCY_MS);
  return {
    decisions: usagePairs.length,
    inputTokens: computeRatio(({ usage }) => usage.input),
    outputTokens: hasEnoughPairs ? computeRatio(({ usage }) => usage.output) : undefined,
    latency: isLatencyMeasurable ? computeRatio((sample) => sample.ms) : undefined,
  };
}

/** Returns a note for each model that was served as several revisions, or as none of the recorded ones. */
export function buildRevisionNotes(replay: ReplayResult): string[] {
  const revisionsByModel = new Map<string, { served: Set<string>; recorded: Set<string> }>();
  for (const result of replay.cases) {
    const [recordedCall] = result.replayCase.recordedCalls;
    const { call } = recordedCall;
    for (const arm of ['base', 'candidate'] as const) {
      const servedModel = result[arm]?.sample?.servedModel;
      if (!servedModel) continue;
      const model = getAgentModel(result.replayCase.arms[arm], recordedCall) ?? call.setup.model;
      if (!model) continue;
      const revisions = revisionsByModel.get(model) ?? { served: new Set(), recorded: new Set() };
      revisionsByModel.set(model, revisions);
      revisions.served.add(servedModel);
      if (call.servedModel && (call.setup.model ?? model) === model) revisions.recorded.add(call.servedModel);
    }
  }
  const formatRevisions = (names: Set<string>): string =>
    [...names].slice(0, MAX_LISTED_REVISIONS).map(formatCode).join(' and ');
  return [...revisionsByModel].flatMap(([model, { served, recorded }]) => {
    const fix = `Pin ${formatCode([...served].at(-1) as string)} to keep it from moving.`;
    if (served.size > 1)
      return `${formatCode(model)} was served as ${formatRevisions(served)} during this run. Only samples of one revision were compared. ${fix}`;
    if (recorded.size === 0 || !served.isDisjointFrom(recorded)) return [];
    return `${formatCode(model)} is now served as ${formatRevisions(served)}; the traces were recorded with ${formatRevisions(recorded)}. ${fix}`;
  });
}

/** Returns a case's expected decision and first samples, in the format of the HTML page. */
export function describeSamples({ expected, base, candidate }: CaseSamples): Omit<DecisionDetail, 'outcome'> {
  return {
    expected: expected.kind === 'decision' ? extractDecision(expected.displayed) : undefined,
    candidate: candidate?.steps.map(extractDecision),
    base: base?.sample && base.steps.map(extractDecision),
  };
}

function buildDecisionDetail(result: CaseResult): DecisionDetail {
  const outcome = getOutcome(result);
  const detail: DecisionDetail = { outcome, ...describeSamples(result) };
  if (outcome === 'varies') detail.baseHistogram = result.baseHistogram;
  if (outcome !== 'failing' && !isProtected(result)) detail.isUnprotected = true;
  return detail;
}

/** Returns the outcome and samples of each replayed decision, by decision id. Each is built on demand, and not kept. */
export function buildDecisionDetails(replay: ReplayResult): ReportDetails['decisions'] {
  // By trace id, then by position in the trace. A map by decision id would take several times the memory.
  const resultsByTrace = new Map<string, Record<string, CaseResult>>();
  for (const result of replay.cases) {
    for (const recordedCall of result.replayCase.recordedCalls) {
      const [traceId, position] = splitDecisionId(getDecisionId(recordedCall));
      getOrCompute(resultsByTrace, traceId, (): Record<string, CaseResult> => ({}))[position] = result;
    }
  }
  return {
    get(id) {
      const [traceId, position] = splitDecisionId(id);
      const result = resultsByTrace.get(traceId)?.[position];
      return result && buildDecisionDetail(result);
    },
  };
}
