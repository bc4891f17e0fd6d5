import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatCount } from '../../util/text.ts';

export interface ProcessFailure {
  /** For example "exited with code 1". */
  reason: string;
  /** The end of the standard output and error, unredacted. */
  output: string;
}

const MAX_OUTPUT_LENGTH = 32_000;
/** The longest delay that `setTimeout` accepts. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
/** A daemon outside the process group can hold the output pipes open. */
const OUTPUT_DRAIN_TIMEOUT_MS = 500;
export const TERMINATION_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

function killProcessGroup(pid: number | undefined): void {
  if (pid === undefined) return;
  try {
    if (process.platform === 'win32') spawnSync('taskkill', ['/pid', String(pid), '/t', '/f']);
    else process.kill(-pid, 'SIGKILL');
  } catch {
    // The group has no process left.
  }
}

/** Runs a shell command or an argument vector. Its children are killed when it exits, or after `timeoutSeconds`. */
export async function runProcess(
  command: string | string[],
  options: { cwd: string; env: NodeJS.ProcessEnv; timeoutSeconds: number },
): Promise<ProcessFailure | undefined> {
  const { cwd, env, timeoutSeconds } = options;
  const [program = '', ...args] = [command].flat();
  const child = spawn(program, args, {
    cwd,
    env,
    shell: typeof command === 'string',
    detached: process.platform !== 'win32',
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      output += text;
      // A partial first line could be the unrecognizable end of a secret.
      if (output.length > 2 * MAX_OUTPUT_LENGTH) output = output.slice(-MAX_OUTPUT_LENGTH).replace(/^\S*/, '');
    });
  }
  let reason: string | undefined;
  const stopProcess = (cause: string): void => {
    reason ??= cause;
    killProcessGroup(child.pid);
  };
  const timer = setTimeout(
    () => stopProcess(`was killed after ${formatCount(timeoutSeconds, 'second')} (app.timeout)`),
    Math.min(timeoutSeconds * 1000, MAX_TIMEOUT_MS),
  );
  // A detached process group does not receive the terminal's signals.
  const handleSignal = (signal: NodeJS.Signals): void => stopProcess(`was interrupted by ${signal}`);
  for (const signal of TERMINATION_SIGNALS) process.prependOnceListener(signal, handleSignal);
  const closing = new Promise((resolve) => child.on('close', resolve));
  try {
    const [code, signal] = await once(child, 'exit');
    if (code !== 0) reason ??= signal ? `was ended by ${signal}` : `exited with code ${code}`;
  } finally {
    clearTimeout(timer);
    for (const signal of TERMINATION_SIGNALS) process.off(signal, handleSignal);
    killProcessGroup(child.pid);
  }
  await Promise.race([closing, sleep(OUTPUT_DRAIN_TIMEOUT_MS, undefined, { ref: false })]);
  child.stdout.destroy();
  child.stderr.destroy();
  return reason === undefined ? undefined : { reason, output };
}
