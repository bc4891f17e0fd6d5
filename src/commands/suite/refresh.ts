import { listRecordedCalls, type Trace } from '../../trace/types.ts';
import { formatCount } from '../../util/text.ts';
import type { PullOptions } from '../import/run-source.ts';
import { editSuite, openSuite, type WorkspaceOptions } from '../workspace.ts';
import { getRetentionReason } from './prune.ts';
import { readExport } from './read-export.ts';
import { removeTraces } from './remove.ts';
import { findStaleTraces, matchesCurrentConfig } from './stale-traces.ts';
import { listCoveredFeatures } from './tool-usage.ts';

interface TraceProfile {
  trace: Trace;
  features: Set<string>;
  decisionCount: number;
}

/** A stale trace, and the best fresh run so far. */
interface ReplacementSlot {
  stale: TraceProfile;
  fresh?: TraceProfile;
  /** Between the two; Infinity without `fresh`. */
  distance: number;
}

/**
 * Returns the number of extra features in `fresh`, plus a fraction for the difference in length. Returns Infinity
 * unless `fresh` covers every feature of `stale`.
 */
function computeDistance(stale: TraceProfile, fresh: TraceProfile): number {
  if (!fresh.features.isSupersetOf(stale.features)) return Infinity;
  const lengthDifference = Math.abs(fresh.decisionCount - stale.decisionCount);
  return fresh.features.size - stale.features.size + lengthDifference / (1 + lengthDifference);
}

/**
 * Assigns `run` to the nearest slot whose current run it improves on, then reassigns the displaced run. Unassigned
 * runs are dropped, which bounds memory use. A slot with an exact match is removed from `openSlots`, so that later runs
 * are not compared with it.
 */
function assignToSlot(run: TraceProfile, openSlots: Set<ReplacementSlot>): void {
  let unassigned: TraceProfile | undefined = run;
  while (unassigned) {
    let [best, minDistance]: [ReplacementSlot | undefined, number] = [undefined, Infinity];
    for (const slot of openSlots) {
      const distance = computeDistance(slot.stale, unassigned);
      if (distance < minDistance && distance < slot.distance) [best, minDistance] = [slot, distance];
      if (minDistance === 0) break;
    }
    if (!best) return;
    const displaced: TraceProfile | undefined = best.fresh;
    best.fresh = unassigned;
    best.distance = minDistance;
    if (minDistance === 0) openSlots.delete(best);
    unassigned = displaced;
  }
}

export interface RefreshOptions extends WorkspaceOptions, PullOptions {
  dryRun?: boolean;
}

export interface RefreshResult {
  /** Trace `id` is replaced `by` a run that was read `from` this location. */
  swapped: { id: string; by: string; from: string }[];
  /** The stale traces that were not replaced. */
  remaining: { id: string; reason: string }[];
  /** The number of accepted decisions removed with the replaced traces. */
  retiredCount: number;
  notes: string[];
}

/** Replaces stale traces with runs from `inputs` that match the current config and cover the same tools. */
export async function refreshTraces(inputs: string[], options: RefreshOptions): Promise<RefreshResult> {
  const workspace = await openSuite(options);
  const { suite, project } = workspace;
  const buildProfile = (trace: Trace): TraceProfile => ({
    trace,
    features: listCoveredFeatures(trace, project),
    decisionCount: listRecordedCalls(trace).length,
  });
  const staleIds = findStaleTraces(workspace);
  const stale = suite.traces.filter(({ id }) => staleIds.has(id));
  const slots = stale
    .filter((trace) => !getRetentionReason(workspace, trace))
    .map((trace): ReplacementSlot => ({ stale: buildProfile(trace), distance: Infinity }));
  const openSlots = new Set(slots);
  let outdatedCount = 0;
  const { notes } = await readExport(inputs, options, workspace, (trace) => {
    if (matchesCurrentConfig(trace, project)) assignToSlot(buildProfile(trace), openSlots);
    else outdatedCount++;
  });

  const swaps = new Map(slots.flatMap(({ stale, fresh }) => (fresh ? [[stale.trace.id, fresh.trace] as const] : [])));
  let retiredCount = 0;
  if (!options.dryRun && swaps.size > 0) {
    await editSuite(workspace, (writer) => {
      for (const [staleId, trace] of swaps) {
        writer.addRun(trace, trace.id);
        const tags = suite.labels.get(staleId)?.tags;
        if (tags) writer.putRecord('labels', trace.id, { tags });
      }
    });
    retiredCount = await removeTraces(workspace, new Set(swaps.keys()));
  }

  const swapped = Array.from(swaps, ([id, { id: by, captured }]) => ({ id, by, from: captured.from }));
  const remaining = stale
    .filter(({ id }) => !swaps.has(id))
    .map((trace) => ({
      id: trace.id,
      reason: getRetentionReason(workspace, trace) ?? 'no fresh run with its tools is left',
    }));
  if (outdatedCount > 0)
    notes.unshift(`Passed over ${formatCount(outdatedCount, 'run')} not made with today's config.`);
  return { swapped, remaining, retiredCount, notes };
}
