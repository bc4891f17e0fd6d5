import { sanitizeLogText } from './text.ts';

/**
 * Runs `main`, and keeps exit code 1 for regressions and 0 for completed runs. By default, Node also exits with 1 on an
 * uncaught exception or a closed pipe, and with 0 if the event loop empties while `main` is pending.
 */
export function runWithExitCodeGuard(main: () => Promise<void>): void {
  process.on('uncaughtException', (error) => {
    console.error(sanitizeLogText(String(error?.stack ?? error)));
    process.exit(2);
  });
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      // A reader that closes the pipe early, such as `head`, does not change the exit code.
      if (error.code !== 'EPIPE') throw error;
    });
  }
  const reportPendingMain = (): never => {
    throw new Error('The event loop is empty, but the command has not completed.');
  };
  process.once('beforeExit', reportPendingMain);
  void main().then(() => process.off('beforeExit', reportPendingMain));
}
