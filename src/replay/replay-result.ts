import type { TextPair } from '../diff/compare-values.ts';
import type { Defect } from '../diff/defects/types.ts';
import type { Difference } from '../diff/differences.ts';
import type { ProviderError, Sample } from '../model/types.ts';
import type { Arm, CaseVerdict, GroupFinding, SweepFinding } from '../verdict/types.ts';
import type { ReplayCase } from './build-cases.ts';
import type { ExpectedBehavior } from './expected-decisions.ts';
import type { ComparedSample } from './replay-session.ts';
import type { SampleHistogram } from './sample-histogram.ts';
import type { ArgumentPath } from './varying-arguments.ts';

/** The samples that are kept for one replay case. */
export interface CaseSamples {
  replayCase: ReplayCase;
  /** What the candidate was compared with: the case's expected behavior, or base's sample if base differs from it. */
  expected: ExpectedBehavior;
  /** The candidate's samples in the screen, by `drawIndex`. */
  screenSamples: readonly ComparedSample[];
  /** The defects of each of `screenSamples`. */
  screenDefects: readonly (readonly Defect[])[];
  /** The model revision that served the first of `screenSamples`. */
  revision?: string;
  /** The arguments that are not compared, because base gives another value each time. */
  ignoredArguments: readonly ArgumentPath[];
  /** The screen sample that reports show: the verdict's new decision, else an accepted one, else the first. */
  candidate?: ComparedSample;
  /** Base's first sample, from any phase. */
  base?: ComparedSample;
  /** Base's samples from all phases. Absent if there are fewer than two. */
  baseHistogram?: SampleHistogram;
  /** Base's first sample that has a `difference`, and what it was compared with. */
  baseMismatch?: { expected: ExpectedBehavior; actual: ComparedSample };
  /** The provider's error message, if it rejected the candidate's request. */
  rejectionMessage?: string;
  /** The error that base's request got repeatedly, and that no change in the PR explains. */
  baseError?: ProviderError;
  /** A tool that the recorded decision calls and no request declares. Such a case is not sampled. */
  undeclaredTool?: string;
  /** The first free text of a candidate sample, from any phase, that differs and that no judge compared. */
  uncomparedPair?: TextPair;
}

export interface CaseResult extends CaseSamples {
  verdict: CaseVerdict;
}

/** A case in a defect's finding. `candidate` is a sample with the defect, and the tallies count such samples as misses. */
export interface DefectMember extends CaseResult {
  defects: Defect[];
  /** The case's result as a mere difference, if this member takes its place in another finding. */
  replacedResult?: CaseResult;
}

/** A group of cases whose decisions changed in the same way. */
export interface ReplayFinding<Member extends CaseResult = CaseResult> extends Pick<GroupFinding, 'group' | 'status'> {
  members: Member[];
}

export function isDefectFinding(finding: ReplayFinding): finding is ReplayFinding<DefectMember> {
  return finding.members.some((member) => 'defects' in member);
}

export interface ReplayResult {
  /** One result for each replay case, in input order. */
  cases: CaseResult[];
  findings: ReplayFinding[];
  /** Present if the sweep confirmed a drop across the suite. */
  sweep?: SweepFinding;
  /** The provider has retired base's model or a parameter of it, so base was assumed to make the expected decisions. */
  isBaseRetired: boolean;
  /** Samples of both arms for the same case, to compare token usage and latency. */
  usagePairs: Record<Arm, Sample>[];
}

/** The difference of a candidate sample whose request the provider rejected. */
export const REJECTED_DIFFERENCE: Difference = {
  tier: 'actions',
  group: 'rejected',
  title: "The provider rejects this PR's requests",
};
