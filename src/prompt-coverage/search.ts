import { getScreenDepth } from '../verdict/screen.ts';
import type { ProbeOutcome } from './probe-plan.ts';

/** One replayable decision. */
export interface SearchCase {
  /** The rules in its request, in the prompt's order. */
  ruleIndexes: number[];
  isAction: boolean;
  /** It is sampled at temperature 0, so a repeated request adds little. */
  isRepeatable: boolean;
}

export interface SearchInput {
  ruleCount: number;
  cases: SearchCase[];
  scoreRelevance(ruleIndex: number, caseIndex: number): number;
}

/** Samples one case without some rules. */
export interface RemovalProbe {
  caseIndex: number;
  ruleIndexes: number[];
  sampleCount: number;
}

/** Runs the gate's whole sampling plan on some cases without one rule. */
export interface RemovalCheck {
  ruleIndex: number;
  caseIndexes: number[];
}

/** `blocked`: the gate confirmed a change of the case. `undecided`: a draw failed, or the evidence is unsettled. */
export type CheckOutcome = 'blocked' | 'passed' | 'undecided';

/** The experiments of one round are independent, and may run concurrently. */
export interface SearchRound {
  probes: RemovalProbe[];
  checks: RemovalCheck[];
  /** The share of the pairs of a rule and a case that need no further experiment. */
  progress: number;
}

/** In the order of the round's experiments. A check has one outcome for each of its cases. */
export interface RoundOutcomes {
  probes: ProbeOutcome[];
  checks: CheckOutcome[][];
}

export interface RuleResult {
  status: 'guarded' | 'unguarded' | 'untested';
  /** The cases that are confirmed to depend on the rule. Others may depend on it too. */
  guardIndexes: number[];
  /** How many cases have the rule in their request, and how many of them did not change without it. */
  caseCount: number;
  clearedCount: number;
}

type SearchStep<Result = void> = Generator<SearchRound, Result, RoundOutcomes>;

/** Groups of rules to probe on one case. */
interface ProbeTask {
  caseIndex: number;
  groups: number[][];
  sampleCount: number;
  /** Set for the halves of a group that changed the decision: if neither does, they are probed again with this count. */
  retrySampleCount?: number;
  /** A retry found the change, so it occurs only in some samples. */
  isIntermittent?: boolean;
}

/** Each rule is first removed alone on this many cases. */
export const LIKELIEST_CASE_COUNT = 3;
/** A larger suite confirms up to `LIKELIEST_CASE_COUNT` guards for a rule, and a smaller one only one. */
const MAX_SMALL_SUITE_CASE_COUNT = 100;
/**
 * A case's rules are dealt into this many groups. Adjacent rules, such as one and its exception, are never removed
 * together, because their effects could cancel.
 */
export const GROUP_COUNT = 2;
const MAX_PROBE_DEPTH = 3;
/** The samples for each half of a group, at first and in a retry. */
const BISECTION_SAMPLE_COUNTS = {
  steady: { sampleCount: 1, retrySampleCount: 3 },
  intermittent: { sampleCount: 3, retrySampleCount: 7 },
};
/** Cases are searched in batches of growing size, so that a rule that is found early leaves the later groups. */
const BATCH_SIZES = { first: 4, max: 128 };

/** Returns the number of samples for each of a case's first groups, in a suite of `caseCount` cases. */
export const getProbeDepth = (searchCase: SearchCase, caseCount: number): number =>
  searchCase.isRepeatable ? 1 : Math.min(MAX_PROBE_DEPTH, getScreenDepth(searchCase, caseCount));

export const getGuardLimit = (caseCount: number): number =>
  caseCount > MAX_SMALL_SUITE_CASE_COUNT ? LIKELIEST_CASE_COUNT : 1;

class GuardSearch {
  readonly results: RuleResult[];
  private readonly input: SearchInput;
  /** By rule: the cases on which it was probed alone in the first stage. */
  private readonly probedCases: Set<number>[];
  private tasks: ProbeTask[] = [];
  /** By rule: the cases that probably change without it, and await a check. */
  private readonly suspects = new Map<number, number[]>();

  constructor(input: SearchInput) {
    this.input = input;
    this.results = Array.from({ length: input.ruleCount }, () => ({
      status: 'untested',
      guardIndexes: [],
      caseCount: 0,
      clearedCount: 0,
    }));
    this.probedCases = this.results.map(() => new Set());
  }

  /** Removes each rule alone on its most relevant cases. */
  *probeLikeliestCases(): SearchStep {
    const { cases, scoreRelevance } = this.input;
    const rankings = this.results.map((): { caseIndex: number; score: number }[] => []);
    for (const [caseIndex, { ruleIndexes }] of cases.entries()) {
      for (const ruleIndex of ruleIndexes) {
        this.getResult(ruleIndex).caseCount++;
        rankings[ruleIndex] = [
          ...(rankings[ruleIndex] ?? []),
          { caseIndex, score: scoreRelevance(ruleIndex, caseIndex) },
        ]
          .sort((left, right) => right.score - left.score)
          .slice(0, LIKELIEST_CASE_COUNT);
      }
    }
    const stepSize = getGuardLimit(cases.length);
    for (let rank = 0; rank < LIKELIEST_CASE_COUNT; rank += stepSize) {
      for (const [ruleIndex, ranking] of rankings.entries()) {
        for (const { caseIndex } of ranking.slice(rank, rank + stepSize)) {
          this.probedCases[ruleIndex]?.add(caseIndex);
          this.addFirstTask(caseIndex, [[ruleIndex]]);
        }
      }
      yield* this.runTasks();
    }
  }

  /** Removes the remaining rules in groups on every case, and bisects each group that changes a decision. */
  *probeAllCases(): SearchStep {
    const { cases, scoreRelevance } = this.input;
    const listOpenRules = (caseIndex: number): number[] =>
      (cases[caseIndex] as SearchCase).ruleIndexes.filter(
        (ruleIndex) => this.isOpen(ruleIndex) && !this.probedCases[ruleIndex]?.has(caseIndex),
      );
    const order = cases
      .map((_, caseIndex) => ({
        caseIndex,
        score: Math.max(0, ...listOpenRules(caseIndex).map((ruleIndex) => scoreRelevance(ruleIndex, caseIndex))),
      }))
      .sort((left, right) => right.score - left.score);
    for (let size = BATCH_SIZES.first; order.length > 0; size = Math.min(2 * size, BATCH_SIZES.max)) {
      for (const { caseIndex } of order.splice(0, size)) {
        const groups = Map.groupBy(listOpenRules(caseIndex), (_, position) => position % GROUP_COUNT);
        this.addFirstTask(caseIndex, [...groups.values()]);
      }
      yield* this.runTasks();
    }
  }

  private getResult(ruleIndex: number): RuleResult {
    return this.results[ruleIndex] as RuleResult;
  }

  private isOpen(ruleIndex: number): boolean {
    return this.getResult(ruleIndex).guardIndexes.length === 0;
  }

  private addFirstTask(caseIndex: number, groups: number[][]): void {
    const { cases } = this.input;
    this.tasks.push({ caseIndex, groups, sampleCount: getProbeDepth(cases[caseIndex] as SearchCase, cases.length) });
  }

  /** Yields rounds until no task or suspect is left. */
  private *runTasks(): SearchStep {
    const guardLimit = getGuardLimit(this.input.cases.length);
    for (;;) {
      const checks = Array.from(this.suspects)
        .filter(([ruleIndex, caseIndexes]) => this.isOpen(ruleIndex) && caseIndexes.length > 0)
        .map(([ruleIndex, caseIndexes]) => ({ ruleIndex, caseIndexes: caseIndexes.splice(0, guardLimit) }));
      // Checks go first: each rule that they confirm leaves the pending groups.
      const tasks = checks.length > 0 ? [] : this.tasks.splice(0).map((task) => this.omitGuardedRules(task));
      const probes = tasks.flatMap(({ caseIndex, groups, sampleCount }) =>
        groups.map((ruleIndexes) => ({ caseIndex, ruleIndexes, sampleCount })),
      );
      if (probes.length + checks.length === 0) return;
      const outcomes = yield { probes, checks, progress: this.measureProgress() };
      for (const [index, check] of checks.entries()) this.applyCheck(check, outcomes.checks[index] ?? []);
      const probeOutcomes = outcomes.probes.values();
      for (const task of tasks)
        this.applyProbes(
          task,
          task.groups.map(() => probeOutcomes.next().value ?? 'failed'),
        );
    }
  }

  private measureProgress(): number {
    let [doneCount, totalCount] = [0, 0];
    for (const { guardIndexes, caseCount, clearedCount } of this.results) {
      doneCount += guardIndexes.length > 0 ? caseCount : clearedCount;
      totalCount += caseCount;
    }
    return doneCount / totalCount;
  }

  private omitGuardedRules(task: ProbeTask): ProbeTask {
    const groups = task.groups.map((group) => group.filter((ruleIndex) => this.isOpen(ruleIndex)));
    // An omitted rule may explain the change.
    const retrySampleCount = groups.flat().length === task.groups.flat().length ? task.retrySampleCount : undefined;
    return { ...task, groups: groups.filter((group) => group.length > 0), retrySampleCount };
  }

  private applyCheck({ ruleIndex, caseIndexes }: RemovalCheck, outcomes: CheckOutcome[]): void {
    const result = this.getResult(ruleIndex);
    result.guardIndexes.push(...caseIndexes.filter((_, index) => outcomes[index] === 'blocked'));
    result.clearedCount += outcomes.filter((outcome) => outcome === 'passed').length;
  }

  private applyProbes(task: ProbeTask, outcomes: ProbeOutcome[]): void {
    const { caseIndex, groups, retrySampleCount } = task;
    // One sample can miss an intermittent change. If the retry finds none, the rules are redundant or it was noise.
    if (retrySampleCount && outcomes.every((outcome) => outcome === 'same')) {
      this.tasks.push({ caseIndex, groups, sampleCount: retrySampleCount, isIntermittent: true });
      return;
    }
    for (const [index, group] of groups.entries()) {
      const [outcome, ruleIndex] = [outcomes[index], group[0] as number];
      if (outcome === 'same') for (const each of group) this.getResult(each).clearedCount++;
      else if (outcome !== 'failed' && group.length > 1) this.bisectGroup(task, group, outcome === 'changed');
      else if (outcome === 'changed')
        this.suspects.set(ruleIndex, [...(this.suspects.get(ruleIndex) ?? []), caseIndex]);
    }
  }

  /** Probes both halves: a decision may depend on several rules, and a rejection may hide a change. */
  private bisectGroup({ caseIndex, isIntermittent }: ProbeTask, group: number[], isChanged: boolean): void {
    const { cases, scoreRelevance } = this.input;
    const ranked = group.toSorted((left, right) => scoreRelevance(right, caseIndex) - scoreRelevance(left, caseIndex));
    const middle = ranked.length >> 1;
    const { sampleCount, retrySampleCount } = BISECTION_SAMPLE_COUNTS[isIntermittent ? 'intermittent' : 'steady'];
    this.tasks.push({
      caseIndex,
      groups: [ranked.slice(0, middle), ranked.slice(middle)],
      sampleCount,
      retrySampleCount: isChanged && !cases[caseIndex]?.isRepeatable ? retrySampleCount : undefined,
      isIntermittent,
    });
  }
}

/**
 * Finds, for each rule, a decision that depends on it, by adaptive group testing. It does no I/O, and the same outcomes
 * always produce the same rounds. A rule is `guarded` only by a check of its removal alone, and `unguarded` only if
 * every case that has it gave a result.
 */
export function* searchGuards(input: SearchInput): SearchStep<RuleResult[]> {
  const search = new GuardSearch(input);
  yield* search.probeLikeliestCases();
  yield* search.probeAllCases();
  return search.results.map((result) => {
    if (result.guardIndexes.length > 0) return { ...result, status: 'guarded' };
    return { ...result, status: result.clearedCount === result.caseCount ? 'unguarded' : 'untested' };
  });
}
