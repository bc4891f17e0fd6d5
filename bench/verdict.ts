// Usage: node bench/verdict.ts [TABLE...] [--runs N] [--seed N] [--noise FILE] [--checkout DIRECTORY]
// `--checkout` names another checkout, whose plan runs the same scenarios and gets its own columns.
import { existsSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { type Simulation, type SimulationRates, simulateGate } from '../src/verdict/simulate.ts';
import { exitWithUsageError, parseIntegerFlag } from './flags.ts';
import { computeBaselineRates } from './verdict/baselines.ts';
import { createMeasuredSuiteFactory, MEASURED_SCENARIOS } from './verdict/measured-scenarios.ts';
import { type NoiseContext, readNoiseContexts } from './verdict/noise-data.ts';
import { loadOtherPlan } from './verdict/other-plan.ts';
import {
  computeMargin,
  createSuiteFactory,
  type NoiseLevel,
  VERDICT_SCENARIOS,
  type VerdictScenario,
} from './verdict/scenarios.ts';
import { SMALL_SUITE_SCENARIOS } from './verdict/small-suite-scenarios.ts';
import { formatPercent, printTable } from './verdict/tables.ts';
import { printValidation } from './verdict/validation.ts';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: 'string', default: '2000' },
    seed: { type: 'string', default: '1' },
    noise: { type: 'string', default: '../shared/noise/contexts.jsonl' },
    checkout: { type: 'string' },
  },
});
const runCount = parseIntegerFlag('--runs', flags.runs, 1);
const seed = parseIntegerFlag('--seed', flags.seed);
const createOtherPlan = flags.checkout === undefined ? undefined : await loadOtherPlan(flags.checkout);

const NOISE_LEVELS: NoiseLevel[] = ['quiet', 'noisy'];
/** The assumed price of input from a provider's prompt cache, relative to the list price. */
const CACHED_INPUT_PRICE = 0.1;
/** The simple gates' rates are exact for each suite, so they are averaged over only this many. */
const MAX_BASELINE_SUITE_COUNT = 200;

type Targets = Pick<VerdictScenario, 'name' | 'maxBlockedRate' | 'minBlockedRate' | 'judgeErrorRate'>;

function measureCell(
  targets: Targets,
  simulation: Pick<Simulation, 'createCases' | 'isBaseCached'>,
  maxCalls?: number,
) {
  const { maxBlockedRate, minBlockedRate, judgeErrorRate = 0 } = targets;
  const suiteRates: number[][] = [];
  const options = { ...simulation, runCount, seed, judgeErrorRate };
  const rates = simulateGate({
    ...options,
    createCases: (random) => {
      const cases = simulation.createCases(random);
      if (suiteRates.length < MAX_BASELINE_SUITE_COUNT) suiteRates.push(computeBaselineRates(cases, judgeErrorRate));
      return cases;
    },
  });
  const baselineRates = [0, 1, 2].map(
    (index) => suiteRates.reduce((sum, each) => sum + (each[index] ?? 0), 0) / suiteRates.length,
  );
  const getBlockedRate = (each: SimulationRates) =>
    each.blockedRate + (maxBlockedRate === undefined ? 0 : each.undecidedRate);
  const blockedRate = getBlockedRate(rates);
  const otherRates = createOtherPlan && simulateGate({ ...options, createPlan: createOtherPlan });
  const shortfall = Math.max(blockedRate - (maxBlockedRate ?? 1), (minBlockedRate ?? 0) - blockedRate);
  const isTargetMissed =
    shortfall > computeMargin(maxBlockedRate ?? minBlockedRate ?? 0, runCount) ||
    rates.callsPerDecision > (maxCalls ?? Infinity);
  const billedInput = rates.callsPerDecision - rates.repeatsPerDecision * (1 - CACHED_INPUT_PRICE);
  return {
    ...rates,
    blockedRate,
    other: otherRates && { ...otherRates, blockedRate: getBlockedRate(otherRates) },
    baselineRates,
    billedInput,
    maxCalls,
    isTargetMissed,
    isShortOfTarget: shortfall > 0,
  };
}

type Cell = ReturnType<typeof measureCell>;

function formatRow({ name, maxBlockedRate, minBlockedRate }: Targets, cells: Cell[]): string[] {
  const formatCells = (formatCell: (cell: Cell) => string) => cells.map(formatCell).join(' / ');
  const target = maxBlockedRate ? `≤ ${maxBlockedRate * 100}%` : minBlockedRate ? `≥ ${minBlockedRate * 100}%` : '';
  const metLabel = cells.some((cell) => cell.isShortOfTarget) ? 'met within 2 s.e.' : 'met';
  return [
    name,
    formatCells((cell) => formatPercent(cell.blockedRate)),
    target,
    formatCells((cell) => cell.callsPerDecision.toFixed(2)),
    cells[0]?.maxCalls ? `≤ ${formatCells((cell) => `${cell.maxCalls}`)}` : '',
    target && (cells.some((cell) => cell.isTargetMissed) ? '**missed**' : metLabel),
    formatCells((cell) => cell.billedInput.toFixed(2)),
    formatCells((cell) => cell.meanRoundCount.toFixed(0)),
    ...(createOtherPlan
      ? [
          formatCells(({ other }) => formatPercent(other?.blockedRate ?? 0)),
          formatCells(({ other }) => `${other?.callsPerDecision.toFixed(2)}`),
        ]
      : []),
    ...[0, 1, 2].map((index) => formatCells((cell) => formatPercent(cell.baselineRates[index] ?? 0))),
  ];
}

const HEADER = [
  ...['The PR', 'Blocked', 'Target', 'Calls', 'Target', 'Result', 'Billed input', 'Rounds'],
  ...(createOtherPlan ? ['Other plan', 'Its calls'] : []),
  ...['One sample', 'Majority of five', 'Fisher, ten a side'],
];

function printMeasuredTable(contexts: NoiseContext[]): void {
  const cells = MEASURED_SCENARIOS.map((scenario) => {
    const createCases = createMeasuredSuiteFactory(scenario, contexts);
    return measureCell(scenario, { createCases, isBaseCached: scenario.isBaseCached }, scenario.maxCallsPerDecision);
  });
  printTable(
    `Measured noise: 100 decisions from ${contexts.length} contexts.`,
    HEADER,
    MEASURED_SCENARIOS.map((scenario, index) => formatRow(scenario, [cells[index] as Cell])),
  );
  const baselineCalls = Math.max(...cells.map((cell) => cell.baselineCallsPerDecision));
  console.log(`\nCaching base takes ${baselineCalls.toFixed(2)} calls a decision, once.`);
}

function printSmallSuiteTable(): void {
  const rows = SMALL_SUITE_SCENARIOS.map((scenario) => formatRow(scenario, [measureCell(scenario, scenario)]));
  printTable("A small model's synthetic noise: 20 to 40 decisions.", HEADER, rows);
}

function printSyntheticTable(): void {
  const rows = VERDICT_SCENARIOS.map((scenario) => {
    const cells = NOISE_LEVELS.map((noise) =>
      measureCell(
        scenario,
        { createCases: createSuiteFactory(scenario, noise) },
        scenario.maxCallsPerDecision?.[noise],
      ),
    );
    return formatRow(scenario, cells);
  });
  printTable('Synthetic noise: 500 decisions, quiet / noisy.', HEADER, rows);
}

function printWithNoise(printContexts: (contexts: NoiseContext[]) => void): void {
  if (existsSync(flags.noise)) printContexts(readNoiseContexts(flags.noise));
  else console.log(`\nSkipped the measured noise: ${flags.noise} does not exist. Pass its path with --noise.`);
}

const TABLES = new Map([
  ['measured', () => printWithNoise(printMeasuredTable)],
  ['small', printSmallSuiteTable],
  ['synthetic', printSyntheticTable],
  ['validation', () => printWithNoise((contexts) => printValidation(contexts, { runCount, seed }))],
]);
const printers = (positionals.length > 0 ? positionals : ['measured', 'small', 'synthetic']).map(
  (name) =>
    TABLES.get(name) ?? exitWithUsageError(`Unknown table "${name}". Expected ${[...TABLES.keys()].join(', ')}.`),
);

console.log(
  `${runCount} runs a cell, seed ${seed}. Calls are for each decision. Billed input is in multiples of one request's`,
);
console.log(
  `input tokens, with repeats at ${CACHED_INPUT_PRICE} of the price. The last three columns are simpler gates.`,
);
for (const printSelectedTable of printers) printSelectedTable();
