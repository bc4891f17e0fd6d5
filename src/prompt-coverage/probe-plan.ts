import { createDraw, requestDraws, screenBase } from '../verdict/screen.ts';
import { triageCases } from '../verdict/triage.ts';
import type { Draw, DrawResults, PlanCase } from '../verdict/types.ts';

/**
 * `changed`: the decision probably differs from base's. `same`: it matched, or base varies in the same way.
 * `rejected`: the provider rejected the edited request, or returned nothing for it. `failed`: any other draw failed.
 */
export type ProbeOutcome = 'changed' | 'same' | 'rejected' | 'failed';

/**
 * Triage stops after this many rounds if base always matched and the candidate never did. They sample only base, so all
 * probes of a case share their samples.
 */
const STEADY_ROUND_COUNT = 2;

/**
 * Tests cheaply whether the candidate changes one decision: `sampleCount` samples and, after a miss, the gate's triage.
 * The outcome directs the search, and is no evidence.
 */
export function* createProbePlan(
  planCase: PlanCase,
  sampleCount: number,
): Generator<Draw[], ProbeOutcome, DrawResults> {
  const [entry] = (yield* screenBase([planCase])).readyEntries;
  if (!entry) return 'failed';
  const results = yield* requestDraws(
    Array.from({ length: sampleCount }, (_, drawIndex) => createDraw(entry, 'candidate', 'screen', drawIndex)),
  );
  if (!results.every((result) => result !== undefined)) return 'failed';
  if (results.every(({ isMatch }) => isMatch)) return 'same';
  const triage = triageCases([{ ...entry, candidateResults: results }]);
  let iteration = triage.next([]);
  let isSteady = results.every(({ isMatch }) => !isMatch);
  for (let roundIndex = 0; !iteration.done && !(isSteady && roundIndex >= STEADY_ROUND_COUNT); roundIndex++) {
    const roundResults = yield iteration.value;
    if (roundResults.includes(undefined)) return 'failed';
    isSteady &&= iteration.value.every(({ arm }, index) => roundResults[index]?.isMatch === (arm === 'base'));
    iteration = triage.next(roundResults);
  }
  return !iteration.done || iteration.value[0]?.isSuspect ? 'changed' : 'same';
}
