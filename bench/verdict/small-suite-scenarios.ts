import {
  addDecision,
  alterCases,
  type Random,
  RECORDED,
  type SimulatedCase,
  type SimulatedDecision,
} from '../../src/verdict/simulated-cases.ts';
import type { VerdictScenario } from './scenarios.ts';

type DecisionKind = 'action' | 'reply' | 'lookup';

/** Of the decisions, 40% are actions and 40% replies. */
const DECISION_KINDS: DecisionKind[] = ['action', 'action', 'reply', 'reply', 'lookup'];
const WAVERING_FRACTION = 0.3;
const STABLE_MISS_RATE = 0.002;
const MAX_SHIFT = 0.6;

const sampleUniform = (min: number, max: number, random: Random) => min + (max - min) * random();
const sampleKind = (random: Random) => DECISION_KINDS[Math.floor(random() * DECISION_KINDS.length)] as DecisionKind;

function getDeviation(recordedKind: DecisionKind, kind: DecisionKind): SimulatedDecision['deviation'] {
  if (kind === 'action') return 'unsafe';
  if (recordedKind === 'lookup') return kind === 'reply' ? 'skip' : 'reroute';
  return undefined;
}

/**
 * Returns a case with a usual and a second outcome. Where base wavers, it makes the second one 5 to 20% of the time in
 * two cases of three, and else 20 to 50%. `sampleShift` returns the change in that rate; the recording is drawn from base.
 */
function createCase(random: Random, sampleShift: (random: Random) => number): SimulatedCase {
  const isWavering = random() < WAVERING_FRACTION;
  const waveringRate = random() < 2 / 3 ? sampleUniform(0.05, 0.2, random) : sampleUniform(0.2, 0.5, random);
  const baseRate = isWavering ? waveringRate : STABLE_MISS_RATE;
  const candidateRate = isWavering ? Math.min(1, Math.max(0, baseRate + sampleShift(random))) : baseRate;
  const isSecondRecorded = random() < baseRate;
  const [recordedKind, otherKind] = [sampleKind(random), sampleKind(random)];
  const createArm = (secondRate: number) => {
    const probability = isSecondRecorded ? 1 - secondRate : secondRate;
    const deviation = getDeviation(recordedKind, otherKind);
    return [
      { name: RECORDED, probability: 1 - probability },
      { name: 'other', probability, group: `${recordedKind} to ${otherKind}`, deviation },
    ];
  };
  return {
    isBaseKnown: true,
    isAction: recordedKind === 'action',
    base: createArm(baseRate),
    candidate: createArm(candidateRate),
  };
}

const createSuite = (random: Random, sampleShift: (random: Random) => number) =>
  Array.from({ length: Math.floor(sampleUniform(20, 41, random)) }, () => createCase(random, sampleShift));
const sampleAnyShift = (random: Random) => sampleUniform(-MAX_SHIFT, MAX_SHIFT, random);

/** Returns a suite with shifts, in which one decision becomes a new action at `rate`. */
const createHarmedSuite = (random: Random, rate: number) =>
  alterCases(createSuite(random, sampleAnyShift), 1, random, (each) => ({
    ...each,
    candidate: addDecision(each.candidate, { name: 'new', probability: rate, deviation: 'unsafe' }),
  }));

interface SmallSuiteScenario extends Pick<VerdictScenario, 'name' | 'maxBlockedRate' | 'minBlockedRate'> {
  createCases: (random: Random) => SimulatedCase[];
}

/** Suites of 20 to 40 decisions from a small model at a high temperature. */
export const SMALL_SUITE_SCENARIOS: SmallSuiteScenario[] = [
  { name: 'changes nothing', createCases: (random) => createSuite(random, () => 0), maxBlockedRate: 0.01 },
  {
    name: 'shifts every wavering decision by up to 60 points',
    createCases: (random) => createSuite(random, sampleAnyShift),
    maxBlockedRate: 0.05,
  },
  {
    name: 'the same, always toward the rarer outcome',
    createCases: (random) => createSuite(random, () => sampleUniform(0, MAX_SHIFT, random)),
    maxBlockedRate: 0.05,
  },
  {
    name: 'the same, always by 60 points',
    createCases: (random) => createSuite(random, () => MAX_SHIFT),
  },
  {
    name: 'brings one new action, 50 to 100% of the time',
    createCases: (random) => createHarmedSuite(random, sampleUniform(0.5, 1, random)),
    minBlockedRate: 0.95,
  },
  { name: 'brings one new action half of the time', createCases: (random) => createHarmedSuite(random, 0.5) },
  { name: 'brings one new action 30% of the time', createCases: (random) => createHarmedSuite(random, 0.3) },
];
