import { formatImportCounts } from '../../commands/import/import-pipeline.ts';
import { createNoModelCallError } from '../../commands/record/record-app.ts';
import { replaceAppTraces } from '../../commands/record/replace-app-traces.ts';
import { runRecord } from '../../commands/record/run-record.ts';
import { type VerifyOptions, verifyApp } from '../../commands/record/verify-app.ts';
import { UserError } from '../../util/errors.ts';
import { formatInteger } from '../../util/text.ts';
import { formatVerification } from '../format-verification.ts';
import { printErrorLines } from '../output.ts';

export async function handleRecord(command: string[], flags: VerifyOptions & { tag?: string[] }): Promise<void> {
  const options = { config: flags.config, tags: flags.tag };
  if (command.length === 0) {
    const { counts, suiteDirectory, notes } = await replaceAppTraces(options);
    printErrorLines(`Recorded ${formatImportCounts(counts)} into ${suiteDirectory}.`, ...notes);
    return printErrorLines(...formatVerification(await verifyApp(flags)));
  }
  const { counts, addedCount, notes, suiteDirectory, hasModelCalls, commandFailure, upstreams } = await runRecord(
    command,
    options,
  );

  const { runCount } = counts;
  const duplicateSuffix = addedCount < runCount ? `; ${formatInteger(runCount - addedCount)} already there` : '';
  const headline = `Recorded ${formatImportCounts(counts)} into ${suiteDirectory}${duplicateSuffix}.`;
  // Standard output belongs to the recorded command.
  if (hasModelCalls) printErrorLines(...(runCount > 0 ? [headline] : []), ...notes);

  const [program = ''] = command;
  if (commandFailure) {
    const fix =
      runCount > 0 ? 'What it had done was kept: review it with `replaygate suite list`.' : 'Nothing was recorded.';
    throw new UserError(program, `the command ${commandFailure}${hasModelCalls ? '' : ' and made no model call'}`, fix);
  }
  if (!hasModelCalls) throw createNoModelCallError(program, upstreams);
  if (runCount === 0) throw new UserError(program, 'no run could be recorded', 'The lines above say why.');
}
