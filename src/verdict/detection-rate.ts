import { getOrCompute } from '../util/get-or-compute.ts';
import { simulateGate } from './simulate.ts';
import { createDistribution, type SimulatedCase } from './simulated-cases.ts';

const RUN_COUNT = 100;
/** A suite of this size gets the shallowest screen, so the estimate holds for smaller ones too. */
const SUITE_SIZE = 60;
const ALTERNATIVE_COUNT = 50;
const detectionRates = new Map<string, number>();

const listAlternatives = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix} ${index}`);

/**
 * Returns the simulated probability that the plan blocks a PR that always breaks one decision, on which base misses at
 * `baseMissRate`. `isRepeatable` is false if two samples of the broken decision would seldom compare as equal.
 */
export function estimateDetectionRate(baseMissRate: number, isRepeatable: boolean): number {
  const missRate = Math.ceil(baseMissRate * 10) / 10;
  return getOrCompute(detectionRates, `${missRate} ${isRepeatable}`, () => {
    const stable = createDistribution(1, []);
    const cases = Array<SimulatedCase>(SUITE_SIZE).fill({ isBaseKnown: true, base: stable, candidate: stable });
    cases[0] = {
      isBaseKnown: true,
      base: createDistribution(1 - missRate, listAlternatives('base', ALTERNATIVE_COUNT)),
      candidate: createDistribution(0, listAlternatives('new', isRepeatable ? 1 : ALTERNATIVE_COUNT)),
    };
    return simulateGate({ createCases: () => cases, runCount: RUN_COUNT, seed: 1 }).blockedRate;
  });
}
