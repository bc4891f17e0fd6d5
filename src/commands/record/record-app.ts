import { recordCommand } from '../../capture/recorder/record-command.ts';
import type { Upstream } from '../../capture/recorder/upstreams.ts';
import type { Run } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import type { ImportOutcome } from '../../wire/logged-call.ts';

export interface AppRecording {
  outcomes: ImportOutcome[];
  /** The runs among `outcomes`; at least one. */
  runs: Run[];
}

export function createNoModelCallError(location: string, upstreams: Upstream[]): UserError {
  return new UserError(
    location,
    'no model call came through the recorder',
    `The agent must read its base URL from one of ${upstreams.map(({ variable }) => variable).join(', ')}. ` +
      'A URL in its code, or a .env file that overrides the environment, bypasses the recorder. ' +
      'If the agent reads another base-URL variable, such as AZURE_OPENAI_ENDPOINT, export that variable.',
  );
}

/** Records the shell command `run` in `directory`. Throws unless it succeeds, since a replay must reproduce all of it. */
export async function recordApp(run: string, directory: string, upstreams: Upstream[]): Promise<AppRecording> {
  // A replay has the same hash seed, so Python's sets have the recorded order.
  const { outcomes, failure, isInterrupted } = await recordCommand([run], upstreams, {
    cwd: directory,
    shell: true,
    env: { PYTHONHASHSEED: '0' },
  });
  const [firstSkipReason] = outcomes.flatMap((outcome) => ('skipped' in outcome ? outcome.skipped : []));
  const skipNote = firstSkipReason ? ` A call was skipped: ${firstSkipReason}` : '';
  if (failure || isInterrupted) {
    throw new UserError(
      'app.run',
      `the command ${failure ?? 'was interrupted'}, so no file was changed`,
      `It must run its scenarios and exit with 0.${skipNote}`,
    );
  }
  if (outcomes.length === 0) throw createNoModelCallError('app.run', upstreams);
  const runs = outcomes.flatMap((outcome) => ('run' in outcome ? outcome.run : []));
  if (runs.length === 0) throw new UserError('app.run', 'no run could be recorded', skipNote.trim());
  for (const { captured } of runs) Object.assign(captured, { from: 'app.run', app: true });
  return { outcomes, runs };
}
