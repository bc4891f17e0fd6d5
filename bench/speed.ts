// Times whole processes against a scripted model on loopback, each next to its baseline.
// Usage: node bench/speed.ts [CASE...] [--dist DIRECTORY] [--promptfoo CLI_SCRIPT] [--decisions COUNT]
// `--dist` names another build, which alternates with the working tree's and gets its own rows.
// `--decisions` replaces the suite size of `throughput`, `latency` and `memory`.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { formatCount, formatInteger } from '../src/util/text.ts';
import { exitWithUsageError } from './flags.ts';
import { PROMPT } from './speed/agent.ts';
import { type Build, Harness } from './speed/harness.ts';
import { timePromptfoo } from './speed/promptfoo.ts';
import { BenchmarkRepository } from './speed/repository.ts';
import { formatTarget, measureTasks, ResultTable, type TaskResult, type TimedTask } from './speed/results.ts';
import { measureScaling } from './speed/scaling/measure-scaling.ts';
import { BYTES_PER_TOKEN, startServer } from './speed/server.ts';

const CASES: Record<string, () => Promise<unknown>> = {
  throughput: measureThroughput,
  latency: () => measureReplay({ latencyMs: 500, concurrency: 64, maxRatio: 1.1, roundCount: 1 }),
  limits: measureRateLimits,
  unaffected: measureUnaffected,
  source: measureSourceEdits,
  memory: measureMemory,
  steps: measureLongTraces,
  commands: measureCommands,
  scaling: () => measureScaling(harness),
};

const { values: flags, positionals: selectedCases } = parseArgs({
  options: {
    promptfoo: { type: 'string' },
    decisions: { type: 'string' },
    dist: { type: 'string', multiple: true, default: [] },
  },
  allowPositionals: true,
});
for (const name of selectedCases)
  if (!Object.hasOwn(CASES, name))
    exitWithUsageError(`Unknown case "${name}". Expected one of: ${Object.keys(CASES).join(', ')}.`);
if (flags.decisions !== undefined && !/^[1-9]\d*0$/.test(flags.decisions))
  exitWithUsageError(`--decisions is "${flags.decisions}". Expected a positive multiple of 10.`);
if (flags.promptfoo !== undefined && !existsSync(flags.promptfoo))
  exitWithUsageError(`--promptfoo "${flags.promptfoo}" does not exist. Expected the path of its CLI script.`);
for (const directory of flags.dist)
  for (const file of ['cli.js', 'action.js'])
    if (!existsSync(join(directory, file)))
      exitWithUsageError(`--dist "${directory}" has no ${file}. Expected a directory built by \`npm run bundle\`.`);

using server = await startServer();
using harness = new Harness(server);
const builds = [
  harness.currentBuild,
  ...flags.dist.map((directory) => ({ directory: resolve(directory), suffix: ` (${directory})` })),
];
const table = new ResultTable();
const replayDecisionCount = Number(flags.decisions ?? 2000);
const repositories = new Map<string, BenchmarkRepository>();

/** Returns the repository with a suite of this size, which is created on first use and shared by all builds. */
async function getRepository(decisionCount: number, stepCount = 10): Promise<BenchmarkRepository> {
  const name = `suite-${decisionCount}-${stepCount}`;
  let repository = repositories.get(name);
  if (!repository) {
    repository = new BenchmarkRepository(harness, join(harness.directory, name));
    await repository.initialize(decisionCount, stepCount);
    repositories.set(name, repository);
  }
  return repository;
}

/** Returns one task for each build. */
function createTasks(name: string, run: (build: Build) => ReturnType<TimedTask['run']>): TimedTask[] {
  return builds.map((build) => ({ name: name + build.suffix, run: () => run(build) }));
}

/** Runs `run` once for each build, and adds a row for each. */
async function measureBuilds(name: string, run: (build: Build) => ReturnType<TimedTask['run']>): Promise<void> {
  for (const result of await measureTasks(createTasks(name, run), 1)) table.addRow(result);
}

/** Returns the tasks that run the gate through the CLI and through the Action, for each build. */
function createGateTasks(name: string, repository: BenchmarkRepository, concurrency?: number): TimedTask[] {
  const args = ['check', ...(concurrency ? ['--concurrency', String(concurrency)] : [])];
  return [
    ...createTasks(`${name}: CLI`, (build) => repository.timeCli(build, args)),
    ...createTasks(`${name}: Action`, (build) => repository.timeAction(build, concurrency)),
  ];
}

/** Adds the result of a task from `createGateTasks` to the table of targets. */
function addTargetResult({ name }: TaskResult, target: string, value: string, isMet: boolean): void {
  const [caseName = '', program = ''] = name.split(/: (?=CLI|Action)/);
  table.addTargetResult({ caseName, program, target, value, isMet });
}

/** Returns the number of model requests that the server answered since its last reset, as a remark. */
const formatRequestCount = (): string => formatCount(server.stats.answeredCount, 'request');

/** Alternates `tasks` with `baseline`, and adds their rows with the ratio to it. Returns the results of `tasks`. */
async function compareWithBaseline(
  tasks: TimedTask[],
  baseline: TimedTask & { label: string },
  { maxRatio, roundCount }: { maxRatio: number; roundCount: number },
): Promise<TaskResult[]> {
  const [baselineResult, ...results] = await measureTasks([baseline, ...tasks], roundCount);
  if (!baselineResult) return [];
  table.addRow(baselineResult);
  for (const result of results) {
    const ratio = result.seconds / baselineResult.seconds;
    table.addRow(result);
    addTargetResult(result, `≤ ${maxRatio} × ${baseline.label}`, `${ratio.toFixed(2)} ×`, ratio <= maxRatio);
  }
  return results;
}

function compareWithNodeStartup(
  name: string,
  repository: BenchmarkRepository,
  maxRatio: number,
): Promise<TaskResult[]> {
  const baseline = { name: '`node -e 0`', label: '`node -e 0`', run: () => harness.timeNode(['-e', '0']) };
  return compareWithBaseline(createGateTasks(name, repository), baseline, { maxRatio, roundCount: 11 });
}

async function measureReplay(options: {
  latencyMs: number;
  concurrency: number;
  maxRatio: number;
  roundCount: number;
}): Promise<TaskResult[]> {
  const { latencyMs, concurrency } = options;
  const repository = await getRepository(replayDecisionCount);
  repository.proposeEdit('prompt.md');
  const name = `${formatInteger(replayDecisionCount)} decisions, ${latencyMs} ms, concurrency ${concurrency}`;
  const countRequests = (task: TimedTask): TimedTask => ({
    name: task.name,
    async run() {
      server.reset({ latencyMs });
      const timing = await task.run();
      const { tokenCount, answeredCount } = server.stats;
      const kilobytes = Math.round((BYTES_PER_TOKEN * tokenCount) / answeredCount / 1000);
      return { ...timing, remark: `${formatRequestCount()} of ${kilobytes} KB` };
    },
  });
  const loop = countRequests({ name: `${name}: \`fetch\` loop`, run: () => repository.timeFetchLoop(concurrency) });
  const tasks = createGateTasks(name, repository, concurrency).map(countRequests);
  return compareWithBaseline(tasks, { ...loop, label: 'the `fetch` loop' }, options);
}

async function measureThroughput(): Promise<void> {
  const results = await measureReplay({ latencyMs: 0, concurrency: 32, maxRatio: 1, roundCount: 5 });
  if (!flags.promptfoo) return;
  const { logFile } = await getRepository(replayDecisionCount);
  server.reset({});
  const timing = await timePromptfoo(resolve(flags.promptfoo), harness, logFile, 32);
  table.addRow({ name: 'The same: promptfoo at its best', ...timing, remark: formatRequestCount() });
  for (const result of results) {
    const ratio = timing.seconds / result.seconds;
    addTargetResult(result, "≥ 15 × promptfoo's throughput", `${ratio.toFixed(1)} ×`, ratio >= 15);
  }
}

async function measureRateLimits(): Promise<void> {
  const repository = await getRepository(830);
  repository.proposeEdit('prompt.md');
  for (const [perSecond, unit] of [
    [40, 'requests'],
    [200_000, 'tokens'],
  ] as const) {
    await measureBuilds(`830 decisions, 200 ms, ${formatInteger(perSecond)} ${unit} a second`, async (build) => {
      server.reset({ latencyMs: 200, rateLimit: { perSecond, unit } });
      const timing = await repository.timeCli(build, ['check']);
      const { answeredCount, tokenCount, refusedCount } = server.stats;
      const percent = (100 * (unit === 'tokens' ? tokenCount : answeredCount)) / perSecond / timing.seconds;
      const usage = `${percent.toFixed(0)}% of the limit (${formatTarget(90, percent >= 90)})`;
      return { ...timing, remark: `${usage}; ${formatInteger(refusedCount)} refused` };
    });
  }
  const smallRepository = await getRepository(100);
  smallRepository.proposeEdit('prompt.md');
  await measureBuilds('100 decisions, one slot, 200 ms', async (build) => {
    server.reset({ latencyMs: 200, isSerial: true });
    const timing = await smallRepository.timeCli(build, ['check']);
    const { maxWaitingCount, abandonedCount } = server.stats;
    return { ...timing, remark: `at most ${maxWaitingCount} waiting; ${abandonedCount} timed out` };
  });
}

async function measureUnaffected(): Promise<void> {
  const repository = await getRepository(10_000);
  repository.proposeEdit('README.md');
  await compareWithNodeStartup('10,000 decisions, none affected', repository, 6);
}

async function measureSourceEdits(): Promise<void> {
  const repository = await getRepository(100, 5);
  repository.addSourceFiles(5000);
  for (const [file, line, maxRatio] of [
    ['README.md', 'More text.', 6],
    ['src/package7/module7.ts', 'export const pageSize = 50;', 8],
    ['src/package8/module8.py', 'PAGE_SIZE = 50', 8],
  ] as const) {
    repository.proposeEdit(file, line);
    await compareWithNodeStartup(`5,000 source files, \`${file}\` edited`, repository, maxRatio);
  }
}

/** Runs `task` once and adds its row, with the time for each megabyte of requests. */
async function measureOnce({ name, run }: TimedTask): Promise<TaskResult> {
  server.reset({});
  const timing = await run();
  const sentMegabytes = (BYTES_PER_TOKEN * server.stats.tokenCount) / 1e6;
  const result = { name, ...timing, remark: `${((1000 * timing.seconds) / sentMegabytes).toFixed(0)} ms a MB sent` };
  table.addRow(result);
  return result;
}

async function measureMemory(): Promise<void> {
  for (const decisionCount of flags.decisions ? [Number(flags.decisions)] : [10_000, 100_000]) {
    const maxMegabytes = decisionCount <= 10_000 ? 250 : 600;
    const repository = await getRepository(decisionCount);
    repository.proposeEdit('prompt.md');
    for (const task of createGateTasks(`${formatInteger(decisionCount)} decisions`, repository)) {
      const result = await measureOnce(task);
      const { megabytes } = result;
      addTargetResult(result, `≤ ${maxMegabytes} MB`, `${formatInteger(megabytes)} MB`, megabytes <= maxMegabytes);
    }
  }
}

/** Each request repeats its trace's history, so the bytes sent are quadratic in the number of steps. */
async function measureLongTraces(): Promise<void> {
  for (const stepCount of [250, 500]) {
    const repository = await getRepository(stepCount, stepCount);
    repository.proposeEdit('prompt.md');
    const tasks = createTasks(`One trace of ${stepCount} steps: CLI`, (build) => repository.timeCli(build, ['check']));
    for (const task of tasks) await measureOnce(task);
  }
}

async function measureCommands(): Promise<void> {
  server.reset({});
  for (const decisionCount of [830, 8300]) {
    const repository = await getRepository(decisionCount);
    const sizeLabel = `, ${formatInteger(decisionCount)} decisions`;
    const measureCommand = (name: string, args: string[]) =>
      measureBuilds(name + sizeLabel, (build) => repository.timeCli(build, args));
    await measureBuilds(`\`import\`${sizeLabel}`, (build) => repository.timeImport(build));
    repository.proposeEdit('prompt.md');
    for (const command of ['list', 'coverage']) await measureCommand(`\`suite ${command}\``, ['suite', command]);
    await measureCommand('`check`', ['check']);
    await measureCommand('`check --html`', ['check', '--html', '.git/report.html']);
    const traceId = readdirSync(join(repository.directory, 'baseline-traces')).sort()[0]?.slice(0, 12) ?? '';
    const candidateArgs = ['a.md', 'b.md'].flatMap((file) => {
      writeFileSync(join(repository.directory, file), `${PROMPT}\n- Try ${file}.`);
      return ['--candidate', file];
    });
    await measureCommand('`compare`, two candidates', ['compare', traceId, ...candidateArgs]);
  }
  await measureRecorder();
}

async function measureRecorder(): Promise<void> {
  const env = { OPENAI_BASE_URL: server.url, ANTHROPIC_BASE_URL: server.url, GOOGLE_GEMINI_BASE_URL: server.url };
  const repository = await getRepository(10);
  const outputFile = join(harness.directory, 'first-token');
  const client = [process.execPath, join(harness.directory, 'first-token-client.js'), server.url];
  for (const callCount of [100, 1000]) {
    await measureBuilds(`\`record\`, ${formatInteger(callCount)} streamed calls of 20 KB`, async (build) => {
      repository.restoreMain();
      writeFileSync(join(repository.directory, 'replaygate.yml'), 'agents: {chat: {provider: openai-compatible}}');
      const timing = await repository.timeCli(build, ['record', '--', ...client, String(callCount), outputFile], env);
      return { ...timing, remark: readFileSync(outputFile, 'utf8') };
    });
  }
}

await harness.buildPrograms();
for (const [name, measureCase] of Object.entries(CASES))
  if (selectedCases.length === 0 || selectedCases.includes(name)) await measureCase();
// `scaling` prints its own table.
if (selectedCases.join() !== 'scaling') console.log(table.formatMarkdown());
