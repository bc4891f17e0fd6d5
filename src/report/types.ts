import type * as z from 'zod';
import type { SampleHistogram } from '../replay/sample-histogram.ts';
import type { Decision, Trace } from '../trace/types.ts';
import type { reportSchema } from './schema.ts';

export type Report = z.infer<typeof reportSchema>;
export type Verdict = Report['verdict'];
export type DecisionCounts = Report['counts'];
export type StyleShift = NonNullable<Report['style']>;
export type Footprint = NonNullable<Report['footprint']>;
export type Impact = NonNullable<Report['impact']>;
export type ArmImpact = Impact['base'];
export type InputChange = NonNullable<Report['inputChanges']>[number];
export type FixedFailure = Report['fixes'][number];

export type Change = Report['changes'][number];
export type ChangeGroup = NonNullable<Report['groups']>[number];
export type ChangeDefect = NonNullable<Change['defect']>;
export type ChangedDecision = Change['decisions'][number];
export type SampleCount = ChangedDecision['base'];
export type CauseAttribution = Pick<Change, 'cause' | 'causedBy' | 'inputCause'>;
export type ChangeCause = NonNullable<Change['cause']>;
export type SourceLocation = Omit<ChangeCause, 'together' | 'weak'>;

export const EXIT_CODES: Record<Verdict, number> = { pass: 0, unaffected: 0, regression: 1, undecided: 2 };

export interface DecisionDetail {
  /** `failing`: base misses a failed run's expectation. `screened` is in this shard, and `deferred` in another. */
  outcome:
    | 'unchanged'
    | 'accepted'
    | 'changed'
    | 'varies'
    | 'unsampled'
    | 'uncompared'
    | 'failing'
    | 'screened'
    | 'deferred';
  expected?: Decision;
  /** The steps of the candidate's first sample, and of base's if base was sampled. */
  candidate?: Decision[];
  base?: Decision[];
  /** Base's samples, if the outcome is `varies` and there are several. */
  baseHistogram?: SampleHistogram;
  /** It counts in the report's `counts.affected`, but not in `counts.protected`. */
  isUnprotected?: true;
}

/** What the HTML page needs beyond the report. */
export interface ReportDetails {
  traces: Trace[];
  /** By decision id. Unaffected decisions are absent. */
  decisions: Pick<Map<string, DecisionDetail>, 'get'>;
  /** The config and prompt files that the PR edits. */
  edits: { file: string; before: string; after: string }[];
}
