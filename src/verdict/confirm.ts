import type { Thresholds } from './blocking-rates.ts';
import { createDraw, requestDraws } from './screen.ts';
import { orderEvenly } from './spread-order.ts';
import {
  addPairs,
  createSuspect,
  FALLBACK_RATE_RATIO,
  getBatchSize,
  hasBlockingRates,
  type Suspect,
} from './suspect.ts';
import { PILOT_MIN_CHANGED_COUNT, PILOT_SAMPLE_SIZE, type TriageResult } from './triage.ts';
import type { Draw, DrawResults, GroupFinding } from './types.ts';

/**
 * Suspects with the same kind of difference. Fixed before this phase: regrouping later would invalidate the error bound.
 */
interface SuspectGroup {
  name: string;
  members: Suspect[];
  /** The group's weight in the run-wide mean. The weights sum to 1. */
  weight: number;
  /** The group's term in the run-wide mean of e-values. It starts at `weight`. */
  weightedEValue: number;
  /** The significance level of this phase. */
  alpha: number;
  isConfirmed: boolean;
  /** Nearly every member of the pilot sample changed, so the other members need no draws. */
  isUniformlyChanged: boolean;
}

/** The weight of individual suspects in the run-wide mean; the rest goes to the groups' products. */
const INDIVIDUAL_WEIGHT = 0.9;
/** Significant groups draw pairs for only this many members, until one of them has blocking rates. */
const LEADING_MEMBER_COUNT = 3;
/** The e-value at which sampling stops for a member of a confirmed group. */
const MEMBER_TARGET_E_VALUE = 9;
/** The fractions of the confirmation threshold at which an unconfirmed group is reported with each status. */
const UNSETTLED_FRACTION = 0.25;
const SUSPECTED_FRACTION = 0.02;

function groupSuspects(triagedCases: TriageResult[], alpha: number): SuspectGroup[] {
  const entriesByGroup = Map.groupBy(
    triagedCases,
    ({ assessment, entry }) => assessment.novelDecision.group ?? `case ${entry.caseIndex}`,
  );
  return Array.from(entriesByGroup, ([name, entries]) => {
    const weight =
      (INDIVIDUAL_WEIGHT * entries.length) / triagedCases.length + (1 - INDIVIDUAL_WEIGHT) / entriesByGroup.size;
    return {
      name,
      members: orderEvenly(entries.map(createSuspect)),
      weight,
      weightedEValue: weight,
      alpha,
      isConfirmed: false,
      isUniformlyChanged: false,
    };
  });
}

function updateWeightedEValue(group: SuspectGroup, suspectCount: number, groupCount: number): void {
  let sum = 0;
  let logProduct = 0;
  for (const member of group.members) {
    sum += member.eValue;
    logProduct += Math.log(member.eValue);
  }
  group.weightedEValue =
    (INDIVIDUAL_WEIGHT * sum) / suspectCount + ((1 - INDIVIDUAL_WEIGHT) * Math.exp(logProduct)) / groupCount;
}

/** Returns the amount by which the group's weighted e-value exceeds what it would need as the only group. */
const computeSurplus = (group: SuspectGroup) => group.weightedEValue - group.weight / group.alpha;

/**
 * Returns the total shortfall of the unconfirmed groups. A group whose surplus covers it is confirmed on its own
 * (Holm's method for e-values).
 */
const computeDeficit = (groups: SuspectGroup[]) =>
  groups.reduce((sum, group) => sum + (group.isConfirmed ? 0 : Math.max(0, -computeSurplus(group))), 0);

/**
 * Returns the weighted e-value that confirms `group`: enough to raise the mean of every set of groups that contains it
 * to 1 / `alpha`.
 */
const computeThreshold = (group: SuspectGroup, deficit: number) =>
  deficit + Math.min(group.weightedEValue, group.weight / group.alpha);

const selectLeadingMembers = (members: Suspect[]) =>
  members.toSorted((a, b) => b.rateRatio - a.rateRatio).slice(0, LEADING_MEMBER_COUNT);

/** Returns the members of `group` that need more pairs. */
function selectMembers(group: SuspectGroup, deficit: number): Suspect[] {
  const members = group.members.filter((member) => !member.stopReason);
  if (group.isConfirmed) {
    // A member without draws has an e-value of exactly 1.
    return members.filter((member) => member.eValue < (group.isUniformlyChanged ? 1 : MEMBER_TARGET_E_VALUE));
  }
  return computeSurplus(group) < deficit ? members : selectLeadingMembers(members);
}

/**
 * Returns the members of each group that draw pairs in the next round. Until the run is blocked, the significant groups
 * share one set of leading members: the first block lowers the rate ratio that the other groups need.
 */
function selectRound(groups: SuspectGroup[], deficit: number): [SuspectGroup, Suspect[]][] {
  const selections = groups.map((group): [SuspectGroup, Suspect[]] => [group, selectMembers(group, deficit)]);
  if (!groups.some(({ isConfirmed }) => isConfirmed)) {
    const significantSelections = selections.filter(([group]) => computeSurplus(group) >= deficit);
    const leadingMembers = selectLeadingMembers(significantSelections.flatMap(([, members]) => members));
    for (const selection of significantSelections)
      selection[1] = selection[1].filter((member) => leadingMembers.includes(member));
  }
  return selections.filter(([, members]) => members.length > 0);
}

const canBlock = (group: SuspectGroup, minRateRatio: number) =>
  group.members.some((member) => hasBlockingRates(member, minRateRatio));

/** Returns whether a member of a reported group is listed with it, rather than classified as noise. */
const isPlausibleChange = (member: Suspect) =>
  member.stopReason !== 'noise' && (member.stopReason !== 'exhausted' || member.eValue > 1);

/** After sampling: if the unconfirmed groups are significant only jointly, confirms the largest contributors. */
function confirmJointly(groups: SuspectGroup[], minRateRatio: number): void {
  const contributors = groups.filter(
    (group) => !group.isConfirmed && computeSurplus(group) > 0 && canBlock(group, minRateRatio),
  );
  let deficit = computeDeficit(groups);
  if (contributors.reduce((sum, group) => sum + computeSurplus(group), 0) < deficit) return;
  for (const group of contributors.sort((a, b) => computeSurplus(b) - computeSurplus(a))) {
    if (deficit <= 0) break;
    group.isConfirmed = true;
    deficit -= computeSurplus(group);
  }
}

function getGroupStatus(
  group: SuspectGroup,
  deficit: number,
  minRateRatio: number,
): GroupFinding['status'] | undefined {
  if (group.isConfirmed) return 'confirmed';
  const progress = group.weightedEValue / computeThreshold(group, deficit);
  if (
    (progress >= UNSETTLED_FRACTION && canBlock(group, minRateRatio)) ||
    group.members.some((member) => member.stopReason === 'failed')
  )
    return 'unsettled';
  return progress >= SUSPECTED_FRACTION && group.members.some(isPlausibleChange) ? 'suspected' : undefined;
}

function buildFindings(groups: SuspectGroup[], minRateRatio: number): GroupFinding[] {
  const deficit = computeDeficit(groups);
  return groups.flatMap((group): GroupFinding | never[] => {
    const status = getGroupStatus(group, deficit, minRateRatio);
    if (!status) return [];
    const changedMembers = group.members.filter(isPlausibleChange);
    if (changedMembers.length === 0) changedMembers.push(group.members.reduce((a, b) => (b.eValue > a.eValue ? b : a)));
    return {
      group: group.name,
      caseIndexes: changedMembers.map(({ entry }) => entry.caseIndex).sort((a, b) => a - b),
      status,
    };
  });
}

/** Yields one round: the next pairs for the selected members. Pair k has draw number k, so a rerun hits the cache. */
function* drawPairs(
  selections: [SuspectGroup, Suspect[]][],
  deficit: number,
  thresholds: Thresholds,
): Generator<Draw[], void, DrawResults> {
  const draws: Draw[] = [];
  const batches: [Suspect, number][] = [];
  for (const [group, members] of selections) {
    const targetEValue = group.isConfirmed
      ? MEMBER_TARGET_E_VALUE
      : (computeThreshold(group, deficit) * group.members.length) / group.weight;
    for (const member of members) {
      const { entry, base } = member;
      const pairCount = getBatchSize(member, targetEValue);
      batches.push([member, pairCount]);
      for (let drawIndex = base.draws; drawIndex < base.draws + pairCount; drawIndex++) {
        draws.push(createDraw(entry, 'base', 'confirm', drawIndex));
        draws.push(createDraw(entry, 'candidate', 'confirm', drawIndex));
      }
    }
  }
  const results = (yield* requestDraws(draws)).values();
  for (const [member, pairCount] of batches) addPairs(member, pairCount, () => results.next().value, thresholds);
}

/** Draws pairs for the cases that triage selected, until each is confirmed, classified as noise or at its pair limit. */
export function* confirmSuspects(
  triagedCases: TriageResult[],
  thresholds: Thresholds,
  alpha: number,
): Generator<Draw[], { suspects: Suspect[]; findings: GroupFinding[] }, DrawResults> {
  const groups = groupSuspects(triagedCases, alpha);
  let { minRateRatio } = thresholds;
  let deficit = computeDeficit(groups);
  let selections = groups.map((group): [SuspectGroup, Suspect[]] => [group, group.members.slice(0, PILOT_SAMPLE_SIZE)]);
  for (let isPilotRound = true; selections.length > 0; isPilotRound = false) {
    yield* drawPairs(selections, deficit, thresholds);
    for (const [group] of selections) {
      updateWeightedEValue(group, triagedCases.length, groups.length);
      if (isPilotRound)
        group.isUniformlyChanged =
          group.members.filter((member) => member.eValue > 1).length >= PILOT_MIN_CHANGED_COUNT;
    }
    deficit = computeDeficit(groups);
    const significantGroups = groups.filter((group) => !group.isConfirmed && computeSurplus(group) >= deficit);
    if (significantGroups.some((group) => canBlock(group, minRateRatio))) minRateRatio = FALLBACK_RATE_RATIO;
    for (const group of significantGroups) group.isConfirmed = canBlock(group, minRateRatio);
    selections = selectRound(groups, deficit);
  }
  confirmJointly(groups, minRateRatio);
  return { suspects: groups.flatMap((group) => group.members), findings: buildFindings(groups, minRateRatio) };
}
