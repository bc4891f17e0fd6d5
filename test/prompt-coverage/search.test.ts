import { describe, expect, it } from 'vitest';
import { createProbePlan } from '../../src/prompt-coverage/probe-plan.ts';
import { searchGuards } from '../../src/prompt-coverage/search.ts';
import { getOrCompute } from '../../src/util/get-or-compute.ts';
import { isBlocked, simulateRun } from '../../src/verdict/simulate.ts';
import {
  addDecision,
  createDistribution,
  createSeededRandom,
  createUnchangedCase,
  RECORDED,
  sampleDecision,
} from '../../src/verdict/simulated-cases.ts';

const STEADY = createDistribution(1, []);
const listIndexes = (count) => Array.from({ length: count }, (_, index) => index);

function runGenerator(generator, runRound) {
  let iteration = generator.next();
  while (!iteration.done) iteration = generator.next(runRound(iteration.value));
  return iteration.value;
}

/**
 * Runs the search with the real probe and sampling plans on a simulated model. `getFaultRate(caseIndex, removed)` is the
 * probability of an unexpected action, and `overrideOutcome(caseIndex, removed, callCount)` a provider's failure.
 */
function simulateSearch({
  ruleCount = 20,
  caseCount = 60,
  seed = 1,
  isNoisy = false,
  isRepeatable = false,
  getFaultRate,
  scoreRelevance = () => 0,
  overrideOutcome = () => undefined,
}) {
  const random = createSeededRandom(seed);
  // A third of the noisy cases are steady, and the others repeat 40% to 100% of the time.
  const bases = listIndexes(caseCount).map((index) =>
    isNoisy && index % 3 ? createUnchangedCase(0.4 + 0.6 * random(), index, random).base : STEADY,
  );
  const createCase = (caseIndex, ruleIndexes) => {
    const probability = Number(getFaultRate(caseIndex, new Set(ruleIndexes)));
    const base = bases[caseIndex];
    return { isBaseKnown: true, base, candidate: addDecision(base, { name: 'new', deviation: 'unsafe', probability }) };
  };
  let callCount = 0;
  const baseCaches = bases.map(() => new Map());
  const runProbe = ({ caseIndex, ruleIndexes, sampleCount }) => {
    const outcome = overrideOutcome(caseIndex, new Set(ruleIndexes), callCount);
    if (outcome) return outcome;
    const simulatedCase = createCase(caseIndex, ruleIndexes);
    const screenNames = [];
    const drawDecision = (arm) => {
      callCount++;
      return sampleDecision(simulatedCase[arm], random);
    };
    const simulateDraw = ({ arm, drawIndex }) => {
      const { name, deviation } =
        arm === 'base' ? getOrCompute(baseCaches[caseIndex], drawIndex, () => drawDecision(arm)) : drawDecision(arm);
      if (arm === 'candidate') screenNames.push(name);
      const screenIndex = screenNames.includes(name) ? screenNames.indexOf(name) : undefined;
      return name === RECORDED ? { isMatch: true } : { isMatch: false, group: name, deviation, screenIndex };
    };
    return runGenerator(createProbePlan(simulatedCase, sampleCount), (draws) => draws.map(simulateDraw));
  };
  const runCheck = ({ ruleIndex, caseIndexes }) => {
    const run = simulateRun(
      caseIndexes.map((caseIndex) => createCase(caseIndex, [ruleIndex])),
      random,
    );
    callCount += run.callCount;
    return run.outcome.caseVerdicts.map(({ state }) =>
      state === 'changed' && isBlocked(run.outcome) ? 'blocked' : 'passed',
    );
  };
  const cases = bases.map(() => ({ ruleIndexes: listIndexes(ruleCount), isAction: false, isRepeatable }));
  const results = runGenerator(searchGuards({ ruleCount, cases, scoreRelevance }), ({ probes, checks }) => ({
    probes: probes.map(runProbe),
    checks: checks.map(runCheck),
  }));
  const listRules = (status) => listIndexes(ruleCount).filter((index) => results[index].status === status);
  return { results, callCount, guarded: listRules('guarded'), untested: listRules('untested') };
}

describe('a steady model', () => {
  it('finds dependencies that no relevance points to, with their cases', () => {
    const { guarded, untested, results, callCount } = simulateSearch({
      getFaultRate: (caseIndex, removed) =>
        (caseIndex === 41 && removed.has(7)) || (caseIndex === 59 && removed.has(0)),
    });
    expect({ guarded, untested }).toEqual({ guarded: [0, 7], untested: [] });
    expect([results[0].guardIndexes, results[7].guardIndexes]).toEqual([[59], [41]]);
    // Removing each rule alone on each case would take 1,200 calls.
    expect(callCount).toBeLessThan(300);
  });

  it('finds every rule that one decision depends on', () => {
    const getFaultRate = (caseIndex, removed) => caseIndex === 30 && [2, 3, 4, 18].some((rule) => removed.has(rule));
    expect(simulateSearch({ getFaultRate }).guarded).toEqual([2, 3, 4, 18]);
  });

  it('claims neither of two redundant rules, and finds a dependency that they hide', () => {
    const getFaultRate = (caseIndex, removed) =>
      caseIndex === 30 && ((removed.has(2) && removed.has(4)) || removed.has(6));
    expect(simulateSearch({ getFaultRate })).toMatchObject({ guarded: [6], untested: [] });
  });

  it('finds an exception whose effect disappears with the adjacent rule', () => {
    const getFaultRate = (caseIndex, removed) => caseIndex === 30 && removed.has(9) && !removed.has(8);
    expect(simulateSearch({ getFaultRate }).guarded).toEqual([9]);
  });

  it('does not attribute to a rule what only the removal of many causes', () => {
    expect(simulateSearch({ getFaultRate: (_, removed) => removed.size > 3 })).toMatchObject({
      guarded: [],
      untested: [],
    });
  });

  it('tries the most relevant case first', () => {
    const { guarded, untested } = simulateSearch({
      getFaultRate: (caseIndex, removed) => caseIndex === 50 && removed.has(5),
      scoreRelevance: (ruleIndex, caseIndex) => Number(ruleIndex === 5 && caseIndex === 50),
      overrideOutcome: (_caseIndex, _removed, callCount) => (callCount >= 30 ? 'failed' : undefined),
    });
    expect(guarded).toEqual([5]);
    expect(untested).toHaveLength(19);
  });
});

describe('provider errors', () => {
  it('leave every rule without a guard untested if one case fails', () => {
    const { guarded, untested, results } = simulateSearch({
      getFaultRate: (caseIndex, removed) => caseIndex === 10 && removed.has(1),
      overrideOutcome: (caseIndex) => (caseIndex === 20 ? 'failed' : undefined),
    });
    expect(guarded).toEqual([1]);
    expect(untested).toHaveLength(19);
    expect(results[0]).toMatchObject({ caseCount: 60, clearedCount: 59 });
  });

  it('leave only the rule untested whose removal is rejected', () => {
    const outcome = simulateSearch({
      getFaultRate: (caseIndex, removed) => caseIndex === 10 && removed.has(1),
      overrideOutcome: (_, removed) => (removed.has(3) ? 'rejected' : undefined),
    });
    expect(outcome).toMatchObject({ guarded: [1], untested: [3] });
  });
});

describe('a noisy model', () => {
  const SEEDS = listIndexes(20);

  it('claims no rule if no decision depends on one', () => {
    const outcomes = SEEDS.map((seed) => simulateSearch({ seed, isNoisy: true, getFaultRate: () => 0 }));
    expect(outcomes.flatMap(({ guarded, untested }) => [...guarded, ...untested])).toEqual([]);
  });

  it.each([
    [1, 0.95],
    [0.7, 0.5],
  ])('finds single dependencies with a fault rate of %d', (faultRate, minShare) => {
    const getFaultRate = (caseIndex, removed) =>
      caseIndex >= 10 && caseIndex < 15 && removed.has(caseIndex) ? faultRate : 0;
    const claims = SEEDS.flatMap((seed) => simulateSearch({ seed, isNoisy: true, getFaultRate }).guarded);
    expect(claims.filter((rule) => rule < 10 || rule >= 15)).toEqual([]);
    expect(claims.length / (5 * SEEDS.length)).toBeGreaterThanOrEqual(minShare);
  });
});
