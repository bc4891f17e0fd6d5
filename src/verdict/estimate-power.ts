import { getScreenDepth } from './screen.ts';
import { type Simulation, simulateGate } from './simulate.ts';
import {
  alterCases,
  breakCase,
  createSeededRandom,
  createUnchangedCase,
  scaleRecordedRate,
} from './simulated-cases.ts';
import { orderEvenly } from './spread-order.ts';

/** What the gate would do on one suite. Every figure is an estimate from `runs` simulated PRs. */
export interface PowerEstimate {
  runs: number;
  /** How many of the suite's decisions were simulated. */
  decisions: number;
  /** The probability of blocking when one random decision changes to a new one. */
  oneBreaks: number;
  /** The probability of blocking when ten decisions (all, in a smaller suite) are made half as often. */
  tenHalve: number;
  /** The probability of blocking when every decision is made a tenth less often. */
  allFallByATenth: number;
  /** The probability that a PR with no effect is blocked or undecided. */
  falseBlocks: number;
  /** The agent calls that such a PR costs. */
  callsPerDecision: number;
}

/** A larger suite is simulated by a sample of this size, which leaves time for enough runs. */
const MAX_SIMULATED_CASE_COUNT = 1000;
/** The approximate number of calls that confirm the changes of one simulated PR. */
const CONFIRMATION_CALL_COUNT = 600;

/**
 * Estimates the gate's power on a suite. `repeatRate` is the probability that base repeats a decision. Large
 * and noisy suites get fewer runs, so that the estimate takes about a second.
 */
export function estimatePower(decisions: { repeatRate: number; isAction?: boolean }[], seed: number): PowerEstimate {
  const random = createSeededRandom(~seed);
  const sample = orderEvenly(decisions).slice(0, MAX_SIMULATED_CASE_COUNT);
  const cases = sample.map(({ repeatRate, isAction }, index) => ({
    ...createUnchangedCase(repeatRate, index, random),
    isAction,
  }));
  const costPerRun = sample.reduce(
    (sum, decision) => sum + getScreenDepth(decision, sample.length) + 20 * (1 - decision.repeatRate),
    CONFIRMATION_CALL_COUNT,
  );
  const runCount = Math.max(100, Math.min(1000, Math.floor(400_000 / costPerRun)));
  const simulateSuite = (createCases: Simulation['createCases']) => simulateGate({ createCases, runCount, seed });
  const noOpRates = simulateSuite(() => cases);
  const degradedCases = cases.map((simulatedCase) => scaleRecordedRate(simulatedCase, 0.9));
  return {
    runs: runCount,
    decisions: cases.length,
    oneBreaks: simulateSuite((runRandom) => alterCases(cases, 1, runRandom, breakCase)).blockedRate,
    tenHalve: simulateSuite((runRandom) => alterCases(cases, 10, runRandom, (each) => scaleRecordedRate(each, 0.5)))
      .blockedRate,
    allFallByATenth: simulateSuite(() => degradedCases).blockedRate,
    falseBlocks: noOpRates.blockedRate + noOpRates.undecidedRate,
    callsPerDecision: noOpRates.callsPerDecision,
  };
}
