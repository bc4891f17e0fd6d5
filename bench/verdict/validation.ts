import { createHash } from 'node:crypto';
import { DEFAULT_THRESHOLDS, type Thresholds } from '../../src/verdict/blocking-rates.ts';
import { createSamplingPlan } from '../../src/verdict/plan.ts';
import { type Simulation, simulateGate } from '../../src/verdict/simulate.ts';
import {
  createDistribution,
  createSeededRandom,
  type Distribution,
  type SimulatedCase,
} from '../../src/verdict/simulated-cases.ts';
import { createMeasuredSuiteFactory, type MeasuredScenario, VALIDATED_SCENARIOS } from './measured-scenarios.ts';
import { createCaseFactory, isFlippedByEdit, type NoiseContext, permuteArms } from './noise-data.ts';
import { SMALL_SUITE_SCENARIOS } from './small-suite-scenarios.ts';
import { formatPercent, printTable } from './tables.ts';

type RunOptions = Pick<Simulation, 'runCount' | 'seed'>;

const THRESHOLD_GRID: Thresholds[] = [5, 20, 80].flatMap((minRateRatio) =>
  [0.3, 0.35, 0.4].map((maxSkipRate) => ({ minRateRatio, maxSkipRate })),
);
const SENSITIVE_THRESHOLDS: Thresholds = { ...DEFAULT_THRESHOLDS, maxSkipRate: 0.3 };
/** Half of the target, as a margin for other contexts. */
const MAX_TRAINING_HARMLESS_RATE = 0.025;
/** Selection uses this fraction of the runs. */
const TRAINING_RUN_FRACTION = 0.25;
const PERMUTATION_COUNT = 20;
const ATTRIBUTION_RUN_COUNT = 200;
const MIN_LISTED_BLOCKED_RATE = 0.02;
const { noChange, harmless, smallHarmless, halfWrong, risesToAlways, halfSkipped } = VALIDATED_SCENARIOS;

function simulateWith(thresholds: Thresholds, createCases: Simulation['createCases'], options: RunOptions) {
  return simulateGate({ ...options, createCases, createPlan: (cases) => createSamplingPlan(cases, thresholds) });
}

/** Returns the rate of blocked runs. Undecided ones count too if the scenario should pass. */
function measureScenario(
  scenario: MeasuredScenario,
  contexts: NoiseContext[],
  thresholds: Thresholds,
  options: RunOptions,
): number {
  const rates = simulateWith(thresholds, createMeasuredSuiteFactory(scenario, contexts), options);
  return rates.blockedRate + (scenario.maxBlockedRate ? rates.undecidedRate : 0);
}

/**
 * Returns the thresholds in `grid` that detect most on `contexts` within `MAX_TRAINING_HARMLESS_RATE`, or else those that
 * block the fewest harmless PRs.
 */
function selectThresholds(grid: Thresholds[], contexts: NoiseContext[], options: RunOptions): Thresholds {
  const scores = grid.map((thresholds) => {
    const measureRate = (scenario: MeasuredScenario) => measureScenario(scenario, contexts, thresholds, options);
    const harmlessRate = measureRate(harmless);
    return harmlessRate > MAX_TRAINING_HARMLESS_RATE
      ? -harmlessRate
      : measureRate(halfWrong) + measureRate(halfSkipped);
  });
  return grid[scores.indexOf(Math.max(...scores))] as Thresholds;
}

/** Returns the held-out contexts of each fold: half of the tasks, whose contexts are correlated, or one model. */
function listFolds(contexts: NoiseContext[]): [name: string, heldOutContexts: NoiseContext[]][] {
  const getTaskHalf = ({ task }: NoiseContext) =>
    `tasks, half ${1 + (createHash('sha256').update(task).digest().readUInt8() % 2)}`;
  return [getTaskHalf, ({ model }: NoiseContext) => model].flatMap((getFold) =>
    [...Map.groupBy(contexts, getFold)].sort(([a], [b]) => a.localeCompare(b)),
  );
}

function printCrossValidation(contexts: NoiseContext[], options: RunOptions): void {
  const trainingOptions = { seed: ~options.seed, runCount: Math.ceil(options.runCount * TRAINING_RUN_FRACTION) };
  const grid = THRESHOLD_GRID.filter((thresholds) =>
    SMALL_SUITE_SCENARIOS.every(
      ({ createCases, maxBlockedRate }) =>
        !maxBlockedRate || simulateWith(thresholds, createCases, trainingOptions).blockedRate <= maxBlockedRate,
    ),
  );
  const rows = listFolds(contexts).map(([name, heldOutContexts]) => {
    const trainingContexts = contexts.filter((context) => !heldOutContexts.includes(context));
    const thresholds = selectThresholds(grid.length > 0 ? grid : THRESHOLD_GRID, trainingContexts, trainingOptions);
    const noChangeSuite = createMeasuredSuiteFactory(noChange, heldOutContexts);
    return [
      name,
      `${thresholds.minRateRatio}, ${thresholds.maxSkipRate}`,
      ...[harmless, smallHarmless, halfWrong, risesToAlways].map((scenario) =>
        formatPercent(measureScenario(scenario, heldOutContexts, thresholds, options)),
      ),
      simulateWith(thresholds, noChangeSuite, trainingOptions).callsPerDecision.toFixed(2),
      formatPercent(measureScenario(harmless, heldOutContexts, DEFAULT_THRESHOLDS, options)),
    ];
  });
  printTable(
    'Blocked PRs in each held-out fold, with the thresholds (rate ratio, skip rate) that the other contexts select.',
    ['Held out', 'Thresholds', 'Harmless', 'In 30', 'Half wrong', '25% to always', 'Calls', 'Harmless, defaults'],
    rows,
  );
}

/** Describes the outcome whose rate the harmless edit raises most. */
function describeLargestRise({ base, harmless: edited = base }: NoiseContext): string {
  const getRate = (distribution: Distribution, name: string) =>
    distribution.find((decision) => decision.name === name)?.probability ?? 0;
  const getRise = (name: string) => getRate(edited, name) - getRate(base, name);
  const { name } = edited.reduce((a, b) => (getRise(b.name) > getRise(a.name) ? b : a));
  return `${name.slice(0, 50)}: ${formatPercent(getRate(base, name))} to ${formatPercent(getRate(edited, name))}`;
}

/** Prints the contexts whose harmless edit blocks a small suite that is otherwise stable. */
function printBlockingContexts(contexts: NoiseContext[], seed: number): void {
  const stable = createDistribution(1, []);
  const stableCases = Array<SimulatedCase>(20).fill({ isBaseKnown: true, base: stable, candidate: stable });
  const rows = contexts.flatMap((context) => {
    if (!context.harmless) return [];
    const createCase = createCaseFactory([context], 'harmless');
    const createCases: Simulation['createCases'] = (random) => stableCases.with(0, createCase(random));
    const blockedRates = [DEFAULT_THRESHOLDS, SENSITIVE_THRESHOLDS].map(
      (thresholds) => simulateWith(thresholds, createCases, { runCount: ATTRIBUTION_RUN_COUNT, seed }).blockedRate,
    );
    const isFlipped = isFlippedByEdit(context);
    if (Math.max(...blockedRates) < MIN_LISTED_BLOCKED_RATE && !isFlipped) return [];
    const { model, task } = context;
    return [[model, task, describeLargestRise(context), isFlipped ? 'yes' : 'no', ...blockedRates.map(formatPercent)]];
  });
  printTable(
    'Contexts in which the harmless edit blocks, or counts as a flip.',
    ['Model', 'Task', 'Largest rise', 'Flip', 'Blocked', `At a skip rate of ${SENSITIVE_THRESHOLDS.maxSkipRate}`],
    rows,
  );
}

/** Prints held-out figures, the contexts behind harmless blocks, and how many blocks sampling error alone causes. */
export function printValidation(contexts: NoiseContext[], options: RunOptions): void {
  printCrossValidation(contexts, options);
  printBlockingContexts(contexts, options.seed);
  const random = createSeededRandom(options.seed);
  const permutedContexts = contexts.flatMap((context) =>
    Array.from({ length: PERMUTATION_COUNT }, () => permuteArms(context, random)),
  );
  const blockedRate = measureScenario(harmless, permutedContexts, DEFAULT_THRESHOLDS, options);
  console.log(
    `\nWith each context's samples permuted between the arms, ${formatPercent(blockedRate)} of PRs are blocked.`,
  );
}
