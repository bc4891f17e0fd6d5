import type { Draw, DrawResult, DrawResults, PlanCase } from './types.ts';

/** The result of the screen for one case. */
export interface ScreenResult {
  caseIndex: number;
  isAction: boolean;
  /** The reference of every later draw. */
  reference: Draw['reference'];
  /** The results of the candidate's samples, by `drawIndex`. Empty if any draw of either arm failed. */
  candidateResults: DrawResult[];
  /** Base's first sample missed the expected decision and its second matched. */
  isBaseUnstable?: boolean;
}

/** Five samples include a fault that occurs half of the time with probability 97%. */
const ACTION_SCREEN_DEPTH = 5;
/** A small suite divides this many samples among its cases, up to `MAX_SMALL_SUITE_DEPTH` each. */
const SMALL_SUITE_SAMPLE_COUNT = 100;
const MAX_SMALL_SUITE_DEPTH = 3;

/** Returns the number of candidate samples that the screen draws for one of `caseCount` cases. */
export function getScreenDepth({ isAction }: Pick<PlanCase, 'isAction'>, caseCount: number): number {
  const depth = Math.max(1, Math.min(MAX_SMALL_SUITE_DEPTH, Math.floor(SMALL_SUITE_SAMPLE_COUNT / caseCount)));
  return isAction ? ACTION_SCREEN_DEPTH + depth - 1 : depth;
}

/** Returns the depth after `deepenScreen`, for a model whose samples vary. */
export function getDeepenedScreenDepth(planCase: Pick<PlanCase, 'isAction'>, caseCount: number): number {
  return Math.max(getScreenDepth(planCase, caseCount), isSmallSuite(caseCount) ? ACTION_SCREEN_DEPTH : 1);
}

function isSmallSuite(caseCount: number): boolean {
  return getScreenDepth({}, caseCount) > 1;
}

export function createDraw(
  { caseIndex, reference }: Pick<ScreenResult, 'caseIndex' | 'reference'>,
  arm: Draw['arm'],
  phase: Draw['phase'],
  drawIndex: number,
): Draw {
  return { caseIndex, arm, phase, drawIndex, reference };
}

/** Yields `draws` as one round and returns their results. An empty round is not yielded. */
export function* requestDraws(draws: Draw[]): Generator<Draw[], DrawResults, DrawResults> {
  return draws.length > 0 ? yield draws : [];
}

/**
 * Samples base wherever it is not known to make the expected decision, and returns the cases for which no draw failed.
 * Base's sample becomes the reference only if two in a row miss: with a one-off miss as the reference, a PR that always
 * makes that miss would pass.
 */
export function* screenBase(
  cases: PlanCase[],
): Generator<Draw[], { entries: ScreenResult[]; readyEntries: ScreenResult[] }, DrawResults> {
  const entries = cases.map(
    ({ isAction = false }, caseIndex): ScreenResult => ({
      caseIndex,
      isAction,
      reference: 'expected',
      candidateResults: [],
    }),
  );
  const failedEntries = new Set<ScreenResult>();
  let unverifiedEntries = entries.filter(({ caseIndex }) => !cases[caseIndex]?.isBaseKnown);
  for (const drawIndex of [0, 1]) {
    const results = yield* requestDraws(
      unverifiedEntries.map((entry) => createDraw(entry, 'base', 'screen', drawIndex)),
    );
    unverifiedEntries = unverifiedEntries.filter((entry, index) => {
      const result = results[index];
      if (!result) failedEntries.add(entry);
      else if (result.isMatch && drawIndex > 0) entry.isBaseUnstable = true;
      return result?.isMatch === false;
    });
  }
  for (const entry of unverifiedEntries) entry.reference = 'base';
  return { entries, readyEntries: entries.filter((entry) => !failedEntries.has(entry)) };
}

export const isAccepted = ({ candidateResults }: ScreenResult) => candidateResults.some((result) => result.isAccepted);

/** Samples the candidate in one round, until each of `entries` has `getDepth` results. */
function* screenCandidate(
  entries: ScreenResult[],
  getDepth: (entry: ScreenResult) => number,
): Generator<Draw[], void, DrawResults> {
  const draws: Draw[] = [];
  for (const entry of entries) {
    for (let drawIndex = entry.candidateResults.length; drawIndex < getDepth(entry); drawIndex++)
      draws.push(createDraw(entry, 'candidate', 'screen', drawIndex));
  }
  const results = yield* requestDraws(draws);
  let startIndex = 0;
  for (const entry of entries) {
    const entryResults = results.slice(startIndex, startIndex + getDepth(entry) - entry.candidateResults.length);
    startIndex += entryResults.length;
    const isComplete = entryResults.every((result) => result !== undefined);
    entry.candidateResults = isComplete ? entry.candidateResults.concat(entryResults) : [];
  }
}

/** Screens base, then the candidate in one round. `caseCount` is that of the whole run if `cases` is one shard. */
export function* screenDecisions(
  cases: PlanCase[],
  caseCount = cases.length,
): Generator<Draw[], ScreenResult[], DrawResults> {
  const { entries, readyEntries } = yield* screenBase(cases);
  yield* screenCandidate(readyEntries, (entry) => getScreenDepth(entry, caseCount));
  return entries;
}

/**
 * Screens every case of a small suite as deeply as an action, if the candidate's samples of any case disagree. A model
 * that repeats itself has no intermittent faults, so it is spared these draws.
 */
export function* deepenScreen(entries: ScreenResult[]): Generator<Draw[], void, DrawResults> {
  if (!isSmallSuite(entries.length)) return;
  const comparedEntries = entries.filter((entry) => entry.candidateResults.length > 0 && !isAccepted(entry));
  const isVarying = ({ candidateResults }: ScreenResult) =>
    candidateResults.some(({ isMatch }) => isMatch !== candidateResults[0]?.isMatch);
  if (!comparedEntries.some(isVarying)) return;
  yield* screenCandidate(
    comparedEntries.filter(({ candidateResults }) => candidateResults.length < ACTION_SCREEN_DEPTH),
    () => ACTION_SCREEN_DEPTH,
  );
}
