import { posix } from 'node:path';
import { NoConfigError } from '../../config/find-config.ts';
import type { Label } from '../../trace/annotations.ts';
import { computeTraceId } from '../../trace/codec.ts';
import { decodeSuiteFile, labelFileSchema } from '../../trace/schema.ts';
import { getSuitePath } from '../../trace/suite-reader.ts';
import type { SuiteWriter } from '../../trace/suite-writer.ts';
import { listRecordedCalls, type Run, type Trace } from '../../trace/types.ts';
import { TraceSampler } from '../suite/trace-sampler.ts';
import {
  editSuite,
  listHealthyTraces,
  openSuite,
  openWorkspace,
  type Workspace,
  type WorkspaceOptions,
} from '../workspace.ts';
import { createImportPipeline, type ImportCounts } from './import-pipeline.ts';
import type { RunSource } from './run-source.ts';

export interface ImportOptions extends WorkspaceOptions {
  tags?: string[];
  /** Labels the runs as failures. */
  failure?: { note?: string; link?: string };
  dryRun?: boolean;
  /** Keeps only a varied sample of this many new runs. */
  sampleSize?: number;
  /** Fills `ImportResult.traces`, whose size grows with the input. */
  shouldListTraces?: boolean;
}

export interface ImportResult {
  counts: ImportCounts;
  /** The number of runs that were not in the suite yet. */
  addedCount: number;
  /** The number of runs in the sample, if `sampleSize` is set. */
  sampledCount?: number;
  /** The entries that `import --json` prints. */
  traces: object[];
  notes: string[];
  /** Absent in a dry run without a config. */
  suiteDirectory?: string;
}

/** Returns undefined for a dry run that names no config and finds none. */
async function openOptionalWorkspace(options: ImportOptions): Promise<Workspace | undefined> {
  try {
    return await openWorkspace(options);
  } catch (error) {
    if (error instanceof NoConfigError && options.dryRun && !options.config) return undefined;
    throw error;
  }
}

/** Returns the stored label of trace `id` with `tags` and `failure` merged in. Its expectations are kept. */
function mergeLabel(id: string, { tags, failure }: ImportOptions, { project, files }: Workspace): Label {
  const [source] = files.readAll([posix.join(project.suiteDir, getSuitePath('labels', id))]);
  const label: Label = source ? decodeSuiteFile(labelFileSchema, source) : {};
  if (tags) label.tags = [...new Set([...(label.tags ?? []), ...tags])];
  if (failure) label.failure = { note: failure.note ?? label.failure?.note, link: failure.link ?? label.failure?.link };
  return label;
}

function summarizeCalls(run: Run): { modelCalls: number; toolCalls: string[] } {
  const recordedCalls = listRecordedCalls(run);
  return {
    modelCalls: recordedCalls.length,
    toolCalls: recordedCalls.flatMap(({ recorded }) => recorded.calls.map((call) => call.name)),
  };
}

/** Adds the runs of `source` to the suite. */
export async function runImport(source: RunSource, options: ImportOptions): Promise<ImportResult> {
  const { tags, failure, dryRun, shouldListTraces, sampleSize } = options;
  const workspace = await openOptionalWorkspace(options);
  const pipeline = await createImportPipeline(workspace);
  const traces: object[] = [];
  let addedCount = 0;
  let sampledCount: number | undefined;
  const suite = workspace && sampleSize ? (await openSuite(options)).suite : undefined;
  const sampler = sampleSize && new TraceSampler(sampleSize, suite ? listHealthyTraces(suite) : [], workspace?.project);
  const seenIds = new Set(suite?.traces.map(({ id }) => id));

  const storeTrace = (trace: Trace, place: string, writer?: SuiteWriter): void => {
    const { id } = trace;
    if (writer?.addRun(trace, id).isNew) addedCount++;
    if (workspace && (tags || failure)) writer?.putRecord('labels', id, mergeLabel(id, options, workspace));
    if (shouldListTraces) traces.push({ id, place, ...summarizeCalls(trace) });
  };

  const importRuns = async (writer?: SuiteWriter): Promise<void> => {
    for await (const outcome of source.outcomes) {
      const processed = pipeline.processOutcome(outcome);
      if (!('run' in processed)) {
        // A dry run also lists the runs that match no agent of the nearest config.
        if (shouldListTraces && !writer && !sampler && 'run' in outcome)
          traces.push({ place: processed.place, skipped: processed.skipped, ...summarizeCalls(outcome.run) });
        continue;
      }
      const trace = { ...processed.run, id: computeTraceId(processed.run) };
      if (!sampler) storeTrace(trace, processed.place, writer);
      else if (!seenIds.has(trace.id)) {
        seenIds.add(trace.id);
        sampler.add(trace);
      }
    }
    if (!sampler) return;
    const sample = sampler.selectTraces();
    sampledCount = sample.length;
    for (const trace of sample) storeTrace(trace, trace.captured.from, writer);
  };
  await (workspace && !dryRun ? editSuite(workspace, importRuns) : importRuns());
  return {
    counts: pipeline.counts,
    addedCount,
    sampledCount,
    traces,
    notes: pipeline.listNotes(),
    suiteDirectory: workspace?.project.suiteDir,
  };
}
