#!/usr/bin/env node
import { CommanderError } from 'commander';
import { getErrorMessage, UserError } from '../util/errors.ts';
import { runWithExitCodeGuard } from '../util/exit-code.ts';
import { printErrorLines } from './output.ts';
import { createProgram } from './program.ts';

async function runProgram(): Promise<void> {
  try {
    await createProgram().parseAsync();
  } catch (error) {
    if (!(error instanceof CommanderError)) {
      const isBug = error instanceof Error && !(error instanceof UserError) && !('syscall' in error);
      printErrorLines(isBug ? (error.stack ?? error.message) : getErrorMessage(error));
    }
    // Exit code 1 means a regression and nothing else.
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
  }
}

runWithExitCodeGuard(runProgram);
