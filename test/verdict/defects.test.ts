import { describe, expect, it } from 'vitest';
import { DEFECT_ALPHA } from '../../src/verdict/defects.ts';
import { createSamplingPlan } from '../../src/verdict/plan.ts';
import { createSeededRandom } from '../../src/verdict/simulated-cases.ts';

const DEFECT = { isMatch: true, defectKeys: ['defect'] };
const MATCH = { isMatch: true };

function runPlan(caseCount, getResult) {
  const plan = createSamplingPlan(Array.from({ length: caseCount }, () => ({ isBaseKnown: true, isAction: true })));
  const draws = [];
  let iteration = plan.next();
  for (; !iteration.done; iteration = plan.next(iteration.value.map(getResult))) draws.push(...iteration.value);
  return { ...iteration.value, pairDraws: draws.filter(({ phase }) => phase === 'confirm') };
}

const isConfirmed = ({ status }) => status === 'confirmed';

/** Returns the share of `runCount` runs that block. `getResult` gets a draw and the seeded generator. */
function measureBlockRate(runCount, caseCount, getResult) {
  const random = createSeededRandom(16);
  const outcomes = Array.from({ length: runCount }, () => runPlan(caseCount, (draw) => getResult(draw, random)));
  const blocked = outcomes.filter(
    ({ findings, defectFindings, sweep }) => sweep || [...findings, ...defectFindings].some(isConfirmed),
  );
  return blocked.length / runCount;
}
const sampleAtRates = (rates) => (draw, random) => (random() < rates[draw.arm] ? DEFECT : MATCH);

describe('a defect', () => {
  it('gets pairs only in the case that shows it, although every sample matches', () => {
    const { defectFindings, pairDraws } = runPlan(60, ({ arm, caseIndex }) =>
      arm === 'candidate' && caseIndex === 7 ? DEFECT : MATCH,
    );
    const tallies = [{ caseIndex: 7, pairCount: 13, baseCount: 0, candidateCount: 13 }];
    expect(defectFindings).toEqual([{ key: 'defect', status: 'confirmed', tallies }]);
    expect(pairDraws.map(({ caseIndex }) => caseIndex)).toEqual(Array(26).fill(7));
  });

  it('that base always makes too is dismissed in four pairs', () => {
    const { defectFindings, pairDraws } = runPlan(1, () => DEFECT);
    expect([defectFindings, pairDraws.length]).toEqual([[], 8]);
  });

  it('does not list a case in which base makes it too', () => {
    const { defectFindings } = runPlan(20, ({ arm, caseIndex }) => (arm === 'base' && caseIndex > 0 ? MATCH : DEFECT));
    expect(defectFindings[0].tallies.map(({ caseIndex }) => caseIndex)).toEqual([...Array(20).keys()].slice(1));
  });

  it('is unsettled if a pair fails', () => {
    const { defectFindings } = runPlan(1, ({ phase }) => (phase === 'screen' ? DEFECT : undefined));
    expect(defectFindings).toMatchObject([{ status: 'unsettled' }]);
  });

  it.each([
    [1, { base: 0, candidate: 0.5 }, 0.9],
    [1, { base: 0.3, candidate: 1 }, 0.95],
    [40, { base: 0, candidate: 0.1 }, 0.9],
  ])('blocks in %i cases at the rates %j', (caseCount, rates, minRate) => {
    expect(measureBlockRate(200, caseCount, sampleAtRates(rates))).toBeGreaterThan(minRate);
  });
});

describe('the false-block bound', () => {
  it.each([
    [1, 0.5, 3000],
    [10, 0.3, 1000],
    [30, 0.05, 1000],
  ])('holds for %i cases in which both arms make a defect at the rate %d', (caseCount, rate, runCount) => {
    const blockRate = measureBlockRate(runCount, caseCount, sampleAtRates({ base: rate, candidate: rate }));
    expect(blockRate).toBeLessThanOrEqual(DEFECT_ALPHA);
  });

  it('holds for the whole plan, if the defects are differences too', () => {
    const blockRate = measureBlockRate(500, 10, ({ caseIndex }, random) =>
      random() < 0.05 * (caseIndex + 1)
        ? { isMatch: false, group: 'new', deviation: 'unsafe', defectKeys: [`defect ${caseIndex % 3}`] }
        : MATCH,
    );
    expect(blockRate).toBeLessThanOrEqual(0.01);
  });
});
