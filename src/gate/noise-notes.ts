import { formatCode, formatCodeList } from '../diff/differences.ts';
import type { CaseResult, ReplayResult } from '../replay/replay-result.ts';
import { getDecisionId } from '../trace/types.ts';
import { formatCount } from '../util/text.ts';
import { findLargestGap } from '../verdict/e-value.ts';
import { getOutcome, isProtected } from './measure-replay.ts';

const MAX_LISTED_SHIFTS = 5;

const countDecisions = (results: CaseResult[]): number =>
  results.reduce((sum, { replayCase }) => sum + replayCase.recordedCalls.length, 0);

function describeUnguarded(results: CaseResult[]): string[] {
  const count = countDecisions(results.filter((result) => getOutcome(result) === 'varies' && !isProtected(result)));
  if (count === 0) return [];
  return [
    `${formatCount(count, 'decision')} could not be guarded: base makes the expected decision there too seldom, so this run may have missed a change.`,
  ];
}

function describeIgnoredArguments(results: CaseResult[]): string[] {
  const affected = results.filter(({ ignoredArguments }) => ignoredArguments.length > 0);
  if (affected.length === 0) return [];
  const names = affected.flatMap(({ ignoredArguments }) => ignoredArguments.map(({ tool, path }) => `${tool}.${path}`));
  return [
    `Not compared in ${formatCount(countDecisions(affected), 'decision')}, because base gives another value each time: ${formatCodeList(names)}. The other arguments were compared.`,
  ];
}

function describeShifts(results: CaseResult[]): string[] {
  const getGap = ({ verdict }: CaseResult): number => {
    const { score } = findLargestGap(verdict);
    return verdict.candidate[score] / verdict.candidate.draws - verdict.base[score] / verdict.base.draws;
  };
  const shifted = results.filter(({ verdict }) => verdict.state === 'shifted').sort((a, b) => getGap(b) - getGap(a));
  const notes = shifted.slice(0, MAX_LISTED_SHIFTS).map(({ verdict, candidate, replayCase }) => {
    const { score } = findLargestGap(verdict);
    const [baseShare, candidateShare] = [verdict.base, verdict.candidate].map(
      (tally) => `${tally[score]}/${tally.draws}`,
    );
    const id = formatCode(getDecisionId(replayCase.recordedCalls[0]));
    return `Possible shift, not blocking, in decision ${id}: ${candidate?.difference?.title} (base ${baseShare}, this PR ${candidateShare}).`;
  });
  const unlistedCount = shifted.length - notes.length;
  return unlistedCount > 0 ? [...notes, `Not listed: ${formatCount(unlistedCount, 'smaller shift')}.`] : notes;
}

/** Returns notes on what base's noise kept out of the verdict: unguarded decisions, ignored arguments and shifts. */
export function buildNoiseNotes({ cases }: ReplayResult): string[] {
  return [...describeUnguarded(cases), ...describeIgnoredArguments(cases), ...describeShifts(cases)];
}
