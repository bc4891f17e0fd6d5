import type { Deviation, PlanCase } from './types.ts';

export type Random = () => number;

/** A decision that a simulated arm makes with `probability`. Equal names are the same decision. */
export interface SimulatedDecision {
  name: string;
  probability: number;
  /** The kind of its difference from the recording. Defaults to `name`. */
  group?: string;
  deviation?: Deviation;
}

/** The probabilities sum to 1. */
export type Distribution = SimulatedDecision[];

export interface SimulatedCase extends PlanCase {
  base: Distribution;
  candidate: Distribution;
}

/** The name of the recorded decision. */
export const RECORDED = '';
const SHARED_ALTERNATIVE_COUNT = 8;

/**
 * Returns a generator of numbers in [0, 1): a counter passed through MurmurHash3's finalizer. `seed` is mixed too, so
 * that adjacent seeds give unrelated sequences.
 */
export function createSeededRandom(seed: number): Random {
  const mixBits = (value: number) => {
    const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
    const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
    return second ^ (second >>> 16);
  };
  const key = mixBits(seed);
  let state = 0;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return (mixBits(mixBits(state) ^ key) >>> 0) / 2 ** 32;
  };
}

/** Returns a distribution that makes the recorded decision with probability `rate`, else one of `alternatives`. */
export function createDistribution(rate: number, alternatives: string[]): Distribution {
  const getCumulativeShare = (index: number): number => Math.sqrt(index / alternatives.length);
  return [
    { name: RECORDED, probability: rate },
    ...alternatives.map((name, index) => ({
      name,
      probability: (1 - rate) * (getCumulativeShare(index + 1) - getCumulativeShare(index)),
    })),
  ];
}

export function getRecordedRate(distribution: Distribution): number {
  return distribution.find(({ name }) => name === RECORDED)?.probability ?? 0;
}

/** Returns `distribution` with the recorded decision at `rate`, and the other decisions in their proportions. */
export function setRecordedRate(distribution: Distribution, rate: number): Distribution {
  const alternatives = distribution.filter(({ name }) => name !== RECORDED);
  const missRate = 1 - getRecordedRate(distribution);
  if (missRate === 0)
    return createDistribution(
      rate,
      alternatives.map(({ name }) => name),
    );
  return [{ name: RECORDED, probability: rate }, ...scaleProbabilities(alternatives, (1 - rate) / missRate)];
}

function scaleProbabilities(decisions: SimulatedDecision[], factor: number): SimulatedDecision[] {
  return decisions.map((decision) => ({ ...decision, probability: decision.probability * factor }));
}

/** Returns a distribution that makes `decision` with its probability, and otherwise follows `distribution`. */
export function addDecision(distribution: Distribution, decision: SimulatedDecision): Distribution {
  return [decision, ...scaleProbabilities(distribution, 1 - decision.probability)];
}

export function sampleDecision(distribution: Distribution, random: Random): SimulatedDecision {
  let remainder = random();
  for (const decision of distribution) {
    remainder -= decision.probability;
    if (remainder < 0) return decision;
  }
  return distribution.at(-1) as SimulatedDecision;
}

/**
 * Returns a case on which both arms behave identically. It has one to three alternatives, each shared with other cases
 * with probability 0.5, so that cases can form a group by chance.
 */
export function createUnchangedCase(rate: number, index: number, random: Random): SimulatedCase {
  const alternatives: string[] = [];
  for (let remainingCount = 1 + Math.floor(random() * 3); remainingCount > 0; remainingCount--) {
    alternatives.push(
      random() < 0.5 ? `shared ${Math.floor(random() ** 2 * SHARED_ALTERNATIVE_COUNT)}` : `${index}.${remainingCount}`,
    );
  }
  const distribution = createDistribution(rate, alternatives);
  return { isBaseKnown: true, base: distribution, candidate: distribution };
}

/** Returns `cases` with `alterCase` applied to `count` eligible cases, selected at random. */
export function alterCases(
  cases: SimulatedCase[],
  count: number,
  random: Random,
  alterCase: (simulatedCase: SimulatedCase) => SimulatedCase,
  isEligible: (simulatedCase: SimulatedCase) => boolean = () => true,
): SimulatedCase[] {
  let eligibleCount = cases.filter(isEligible).length;
  let remainingCount = count;
  return cases.map((simulatedCase) => {
    if (!isEligible(simulatedCase) || random() * eligibleCount-- >= remainingCount) return simulatedCase;
    remainingCount--;
    return alterCase(simulatedCase);
  });
}

/** Returns a case whose candidate makes a new decision with probability 0.98. */
export function breakCase(simulatedCase: SimulatedCase): SimulatedCase {
  return { ...simulatedCase, candidate: addDecision(simulatedCase.base, { name: 'new', probability: 0.98 }) };
}

/** Returns a case whose candidate makes the recorded decision `factor` times as often as base. */
export function scaleRecordedRate(simulatedCase: SimulatedCase, factor: number): SimulatedCase {
  const { base } = simulatedCase;
  return { ...simulatedCase, candidate: setRecordedRate(base, getRecordedRate(base) * factor) };
}
