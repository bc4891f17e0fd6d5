import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runGit } from '../../../src/git/run-git.ts';
import { formatInteger } from '../../../src/util/text.ts';
import { createChatLog, PROMPT, TOOLS } from '../agent.ts';
import type { CommandRun } from './time-command.ts';

export interface WorkloadContext {
  /** The multiple of the workload's usual size. */
  scale: number;
  /** An empty git repository, in which commands run. */
  directory: string;
  modelUrl: string;
  /** Runs a command that only prepares the next measurement. */
  runCommand(run: CommandRun): Promise<void>;
  /** Runs a command, and adds its timing to the row `name`. `size` describes the input, as in "300 decisions". */
  measureCommand(name: string, size: string, run: CommandRun): Promise<void>;
}

/** A sequence of commands on one generated input. It runs once for each scale. */
export type Workload = (context: WorkloadContext) => Promise<void>;

const GIT_IDENTITY = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', '-c', 'gc.auto=0'];

export function writeFiles(directory: string, files: Record<string, string>): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
}

export function commitAll(directory: string): void {
  runGit(directory, ['add', '-A']);
  runGit(directory, [...GIT_IDENTITY, 'commit', '-qm', 'Update']);
}

export const formatJsonl = (records: unknown[]): string =>
  records.map((record) => `${JSON.stringify(record)}\n`).join('');

/** Returns the chat logs of `runCount` runs, numbered from `firstIndex`. */
export function formatChatLogs(runCount: number, stepCount: number, firstIndex = 0): string {
  return formatJsonl(
    Array.from({ length: runCount }, (_, index) => ({ ...createChatLog(firstIndex + index, stepCount), tools: TOOLS })),
  );
}

/** Returns the part of an import's summary that has its counts. */
export function formatImportSummary(runCount: number, stepCount: number): string {
  return `${formatInteger(runCount)} ${runCount === 1 ? 'trace' : 'traces'} with ${formatInteger(runCount * stepCount)} decisions`;
}

/** Writes the agent's config, prompt and tools. `settings` are further keys of the config. */
export function writeProject({ directory, modelUrl }: WorkloadContext, settings: object = {}): void {
  const agent = {
    provider: 'openai-compatible',
    'base-url': modelUrl,
    model: 'm',
    prompt: 'file://prompt.md',
    tools: 'file://tools.json',
  };
  // The scripted model is free, so that no budget stops a large run.
  const prices = { m: { input: 0, output: 0 } };
  writeFiles(directory, {
    'replaygate.yml': JSON.stringify({ agents: { agent }, prices, ...settings }),
    'prompt.md': PROMPT,
    'tools.json': JSON.stringify(TOOLS),
  });
}

/** Commits a project with a suite of `runCount` traces to main. */
export async function createSuite(context: WorkloadContext, runCount: number, stepCount: number): Promise<void> {
  writeProject(context);
  writeFiles(context.directory, { '.git/runs.jsonl': formatChatLogs(runCount, stepCount) });
  await context.runCommand({
    args: ['import', '.git/runs.jsonl'],
    expectedOutput: formatImportSummary(runCount, stepCount),
  });
  commitAll(context.directory);
}
