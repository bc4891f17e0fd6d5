import { formatImportCounts } from '../../commands/import/import-pipeline.ts';
import { runImport } from '../../commands/import/run-import.ts';
import { openRunSource, type PullOptions } from '../../commands/import/run-source.ts';
import { UserError } from '../../util/errors.ts';
import { printJson, printLines } from '../../util/terminal.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import { type JsonFlag, printErrorLines } from '../output.ts';

interface ImportFlags extends JsonFlag, PullOptions {
  count?: number | 'all';
  config?: string;
  tag?: string[];
  failure?: boolean;
  note?: string;
  link?: string;
  dryRun?: boolean;
}

const DEFAULT_SAMPLE_SIZE = 30;

export async function handleImport(inputs: string[], flags: ImportFlags): Promise<void> {
  const { config, tag, failure, note, link, dryRun, json } = flags;
  if (!failure && (note ?? link) !== undefined)
    throw new UserError(note === undefined ? '--link' : '--note', 'this flag describes a failure', 'Add --failure.');
  const source = await openRunSource(inputs, flags);
  const count = flags.count ?? (flags.from ? DEFAULT_SAMPLE_SIZE : 'all');
  const { counts, addedCount, sampledCount, traces, notes, suiteDirectory } = await runImport(source, {
    config,
    tags: tag,
    failure: failure ? { note, link } : undefined,
    dryRun,
    sampleSize: count === 'all' ? undefined : count,
    shouldListTraces: json,
  });

  const { runCount, skipped } = counts;
  const duplicateSuffix =
    addedCount < runCount && sampledCount === undefined
      ? `; ${formatInteger(addedCount)} new, ${formatInteger(runCount - addedCount)} already there`
      : '';
  const summary =
    sampledCount === undefined
      ? formatImportCounts(counts)
      : `${formatCount(sampledCount, 'new trace')} of the ${formatInteger(runCount)} read`;
  const headline = dryRun
    ? `Would import ${summary}. Nothing was written.`
    : `Imported ${summary} into ${suiteDirectory}${duplicateSuffix}.`;
  (json || runCount === 0 ? printErrorLines : printLines)(...(runCount > 0 ? [headline] : []), ...notes);
  if (json) {
    const reasons = Array.from(skipped, ([reason, { count, firstLocation }]) => ({
      reason,
      count,
      place: firstLocation,
    }));
    printJson({ traces, added: addedCount, skipped: reasons });
  }
  if (runCount === 0 && traces.length === 0) {
    const fix = skipped.size > 0 ? 'The lines above say why.' : source.emptyFix;
    throw new UserError(source.name, 'no run could be imported', fix);
  }
}
