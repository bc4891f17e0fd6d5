import type { SpawnOptions } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { isatty } from 'node:tty';
import { spawn } from 'cross-spawn';
import { UserError } from '../../util/errors.ts';

export interface CommandResult {
  /** Set if the command failed and was not interrupted, for example "exited with code 1". */
  failure?: string;
  isInterrupted: boolean;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Returns the base names of the program and its script. Other arguments may be secrets, and a path may name a person.
 */
export function describeCommand([program = '', ...args]: string[]): string {
  const script = args.filter((arg) => /\.\w+$/.test(arg) && existsSync(arg)).slice(0, 1);
  return [program, ...script].map((path) => basename(path)).join(' ');
}

/**
 * Runs a command with inherited standard streams. A signal stops only the command, so that its runs can be saved; a
 * second signal kills it.
 */
export function runCommand([program = '', ...args]: string[], options: SpawnOptions): Promise<CommandResult> {
  // On Windows, Node's own `spawn` cannot start a `.cmd` file such as npm.
  const child = spawn(program, args, { ...options, stdio: 'inherit' });
  const hasTerminal = [0, 1, 2].some(isatty);
  let isInterrupted = false;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      if (isInterrupted) child.kill('SIGKILL');
      // A terminal sends SIGINT to the command too, and many programs skip their cleanup on a second one.
      else if (signal !== 'SIGINT' || !hasTerminal) child.kill(signal);
      isInterrupted = true;
    });
  }
  return new Promise((resolve, reject) => {
    child.on('error', ({ code }: NodeJS.ErrnoException) =>
      reject(
        new UserError(
          program,
          `the command could not be started (${code})`,
          'Check that the program exists, and write the command after -- without quotes around it.',
        ),
      ),
    );
    child.on('exit', (code, signal) => {
      const isStopped = isInterrupted || signal === 'SIGINT' || code === 130;
      const failure = signal ? `was ended by ${signal}` : `exited with code ${code}`;
      resolve({ failure: isStopped || code === 0 ? undefined : failure, isInterrupted: isStopped });
    });
  });
}
