import type { Trace } from '../../trace/types.ts';
import { formatCount } from '../../util/text.ts';
import { listHealthyTraces, openSuite, type SuiteWorkspace, type WorkspaceOptions } from '../workspace.ts';
import { removeTraces } from './remove.ts';
import { Counter, listCoveredFeatures } from './tool-usage.ts';

const DAY_MS = 86_400_000;

/** Returns the reason that the labels of a trace protect it from removal, if they do. */
export function getRetentionReason({ suite, project }: SuiteWorkspace, { id }: Trace): string | undefined {
  const { tags = [], failure, expect = {} } = suite.labels.get(id) ?? {};
  if (failure && !failure.closed) return 'an open failure';
  if (Object.keys(expect).length > 0) return 'guards a fix';
  const tag = tags.find((name) => project.settings.retention['keep-tags'].includes(name));
  return tag && `tagged "${tag}"`;
}

interface PruneEntry {
  id: string;
  at: string;
  reason: string;
}

interface PrunePlan {
  expired: PruneEntry[];
  /** Traces that exceed a limit but are kept. */
  retained: PruneEntry[];
}

function planPrune(workspace: SuiteWorkspace): PrunePlan {
  const { suite, project } = workspace;
  const { 'max-age-days': maxAgeDays = Infinity, 'max-traces': maxTraceCount = Infinity } = project.settings.retention;
  const featuresByTrace = new Map(
    listHealthyTraces(suite).map((trace) => [trace, [...listCoveredFeatures(trace, project)]]),
  );
  const featureCounts = new Counter([...featuresByTrace.values()]);
  const getCaptureTimeMs = ({ captured }: Trace): number => Date.parse(captured.at) || Date.now();
  const expired: PruneEntry[] = [];
  const retained: PruneEntry[] = [];
  for (const trace of suite.traces.toSorted((a, b) => getCaptureTimeMs(a) - getCaptureTimeMs(b))) {
    const isOld = Date.now() - getCaptureTimeMs(trace) > maxAgeDays * DAY_MS;
    if (!isOld && suite.traces.length - expired.length <= maxTraceCount) continue;
    const features = featuresByTrace.get(trace) ?? [];
    const uniqueFeature = features.findLast((feature) => featureCounts.get(feature) === 1);
    const reason = getRetentionReason(workspace, trace) ?? (uniqueFeature && `the last to exercise ${uniqueFeature}`);
    const entry = { id: trace.id, at: trace.captured.at };
    if (reason) retained.push({ ...entry, reason });
    else {
      featureCounts.add(features, -1);
      expired.push({
        ...entry,
        reason: isOld ? `older than ${formatCount(maxAgeDays, 'day')}` : `over ${formatCount(maxTraceCount, 'trace')}`,
      });
    }
  }
  return { expired, retained };
}

export interface PruneResult extends PrunePlan {
  /** Whether any trace was removed. */
  isApplied: boolean;
  /** The number of accepted decisions removed with the traces. */
  retiredCount: number;
  hasRetentionLimit: boolean;
  configPath: string;
}

/** Removes the traces that exceed the config's retention limits, oldest first. */
export async function pruneTraces(options: WorkspaceOptions & { dryRun?: boolean }): Promise<PruneResult> {
  const workspace = await openSuite(options);
  const { settings, path } = workspace.project;
  const plan = planPrune(workspace);
  const isApplied = !options.dryRun && plan.expired.length > 0;
  const retiredCount = isApplied ? await removeTraces(workspace, new Set(plan.expired.map(({ id }) => id))) : 0;
  const hasRetentionLimit = Boolean(settings.retention['max-age-days'] || settings.retention['max-traces']);
  return { ...plan, isApplied, retiredCount, hasRetentionLimit, configPath: path };
}
