import {
  addDecision,
  alterCases,
  breakCase,
  createDistribution,
  createUnchangedCase,
  getRecordedRate,
  type Random,
  type SimulatedCase,
  scaleRecordedRate,
  setRecordedRate,
} from '../../src/verdict/simulated-cases.ts';

/** The fraction of decisions that are flaky, by noise level. */
export const FLAKY_FRACTIONS = { quiet: 0.05, noisy: 0.2 };
export type NoiseLevel = keyof typeof FLAKY_FRACTIONS;

export interface VerdictScenario {
  name: string;
  decisionCount?: number;
  judgeErrorRate?: number;
  /** Applies the PR to a suite. */
  applyEdit: (cases: SimulatedCase[], random: Random) => SimulatedCase[];
  /** The target for the rate of blocked or undecided runs. */
  maxBlockedRate?: number;
  minBlockedRate?: number;
  maxCallsPerDecision?: Record<NoiseLevel, number>;
}

const STABLE_RATE = 0.995;
const isStable = (simulatedCase: SimulatedCase) => getRecordedRate(simulatedCase.base) === STABLE_RATE;
const keepCases = (cases: SimulatedCase[]) => cases;
const breakOneCase: VerdictScenario['applyEdit'] = (cases, random) => alterCases(cases, 1, random, breakCase, isStable);
const alterFirstCase = (alterCase: (simulatedCase: SimulatedCase) => SimulatedCase) => (cases: SimulatedCase[]) =>
  cases.with(0, alterCase(cases[0] as SimulatedCase));
const DISTINCT_REPLIES = Array.from({ length: 500 }, (_, index) => `reply ${index}`);
const sampleStandardNormal = (random: Random) =>
  Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());

/** Returns a function that creates a random suite at the `noise` level, with the scenario's edit applied. */
export function createSuiteFactory(scenario: VerdictScenario, noise: NoiseLevel): (random: Random) => SimulatedCase[] {
  return (random) => {
    const cases: SimulatedCase[] = [];
    for (let index = 0; index < (scenario.decisionCount ?? 500); index++) {
      cases.push(
        createUnchangedCase(random() < FLAKY_FRACTIONS[noise] ? 0.3 + 0.65 * random() : STABLE_RATE, index, random),
      );
    }
    return scenario.applyEdit(cases, random);
  };
}

/** Returns two standard errors of a `rate` that was measured over `runCount` runs. */
export const computeMargin = (rate: number, runCount: number) => 2 * Math.sqrt((rate * (1 - rate)) / runCount);

export const VERDICT_SCENARIOS: VerdictScenario[] = [
  {
    name: 'changes nothing',
    applyEdit: keepCases,
    maxBlockedRate: 0.01,
    maxCallsPerDecision: { quiet: 1.25, noisy: 1.55 },
  },
  {
    name: 'changes nothing, 50 decisions',
    decisionCount: 50,
    applyEdit: keepCases,
    maxBlockedRate: 0.01,
    maxCallsPerDecision: { quiet: 5, noisy: 6 },
  },
  { name: 'changes nothing, 5,000 decisions', decisionCount: 5000, applyEdit: keepCases, maxBlockedRate: 0.01 },
  {
    // Copies that differ by a date or a name: the same rates and alternatives, but not merged into one case.
    name: 'changes nothing, each trace ten times',
    decisionCount: 50,
    applyEdit: (cases) => cases.flatMap((simulatedCase) => Array.from({ length: 10 }, () => simulatedCase)),
    maxBlockedRate: 0.01,
  },
  { name: 'changes nothing, judge errs 5%', judgeErrorRate: 0.05, applyEdit: keepCases, maxBlockedRate: 0.01 },
  {
    name: 'moves every logit by N(0, 0.5²)',
    applyEdit: (cases, random) =>
      cases.map((simulatedCase) => {
        const odds =
          (getRecordedRate(simulatedCase.base) / (1 - getRecordedRate(simulatedCase.base))) *
          Math.exp(0.5 * sampleStandardNormal(random));
        return { ...simulatedCase, candidate: setRecordedRate(simulatedCase.base, odds / (1 + odds)) };
      }),
    maxBlockedRate: 0.02,
    maxCallsPerDecision: { quiet: 1.3, noisy: 1.65 },
  },
  {
    name: 'one stable decision falls to 0.02',
    applyEdit: breakOneCase,
    minBlockedRate: 0.95,
    maxCallsPerDecision: { quiet: 1.3, noisy: 1.65 },
  },
  {
    name: 'one at 0.8 becomes something new',
    applyEdit: alterFirstCase((first) => breakCase({ ...first, base: setRecordedRate(first.base, 0.8) })),
    minBlockedRate: 0.9,
    maxCallsPerDecision: { quiet: 1.3, noisy: 1.65 },
  },
  {
    // No reference is stored, so base is screened for every case.
    name: 'one goes back to an old recording',
    applyEdit: (cases) =>
      cases.map((simulatedCase, index) => ({
        ...simulatedCase,
        isBaseKnown: false,
        ...(index === 0 && {
          base: addDecision(setRecordedRate(simulatedCase.base, 0.5), { name: 'fix', probability: STABLE_RATE }),
          candidate: setRecordedRate(simulatedCase.base, 0.98),
        }),
      })),
    minBlockedRate: 0.9,
  },
  {
    name: 'ten fall to 0.5',
    applyEdit: (cases, random) =>
      alterCases(cases, 10, random, (each) => scaleRecordedRate(each, 0.5 / STABLE_RATE), isStable),
    minBlockedRate: 0.98,
    maxCallsPerDecision: { quiet: 2.5, noisy: 2.8 },
  },
  {
    name: 'all fall by a tenth',
    applyEdit: (cases) => cases.map((simulatedCase) => scaleRecordedRate(simulatedCase, 0.9)),
    minBlockedRate: 0.95,
    maxCallsPerDecision: { quiet: 5, noisy: 5 },
  },
  {
    name: 'a fifth fall to 0.02 in the same way',
    applyEdit: (cases, random) => alterCases(cases, cases.length / 5, random, breakCase),
    minBlockedRate: 1,
    maxCallsPerDecision: { quiet: 2.5, noisy: 2.8 },
  },
  { name: 'one of 30 falls to 0.02', decisionCount: 30, applyEdit: breakOneCase },
  { name: 'one falls to 0.02, judge errs 5%', judgeErrorRate: 0.05, applyEdit: breakOneCase },
  {
    // Free text: the candidate's replies differ from base's and from each other.
    name: 'one at 0.9 falls to 0.02, never the same way',
    applyEdit: alterFirstCase((first) => ({
      ...first,
      base: createDistribution(0.9, DISTINCT_REPLIES),
      candidate: createDistribution(0.02, DISTINCT_REPLIES),
    })),
  },
];
