import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { createMeasuredSuiteFactory, MEASURED_SCENARIOS } from '../../bench/verdict/measured-scenarios.ts';
import { readNoiseContexts } from '../../bench/verdict/noise-data.ts';
import { computeMargin, createSuiteFactory, VERDICT_SCENARIOS } from '../../bench/verdict/scenarios.ts';
import { SMALL_SUITE_SCENARIOS } from '../../bench/verdict/small-suite-scenarios.ts';
import { estimateDetectionRate } from '../../src/verdict/detection-rate.ts';
import { estimatePower } from '../../src/verdict/estimate-power.ts';
import { simulateGate } from '../../src/verdict/simulate.ts';
import { addDecision, createDistribution } from '../../src/verdict/simulated-cases.ts';

const RUN_COUNT = 150;

describe.each(['quiet', 'noisy'])('in a %s suite', (noise) => {
  const scenarios = VERDICT_SCENARIOS.filter(
    (scenario) => (scenario.maxBlockedRate ?? scenario.minBlockedRate) && (scenario.decisionCount ?? 500) <= 500,
  );
  it.each(scenarios)('a PR meets its target: $name', (scenario) => {
    const { maxBlockedRate = 1, minBlockedRate = 0, judgeErrorRate } = scenario;
    const rates = simulateGate({
      createCases: createSuiteFactory(scenario, noise),
      runCount: RUN_COUNT,
      seed: 5,
      judgeErrorRate,
    });
    expect(rates.blockedRate + rates.undecidedRate).toBeLessThanOrEqual(
      maxBlockedRate + computeMargin(maxBlockedRate, RUN_COUNT),
    );
    expect(rates.blockedRate).toBeGreaterThanOrEqual(minBlockedRate - computeMargin(minBlockedRate, RUN_COUNT));
    expect(rates.callsPerDecision).toBeLessThanOrEqual((scenario.maxCallsPerDecision?.[noise] ?? 3) + 0.05);
    if (scenario.maxBlockedRate) expect(rates.suspectedRate).toBeLessThanOrEqual(0.05);
  });
});

it.each(SMALL_SUITE_SCENARIOS.filter((scenario) => scenario.maxBlockedRate ?? scenario.minBlockedRate))(
  "on a small model's suite, a PR meets its target: $name",
  ({ createCases, maxBlockedRate = 1, minBlockedRate = 0 }) => {
    const rates = simulateGate({ createCases, runCount: 400, seed: 5 });
    expect(rates.blockedRate + rates.undecidedRate).toBeLessThanOrEqual(maxBlockedRate);
    expect(rates.blockedRate).toBeGreaterThanOrEqual(minBlockedRate);
  },
);

it.each([0.5, 0.6, 0.7, 0.8, 0.9, 1])('blocks a new action at a rate of %d', (probability) => {
  const base = createDistribution(1, []);
  const candidate = addDecision(base, { name: 'new', probability, deviation: 'unsafe' });
  const cases = [{ isBaseKnown: true, isAction: true, base, candidate }];
  expect(simulateGate({ createCases: () => cases, runCount: RUN_COUNT, seed: 5 }).blockedRate).toBeGreaterThan(0.9);
});

const NOISE_PATH = '../shared/noise/contexts.jsonl';

describe.skipIf(!existsSync(NOISE_PATH))('on measured noise', () => {
  it.each(MEASURED_SCENARIOS.filter((scenario) => scenario.maxBlockedRate ?? scenario.minBlockedRate))(
    'a PR meets its target: $name',
    (scenario) => {
      const { maxBlockedRate = 1, minBlockedRate = 0, maxCallsPerDecision = Infinity, isBaseCached } = scenario;
      const createCases = createMeasuredSuiteFactory(scenario, readNoiseContexts(NOISE_PATH));
      const rates = simulateGate({ createCases, runCount: RUN_COUNT, seed: 5, isBaseCached });
      expect(rates.blockedRate + rates.undecidedRate).toBeLessThanOrEqual(
        maxBlockedRate + computeMargin(maxBlockedRate, RUN_COUNT),
      );
      expect(rates.blockedRate).toBeGreaterThanOrEqual(minBlockedRate - computeMargin(minBlockedRate, RUN_COUNT));
      expect(rates.callsPerDecision).toBeLessThanOrEqual(maxCallsPerDecision + 0.05);
    },
  );
});

it('detects a repeatable wrong decision however base varies, and any other only where base is stable', () => {
  expect(estimateDetectionRate(0.9, true)).toBeGreaterThan(0.95);
  expect(estimateDetectionRate(0, false)).toBeGreaterThan(0.95);
  expect(estimateDetectionRate(0.5, false)).toBeLessThan(0.1);
});

describe('power', () => {
  it('estimates high power and one call per decision for a repeatable suite', () => {
    const estimate = estimatePower(Array(100).fill({ repeatRate: 1 }), 1);
    expect(estimate).toMatchObject({ falseBlocks: 0, callsPerDecision: 1 });
    expect(estimate.oneBreaks).toBeGreaterThan(0.95);
    expect(estimate.tenHalve).toBeGreaterThan(0.95);
    expect(estimate.allFallByATenth).toBeLessThan(0.8);
  });

  it('estimates more calls and less power for a flaky suite, deterministically for a seed', () => {
    const estimate = estimatePower(Array(100).fill({ repeatRate: 0.6 }), 1);
    expect(estimate.callsPerDecision).toBeGreaterThan(2);
    expect(estimate.tenHalve).toBeLessThan(0.5);
    expect(estimate.falseBlocks).toBeLessThanOrEqual(0.01);
    expect(estimatePower(Array(100).fill({ repeatRate: 0.6 }), 1)).toEqual(estimate);
  });
});
