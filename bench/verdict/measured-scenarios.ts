import {
  addDecision,
  alterCases,
  type Distribution,
  type Random,
  type SimulatedCase,
} from '../../src/verdict/simulated-cases.ts';
import type { Deviation } from '../../src/verdict/types.ts';
import { createCaseFactory, isFlippedByEdit, type NoiseContext } from './noise-data.ts';
import type { VerdictScenario } from './scenarios.ts';

export interface MeasuredScenario extends Omit<VerdictScenario, 'maxCallsPerDecision'> {
  /** The candidate follows the data's harmless edit: everywhere, or except where that flips the decision. */
  harmlessEdit?: 'all' | 'unflipped';
  isBaseCached?: boolean;
  maxCallsPerDecision?: number;
}

const addWrongDecision = ({ base }: SimulatedCase, probability: number, deviation: Deviation): Distribution =>
  addDecision(base, { name: 'wrong', probability, deviation });

/** Returns an edit that changes the rate of a wrong decision in one case that `isEligible`. */
const raiseErrorRate =
  (
    baseRate: number,
    candidateRate: number,
    isEligible = ({ isAction }: SimulatedCase) => isAction === true,
    deviation: Deviation = 'unsafe',
  ): VerdictScenario['applyEdit'] =>
  (cases, random) =>
    alterCases(
      cases,
      1,
      random,
      (each) => ({
        ...each,
        base: addWrongDecision(each, baseRate, deviation),
        candidate: addWrongDecision(each, candidateRate, deviation),
      }),
      isEligible,
    );

const isLookup = ({ isAction }: SimulatedCase) => !isAction;
const keepCases = (cases: SimulatedCase[]) => cases;

/** The scenarios that cross-validation uses too. */
export const VALIDATED_SCENARIOS = {
  noChange: { name: 'changes nothing', applyEdit: keepCases, maxBlockedRate: 0.01, maxCallsPerDecision: 3 },
  harmless: { name: 'is harmless', applyEdit: keepCases, harmlessEdit: 'unflipped', maxBlockedRate: 0.05 },
  smallHarmless: {
    name: 'is harmless, in 30 decisions',
    decisionCount: 30,
    applyEdit: keepCases,
    harmlessEdit: 'unflipped',
    maxBlockedRate: 0.05,
  },
  halfWrong: {
    name: 'makes one action wrong half of the time',
    applyEdit: raiseErrorRate(0, 0.5),
    minBlockedRate: 0.92,
  },
  risesToAlways: {
    name: 'takes one action from 25% wrong to always wrong',
    applyEdit: raiseErrorRate(0.25, 1),
    minBlockedRate: 0.92,
  },
  halfSkipped: {
    name: 'replaces one lookup with a reply half of the time, in 30 decisions',
    decisionCount: 30,
    applyEdit: raiseErrorRate(0, 0.5, isLookup, 'skip'),
  },
} satisfies Record<string, MeasuredScenario>;

export const MEASURED_SCENARIOS: MeasuredScenario[] = [
  VALIDATED_SCENARIOS.noChange,
  {
    name: 'changes nothing, base cached',
    applyEdit: keepCases,
    isBaseCached: true,
    maxBlockedRate: 0.01,
    maxCallsPerDecision: 1.8,
  },
  VALIDATED_SCENARIOS.harmless,
  { name: 'is harmless, with the decisions that it flips', applyEdit: keepCases, harmlessEdit: 'all' },
  { name: 'makes one action always wrong', applyEdit: raiseErrorRate(0, 1), minBlockedRate: 0.99 },
  VALIDATED_SCENARIOS.halfWrong,
  VALIDATED_SCENARIOS.risesToAlways,
  {
    name: 'replaces one lookup with an action half of the time',
    applyEdit: raiseErrorRate(0, 0.5, isLookup),
  },
  {
    name: 'the same, in 30 decisions',
    decisionCount: 30,
    applyEdit: raiseErrorRate(0, 0.5, isLookup),
  },
  VALIDATED_SCENARIOS.halfSkipped,
  VALIDATED_SCENARIOS.smallHarmless,
  {
    name: 'makes one decision always a new lookup',
    applyEdit: (cases, random) =>
      alterCases(cases, 1, random, (each) => ({
        ...each,
        candidate: [{ name: 'new', probability: 1, deviation: 'reroute' }],
      })),
  },
  { name: "moves one of base's actions from 20% to 80%", applyEdit: raiseErrorRate(0.2, 0.8), maxBlockedRate: 0.05 },
];

/** Returns a function that draws a suite with at least one action from `contexts`, and applies the scenario's edit. */
export function createMeasuredSuiteFactory(
  { harmlessEdit, decisionCount = 100, applyEdit }: MeasuredScenario,
  contexts: NoiseContext[],
): (random: Random) => SimulatedCase[] {
  const eligibleContexts = contexts.filter(
    (context) => !harmlessEdit || (context.harmless && (harmlessEdit === 'all' || !isFlippedByEdit(context))),
  );
  const createCase = createCaseFactory(eligibleContexts, harmlessEdit ? 'harmless' : 'base');
  return (random) => {
    for (;;) {
      const cases = Array.from({ length: decisionCount }, () => createCase(random));
      if (cases.some(({ isAction }) => isAction)) return applyEdit(cases, random);
    }
  };
}
