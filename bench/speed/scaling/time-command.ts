import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Harness } from '../harness.ts';

export interface CommandTiming {
  wallSeconds: number;
  /** User and system time, with that of child processes such as git and the app. */
  cpuSeconds: number;
  /** Peak resident memory of the CLI's own process. */
  megabytes: number;
}

/** A command line, and the result that shows that it did its job. */
export interface CommandRun {
  args: string[];
  /** Must occur in standard output or standard error. */
  expectedOutput: string | RegExp;
  /** Default: 0. */
  expectedExitCode?: number;
  env?: NodeJS.ProcessEnv;
}

// Node reports no CPU time for a child process, so bash's `time` measures it.
const TIME_SCRIPT = 'TIMEFORMAT="%3R %3U %3S"; time "$@" 2>&1';

/** Times the CLI in `cwd`. Throws if the exit code or the output is not the expected one. */
export async function timeCommand(harness: Harness, cwd: string, run: CommandRun): Promise<CommandTiming> {
  const { args, expectedOutput, expectedExitCode = 0, env } = run;
  const cli = ['--require', join(harness.directory, 'peak.cjs'), join(harness.currentBuild.directory, 'cli.js')];
  const child = spawn('bash', ['-c', TIME_SCRIPT, 'bash', process.execPath, ...cli, ...args], {
    cwd,
    env: { PATH: process.env.PATH, HOME: harness.directory, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const [[exitCode], output, times] = await Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
  const hasOutput = typeof expectedOutput === 'string' ? output.includes(expectedOutput) : expectedOutput.test(output);
  if (exitCode !== expectedExitCode || !hasOutput) {
    throw new Error(
      `\`${args.slice(0, 6).join(' ')}\` exited with ${exitCode}. Expected exit code ${expectedExitCode} and the output ` +
        `"${expectedOutput}". It printed:\n${output.slice(0, 1500)}`,
    );
  }
  const [wallSeconds = 0, userSeconds = 0, systemSeconds = 0] = times.split(' ').map(Number);
  const megabytes = Number(readFileSync(join(harness.directory, 'peak'), 'utf8')) / 1024;
  return { wallSeconds, cpuSeconds: userSeconds + systemSeconds, megabytes };
}
