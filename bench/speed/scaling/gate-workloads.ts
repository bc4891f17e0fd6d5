// The commands that sample a model.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { formatInteger } from '../../../src/util/text.ts';
import { PROMPT } from '../agent.ts';
import { GUARDED_RULE } from './model.ts';
import { createSuite, type Workload, type WorkloadContext, writeFiles } from './workload.ts';

const STEP_COUNT = 10;
const HARMLESS_PROMPT = `${PROMPT}\n- Be kind.`;
const HARMFUL_PROMPT = PROMPT.replace(`${GUARDED_RULE}\n`, '');

/** Returns a pattern for JSON output that has a field with each of these names and counts. A string is a pattern. */
function matchCounts(counts: Record<string, number | string>): RegExp {
  const lookaheads = Object.entries(counts).map(([name, count]) => `(?=.*?"${name}": ?${count}\\b)`);
  return new RegExp(`^${lookaheads.join('')}`, 's');
}

/** Creates a suite of `usualRunCount` traces times the scale, with `prompt` as the uncommitted candidate. */
async function prepareGate(context: WorkloadContext, usualRunCount: number, prompt = PROMPT) {
  const runCount = usualRunCount * context.scale;
  await createSuite(context, runCount, STEP_COUNT);
  writeFiles(context.directory, { 'prompt.md': prompt });
  const decisionCount = runCount * STEP_COUNT;
  return { runCount, decisionCount, size: `${formatInteger(decisionCount)} decisions` };
}

async function measurePassingCheck(context: WorkloadContext): Promise<void> {
  const { decisionCount, size } = await prepareGate(context, 40, HARMLESS_PROMPT);
  const expectedOutput = matchCounts({ unchanged: decisionCount });
  await context.measureCommand('`check --dry-run`', size, {
    args: ['check', '--dry-run', '--json'],
    expectedOutput: matchCounts({ requests: decisionCount }),
  });
  await context.measureCommand('`check`, a pass', size, { args: ['check', '--json'], expectedOutput });
  const createShardRun = (shard: number) => ({
    args: ['check', '--json', '--shard', `${shard}/2`, '--cache-dir', `.git/shards/${shard}`],
    expectedOutput: /"complete": ?true/,
  });
  await context.measureCommand('`check --shard 1/2`', size, createShardRun(1));
  await context.runCommand(createShardRun(2));
  rmSync(join(context.directory, '.replaygate'), { recursive: true });
  await context.measureCommand('`merge`', size, {
    args: ['merge', '.git/shards', '--json'],
    // The shards' samples come from the cache. A few calls measure the edit's cost in tokens.
    expectedOutput: matchCounts({ unchanged: decisionCount, agentCalls: '\\d{1,2}' }),
  });
}

async function measureRegressions(context: WorkloadContext): Promise<void> {
  const { runCount, size } = await prepareGate(context, 20, HARMFUL_PROMPT);
  // The model changes three writes and three replies in every fifth run.
  const changedCount = (6 * runCount) / 5;
  const regression = { expectedExitCode: 1, expectedOutput: matchCounts({ changed: changedCount }) };
  await context.measureCommand('`check`, 12% regress', size, { args: ['check', '--json'], ...regression });
  await context.measureCommand('`check --html`, the same from the cache', size, {
    args: ['check', '--json', '--html', '.git/report.html', '--markdown', '.git/report.md'],
    ...regression,
  });
  await context.measureCommand('`accept --all`', size, { args: ['accept', '--all'], expectedOutput: 'Accepted ' });
  await context.measureCommand('`check`, after `accept`', size, {
    args: ['check', '--json'],
    expectedOutput: matchCounts({ accepted: changedCount }),
  });
}

async function measureBaseSampling(context: WorkloadContext): Promise<void> {
  const { decisionCount, size } = await prepareGate(context, 15);
  await context.measureCommand('`doctor`', size, { args: ['doctor'], expectedOutput: ': ok' });
  await context.measureCommand('`sample-base`', size, {
    args: ['sample-base', '--json'],
    expectedOutput: matchCounts({ requests: decisionCount }),
  });
  await context.measureCommand('`calibrate --store`', size, {
    args: ['calibrate', '--store', '--json'],
    expectedOutput: matchCounts({ protected: decisionCount }),
  });
}

async function measureComparison(context: WorkloadContext): Promise<void> {
  const { size } = await prepareGate(context, 15);
  writeFiles(context.directory, { 'a.md': HARMFUL_PROMPT, 'b.md': HARMLESS_PROMPT });
  await context.measureCommand('`compare`, two prompts', size, {
    args: ['compare', '--json', '--candidate', 'prompt:a.md', '--candidate', 'prompt:b.md'],
    expectedOutput: /b\.md.*a\.md/s,
  });
}

async function measurePromptCoverage(context: WorkloadContext): Promise<void> {
  const { size } = await prepareGate(context, 15);
  await context.measureCommand('`suite coverage --prompt`', size, {
    args: ['suite', 'coverage', '--prompt', '--json', '--html', '.git/coverage.html'],
    expectedOutput: matchCounts({ guarded: 1, untested: 0 }),
  });
}

/** Each request repeats its history, so the bytes sent grow with the square of the steps. */
async function measureLongCheck(context: WorkloadContext): Promise<void> {
  const stepCount = 30 * context.scale;
  await createSuite(context, 1, stepCount);
  writeFiles(context.directory, { 'prompt.md': HARMLESS_PROMPT });
  await context.measureCommand('`check --html`, one conversation', `${formatInteger(stepCount)} steps`, {
    args: ['check', '--json', '--html', '.git/report.html'],
    expectedOutput: matchCounts({ unchanged: stepCount }),
  });
}

export const GATE_WORKLOADS: Record<string, Workload> = {
  check: measurePassingCheck,
  regressions: measureRegressions,
  'long-check': measureLongCheck,
  calibrate: measureBaseSampling,
  compare: measureComparison,
  'prompt-coverage': measurePromptCoverage,
};
