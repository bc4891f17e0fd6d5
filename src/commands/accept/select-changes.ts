import { isBrokenInvariant } from '../../diff/defects/types.ts';
import { UserError } from '../../util/errors.ts';
import type { SavedChange, SavedReport } from './build-acceptance.ts';

const MIN_ID_PREFIX_LENGTH = 4;
const MAX_LISTED_IDS = 20;

type SelectableReport = Pick<SavedReport, 'changes' | 'groups'>;
type SavedGroup = NonNullable<SavedReport['groups']>[number];

export interface ChangeSelection {
  changes: SavedChange[];
  /** The defects that `all`, a tier or a group matched but does not cover. */
  skippedDefects: SavedChange[];
}

/** Whether `prefix` is a prefix of `id` that is long enough to select a change. */
export function matchesIdPrefix(id: string, prefix: string): boolean {
  return prefix.length >= MIN_ID_PREFIX_LENGTH && id.startsWith(prefix);
}

/** Returns the `tierAcceptances` of `groups` as changes without decisions, which is how they are stored. */
export function listTierAcceptances(groups: SavedGroup[] = []): SavedChange[] {
  return groups.flatMap(({ tierAcceptances = [] }) =>
    tierAcceptances.map((acceptance) => ({ ...acceptance, acceptable: true, decisions: [] })),
  );
}

function createSelectorError({ changes, groups = [] }: SelectableReport, selector: string, problem: string): UserError {
  const ids = [...groups.filter((group) => group.changes.length > 1), ...changes.filter(({ acceptable }) => acceptable)]
    .slice(0, MAX_LISTED_IDS)
    .map(({ id }) => id);
  const fix =
    ids.length > 0
      ? `Give an id prefix of at least ${MIN_ID_PREFIX_LENGTH} characters, a tier, GROUP:TIER or "all". The report has ${ids.join(', ')}.`
      : 'The report has nothing to accept.';
  return new UserError(selector, problem, fix);
}

/** Returns the changes and groups that `all`, `TIER`, `GROUP` or `GROUP:TIER` matches, or undefined for other text. */
function matchBulkSelector(
  report: SelectableReport,
  selector: string,
): { changes: SavedChange[]; groups: SavedGroup[]; tier?: string } | undefined {
  const { changes, groups = [] } = report;
  if (selector === 'all') return { changes, groups };
  if (changes.some(({ tier }) => tier === selector)) return { changes, groups, tier: selector };
  const [, prefix = '', tier] = /^([^:]*)(?::(.*))?$/s.exec(selector) ?? [];
  const [group, ...otherGroups] = groups.filter(({ id }) => matchesIdPrefix(id, prefix));
  if (!group) return undefined;
  if (otherGroups.length > 0) throw createSelectorError(report, selector, 'this names several groups');
  const memberIds = new Set(group.changes);
  return { changes: changes.filter(({ id }) => memberIds.has(id)), groups: [group], tier };
}

function selectById(report: SelectableReport, selector: string): SavedChange {
  const [change, ...others] = report.changes.filter(({ id }) => matchesIdPrefix(id, selector));
  if (!change) throw createSelectorError(report, selector, 'this names no change');
  if (others.length > 0) throw createSelectorError(report, selector, 'this names several changes');
  if (change.acceptable) return change;
  throw new UserError(selector, 'this change cannot be accepted', 'The provider rejects the request: fix the config.');
}

function applySelector(report: SelectableReport, selector: string): ChangeSelection {
  const bulk = matchBulkSelector(report, selector);
  if (!bulk) return { changes: [selectById(report, selector)], skippedDefects: [] };
  const isMatch = ({ acceptable, tier }: SavedChange): boolean => acceptable && tier === (bulk.tier ?? tier);
  const matches = bulk.changes.filter(isMatch);
  if (matches.length === 0) {
    const tiers = [...new Set(bulk.changes.filter(({ acceptable }) => acceptable).map(({ tier }) => tier))];
    const hint = tiers.length > 0 ? ` (tiers with changes: ${tiers.join(', ')})` : '';
    throw createSelectorError(report, selector, `this names no change${hint}`);
  }
  const { covered = [], skipped = [] } = Object.groupBy(matches, ({ defect }) =>
    !defect || (selector === 'all' && !isBrokenInvariant({ defect })) ? 'covered' : 'skipped',
  );
  return { changes: [...covered, ...listTierAcceptances(bulk.groups).filter(isMatch)], skippedDefects: skipped };
}

/**
 * Returns the changes that `selectors` accept. A selector is a change's id prefix, a tier, a group's id prefix with an
 * optional `:TIER`, or `all`. Only `all` and its own id cover a defect, and only its own id a broken invariant. Throws a
 * `UserError` for a selector that is ambiguous or matches nothing acceptable, and if only skipped defects match.
 */
export function selectChanges(report: SelectableReport, selectors: string[]): ChangeSelection {
  const selections = selectors.map((selector) => applySelector(report, selector.toLowerCase()));
  const changesById = new Map(selections.flatMap(({ changes }) => changes).map((change) => [change.id, change]));
  const skippedDefects = [...new Set(selections.flatMap((selection) => selection.skippedDefects))].filter(
    ({ id }) => !changesById.has(id),
  );
  if (skippedDefects.length === 0 || report.changes.some(({ id }) => changesById.has(id)))
    return { changes: [...changesById.values()], skippedDefects };
  const ids = skippedDefects.slice(0, MAX_LISTED_IDS).map(({ id }) => id);
  throw new UserError(
    selectors.join(' '),
    `this does not cover ${skippedDefects.every(isBrokenInvariant) ? 'a broken invariant' : 'a defect'}, and matches no other change`,
    `If it is intended, accept it by its id: ${ids.join(' ')}.`,
  );
}
