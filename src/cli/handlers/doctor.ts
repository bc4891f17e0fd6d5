import { type DoctorFinding, type DoctorOptions, runDoctor } from '../../commands/doctor/run-doctor.ts';
import { getErrorMessage } from '../../util/errors.ts';
import { printLines } from '../../util/terminal.ts';

function formatFinding({ subject, isWorking, lines }: DoctorFinding): string[] {
  return [`${subject}: ${isWorking ? 'ok' : 'failed'}`, ...lines.map((line) => `  ${line}`)];
}

export async function handleDoctor(flags: Omit<DoctorOptions, 'env'>): Promise<void> {
  const findings = await runDoctor({ ...flags, env: process.env });
  printLines(...findings.flatMap(formatFinding));
  process.exitCode = findings.every(({ isWorking }) => isWorking) ? 0 : 2;
}

/** Prints the findings for the endpoints that have credentials. It never throws, and leaves the exit code as it is. */
export async function printDoctorAdvice(config: string): Promise<void> {
  try {
    const findings = await runDoctor({ config, env: process.env, shouldSkipKeyless: true });
    const hasFailure = findings.some(({ isWorking }) => !isWorking);
    const advice = hasFailure ? ['After a fix, run `replaygate doctor`.'] : [];
    if (findings.length > 0) printLines('', ...findings.flatMap(formatFinding), ...advice);
  } catch (error) {
    printLines('', `The provider was not tested: ${getErrorMessage(error)}`);
  }
}
