import { DEFECT_KINDS } from '../diff/defects/types.ts';
import type { Change, Report, Verdict } from './types.ts';

const TIER_ORDER: Change['tier'][] = ['actions', 'lookups', 'replies', 'suite'];
const STATUS_ORDER: Change['status'][] = ['confirmed', 'unsettled', 'untested', 'suspected'];

/** Defects come before mere differences. */
const getDefectRank = ({ defect }: Change): number =>
  defect ? DEFECT_KINDS.indexOf(defect.kind) : DEFECT_KINDS.length;

function compareBySeverity(left: Change, right: Change): number {
  return (
    Number(right.blocking) - Number(left.blocking) ||
    STATUS_ORDER.indexOf(left.status) - STATUS_ORDER.indexOf(right.status) ||
    getDefectRank(left) - getDefectRank(right) ||
    TIER_ORDER.indexOf(left.tier) - TIER_ORDER.indexOf(right.tier) ||
    right.traces - left.traces ||
    (left.id < right.id ? -1 : 1)
  );
}

export function listRegressions(changes: Change[]): Change[] {
  return changes.filter(({ blocking, status }) => blocking && status === 'confirmed');
}

function computeVerdict({ changes, problems, counts, shard }: Report): Verdict {
  // A regression with samples outranks any problem. One without samples, such as a rename, does not.
  if (listRegressions(changes).some(({ candidate }) => candidate || problems.length === 0)) return 'regression';
  if (problems.length > 0 || shard || changes.some(({ blocking }) => blocking)) return 'undecided';
  return counts.affected + changes.length > 0 ? 'pass' : 'unaffected';
}

/** Returns `changes` in the order of the report: most severe first. */
export function sortChanges(changes: Change[]): Change[] {
  return changes.toSorted(compareBySeverity);
}

/** Returns `report` with its verdict set and its changes sorted, most severe first. */
export function finalizeReport(report: Report): Report {
  return { ...report, changes: sortChanges(report.changes), verdict: computeVerdict(report) };
}

export function createEmptyReport(subject: Pick<Report, 'config' | 'base' | 'candidate'>): Report {
  return {
    verdict: 'undecided',
    ...subject,
    problems: [],
    changes: [],
    counts: {
      traces: 0,
      decisions: 0,
      ...createEmptyOutcomeCounts(),
    },
    fixes: [],
    accepted: [],
    ignoredEdits: [],
    notes: [],
    spent: {
      agentCalls: 0,
      judgeCalls: 0,
      cached: 0,
      usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
      usd: 0,
    },
    seconds: 0,
  };
}

export function createEmptyOutcomeCounts(): Omit<Report['counts'], 'traces' | 'decisions'> {
  return {
    affected: 0,
    unchanged: 0,
    changed: 0,
    accepted: 0,
    varying: 0,
    left: 0,
    unsampled: 0,
    uncompared: 0,
    protected: 0,
  };
}
