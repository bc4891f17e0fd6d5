import type { PullOptions } from '../import/run-source.ts';
import { editSuite, listHealthyTraces, openSuite, type WorkspaceOptions } from '../workspace.ts';
import { readExport } from './read-export.ts';
import { listReplayableDecisions } from './tool-usage.ts';
import { TraceSampler } from './trace-sampler.ts';

export interface PickOptions extends WorkspaceOptions, PullOptions {
  count: number;
  dryRun?: boolean;
}

export interface PickResult {
  picked: { id: string; from: string; decisions: number; tools: string[] }[];
  /** The number of runs in the export that were not in the suite. */
  newRunCount: number;
  notes: string[];
  suiteDirectory: string;
}

/** Adds up to `count` runs from `inputs` to the suite, selected for coverage and variety. */
export async function pickTraces(inputs: string[], options: PickOptions): Promise<PickResult> {
  const workspace = await openSuite(options);
  const sampler = new TraceSampler(options.count, listHealthyTraces(workspace.suite), workspace.project);
  const { newRunCount, notes } = await readExport(inputs, options, workspace, (trace) => sampler.add(trace));
  const selected = sampler.selectTraces();
  if (!options.dryRun) await editSuite(workspace, (writer) => selected.map((trace) => writer.addRun(trace, trace.id)));

  const picked = selected.map((trace) => ({
    id: trace.id,
    from: trace.captured.from,
    decisions: listReplayableDecisions(trace, workspace.project).length,
    tools: [...new Set(listReplayableDecisions(trace, workspace.project).flatMap(({ tools }) => tools))],
  }));
  return { picked, newRunCount, notes, suiteDirectory: workspace.project.suiteDir };
}
