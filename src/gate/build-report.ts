import type { Spending } from '../model/types.ts';
import type { GatedSuite } from '../replay/build-cases.ts';
import { listLocations } from '../report/causes.ts';
import { createEmptyReport, finalizeReport } from '../report/finalize-report.ts';
import type { ModelCause } from '../report/groups.ts';
import { buildSuiteChange, resolveUnusedId, type SuiteFinding } from '../report/suite-findings.ts';
import type {
  CauseAttribution,
  Change,
  DecisionCounts,
  FixedFailure,
  Impact,
  Report,
  ReportDetails,
} from '../report/types.ts';
import type { UserError } from '../util/errors.ts';
import type { AppReplay } from './app-replay/replay-app.ts';
import type { AffectedCases } from './find-affected.ts';
import { buildGroupedChanges } from './group-changes.ts';
import type { ConfigPair } from './load-configs.ts';
import type { GatedSuiteHandle } from './load-suite.ts';
import type { GateOptions } from './options.ts';

/** What sampling showed, in a full replay or in one shard. */
export interface ReplaySummary {
  changes: Change[];
  /** Decisions that cannot be replayed, by cause. */
  findings: SuiteFinding[];
  counts: Partial<DecisionCounts>;
  problems: string[];
  notes: string[];
  /** The optional fields of the report that apply to this kind of run. */
  reportFields: Pick<Report, 'noControl' | 'style' | 'footprint' | 'shard'>;
  /** Present if the PR replaces a model. */
  modelCause?: ModelCause;
  /** Returns the outcome of each affected decision, linked to the final `changes` of the report. */
  buildDecisionDetails(): ReportDetails['decisions'];
}

/** The result of each stage of the gate. An optional field is absent if its stage did not run. */
export interface StageResults {
  configs: ConfigPair;
  suiteHandle: GatedSuiteHandle;
  sourceFindings: SuiteFinding[];
  app?: AppReplay;
  suite?: GatedSuite;
  affected?: AffectedCases;
  summary?: ReplaySummary;
  impact?: Impact;
  defects?: Report['defects'];
  fixes?: FixedFailure[];
  /** Keyed by the entries of `summary.changes`. */
  causes?: Map<Change, CauseAttribution>;
  coverage?: Pick<Report, 'notes' | 'unguardedEdits'>;
  spent?: Spending;
}

type ReportOptions = Pick<GateOptions, 'config' | 'base' | 'baseName' | 'candidate' | 'only'>;

function createInitialReport({ config, base, baseName, candidate }: ReportOptions): Report {
  return createEmptyReport({
    config,
    base: { name: baseName, commit: base.commit },
    candidate: { commit: candidate.commit },
  });
}

/** Returns the changes of all stages with their final ids, except the suite-level ones that the PR accepts. */
export function collectChanges({
  configs,
  suiteHandle,
  sourceFindings,
  affected,
  summary,
  causes,
}: StageResults): Change[] {
  // A shard only screens. The merge reports the changes.
  if (summary?.reportFields.shard) return [];
  const findings = [
    ...(summary?.findings ?? []),
    ...configs.findings,
    ...sourceFindings,
    ...(affected?.findings ?? []),
  ];
  const acceptedIds = new Set(suiteHandle.accepted.map(({ id }) => id));
  return [
    ...(summary?.changes ?? []).map((change) => ({ ...change, ...causes?.get(change) })),
    ...findings.map((finding) => buildSuiteChange(finding, configs.key)),
  ]
    .map((change) => ({ ...change, id: resolveUnusedId(change.id, suiteHandle.mergedIds) }))
    .filter(({ id, tier }) => tier !== 'suite' || !acceptedIds.has(id));
}

/** Returns the report, with its verdict, for the results of the stages that ran. It does no I/O. */
export function buildReport(options: ReportOptions, results: StageResults, seconds: number): Report {
  const { configs, suiteHandle, affected, summary } = results;
  const initial = createInitialReport(options);
  const { changes, groups, notes } = buildGroupedChanges(collectChanges(results), summary?.modelCause, suiteHandle);
  return finalizeReport({
    ...initial,
    suiteDir: (configs.candidate ?? configs.base).suiteDir,
    problems: summary?.problems ?? [],
    changes,
    groups,
    impact: results.impact,
    defects: results.defects,
    counts: {
      ...initial.counts,
      traces: suiteHandle.traceCount,
      decisions: affected?.decisionCount ?? 0,
      ...summary?.counts,
    },
    ...results.app?.reportFields,
    ...summary?.reportFields,
    fixes: results.fixes ?? [],
    accepted: suiteHandle.accepted,
    ignoredEdits: suiteHandle.ignoredEdits,
    notes: [notes, configs.notes, affected?.notes, results.coverage?.notes, summary?.notes].flatMap(
      (each) => each ?? [],
    ),
    unguardedEdits: results.coverage?.unguardedEdits,
    partial: affected && options.only && true,
    spent: results.spent ?? initial.spent,
    seconds,
  });
}

/** Returns the undecided report for a run that `error` stopped. */
export function buildErrorReport(options: ReportOptions, error: UserError, seconds: number): Report {
  return finalizeReport({ ...createInitialReport(options), problems: [error.message], seconds });
}

function listEditedSources({ base, candidate }: ConfigPair): ReportDetails['edits'] {
  const files = new Set([...base.sources.keys(), ...(candidate?.sources.keys() ?? [])]);
  return [...files]
    .map((file) => ({ file, before: base.sources.get(file) ?? '', after: candidate?.sources.get(file) ?? '' }))
    .filter(({ before, after }) => before !== after);
}

/** Returns the data for the HTML page, or undefined if the PR changes no agent, so that the suite was not read. */
export function buildDetails(
  { configs, suite, summary, app }: StageResults,
  changes: Change[],
): ReportDetails | undefined {
  if (!suite) return undefined;
  const decisions = summary?.buildDecisionDetails() ?? new Map();
  const causeFiles = new Set(
    changes.flatMap(({ cause }) => (cause ? listLocations(cause) : [])).map(({ file }) => file),
  );
  const appEdits = (app?.fileEdits ?? [])
    .filter(({ file, isLockfile }) => causeFiles.has(file) && !isLockfile && !configs.base.sources.has(file))
    .map(({ file, before = '', after = '' }) => ({ file, before, after }));
  return { traces: suite.traces, decisions, edits: [...listEditedSources(configs), ...appEdits] };
}
