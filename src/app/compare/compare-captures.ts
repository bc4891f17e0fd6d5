import { getDecisionId, listRecordedCalls, type Trace } from '../../trace/types.ts';
import { truncateText } from '../../util/text.ts';
import { memoizeByText } from '../alignment/memoize.ts';
import { getRecordedRequest } from '../alignment/recorded-request.ts';
import { maskValues } from '../alignment/tokens.ts';
import type { AppCapture, CaptureComparison, RequestPair } from '../types.ts';
import { DriftClassifier } from './classify-drift.ts';
import { createValueEditor } from './edited-values.ts';
import { isEqualJson, RequestReconciler, type TextReconciler } from './reconcile-request.ts';
import { listNoise, reconcileText } from './reconcile-text.ts';

export interface CaptureSet {
  /** The traces that were recorded from the app. */
  traces: Trace[];
  /** One run, or two. Noise is found only with two, of which the second must follow the candidate's run. */
  base: AppCapture[];
  candidate: AppCapture;
}

const MAX_MASKED_VALUE_COUNT = 10;
const MAX_MASKED_VALUE_LENGTH = 60;

/** Returns examples of the values that differ between `first` and `second`, and their contexts by label. */
function collectNoise(
  first: AppCapture,
  second: AppCapture,
): { maskedValues: string[]; contextsByLabel: Map<string, Set<string>> } {
  const values = new Set<string>();
  const contextsByLabel = new Map<string, Set<string>>();
  const addNoise = memoizeByText((label: string, base: string, rerun: string) => {
    const contexts = contextsByLabel.get(label) ?? new Set();
    contextsByLabel.set(label, contexts);
    for (const { value, contextKey } of listNoise(base, rerun)) {
      const isNewContext = !contextKey || !contexts.has(contextKey);
      if (value && isNewContext) values.add(truncateText(value, MAX_MASKED_VALUE_LENGTH));
      if (contextKey) contexts.add(contextKey);
    }
  });
  const visitText: TextReconciler = (versions, label) => {
    addNoise(label, versions.base, versions.rerun);
    return versions;
  };
  const reconciler = new RequestReconciler(visitText, () => {});
  for (const [decisionId, base] of first === second ? [] : Object.entries(first.requests))
    reconciler.reconcileRequest({ recorded: base, base, rerun: second.requests[decisionId] ?? base, candidate: base });
  return { maskedValues: [...values].slice(0, MAX_MASKED_VALUE_COUNT), contextsByLabel };
}

/** Returns the unmatched requests of `candidate` that exceed the number that any of `bases` has. */
function subtractRequests(candidate: AppCapture, bases: AppCapture[]): string[] {
  const groupRequests = (capture: AppCapture): Map<string, string[]> =>
    Map.groupBy(capture.unmatchedRequests, maskValues);
  const baseGroups = bases.map(groupRequests);
  return [...groupRequests(candidate)].flatMap(([key, descriptions]) =>
    descriptions.slice(Math.max(...baseGroups.map((groups) => groups.get(key)?.length ?? 0))),
  );
}

/** Describes the requests that changed in a part that no sample sends. No recorded call stands for them. */
function describeUnsentChanges(first: AppCapture, second: AppCapture, candidate: AppCapture): string[] {
  const names = Object.keys(candidate.requests).flatMap((decisionId) => {
    if (!first.requests[decisionId]) return [];
    const getFields = (capture: AppCapture): Set<string> => new Set(capture.unsentFields?.[decisionId]);
    const listChangedNames = (capture: AppCapture): string[] =>
      Array.from(getFields(first).symmetricDifference(getFields(capture)), (field) => field.replace(/ \w+$/, ''));
    const noisyNames = listChangedNames(second);
    return listChangedNames(candidate).filter((name) => !noisyNames.includes(name));
  });
  return Array.from(
    new Set(names),
    (name) => `a request that adds, removes or changes ${name}, which no sample can send`,
  );
}

/** Compares the requests of two arms with each other and with the recording. */
export function compareCaptures({ traces, base: bases, candidate }: CaptureSet): CaptureComparison {
  const [first, second = first] = bases;
  if (!first || !second) throw new RangeError('compareCaptures needs at least one capture in `base`.');
  const { maskedValues, contextsByLabel } = collectNoise(first, second);
  const reconcileCached = memoizeByText(
    (label: string, recorded: string, base: string, rerun: string, candidateText: string) =>
      reconcileText({ recorded, base, rerun, candidate: candidateText }, contextsByLabel.get(label) ?? new Set()),
  );
  const reconcileVersions: TextReconciler = (texts, label) =>
    reconcileCached(label, texts.recorded, texts.base, texts.rerun, texts.candidate);
  const applyValueEdits = createValueEditor(bases, candidate);
  const endedDecisionIds = new Set(candidate.endedDecisionIds);
  const driftClassifier = new DriftClassifier();
  const changedRequests = new Map<string, RequestPair>();
  const droppedDecisionIds: string[] = [];
  const unreached: CaptureComparison['unreproduced'] = [];

  for (const recordedCalls of traces.map(listRecordedCalls)) {
    const isEnded = recordedCalls.some((recordedCall) => endedDecisionIds.has(getDecisionId(recordedCall)));
    for (const recordedCall of recordedCalls) {
      const decisionId = getDecisionId(recordedCall);
      const [base, rerun = base] = bases.flatMap(({ requests }) => requests[decisionId] ?? []);
      if (!base || !rerun) {
        unreached.push({ decisionId, difference: 'base does not make this model call' });
        continue;
      }
      const request = candidate.requests[decisionId];
      // The call to the removed tool is compared, and nothing after it can happen.
      if (!request && !isEnded && bases.every(({ requests }) => requests[decisionId]))
        droppedDecisionIds.push(decisionId);
      const reconciler = new RequestReconciler(reconcileVersions, (...drift) =>
        driftClassifier.addDrift(decisionId, ...drift),
      );
      const pair = reconciler.reconcileRequest({
        recorded: getRecordedRequest(recordedCall),
        base,
        rerun,
        candidate: request ? applyValueEdits(decisionId, request) : base,
      });
      if (!isEqualJson(pair.base, pair.candidate)) changedRequests.set(decisionId, pair);
    }
  }
  const { unreproduced, outdated } = driftClassifier.classifyDrifts();
  return {
    changedRequests,
    droppedDecisionIds,
    addedRequests: [...subtractRequests(candidate, bases), ...describeUnsentChanges(first, second, candidate)],
    unreproduced: [...unreproduced, ...unreached],
    outdated,
    maskedValues,
  };
}
