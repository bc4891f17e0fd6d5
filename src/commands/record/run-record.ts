import { recordCommand } from '../../capture/recorder/record-command.ts';
import { resolveUpstreams, type Upstream } from '../../capture/recorder/upstreams.ts';
import { createImportPipeline, type ImportCounts } from '../import/import-pipeline.ts';
import { editSuite, openWorkspace, type WorkspaceOptions } from '../workspace.ts';

export interface RecordOptions extends WorkspaceOptions {
  tags?: string[];
}

export interface RecordResult {
  counts: ImportCounts;
  /** The number of recorded runs that were not in the suite yet. */
  addedCount: number;
  notes: string[];
  suiteDirectory: string;
  hasModelCalls: boolean;
  /** How the command failed, as a phrase that follows "the command". */
  commandFailure?: string;
  upstreams: Upstream[];
}

/** Runs `command` behind the recording proxy, and adds its runs to the suite, even if the command fails. */
export async function runRecord(command: string[], options: RecordOptions): Promise<RecordResult> {
  const workspace = await openWorkspace(options);
  const { project } = workspace;
  const pipeline = await createImportPipeline(workspace);
  // An empty write detects an unwritable suite before the command runs, when no recording can be lost.
  await editSuite(workspace, () => undefined);
  const upstreams = resolveUpstreams(
    process.env,
    Array.from(project.agents.values(), ({ endpoint }) => endpoint),
  );

  const { outcomes, failure } = await recordCommand(command, upstreams);
  let addedCount = 0;
  await editSuite(workspace, (writer) => {
    for (const outcome of outcomes) {
      const processed = pipeline.processOutcome(outcome);
      const stored = 'run' in processed ? writer.addRun(processed.run) : undefined;
      if (!stored?.isNew) continue;
      addedCount++;
      if (options.tags) writer.putRecord('labels', stored.id, { tags: [...new Set(options.tags)] });
    }
  });
  return {
    counts: pipeline.counts,
    addedCount,
    notes: pipeline.listNotes(),
    suiteDirectory: project.suiteDir,
    hasModelCalls: outcomes.length > 0,
    commandFailure: failure,
    upstreams,
  };
}
