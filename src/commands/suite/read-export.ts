import { computeTraceId } from '../../trace/codec.ts';
import type { Trace } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { createImportPipeline } from '../import/import-pipeline.ts';
import { openRunSource, type PullOptions } from '../import/run-source.ts';
import type { SuiteWorkspace } from '../workspace.ts';

/** Calls `onNewTrace` with each redacted and bound run of `inputs` or `options.from` that is not in the suite yet. */
export async function readExport(
  inputs: string[],
  options: PullOptions,
  workspace: SuiteWorkspace,
  onNewTrace: (trace: Trace) => void,
): Promise<{ newRunCount: number; notes: string[] }> {
  const source = await openRunSource(inputs, options);
  const pipeline = await createImportPipeline(workspace);
  const seenIds = new Set(workspace.suite.traces.map(({ id }) => id));
  for await (const outcome of source.outcomes) {
    const processed = pipeline.processOutcome(outcome);
    if (!('run' in processed)) continue;
    const id = computeTraceId(processed.run);
    if (!seenIds.has(id)) onNewTrace({ ...processed.run, id });
    seenIds.add(id);
  }
  const notes = pipeline.listNotes();
  if (pipeline.counts.runCount > 0) return { newRunCount: seenIds.size - workspace.suite.traces.length, notes };
  throw new UserError(
    options.from ?? inputs.join(' '),
    'no run could be read',
    [options.from ? source.emptyFix : 'Give a log or a trace export of the configured agents.', ...notes].join('\n'),
  );
}
