import type { Defect } from '../diff/defects/types.ts';
import { formatChangeTitle, formatCodeList } from '../diff/differences.ts';
import { isLookupOrScratch } from '../diff/lookup-route.ts';
import type { DefectMember, ReplayFinding } from '../replay/replay-result.ts';
import { computeChangeId } from '../report/suite-findings.ts';
import type { Change, ChangedDecision } from '../report/types.ts';
import { findLargestGap } from '../verdict/e-value.ts';
import {
  buildChangedDecision,
  type ChangedCase,
  countSamples,
  findLookupsWithoutResponse,
} from './changed-decisions.ts';

function buildDefectDecision(member: DefectMember): ChangedDecision {
  const { replacedResult, defects } = member;
  return {
    ...buildChangedDecision(member as ChangedCase & DefectMember),
    // Only a decision that would otherwise block needs an override. Another change may store its own for this decision.
    hold: replacedResult && buildChangedDecision(replacedResult as ChangedCase).hold,
    defectRules: defects.map(({ rule }) => rule),
  };
}

/** Returns the change for a finding of `mergeDefectFindings`. A defect blocks in any tier. */
export function buildDefectChange(
  { status, members }: ReplayFinding<DefectMember>,
  isBaseRetired: boolean,
  pairKey: string,
): Change {
  const getLead = ({ verdict }: DefectMember): number => findLargestGap(verdict).lead;
  const sortedMembers = members.toSorted((left, right) => getLead(right) - getLead(left));
  const decisions = sortedMembers.map(buildDefectDecision);
  const defects = sortedMembers.flatMap((member) => member.defects);
  const { kind, tool, rule, title, detail } = defects[0] as Defect;
  const paths = defects.flatMap(({ path }) => path ?? []);
  const { policy } = (sortedMembers[0] as DefectMember).replayCase;
  const tier = isLookupOrScratch({ name: tool, arguments: '' }, policy) ? 'lookups' : 'actions';
  const evidence = decisions.map(({ ids, after, defectRules }) => [ids, after, defectRules]);
  return {
    id: computeChangeId(pairKey, kind, tool, JSON.stringify(evidence)),
    title: formatChangeTitle(
      [{ title: paths.length > 0 ? `${title}: ${formatCodeList(paths)}` : title }],
      members.map(({ replayCase }) => replayCase.arms.candidate.name),
    ),
    tier,
    status,
    blocking: status !== 'suspected',
    acceptable: true,
    defect: { kind, tool, rule, detail },
    ...countSamples(members, decisions, isBaseRetired),
    needsStandIn: findLookupsWithoutResponse(
      members.flatMap(({ replacedResult }) => replacedResult ?? []) as ChangedCase[],
    ),
    decisions,
  };
}
