// The commands that create and maintain a suite.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { formatInteger } from '../../../src/util/text.ts';
import { PROMPT, TOOLS } from '../agent.ts';
import {
  commitAll,
  createSuite,
  formatChatLogs,
  formatImportSummary,
  type Workload,
  type WorkloadContext,
  writeFiles,
  writeProject,
} from './workload.ts';

const USUAL_RUN_COUNT = 100;
const STEP_COUNT = 10;

function listTraceIds(directory: string): string[] {
  return readdirSync(join(directory, 'baseline-traces')).flatMap((name) => /^\w+(?=\.json$)/.exec(name) ?? []);
}

async function measureInit({ scale, directory, modelUrl, measureCommand }: WorkloadContext): Promise<void> {
  const runCount = USUAL_RUN_COUNT * scale;
  writeFiles(directory, {
    'prompt.md': PROMPT,
    'tools.json': JSON.stringify(TOOLS),
    '.git/runs.jsonl': formatChatLogs(runCount, STEP_COUNT),
  });
  commitAll(directory);
  await measureCommand('`init FILE`', `${formatInteger(runCount)} runs`, {
    args: ['init', '.git/runs.jsonl', '--provider', 'openai-compatible', '--base-url', modelUrl],
    expectedOutput: formatImportSummary(runCount, STEP_COUNT),
  });
}

async function measureSuiteCommands(context: WorkloadContext): Promise<void> {
  const { directory } = context;
  const runCount = USUAL_RUN_COUNT * context.scale;
  const [total, half, tenth] = [runCount, runCount / 2, runCount / 10].map(formatInteger);
  const measureSubcommand = ([name = '', ...args]: string[], expectedOutput: string | RegExp, remark = '') =>
    context.measureCommand(`\`suite ${name}\`${remark}`, `${total} traces`, {
      args: ['suite', name, ...args],
      expectedOutput,
    });
  await createSuite(context, runCount, STEP_COUNT);
  const traceIds = listTraceIds(directory);
  const [firstId = ''] = traceIds;
  await measureSubcommand(['list'], formatImportSummary(runCount, STEP_COUNT));
  await measureSubcommand(['show', firstId], `${firstId}:${STEP_COUNT}`);
  await measureSubcommand(['coverage', '--json'], new RegExp(`"traces": ?${runCount}\\b`));
  await measureSubcommand(['tag', 'reviewed', ...traceIds], `Tagged ${total} traces`, ', all');
  await measureSubcommand(['fail', ...traceIds], `Marked ${total} traces`, ', all');
  await measureSubcommand(['expect', `${firstId}:1`, '--tool', 'get_record_0'], `Expecting that at ${firstId}:1`);
  await context.runCommand({ args: ['suite', 'expect', `${firstId}:1`, '--remove'], expectedOutput: 'no expectation' });
  await measureSubcommand(['close', ...traceIds], `failure of ${total} traces`, ', all');
  await measureSubcommand(['healthy', ...traceIds], `Marked ${total} traces`, ', all');

  // The new prompt makes every trace stale. The fresh runs were made with it.
  const prompt = `${PROMPT} Be kind.`;
  const freshLogs = formatChatLogs(runCount, STEP_COUNT, runCount);
  writeFiles(directory, {
    'prompt.md': prompt,
    '.git/fresh.jsonl': freshLogs.replaceAll(JSON.stringify(PROMPT), JSON.stringify(prompt)),
  });
  commitAll(directory);
  const pickArgs = ['pick', '.git/fresh.jsonl', '--dry-run', '--count', String(runCount / 10)];
  await measureSubcommand(pickArgs, `Would add ${tenth} of ${total} new runs`, ', a tenth');
  await measureSubcommand(['refresh', '.git/fresh.jsonl'], `Swapped ${total} of ${total} stale traces`, ', all');
  writeProject(context, { retention: { 'max-traces': runCount / 2 } });
  await measureSubcommand(['prune', '--yes'], `Removed ${half} traces`, ', half');
  await measureSubcommand(['remove', ...listTraceIds(directory)], `Removed ${half} traces`, ', half');
}

export const SUITE_WORKLOADS: Record<string, Workload> = { init: measureInit, suite: measureSuiteCommands };
