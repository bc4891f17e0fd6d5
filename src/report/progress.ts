import type { Progress } from '../replay/replay-session.ts';
import { formatInteger } from '../util/text.ts';

const PHASE_LABELS: Record<Progress['phase'], string> = {
  screen: 'Replaying',
  triage: 'Comparing with base',
  confirm: 'Confirming suspects against base',
  sweep: 'Sampling base across the suite',
  cause: 'Looking for the cause',
  sample: 'Sampling',
};

/** Returns a callback that rewrites one line if `isTerminal`, and else logs a line for each phase and every 10 s. */
export function createProgressReporter(
  write: (text: string) => void,
  isTerminal: boolean,
): (progress: Progress) => void {
  let last = { phase: '', timeMs: 0 };
  return ({ phase, done, total }) => {
    if (isTerminal && done === total) return write('\r\x1b[K');
    const now = Date.now();
    if (phase === last.phase && now - last.timeMs < (isTerminal ? 100 : 10_000)) return;
    last = { phase, timeMs: now };
    const line = `${PHASE_LABELS[phase]}: ${formatInteger(done)}/${formatInteger(total)}`;
    write(isTerminal ? `\r\x1b[K${line}` : `${line}\n`);
  };
}
