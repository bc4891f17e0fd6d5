import type { Decision } from '../../trace/types.ts';
import type { DecisionDetail, SampleCount } from '../types.ts';

// The input of the page's script. Sentences put names between backticks, and all text is untrusted.

export type DecisionOutcome = DecisionDetail['outcome'] | 'suspected' | 'unaffected';

/** The evidence that one decision gives for one change. */
export interface MembershipView {
  change: string;
  samples: { base: SampleCount; candidate: SampleCount };
  unanswered: boolean;
  /** For a defect, the steps of the candidate's sample that has it. */
  defectSample?: Decision[];
}

/** The replay result of one recorded decision. */
export interface DecisionView extends Pick<DecisionDetail, 'baseHistogram' | 'isUnprotected'> {
  id: string;
  outcome: DecisionOutcome;
  /** One for each change that it is part of, most severe first. */
  memberships?: MembershipView[];
  expected?: Decision;
  /** The steps of each arm's first sample. */
  base?: Decision[];
  candidate?: Decision[];
}

/** A `prompt` turn precedes the first call that was sent that system prompt. Responses are always text. */
export interface TurnView extends Decision {
  role: 'prompt' | 'system' | 'user' | 'assistant';
  decision?: DecisionView;
}

export interface TracePageView {
  id: string;
  /** Where it was captured, its models and its metadata. */
  description: string;
  conversations: TurnView[][];
}

export interface ChangeView {
  id: string;
  title: string;
  tone: Tone;
  statusText: string;
  tier: string;
  traces: number;
  base?: SampleCount;
  candidate?: SampleCount;
  /** Names the file and line. */
  cause?: string;
  /** What is known of the cause besides its line: the model, or the model's input. */
  causeSentences: string[];
  /** The id of the group that it is listed under. */
  group?: string;
  /** Describes its defect, if it is one. */
  defect?: string;
  remarks: string[];
  /** How to accept it, where that is possible and needed. */
  accept?: string;
  /** It blocks, and cannot be accepted. */
  isFixOnly: boolean;
  rule?: string;
  output?: string;
  /** Ids, strongest evidence first. */
  decisions: string[];
}

/** The changes with one cause, apart from defects. `accept` says how to accept them, where that is needed. */
export interface ChangeGroupView {
  id: string;
  title: string;
  accept?: string;
  /** `changes` are ids. */
  tiers: { title: string; accept?: string; changes: string[] }[];
}

export interface EditLine {
  kind: 'added' | 'removed' | 'kept' | 'gap';
  text: string;
  before?: number;
  after?: number;
  /** The changes that this line causes. */
  causes?: { change: string; weak?: boolean }[];
}

export interface EditView {
  file: string;
  lines: EditLine[];
}

export type Tone = 'good' | 'bad' | 'open' | 'plain';

export interface ReportView {
  tone: Tone;
  headline: string;
  advice: string;
  problems: string[];
  /** The config path and both revisions. */
  subject: string;
  baseName: string;
  totals: string[];
  notes: string[];
  /** For a model swap: the header and a row for each arm. */
  impact?: { rows: string[][]; legend: string };
  /** In the order of the page. */
  changes: ChangeView[];
  /** Empty if the changes are few, or no two have one cause. */
  groups: ChangeGroupView[];
  edits: EditView[];
  style?: { summary: string; pairs: { before: string; after: string }[] };
  traces: TracePageView[];
}

/** A view whose traces are built one at a time, as they are written. */
export type LazyReportView = Omit<ReportView, 'traces'> & { traces: Iterable<TracePageView> };
