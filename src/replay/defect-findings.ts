import { type Defect, getDefectKey } from '../diff/defects/types.ts';
import type { ArmTally, DefectFinding, DefectTally } from '../verdict/types.ts';
import type { CaseResult, DefectMember, ReplayFinding } from './replay-result.ts';
import type { ComparedSample } from './replay-session.ts';

/** One defect in one case, with the pairs that tested it. */
interface DefectOccurrence {
  result: CaseResult;
  status: DefectFinding['status'];
  tally: DefectTally;
  /** The index of the screen sample to show: the one that the case's other findings show, if it has the defect. */
  screenIndex: number;
  defect: Defect;
}

function listOccurrences({ key, status, tallies }: DefectFinding, results: CaseResult[]): DefectOccurrence[] {
  return tallies.map((tally) => {
    const result = results[tally.caseIndex] as CaseResult;
    const defects = result.screenDefects.map((each) => each.find((defect) => getDefectKey(defect) === key));
    const shownIndex = result.screenSamples.indexOf(result.candidate as ComparedSample);
    const screenIndex = defects[shownIndex] ? shownIndex : defects.findIndex(Boolean);
    return { result, status, tally, screenIndex, defect: defects[screenIndex] as Defect };
  });
}

/** Defects with one title differ only in their argument, and are reported together. */
function getGroupName({ status, defect }: DefectOccurrence): string {
  return JSON.stringify([status, defect.title]);
}

const toArmTally = (draws: number, misses: number): ArmTally => ({ draws, misses, novel: misses });
const getLead = ({ tally }: DefectOccurrence): number => tally.candidateCount - tally.baseCount;

/** `occurrences` are in one case. The one with the strongest evidence supplies the sample and the counts. */
function buildMember(occurrences: DefectOccurrence[], replacedResults: Set<CaseResult>): DefectMember {
  const sorted = occurrences.toSorted((left, right) => getLead(right) - getLead(left));
  const { result, tally, screenIndex, status } = sorted[0] as DefectOccurrence;
  const candidate = result.screenSamples[screenIndex];
  const isReplacement = status === 'confirmed' && replacedResults.has(result) && candidate === result.candidate;
  return {
    ...result,
    candidate,
    verdict: {
      ...result.verdict,
      base: toArmTally(tally.pairCount, tally.baseCount),
      candidate: toArmTally(tally.pairCount, tally.candidateCount),
    },
    defects: sorted.map(({ defect }) => defect),
    replacedResult: isReplacement ? result : undefined,
  };
}

/**
 * Returns the findings for `defectFindings`, followed by `otherFindings`. Where a finding's sample has a confirmed defect,
 * its case moves to that defect's finding, so that one fault is reported once. Marks the defects' cases in `results` as changed.
 */
export function mergeDefectFindings(
  defectFindings: DefectFinding[],
  otherFindings: ReplayFinding[],
  results: CaseResult[],
): ReplayFinding[] {
  const reportedResults = new Set(otherFindings.flatMap(({ members }) => members));
  const occurrences = defectFindings
    .flatMap((finding) => listOccurrences(finding, results))
    .filter(({ status, result }) => status !== 'suspected' || !reportedResults.has(result));
  for (const { result } of occurrences) result.verdict = { ...result.verdict, state: 'changed' };
  const findings = Array.from(Map.groupBy(occurrences, getGroupName), ([group, groupOccurrences]) => ({
    group,
    status: groupOccurrences[0]?.status as DefectFinding['status'],
    members: Array.from(Map.groupBy(groupOccurrences, ({ result }) => result).values(), (caseOccurrences) =>
      buildMember(caseOccurrences, reportedResults),
    ),
  }));
  const replacedResults = new Set(findings.flatMap(({ members }) => members.map((member) => member.replacedResult)));
  const remainingFindings = otherFindings
    .map((finding) => ({ ...finding, members: finding.members.filter((member) => !replacedResults.has(member)) }))
    .filter(({ members }) => members.length > 0);
  return [...findings, ...remainingFindings];
}
