import type { Stakes } from './blocking-rates.ts';
import { type ChangeOdds, computeOdds } from './odds.ts';
import { createDraw, requestDraws, type ScreenResult } from './screen.ts';
import { orderEvenly } from './spread-order.ts';
import { tallyResults } from './tally.ts';
import type { Draw, DrawResult, DrawResults, NovelDecision, PairTallies } from './types.ts';

/** The new decision of a case that is most likely a blocking change, and the samples so far. */
export interface Assessment {
  novelDecision: NovelDecision;
  stakes: Stakes;
  tallies: PairTallies;
  odds: ChangeOdds;
}

/** A case whose candidate missed in the screen. */
export interface TriageResult {
  entry: ScreenResult;
  /** Base's results in this phase, by `drawIndex`. */
  baseResults: DrawResult[];
  /** The candidate's results in the screen, then in this phase. */
  candidateResults: DrawResult[];
  assessment: Assessment;
  /** The case goes on to the confirm phase. */
  isSuspect: boolean;
  hasFailedDraw?: boolean;
}

/** The cumulative number of draws for each arm after each round. Base goes first: its samples are shared by all PRs. */
const STAGES: [baseCount: number, candidateCount: number][] = [
  [1, 0],
  [2, 0],
  [4, 0],
  [4, 1],
  [6, 1],
  [6, 2],
  [8, 2],
  [8, 3],
  [8, 4],
  [8, 5],
  [8, 7],
  [8, 9],
];
export const MAX_BASE_SAMPLE_COUNT = Math.max(...STAGES.map(([baseCount]) => baseCount));
/** A case is dismissed when its odds of a blocking change fall below this. */
const DISMISSAL_ODDS: Record<Stakes, number> = { reroute: 4, other: 1.5, action: 1.5, skip: 0.5, unsafe: 0.5 };
/** Cases with one screen sample are most of a large suite, so their actions and skips are dismissed sooner. */
const SINGLE_SAMPLE_DISMISSAL_ODDS = 4;
/** A case becomes a suspect before the last stage when its odds reach this. */
const SUSPECT_ODDS = 500;
/** A large group is first sampled on this many members. */
export const PILOT_SAMPLE_SIZE = 32;
/** If this many members of the pilot sample changed, the whole group counts as changed. */
export const PILOT_MIN_CHANGED_COUNT = 30;

/** Returns the distinct new decisions in the screen. An action is also tried by group, since its values may vary. */
function listNovelDecisions({ candidateResults }: ScreenResult): NovelDecision[] {
  return candidateResults.flatMap(({ isMatch, group, deviation, screenIndex: firstIndex }, screenIndex) => {
    if (isMatch || (firstIndex ?? screenIndex) !== screenIndex) return [];
    const novelDecision = { screenIndex, group, deviation, isMatchedByGroup: false };
    return deviation && deviation !== 'reroute'
      ? [novelDecision, { ...novelDecision, isMatchedByGroup: true }]
      : [novelDecision];
  });
}

function getDismissalOdds({ candidateResults }: ScreenResult, stakes: Stakes, baseResults: DrawResult[]): number {
  // One base sample cannot distinguish an action that base takes now and then from one that it always takes.
  const isDismissedSooner = candidateResults.length === 1 && baseResults.length > 1;
  return isDismissedSooner && (stakes === 'unsafe' || stakes === 'skip')
    ? SINGLE_SAMPLE_DISMISSAL_ODDS
    : DISMISSAL_ODDS[stakes];
}

function assessCase(entry: ScreenResult, baseResults: DrawResult[], candidateResults: DrawResult[]): Assessment {
  const assessments = listNovelDecisions(entry).map((novelDecision): Assessment => {
    const stakes = novelDecision.deviation ?? (entry.isAction ? 'action' : 'other');
    const tallies = {
      base: tallyResults(baseResults, novelDecision),
      candidate: tallyResults(candidateResults, novelDecision),
    };
    return { novelDecision, stakes, tallies, odds: computeOdds(tallies, stakes) };
  });
  const getPriority = ({ odds, stakes }: Assessment): number =>
    odds.blocking / getDismissalOdds(entry, stakes, baseResults);
  return assessments.reduce((best, assessment) => (getPriority(assessment) > getPriority(best) ? assessment : best));
}

/** Samples each of `cases` until it is dismissed or a suspect. A failed draw makes it a suspect. */
function* runStages(cases: TriageResult[]): Generator<Draw[], void, DrawResults> {
  let activeCases = cases;
  let previousCounts = { base: 0, candidate: 0 };
  for (const [base, candidate] of STAGES) {
    const counts = { base, candidate };
    const stageDraws = (['base', 'candidate'] as const).flatMap((arm) =>
      Array.from({ length: counts[arm] - previousCounts[arm] }, (_, offset) => ({
        arm,
        drawIndex: previousCounts[arm] + offset,
      })),
    );
    previousCounts = counts;
    const draws = activeCases.flatMap(({ entry }) =>
      stageDraws.map(({ arm, drawIndex }) => createDraw(entry, arm, 'triage', drawIndex)),
    );
    const results = (yield* requestDraws(draws)).values();
    activeCases = activeCases.filter((triaged) => {
      for (const { arm } of stageDraws) {
        const result = results.next().value;
        if (result) triaged[`${arm}Results`].push(result);
        else triaged.hasFailedDraw = true;
      }
      triaged.assessment = assessCase(triaged.entry, triaged.baseResults, triaged.candidateResults);
      const { odds, stakes } = triaged.assessment;
      triaged.isSuspect = triaged.hasFailedDraw || odds.blocking >= SUSPECT_ODDS;
      return !triaged.isSuspect && odds.blocking >= getDismissalOdds(triaged.entry, stakes, triaged.baseResults);
    });
  }
  for (const triaged of activeCases) triaged.isSuspect = true;
}

/**
 * Compares the screen's new decisions with base's distribution, and selects the suspects. No sample of this phase is
 * evidence, so any selection rule keeps the error bound.
 */
export function* triageCases(missedEntries: ScreenResult[]): Generator<Draw[], TriageResult[], DrawResults> {
  const cases = missedEntries.map((entry): TriageResult => {
    const candidateResults = [...entry.candidateResults];
    const assessment = assessCase(entry, [], candidateResults);
    return { entry, baseResults: [], candidateResults, assessment, isSuspect: false };
  });
  const groups = Array.from(
    Map.groupBy(cases, ({ assessment, entry }) => assessment.novelDecision.group ?? entry.caseIndex).values(),
    orderEvenly,
  );
  yield* runStages(groups.flatMap((members) => members.slice(0, PILOT_SAMPLE_SIZE)));
  const remainingCases = groups.flatMap((members) => {
    const isUniform = members.filter(({ isSuspect }) => isSuspect).length >= PILOT_MIN_CHANGED_COUNT;
    const otherMembers = members.slice(PILOT_SAMPLE_SIZE);
    for (const member of otherMembers) member.isSuspect = isUniform;
    return isUniform ? [] : otherMembers;
  });
  yield* runStages(remainingCases);
  return cases;
}
