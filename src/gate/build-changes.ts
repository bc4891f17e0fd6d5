import type { ArgumentRule, Settings } from '../config/settings.ts';
import { type Difference, formatChangeTitle, type SuggestedRule } from '../diff/differences.ts';
import {
  type CaseResult,
  isDefectFinding,
  REJECTED_DIFFERENCE,
  type ReplayFinding,
  type ReplayResult,
} from '../replay/replay-result.ts';
import { buildSuiteChange, computeChangeId, type SuiteFinding } from '../report/suite-findings.ts';
import type { Change } from '../report/types.ts';
import { formatCount } from '../util/text.ts';
import { findLargestGap } from '../verdict/e-value.ts';
import type { SweepFinding } from '../verdict/types.ts';
import {
  buildChangedDecision,
  type ChangedCase,
  countSamples,
  findLookupsWithoutResponse,
} from './changed-decisions.ts';
import { buildDefectChange } from './defect-changes.ts';

/** Returns the YAML of one rule that covers all `suggestions`, if they are for one tool and of one kind. */
function formatSuggestedRule(suggestions: (SuggestedRule | undefined)[]): string | undefined {
  const [first] = suggestions;
  if (!first || suggestions.some((each) => each?.tool !== first.tool || 'optional' in each !== 'optional' in first))
    return undefined;
  const formatKey = (name: string): string => (/^[\w.-]+$/.test(name) ? name : JSON.stringify(name));
  const header = `rules:\n  ${formatKey(first.tool)}:\n`;
  if ('optional' in first) return `${header}    optional: true`;
  const rules = new Map<string, ArgumentRule>();
  for (const [path, rule] of suggestions.flatMap((each) => (each && 'arguments' in each ? each.arguments : []))) {
    const existing = rules.get(path) ?? rule;
    if (typeof existing === 'object' && typeof rule === 'object')
      rules.set(path, existing.tolerance > rule.tolerance ? existing : rule);
    else if (existing === rule) rules.set(path, rule);
    else return undefined;
  }
  const lines = [...rules].map(
    ([path, rule]) => `      ${formatKey(path)}: ${typeof rule === 'object' ? `{tolerance: ${rule.tolerance}}` : rule}`,
  );
  return `${header}    arguments:\n${lines.join('\n')}`;
}

function buildChange(finding: ReplayFinding, isBaseRetired: boolean, settings: Settings, pairKey: string): Change {
  const { group, status } = finding;
  const members = finding.members as (ChangedCase & { candidate: { difference: Difference } })[];
  // The decision with the strongest evidence comes first: reports show it as the example.
  const getLead = ({ verdict }: CaseResult): number => findLargestGap(verdict).lead;
  const sortedMembers = members.toSorted((left, right) => getLead(right) - getLead(left));
  const decisions = sortedMembers.map(buildChangedDecision);
  const differences = members.map(({ candidate }) => candidate.difference);
  const first = differences[0] as Difference;
  const tier = differences.some((each) => each.tier === 'actions') ? 'actions' : first.tier;
  const isRejected = group === REJECTED_DIFFERENCE.group;
  return {
    // The id covers the sampled decisions, so that an acceptance applies to nothing else.
    id: computeChangeId(pairKey, group, JSON.stringify(decisions.map(({ ids, after }) => [ids, after]))),
    title: formatChangeTitle(
      sortedMembers.map(({ candidate }) => candidate.difference),
      members.map(({ replayCase }) => replayCase.arms.candidate.name),
    ),
    tier,
    status,
    blocking: status !== 'suspected' && (isRejected || settings['block-on'].includes(tier)),
    acceptable: !isRejected,
    detail: members[0]?.rejectionMessage,
    ...countSamples(members, decisions, isBaseRetired),
    rule: formatSuggestedRule(differences.map((difference) => difference.suggestedRule)),
    needsStandIn: findLookupsWithoutResponse(members),
    decisions,
  };
}

function describeSweep(sweep: SweepFinding, { cases, isBaseRetired }: ReplayResult): SuiteFinding {
  return {
    kind: 'suite-wide-drop',
    status: 'confirmed',
    title: 'Makes the expected decision less often, across the suite',
    detail: `No single decision changed reliably, but over ${formatCount(sweep.decisionCount, 'decision')}, this PR differs from the expected decision more often than chance explains.`,
    traces: new Set(cases.map(({ replayCase }) => replayCase.recordedCalls[0].trace)).size,
    base: isBaseRetired ? undefined : { changed: sweep.baseMissCount, draws: sweep.decisionCount },
    candidate: { changed: sweep.candidateMissCount, draws: sweep.decisionCount },
  };
}

/** Returns one change for each finding, in order, then one for the sweep. `pairKey` identifies base and candidate. */
export function buildChanges(replay: ReplayResult, settings: Settings, pairKey: string): Change[] {
  const changes = replay.findings.map((finding) =>
    isDefectFinding(finding)
      ? buildDefectChange(finding, replay.isBaseRetired, pairKey)
      : buildChange(finding, replay.isBaseRetired, settings, pairKey),
  );
  return replay.sweep ? [...changes, buildSuiteChange(describeSweep(replay.sweep, replay), pairKey)] : changes;
}
