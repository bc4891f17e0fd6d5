import { getOrCompute } from '../util/get-or-compute.ts';
import { createBaselinePlan } from './baseline-plan.ts';
import { createSamplingPlan } from './plan.ts';
import { createSeededRandom, type Random, RECORDED, type SimulatedCase, sampleDecision } from './simulated-cases.ts';
import type { Draw, DrawResult, DrawResults, PlanCase, PlanOutcome, SamplingPlan } from './types.ts';

export interface Simulation {
  /** Creates the cases of one run. */
  createCases: (random: Random) => SimulatedCase[];
  runCount: number;
  seed: number;
  /** The probability that a comparison gives the wrong result, in either direction. */
  judgeErrorRate?: number;
  /** A run of the baseline plan precedes each PR, whose calls then exclude the cached samples. */
  isBaseCached?: boolean;
  /** Defaults to `createSamplingPlan`. */
  createPlan?: (cases: PlanCase[]) => SamplingPlan;
}

/** Fractions of the runs, and means over them. */
export interface SimulationRates {
  blockedRate: number;
  undecidedRate: number;
  /** Runs that showed a suspected change. */
  suspectedRate: number;
  callsPerDecision: number;
  /** The calls that repeat an earlier request of the run, and can therefore read the provider's prompt cache. */
  repeatsPerDecision: number;
  /** The calls of the baseline plan, with `isBaseCached`. */
  baselineCallsPerDecision: number;
  meanRoundCount: number;
}

export interface SimulatedRun {
  outcome: PlanOutcome;
  callCount: number;
  repeatCount: number;
  baselineCallCount: number;
  roundCount: number;
}

/** Returns a function that samples and compares the draws of one run on `cases`. */
function createDrawSimulator(cases: SimulatedCase[], random: Random, judgeErrorRate: number) {
  const baseReferences = new Map<number, string>();
  const screenMisses = new Map<number, { name: string; screenIndex: number }[]>();
  const isJudgedSame = (a: string, b: string | undefined) =>
    (a === b) !== (judgeErrorRate > 0 && random() < judgeErrorRate);
  return ({ caseIndex, arm, phase, drawIndex, reference }: Draw, cache?: Map<string, string>): DrawResult => {
    const distribution = (cases[caseIndex] as SimulatedCase)[arm];
    let decision = sampleDecision(distribution, random);
    if (cache && arm === 'base') {
      const cachedName = getOrCompute(cache, `${caseIndex} ${phase} ${drawIndex}`, () => decision.name);
      decision = distribution.find(({ name }) => name === cachedName) ?? decision;
    }
    const { name, group = name, deviation } = decision;
    if (isJudgedSame(name, reference === 'base' ? baseReferences.get(caseIndex) : RECORDED)) return { isMatch: true };
    let screenIndex = screenMisses.get(caseIndex)?.find((miss) => isJudgedSame(name, miss.name))?.screenIndex;
    if (phase === 'screen' && arm === 'base') baseReferences.set(caseIndex, name);
    else if (phase === 'screen' && screenIndex === undefined) {
      screenIndex = drawIndex;
      getOrCompute(screenMisses, caseIndex, () => []).push({ name, screenIndex });
    }
    return { isMatch: false, group, screenIndex, deviation };
  };
}

function runGenerator<Result>(
  plan: Generator<Draw[], Result, DrawResults>,
  getResult: (draw: Draw) => DrawResult,
): { result: Result; roundCount: number } {
  let roundCount = 0;
  let iteration = plan.next([]);
  for (; !iteration.done; iteration = plan.next(iteration.value.map(getResult))) roundCount++;
  return { result: iteration.value, roundCount };
}

/** Runs the sampling plan once, with simulated results for its draws. */
export function simulateRun(
  cases: SimulatedCase[],
  random: Random,
  {
    judgeErrorRate = 0,
    isBaseCached = false,
    createPlan = createSamplingPlan,
  }: Pick<Simulation, 'judgeErrorRate' | 'isBaseCached' | 'createPlan'> = {},
): SimulatedRun {
  const simulateDraw = createDrawSimulator(cases, random, judgeErrorRate);
  const cache = isBaseCached ? new Map<string, string>() : undefined;
  if (cache) runGenerator(createBaselinePlan(cases), (draw) => simulateDraw(draw, cache));
  const baselineCallCount = cache?.size ?? 0;
  const callCounts = { base: new Uint8Array(cases.length), candidate: new Uint8Array(cases.length) };
  let callCount = 0;
  let repeatCount = 0;
  const { result, roundCount } = runGenerator(createPlan(cases), (draw) => {
    const cacheSize = cache?.size;
    const drawResult = simulateDraw(draw, cache);
    if (cache && draw.arm === 'base' && cache.size === cacheSize) return drawResult;
    callCount++;
    repeatCount += callCounts[draw.arm][draw.caseIndex] ?? 0;
    callCounts[draw.arm][draw.caseIndex] = 1;
    return drawResult;
  });
  return { outcome: result, callCount, repeatCount, baselineCallCount, roundCount };
}

export function isBlocked({ sweep, findings }: PlanOutcome): boolean {
  return sweep !== undefined || findings.some(({ status }) => status === 'confirmed');
}

/** Returns the gate's outcome rates over `runCount` simulated PRs. Deterministic for a given `seed`. */
export function simulateGate(simulation: Simulation): SimulationRates {
  const { createCases, runCount, seed } = simulation;
  const random = createSeededRandom(seed);
  const sums = { blocked: 0, undecided: 0, suspected: 0, calls: 0, repeats: 0, baselineCalls: 0, rounds: 0 };
  for (let runIndex = 0; runIndex < runCount; runIndex++) {
    const cases = createCases(random);
    const run = simulateRun(cases, random, simulation);
    const statuses = new Set(run.outcome.findings.map(({ status }) => status));
    if (isBlocked(run.outcome)) sums.blocked++;
    else if (statuses.has('unsettled')) sums.undecided++;
    if (statuses.has('suspected')) sums.suspected++;
    const caseCount = Math.max(1, cases.length);
    sums.calls += run.callCount / caseCount;
    sums.repeats += run.repeatCount / caseCount;
    sums.baselineCalls += run.baselineCallCount / caseCount;
    sums.rounds += run.roundCount;
  }
  return {
    blockedRate: sums.blocked / runCount,
    undecidedRate: sums.undecided / runCount,
    suspectedRate: sums.suspected / runCount,
    callsPerDecision: sums.calls / runCount,
    repeatsPerDecision: sums.repeats / runCount,
    baselineCallsPerDecision: sums.baselineCalls / runCount,
    meanRoundCount: sums.rounds / runCount,
  };
}
