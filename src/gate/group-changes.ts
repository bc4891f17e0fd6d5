import { sortChanges } from '../report/finalize-report.ts';
import { groupChanges, type ModelCause } from '../report/groups.ts';
import { computeChangeId, resolveUnusedId } from '../report/suite-findings.ts';
import type { Change, ChangeGroup } from '../report/types.ts';
import { formatCount } from '../util/text.ts';
import type { GatedSuiteHandle } from './load-suite.ts';

/** The tiers that a model swap's report gives as counts. A changed action is always read, so it is never among them. */
const COUNTED_TIERS = ['lookups', 'replies'] as const;

/**
 * Returns the sorted changes and their groups. After a model swap, each fresh set of samples confirms a few more moved
 * lookups and replies, so accepting only those shown would block again. A group's `tierAcceptances` cover the others.
 */
export function buildGroupedChanges(
  changes: Change[],
  modelCause: ModelCause | undefined,
  { accepted, mergedIds }: Pick<GatedSuiteHandle, 'accepted' | 'mergedIds'>,
): { changes: Change[]; groups?: ChangeGroup[]; notes: string[] } {
  const listTierAcceptances = ({ id, kind, title }: ChangeGroup): ChangeGroup['tierAcceptances'] =>
    modelCause && (kind === 'model' || kind === 'unknown')
      ? COUNTED_TIERS.map((tier) => ({
          id: resolveUnusedId(computeChangeId('tier', id, tier, modelCause.requestsKey), mergedIds),
          tier,
          title: `${title}: other ${tier} that move`,
        }))
      : undefined;
  const acceptedIds = new Set(accepted.map(({ id }) => id));
  const acceptedTiersByChangeId = new Map(
    groupChanges(changes, modelCause).flatMap((group) => {
      const tiers = listTierAcceptances(group)?.flatMap(({ id, tier }) => (acceptedIds.has(id) ? tier : [])) ?? [];
      return group.changes.map((id): [string, string[]] => [id, tiers]);
    }),
  );
  const isCovered = ({ id, tier, blocking, defect }: Change): boolean => {
    const acceptedTiers = acceptedTiersByChangeId.get(id) ?? [];
    // The only suite-level change in a group is the drop across the suite, which those moves add up to.
    const requiredTiers = tier === 'suite' ? COUNTED_TIERS : [tier];
    return blocking && !defect && requiredTiers.every((each) => acceptedTiers.includes(each));
  };
  const coveredCount = changes.filter(isCovered).length;
  const sortedChanges = sortChanges(
    changes.map((change) => (isCovered(change) ? { ...change, blocking: false } : change)),
  );
  const groups = groupChanges(sortedChanges, modelCause).map((group) => ({
    ...group,
    tierAcceptances: listTierAcceptances(group),
  }));
  const note = `Not blocking, because this PR accepts what the model swap moves in that tier: ${formatCount(coveredCount, 'change')}.`;
  return {
    changes: sortedChanges,
    groups: groups.length > 0 ? groups : undefined,
    notes: coveredCount > 0 ? [note] : [],
  };
}
