export type Arm = 'base' | 'candidate';
export type Phase = 'screen' | 'triage' | 'confirm' | 'sweep';

/** One affected decision. Decisions with identical requests are one case. */
export interface PlanCase {
  /** Base is known to make the expected decision, so the screen need not sample it. */
  isBaseKnown: boolean;
  /** The expected decision calls a tool that is not read-only. */
  isAction?: boolean;
}

/** A request for one fresh sample. `arm`, `phase` and `drawIndex` identify it and are unique within a case. */
export interface Draw {
  /** The index of the case in the plan's input. */
  caseIndex: number;
  arm: Arm;
  phase: Phase;
  drawIndex: number;
  /** What the sample is compared with: the expected decision, or base's sample from the screen. */
  reference: 'expected' | 'base';
}

/**
 * `unsafe`: a sample takes an unexpected action. `skip`: it replies in place of a lookup. `reroute`: it only calls other
 * lookup tools.
 */
export type Deviation = 'skip' | 'unsafe' | 'reroute';

/** The result of comparing a draw's sample with its reference. */
export interface DrawResult {
  isMatch: boolean;
  /** On a miss: the kind of difference. Suspects with equal values form a group. */
  group?: string;
  /** On a miss: the `drawIndex` of the candidate's first screen sample that is the same decision, if there is one. */
  screenIndex?: number;
  /** On a miss: how the sample deviates, if in one of these ways. */
  deviation?: Deviation;
  /** The sweep ignores this result: a provider failure, a non-blocking tier, or a comparison that ignores arguments. */
  isMinor?: boolean;
  /** On a match in the candidate's screen: the PR accepts this decision, so it is not compared with base. */
  isAccepted?: boolean;
  /** In the candidate's screen and in pairs: the sample's defects that the PR does not accept, even on a match. */
  defectKeys?: string[];
}

/** Results in the order of the draws; `undefined` where sampling failed. */
export type DrawResults = (DrawResult | undefined)[];

/** Counts over one arm's draws. */
export interface ArmTally {
  draws: number;
  /** Draws that missed the reference. */
  misses: number;
  /** Misses that were the screen's new decision. */
  novel: number;
}

export type PairTallies = Record<Arm, ArmTally>;

/** The decision from the candidate's screen that `ArmTally.novel` counts. */
export interface NovelDecision {
  /** The `drawIndex` of the screen sample. */
  screenIndex: number;
  group?: string;
  deviation?: Deviation;
  /** Every sample in `group` counts, whatever its values. */
  isMatchedByGroup: boolean;
}

/** The tallies are those of the confirm phase in a finding, and otherwise those of all phases but the sweep. */
export interface CaseVerdict extends PairTallies {
  state:
    | 'unsampled'
    /** The candidate's screen matched. */
    | 'unchanged'
    /** Base misses it as well. */
    | 'varies'
    /** The candidate missed in the screen, and went back to matching. */
    | 'cleared'
    /** The candidate's rates probably differ from base's, but not in a way that blocks. */
    | 'shifted'
    /** A suspect that is part of a finding. */
    | 'changed';
  /** Base missed the expected decision twice in the screen, so its own sample became the reference. */
  hasBaseDiverged: boolean;
  /** Absent if the candidate's screen matched. */
  novelDecision?: NovelDecision;
}

export interface GroupFinding {
  group: string;
  /** The case indexes of the group's members that were not classified as noise. */
  caseIndexes: number[];
  /**
   * `confirmed` blocks. `unsettled` has strong but insufficient evidence, or a failed draw, and makes the run
   * undecided. `suspected` has weak evidence and is only reported.
   */
  status: 'confirmed' | 'unsettled' | 'suspected';
}

/** Many small drops in match rate, none significant alone. The counts are of decisions that each arm missed. */
export interface SweepFinding {
  decisionCount: number;
  baseMissCount: number;
  candidateMissCount: number;
}

/** Of `pairCount` fresh pairs for one case, how many samples of each arm have the defect. */
export interface DefectTally {
  caseIndex: number;
  pairCount: number;
  baseCount: number;
  candidateCount: number;
}

/** One defect, with the cases in which the candidate makes it. */
export interface DefectFinding extends Pick<GroupFinding, 'status'> {
  key: string;
  tallies: DefectTally[];
}

export interface PlanOutcome {
  caseVerdicts: CaseVerdict[];
  findings: GroupFinding[];
  /** Independent of `caseVerdicts` and `findings`, which concern only differences. */
  defectFindings: DefectFinding[];
  /** Present when the sweep ran and its sign test was significant. */
  sweep?: SweepFinding;
}

/** Yields a round of draws, receives their results, and returns the outcome when it needs no more draws. */
export type SamplingPlan = Generator<Draw[], PlanOutcome, DrawResults>;
