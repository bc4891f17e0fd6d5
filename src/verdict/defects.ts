import { createDraw, requestDraws, type ScreenResult } from './screen.ts';
import { orderEvenly } from './spread-order.ts';
import type { DefectFinding, DefectTally, Draw, DrawResults } from './types.ts';

// Tests whether the candidate makes a defect more often than base.
//
// The screen selects the suspects: each is one defect in one case. For a fresh pair, let D be 1 if only the candidate's
// sample has the defect, -1 if only base's has it, and otherwise 0. If the candidate's rate is at most base's, then
// E[1 + bet * D] <= 1, so the product of these factors is a nonnegative supermartingale under any rule that selects the
// next pairs from earlier results. So are the mean and the product over a group's suspects, which have separate pairs,
// and any mean of those. By Ville's inequality, a group's e-value ever reaches `groupCount / DEFECT_ALPHA` with
// probability at most `DEFECT_ALPHA / groupCount`, and the union bound over the groups gives `DEFECT_ALPHA`. The union
// bound needs no independence, so groups may share pairs with each other and with the confirm phase.

/**
 * The share of the confirm phase's significance level that this test takes, in a run whose screen shows a defect. Both
 * use only pairs drawn after the screen, so the sum of their levels holds for each outcome of the screen.
 */
export const DEFECT_ALPHA = 0.002;

/** The first suits a defect that base never makes, and the second one that it makes now and then. */
const BETS = [0.95, 0.6];
const MAX_PAIR_COUNT = 64;
/** A suspect is dismissed unless it gains one candidate-only defect in every this many pairs. */
const PAIRS_PER_DEFECT = 6;
/** A suspect is dismissed once it has this many pairs, if base has the defect in all of them. */
const SATURATED_PAIR_COUNT = 4;
/** The fraction of the threshold at which an unconfirmed group is reported as suspected. */
const SUSPECTED_FRACTION = 0.02;

interface DefectSuspect extends DefectTally {
  entry: ScreenResult;
  /** The logarithm of the e-value for each of `BETS`. */
  logEValues: number[];
  hasFailedDraw?: boolean;
}

/** The suspects with one defect. Fixed by the screen: dismissed ones stay in the group's e-value. */
interface DefectGroup {
  key: string;
  suspects: DefectSuspect[];
  isConfirmed: boolean;
}

function groupDefects(entries: ScreenResult[]): DefectGroup[] {
  const occurrences = entries.flatMap((entry) =>
    [...new Set(entry.candidateResults.flatMap(({ defectKeys = [] }) => defectKeys))].map((key) => ({ key, entry })),
  );
  return Array.from(
    Map.groupBy(occurrences, ({ key }) => key),
    ([key, members]) => ({
      key,
      suspects: orderEvenly(members).map(({ entry }) => ({
        entry,
        caseIndex: entry.caseIndex,
        pairCount: 0,
        baseCount: 0,
        candidateCount: 0,
        logEValues: BETS.map(() => 0),
      })),
      isConfirmed: false,
    }),
  );
}

const computeMean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;
const getLead = ({ candidateCount, baseCount }: DefectTally): number => candidateCount - baseCount;

/** The mean finds a defect in one case among many, and the product a rare defect in many cases. */
function computeGroupEValue({ suspects }: DefectGroup): number {
  return computeMean(
    BETS.flatMap((_, betIndex) => {
      const logEValues = suspects.map((suspect) => suspect.logEValues[betIndex] as number);
      return [computeMean(logEValues.map(Math.exp)), Math.exp(computeMean(logEValues) * suspects.length)];
    }),
  );
}

/** In a confirmed group, a suspect is sampled only until it has a lead of its own. */
function needsPairs(suspect: DefectSuspect, { isConfirmed }: DefectGroup): boolean {
  const { pairCount, baseCount, hasFailedDraw } = suspect;
  if (hasFailedDraw || pairCount >= MAX_PAIR_COUNT || (isConfirmed && getLead(suspect) > 0)) return false;
  if (baseCount === pairCount && pairCount >= SATURATED_PAIR_COUNT) return false;
  return pairCount < (Math.max(0, getLead(suspect)) + 1) * PAIRS_PER_DEFECT;
}

/**
 * Yields one round of pairs for `suspects`. They have the names of the confirm phase's draws, so a case that is a
 * suspect there too reads them from the cache.
 */
function* drawDefectPairs(suspects: { key: string; suspect: DefectSuspect }[]): Generator<Draw[], void, DrawResults> {
  // The active suspects of one case have equal pair counts, since none resumes after it stops.
  const batches = Array.from(
    Map.groupBy(suspects, ({ suspect }) => suspect.entry),
    ([entry, members]) => {
      const startIndex = members[0]?.suspect.pairCount as number;
      const length = Math.min(Math.max(1, startIndex >> 1), MAX_PAIR_COUNT - startIndex);
      return Array.from({ length }, (_, offset) => ({ entry, members, drawIndex: startIndex + offset }));
    },
  ).flat();
  const results = yield* requestDraws(
    batches.flatMap(({ entry, drawIndex }) => [
      createDraw(entry, 'base', 'confirm', drawIndex),
      createDraw(entry, 'candidate', 'confirm', drawIndex),
    ]),
  );
  for (const [pairIndex, { members }] of batches.entries()) {
    const [base, candidate] = [results[2 * pairIndex], results[2 * pairIndex + 1]];
    for (const { key, suspect } of members) {
      if (!base || !candidate) {
        suspect.hasFailedDraw = true;
        continue;
      }
      const baseHit = Number(base.defectKeys?.includes(key) ?? false);
      const candidateHit = Number(candidate.defectKeys?.includes(key) ?? false);
      suspect.pairCount++;
      suspect.baseCount += baseHit;
      suspect.candidateCount += candidateHit;
      suspect.logEValues = BETS.map(
        (bet, betIndex) => (suspect.logEValues[betIndex] as number) + Math.log1p(bet * (candidateHit - baseHit)),
      );
    }
  }
}

function buildDefectFinding(group: DefectGroup, threshold: number): DefectFinding | undefined {
  const { key, suspects, isConfirmed } = group;
  const leadingSuspects = suspects.filter((suspect) => getLead(suspect) > 0);
  const failedSuspects = suspects.filter(({ hasFailedDraw }) => hasFailedDraw);
  // Base never showed the defect in these cases. Left out of an acceptance, they could be confirmed in the next run.
  const listedSuspects = suspects.filter((suspect) => getLead(suspect) > 0 || suspect.baseCount === 0);
  const [status, members] = isConfirmed
    ? (['confirmed', listedSuspects] as const)
    : failedSuspects.length > 0
      ? (['unsettled', [...new Set([...leadingSuspects, ...failedSuspects])]] as const)
      : (['suspected', computeGroupEValue(group) >= SUSPECTED_FRACTION * threshold ? leadingSuspects : []] as const);
  const tallies = members
    .map(({ caseIndex, pairCount, baseCount, candidateCount }) => ({ caseIndex, pairCount, baseCount, candidateCount }))
    .sort((left, right) => left.caseIndex - right.caseIndex);
  return tallies.length > 0 ? { key, status, tallies } : undefined;
}

/**
 * Tests each defect in the candidate's screen samples against base. Returns the findings, and the significance level that
 * the test used. Without a defect in the screen, it draws nothing and uses none.
 */
export function* confirmDefects(
  entries: ScreenResult[],
): Generator<Draw[], { findings: DefectFinding[]; alpha: number }, DrawResults> {
  const groups = groupDefects(entries);
  const threshold = groups.length / DEFECT_ALPHA;
  let activeSuspects = groups.flatMap((group) => group.suspects.map((suspect) => ({ key: group.key, group, suspect })));
  while (activeSuspects.length > 0) {
    yield* drawDefectPairs(activeSuspects);
    for (const group of groups) group.isConfirmed ||= computeGroupEValue(group) >= threshold;
    activeSuspects = activeSuspects.filter(({ suspect, group }) => needsPairs(suspect, group));
  }
  return {
    findings: groups.flatMap((group) => buildDefectFinding(group, threshold) ?? []),
    alpha: groups.length > 0 ? DEFECT_ALPHA : 0,
  };
}
