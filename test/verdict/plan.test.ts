import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createBaselinePlan } from '../../src/verdict/baseline-plan.ts';
import { computeEValue, computeSignTest } from '../../src/verdict/e-value.ts';
import { createSamplingPlan } from '../../src/verdict/plan.ts';
import { screenDecisions } from '../../src/verdict/screen.ts';
import { createSeededRandom } from '../../src/verdict/simulated-cases.ts';

const MATCH = { isMatch: true };
const createMiss = (group = 'new') => ({ isMatch: false, group, screenIndex: 0 });
const createKnownCases = (caseCount) => Array.from({ length: caseCount }, () => ({ isBaseKnown: true }));
const formatDraw = ({ caseIndex, arm, phase, drawIndex }) => `${caseIndex} ${arm} ${phase} ${drawIndex}`;

function runGenerator(generator, getResult) {
  const rounds = [];
  let iteration = generator.next();
  for (; !iteration.done; iteration = generator.next(iteration.value.map(getResult))) rounds.push(iteration.value);
  return { outcome: iteration.value, rounds, draws: rounds.flat() };
}
const runPlan = (caseCount, getResult) => runGenerator(createSamplingPlan(createKnownCases(caseCount)), getResult);
const listStates = ({ caseVerdicts: cases }) => cases.map(({ state }) => state);

/**
 * Returns a responder whose candidate always makes a new decision in the cases for which `getGroup` returns a group.
 */
const breakCandidate = (getGroup) => (draw) =>
  draw.arm === 'candidate' && getGroup(draw.caseIndex) ? createMiss(getGroup(draw.caseIndex)) : MATCH;
/** Both arms miss every even-numbered draw, which includes the screen. */
const getFlakyResult = (draw, group) => (draw.drawIndex % 2 === 0 ? createMiss(group) : MATCH);
/** The candidate misses a fifth of its draws, in different cases each round, and each case has its own group. */
const getDegradedResult = ({ caseIndex, arm, phase, drawIndex }) =>
  arm === 'candidate' && (caseIndex + (phase === 'screen' ? 0 : Math.floor(caseIndex / 5) + drawIndex)) % 5 === 0
    ? { isMatch: false, group: `${caseIndex}` }
    : MATCH;

describe('the screen', () => {
  it.each([
    [100, 1, 5],
    [50, 2, 6],
    [10, 3, 7],
  ])(
    'takes one round for %i unchanged decisions: %i calls each, and %i for an action',
    (caseCount, depth, actionDepth) => {
      const cases = createKnownCases(caseCount).with(0, { isBaseKnown: true, isAction: true });
      const { outcome, rounds } = runGenerator(createSamplingPlan(cases), () => MATCH);
      expect(rounds.map((round) => round.length)).toEqual([actionDepth + depth * (caseCount - 1)]);
      expect(outcome.findings).toEqual([]);
      expect(new Set(listStates(outcome))).toEqual(new Set(['unchanged']));
    },
  );

  it.each([
    [50, 5],
    [51, 1],
  ])('of %i decisions takes %i samples of each if the model varies', (caseCount, depth) => {
    const { draws } = runPlan(caseCount, (draw) => (draw.caseIndex === 0 ? getFlakyResult(draw) : MATCH));
    expect(draws.filter(({ caseIndex }) => caseIndex === 1)).toHaveLength(depth);
  });

  it('leaves a case unsampled if a draw of the deeper screen fails', () => {
    const { outcome } = runPlan(2, (draw) => {
      if (draw.caseIndex === 0) return getFlakyResult(draw);
      return draw.drawIndex < 4 ? MATCH : undefined;
    });
    expect(listStates(outcome)).toEqual(['varies', 'unsampled']);
  });

  it('asks for nothing when no decision is affected', () => {
    expect(runPlan(0, () => MATCH)).toMatchObject({ rounds: [], outcome: { caseVerdicts: [], findings: [] } });
  });

  it('catches a return to a recording that base no longer matches', () => {
    const cases = [{ isBaseKnown: false }, { isBaseKnown: false }, { isBaseKnown: true }];
    const getResult = ({ caseIndex, arm, reference }) =>
      caseIndex > 0 || (arm === 'base') === (reference === 'base') ? MATCH : createMiss('old');
    const { outcome, rounds, draws } = runGenerator(createSamplingPlan(cases), getResult);
    expect(rounds[0].map(formatDraw)).toEqual(['0 base screen 0', '1 base screen 0']);
    expect(rounds[1].map(formatDraw)).toEqual(['0 base screen 1']);
    expect(draws.slice(3).every(({ caseIndex, reference }) => (reference === 'base') === (caseIndex === 0))).toBe(true);
    expect(outcome.findings).toEqual([{ group: 'old', caseIndexes: [0], status: 'confirmed' }]);
    expect(outcome.caseVerdicts.map(({ hasBaseDiverged }) => hasBaseDiverged)).toEqual([true, false, false]);
    expect(runGenerator(screenDecisions(cases), getResult).rounds).toEqual(rounds.slice(0, 3));
  });

  it('does not use a single base miss as the reference', () => {
    const getResult = ({ caseIndex, arm, phase, drawIndex, reference }) => {
      const isMiss = arm === 'base' ? phase === 'screen' && drawIndex === 0 : caseIndex === 0;
      return isMiss === (reference === 'base') ? MATCH : createMiss('slip');
    };
    const { outcome } = runGenerator(createSamplingPlan([{ isBaseKnown: false }, { isBaseKnown: false }]), getResult);
    expect(outcome.findings).toEqual([{ group: 'slip', caseIndexes: [0], status: 'confirmed' }]);
    expect(listStates(outcome)).toEqual(['changed', 'varies']);
  });

  it('draws no more for an accepted decision, even in a sweep', () => {
    const { outcome, draws } = runPlan(300, (draw) =>
      draw.caseIndex === 1 ? { ...MATCH, isAccepted: true } : getDegradedResult(draw),
    );
    expect(outcome.sweep?.decisionCount).toBe(299);
    expect(draws.filter(({ caseIndex }) => caseIndex === 1)).toHaveLength(1);
  });
});

describe('confirming', () => {
  it.each([1, 30])('confirms one broken decision of %i in five pairs', (caseCount) => {
    const { outcome, draws, rounds } = runPlan(
      caseCount,
      breakCandidate((caseIndex) => caseIndex === 0 && 'new'),
    );
    expect(outcome.findings).toEqual([{ group: 'new', caseIndexes: [0], status: 'confirmed' }]);
    expect(outcome.caseVerdicts[0]).toMatchObject({
      state: 'changed',
      base: { draws: 5, misses: 0 },
      candidate: { misses: 5 },
    });
    expect(draws.filter(({ phase }) => phase === 'screen')).toHaveLength(3 * caseCount);
    expect(draws.filter(({ phase }) => phase !== 'screen').length).toBeLessThanOrEqual(30);
    expect(rounds.length).toBeLessThanOrEqual(17);
  });

  it('distinguishes a one-off miss from a decision that varies on base too', () => {
    const { outcome } = runPlan(2, (draw) =>
      draw.caseIndex === 1 ? getFlakyResult(draw) : draw.phase === 'screen' ? createMiss() : MATCH,
    );
    expect(listStates(outcome)).toEqual(['cleared', 'varies']);
    expect(outcome.findings).toEqual([]);
  });

  it('continues after the first confirmed group, whose evidence does not confirm noise', () => {
    const { outcome } = runPlan(12, (draw) => {
      if (draw.caseIndex < 10) return breakCandidate(() => 'loud')(draw);
      if (draw.caseIndex === 10)
        return draw.arm === 'candidate' && draw.drawIndex % 2 === 0 ? createMiss('half') : MATCH;
      return draw.drawIndex < 2 ? breakCandidate(() => 'lucky')(draw) : getFlakyResult(draw);
    });
    expect(outcome.findings.map(({ group, status }) => `${group} ${status}`)).toEqual([
      'loud confirmed',
      'half confirmed',
    ]);
  });

  it('finds one broken decision among 200 flaky ones of its group, and shows only that', () => {
    const { outcome } = runPlan(201, (draw) =>
      draw.caseIndex === 77 ? breakCandidate(() => 'same')(draw) : getFlakyResult(draw, 'same'),
    );
    expect(outcome.findings).toEqual([{ group: 'same', caseIndexes: [77], status: 'confirmed' }]);
  });

  it('confirms a change to 6,000 of 100,000 decisions from a few of them', () => {
    const { outcome, draws } = runPlan(
      100_000,
      breakCandidate((caseIndex) => caseIndex % 50 < 3 && 'wide'),
    );
    expect(outcome.findings).toMatchObject([{ status: 'confirmed', caseIndexes: { length: 6000 } }]);
    expect(draws).toHaveLength(100_632);
  });

  it('checks every member of a large group whose later half is noise', () => {
    const { outcome } = runPlan(400, (draw) =>
      draw.caseIndex < 200 ? breakCandidate(() => 'same')(draw) : getFlakyResult(draw, 'same'),
    );
    expect(outcome.findings[0].caseIndexes).toEqual(Array.from({ length: 200 }, (_, caseIndex) => caseIndex));
  });

  it('needs no more pairs for each of 1,000 separate changes than for one', () => {
    const { outcome } = runPlan(
      1000,
      breakCandidate((caseIndex) => `own ${caseIndex}`),
    );
    expect(outcome.findings.filter(({ status }) => status === 'confirmed')).toHaveLength(1000);
    expect(Math.max(...outcome.caseVerdicts.map(({ base }) => base.draws))).toBeLessThanOrEqual(10);
  });

  it('reports a suspect that 96 pairs neither confirm nor dismiss as suspected', () => {
    const { outcome } = runPlan(1, ({ arm, phase, drawIndex }) => {
      const isMiss = arm === 'base' ? phase === 'confirm' && drawIndex % 20 === 6 : drawIndex % 2 === 0;
      return isMiss ? createMiss() : MATCH;
    });
    expect(outcome.caseVerdicts[0].base.draws).toBe(96);
    expect(outcome.findings).toEqual([{ group: 'new', caseIndexes: [0], status: 'suspected' }]);
  });

  it('confirms the groups that are significant only jointly', () => {
    // An outage stops the first two suspects at nine pairs, and the others before their first.
    const cases = Array.from({ length: 1000 }, () => ({ isBaseKnown: true, isAction: true }));
    const { outcome } = runGenerator(createSamplingPlan(cases), (draw) => {
      if (draw.phase === 'confirm' && (draw.caseIndex > 1 || draw.drawIndex >= 9)) return undefined;
      return draw.arm === 'base' ? MATCH : createMiss(`own ${draw.caseIndex}`);
    });
    expect(outcome.findings.map(({ status }) => status).slice(0, 3)).toEqual(['confirmed', 'confirmed', 'unsettled']);
  });
});

describe('triage', () => {
  /** Runs a suite of 100 in which the arms make one new decision in case 0, at their rates in tenths. */
  function runRates(baseTenths, candidateTenths, deviation) {
    return runPlan(100, ({ caseIndex, arm, drawIndex }) => {
      const isMiss =
        caseIndex === 0 &&
        (drawIndex * 3 + (arm === 'base' ? 8 : 0)) % 10 < (arm === 'base' ? baseTenths : candidateTenths);
      return isMiss ? { ...createMiss(), deviation } : MATCH;
    });
  }

  it.each([
    ['a new action half of the time', 0, 5, 'unsafe'],
    ["base's occasional action every time", 2, 10, 'unsafe'],
    ['a new action most of the time', 0, 7, 'unsafe'],
    ['a skipped lookup most of the time', 0, 8, 'skip'],
    ['a new lookup every time', 0, 10, 'reroute'],
    ['a new value half of the time', 0, 5, undefined],
  ])('blocks %s', (_, baseTenths, candidateTenths, deviation) => {
    const { outcome } = runRates(baseTenths, candidateTenths, deviation);
    expect(outcome.findings).toEqual([{ group: 'new', caseIndexes: [0], status: 'confirmed' }]);
  });

  it.each([
    ["base's occasional action more often", 2, 8, 'unsafe'],
    ["base's rare action most of the time", 1, 7, 'unsafe'],
    ["base's rare value half of the time", 1, 5, undefined],
    ["base's occasional lookup every time", 3, 10, 'reroute'],
    ['a skipped lookup now and then', 0, 3, 'skip'],
    ['another lookup half of the time', 0, 5, 'reroute'],
  ])('does not block %s', (_, baseTenths, candidateTenths, deviation) => {
    const { outcome } = runRates(baseTenths, candidateTenths, deviation);
    expect(outcome.findings.filter(({ status }) => status !== 'suspected')).toEqual([]);
  });

  it('blocks an action that replaces a lookup half of the time in a small suite', () => {
    const { outcome } = runPlan(20, ({ caseIndex, arm, drawIndex }) =>
      caseIndex === 0 && arm === 'candidate' && drawIndex % 2 === 1
        ? { ...createMiss(), screenIndex: 1, deviation: 'unsafe' }
        : MATCH,
    );
    expect(outcome.findings).toEqual([{ group: 'new', caseIndexes: [0], status: 'confirmed' }]);
  });

  it('dismisses a lookup that base makes too, without another candidate sample', () => {
    const { outcome, draws } = runRates(5, 5, 'reroute');
    expect(draws.slice(100).map(formatDraw)).toEqual(['0 base triage 0', '0 base triage 1']);
    expect(outcome.caseVerdicts[0].state).toBe('varies');
  });

  it('blocks a new action whose values vary, where base never makes the expected decision', () => {
    const { outcome } = runPlan(1, ({ arm, phase, drawIndex }) =>
      arm === 'base'
        ? { isMatch: false, group: 'lookup', deviation: 'reroute' }
        : {
            isMatch: false,
            group: 'action',
            deviation: 'unsafe',
            screenIndex: phase === 'screen' ? drawIndex : undefined,
          },
    );
    expect(outcome.findings).toEqual([{ group: 'action', caseIndexes: [0], status: 'confirmed' }]);
  });

  it("selects the new decision behind one of base's own in the screen", () => {
    const { outcome } = runGenerator(
      createSamplingPlan([{ isBaseKnown: true, isAction: true }]),
      ({ arm, drawIndex }) =>
        arm === 'candidate' && drawIndex % 2 === 1
          ? { ...createMiss(), deviation: 'unsafe', screenIndex: 1 }
          : createMiss('usual'),
    );
    expect(outcome.findings).toEqual([{ group: 'new', caseIndexes: [0], status: 'confirmed' }]);
    expect(outcome.caseVerdicts[0].novelDecision.screenIndex).toBe(1);
  });
});

describe('the baseline plan', () => {
  it("draws base's triage samples, and no evidence", () => {
    const cases = [{ isBaseKnown: true }, { isBaseKnown: true }, { isBaseKnown: true, isAction: true }];
    const { outcome, draws } = runGenerator(createBaselinePlan(cases), (draw) =>
      draw.caseIndex === 1 ? getFlakyResult(draw) : MATCH,
    );
    expect(outcome).toBe(0);
    expect(new Set(draws.map(({ arm, phase }) => `${arm} ${phase}`))).toEqual(new Set(['base triage']));
    expect(cases.map((_, index) => draws.filter(({ caseIndex }) => caseIndex === index).length)).toEqual([8, 8, 8]);
  });

  it('counts the cases with a failed draw', () => {
    const cases = [{ isBaseKnown: false }, { isBaseKnown: true }, { isBaseKnown: true }];
    expect(
      runGenerator(createBaselinePlan(cases), ({ caseIndex }) => (caseIndex < 2 ? undefined : MATCH)).outcome,
    ).toBe(2);
  });
});

describe('the sweep', () => {
  it('reports many small drops as one change', () => {
    const { outcome } = runPlan(300, getDegradedResult);
    expect(outcome.findings).toEqual([]);
    expect(outcome.sweep).toEqual({ decisionCount: 300, baseMissCount: 0, candidateMissCount: 60 });
  });

  it('stops early when base misses as often', () => {
    const { outcome, draws } = runPlan(300, (draw) =>
      draw.phase === 'sweep' && draw.caseIndex % 5 > 2 ? createMiss() : getDegradedResult(draw),
    );
    expect(outcome.sweep).toBeUndefined();
    expect(draws.filter(({ phase }) => phase === 'sweep').length).toBeLessThan(150);
  });
});

describe('provider errors', () => {
  it('leave every case unsampled after one round of each arm', () => {
    const { outcome, rounds } = runGenerator(
      createSamplingPlan([{ isBaseKnown: false }, { isBaseKnown: true }]),
      () => undefined,
    );
    expect(rounds.map((round) => round.map(formatDraw))).toEqual([
      ['0 base screen 0'],
      [0, 1, 2].map((drawIndex) => `1 candidate screen ${drawIndex}`),
    ]);
    expect(listStates(outcome)).toEqual(['unsampled', 'unsampled']);
  });

  it.each([
    ['base', ['confirm']],
    ['candidate', ['confirm']],
    ['base', ['triage', 'confirm']],
  ])('of %s in %s leave a suspect unsettled', (arm, phases) => {
    const { outcome, rounds } = runPlan(1, (draw) =>
      phases.includes(draw.phase) && draw.arm === arm ? undefined : breakCandidate(() => 'new')(draw),
    );
    expect(outcome.findings).toEqual([{ group: 'new', caseIndexes: [0], status: 'unsettled' }]);
    expect(rounds.filter(([{ phase }]) => phase === 'confirm')).toHaveLength(1);
  });

  it.each([
    ['at once', () => true],
    ['after the suspects', (caseIndex) => caseIndex % 5 > 0],
  ])('that end a sweep %s give neither a pass nor a finding', (_, shouldFail) => {
    const { outcome } = runPlan(300, (draw) =>
      draw.phase === 'sweep' && shouldFail(draw.caseIndex) ? undefined : getDegradedResult(draw),
    );
    expect(outcome.sweep).toBeUndefined();
    expect(listStates(outcome)).toContain('unsampled');
  });
});

it('terminates on any results, never repeats a draw, and replays from a cache', () => {
  const probability = fc.double({ min: 0, max: 1, noNaN: true });
  const suites = fc.array(fc.record({ isBaseKnown: fc.boolean(), base: probability, candidate: probability }), {
    size: 'medium',
  });
  const property = fc.property(suites, fc.constantFrom(0, 0.02, 0.5), fc.integer(), (cases, errorRate, seed) => {
    const random = createSeededRandom(seed);
    const cache = new Map();
    const firstRun = runGenerator(createSamplingPlan(cases), (draw) => {
      const missResult = { ...createMiss(`${draw.caseIndex % 3}`), screenIndex: random() < 0.7 ? 0 : undefined };
      const result = random() < errorRate ? undefined : random() < cases[draw.caseIndex][draw.arm] ? MATCH : missResult;
      cache.set(formatDraw(draw), result);
      return result;
    });
    expect(cache.size).toBe(firstRun.draws.length);
    expect(firstRun.rounds.every((round) => round.length > 0)).toBe(true);
    expect(firstRun.outcome.findings.every((finding) => finding.caseIndexes.length > 0)).toBe(true);
    expect(runGenerator(createSamplingPlan(cases), (draw) => cache.get(formatDraw(draw)))).toEqual(firstRun);
  });
  fc.assert(property, { seed: 3, numRuns: 100, endOnFailure: true });
});

describe('the statistics', () => {
  it('expect no gain from a pair whose arms are alike, at any rate', () => {
    const createTally = (missCount) => ({ draws: 1, misses: missCount, novel: missCount });
    const computePairEValue = (base, candidate) =>
      computeEValue({ base: createTally(base), candidate: createTally(candidate) });
    for (let matchRate = 0; matchRate <= 1; matchRate += 0.01) {
      const mean =
        matchRate ** 2 * computePairEValue(0, 0) +
        matchRate * (1 - matchRate) * (computePairEValue(0, 1) + computePairEValue(1, 0)) +
        (1 - matchRate) ** 2 * computePairEValue(1, 1);
      expect(mean).toBeLessThanOrEqual(1);
    }
  });

  it('give the exact sign test, for large counts too', () => {
    expect(computeSignTest(9, 1)).toBeCloseTo(11 / 1024, 12);
    expect(computeSignTest(5000, 4999)).toBeCloseTo(0.5, 6);
  });
});
