import { formatCount } from '../util/text.ts';
import type { Change, ChangeGroup, Report } from './types.ts';

// The order in which the comment and the terminal present a large change: defects, then each cause by tier.

/** Up to this many changes are listed one by one, whatever their causes. */
const MAX_UNGROUPED_CHANGE_COUNT = 3;
const TIER_NOUNS: Record<Change['tier'], [singular: string, plural?: string]> = {
  actions: ['changed action'],
  lookups: ['moved lookup'],
  replies: ['moved reply', 'moved replies'],
  suite: ['drop across the suite'],
};
const AGENT_SUFFIX = / \(agent `[^`]*`\)$/;

export interface TierSection {
  /** What `accept` takes for these changes. */
  selector: string;
  /** Counts decisions: "3 changed actions". */
  title: string;
  changes: Change[];
}

export interface GroupSection extends Pick<ChangeGroup, 'id' | 'kind' | 'title'> {
  /** The group's changes that are no defects. */
  changes: Change[];
  tiers: TierSection[];
}

export interface ReportOutline {
  defects: Change[];
  groups: GroupSection[];
  /** The changes without samples, such as untested edits. */
  ungrouped: Change[];
}

export const needsAcceptance = ({ blocking, acceptable }: Change): boolean => blocking && acceptable;

function countDecisions(changes: Change[]): number {
  return changes.reduce((sum, { decisions }) => sum + Math.max(1, decisions.flatMap(({ ids }) => ids).length), 0);
}

function buildTierSections(groupId: string, changes: Change[]): TierSection[] {
  return Object.entries(TIER_NOUNS).flatMap(([tier, nouns]) => {
    const tierChanges = changes.filter((change) => change.tier === tier);
    if (tierChanges.length === 0) return [];
    const confirmedCount = countDecisions(tierChanges.filter(({ status }) => status === 'confirmed'));
    const otherCount = countDecisions(tierChanges) - confirmedCount;
    const title =
      confirmedCount === 0
        ? `${formatCount(otherCount, ...nouns)}, not confirmed`
        : formatCount(confirmedCount, ...nouns) + (otherCount > 0 ? `, and ${otherCount} not confirmed` : '');
    return { selector: `${groupId}:${tier}`, title, changes: tierChanges };
  });
}

/** Omits the agent's name from the titles if it is the same in all of them. */
function shortenTitles(changes: Change[]): Change[] {
  const suffixes = new Set(changes.flatMap(({ title }) => AGENT_SUFFIX.exec(title)?.[0] ?? []));
  return suffixes.size > 1
    ? changes
    : changes.map((change) => ({ ...change, title: change.title.replace(AGENT_SUFFIX, '') }));
}

/** Returns the outline of `report`, or undefined if it has too few changes, or no two with one cause. */
export function buildOutline({ changes: reportChanges, groups = [] }: Report): ReportOutline | undefined {
  if (reportChanges.length <= MAX_UNGROUPED_CHANGE_COUNT || groups.every((group) => group.changes.length < 2))
    return undefined;
  const changes = shortenTitles(reportChanges);
  const groupByChangeId = new Map(groups.flatMap((group) => group.changes.map((id) => [id, group])));
  const changesByGroup = Map.groupBy(
    changes.filter(({ defect }) => !defect),
    ({ id }) => groupByChangeId.get(id),
  );
  return {
    defects: changes.filter(({ defect }) => defect),
    groups: [...changesByGroup].flatMap(([group, members]) =>
      group ? { ...group, changes: members, tiers: buildTierSections(group.id, members) } : [],
    ),
    ungrouped: changesByGroup.get(undefined) ?? [],
  };
}

/** Returns the warning that accepting `changes` leaves decisions untested, if it does. */
export function describeUntestedDecisions(changes: Change[]): string[] {
  const count = changes.reduce((sum, { needsStandIn }) => sum + (needsStandIn?.decisions ?? 0), 0);
  return count > 0
    ? [`Once accepted, ${formatCount(count, 'decision')} after a new lookup would be untested without \`--stand-in\`.`]
    : [];
}
