import { createDraw, requestDraws, screenBase } from './screen.ts';
import { MAX_BASE_SAMPLE_COUNT } from './triage.ts';
import type { Draw, DrawResults, PlanCase } from './types.ts';

/**
 * Draws base's screen and triage samples, so that they can be cached, and returns the number of cases that failed.
 * The confirm phase is left out: with shared evidence, one unlucky run of base would count against every PR.
 */
export function* createBaselinePlan(cases: PlanCase[]): Generator<Draw[], number, DrawResults> {
  const { entries, readyEntries } = yield* screenBase(cases);
  const draws = readyEntries.flatMap((entry) =>
    Array.from({ length: MAX_BASE_SAMPLE_COUNT }, (_, drawIndex) => createDraw(entry, 'base', 'triage', drawIndex)),
  );
  const results = yield* requestDraws(draws);
  const failedIndexes = new Set(draws.filter((_, index) => !results[index]).map(({ caseIndex }) => caseIndex));
  return entries.length - readyEntries.length + failedIndexes.size;
}
