import { describeCause, formatCause } from '../causes.ts';
import * as messages from '../messages.ts';
import { buildOutline, type GroupSection, needsAcceptance } from '../outline.ts';
import type { Change, Report } from '../types.ts';
import type { ChangeGroupView, ChangeView, ReportView } from './view.ts';

/** `group` is the group that `change` is listed under. */
function buildChangeView(change: Change, accept: messages.AcceptHint, group?: GroupSection): ChangeView {
  const { id, title, tier, traces, base, candidate, rule, output, blocking, status, cause, causedBy, inputCause } =
    change;
  return {
    id,
    title,
    tier,
    traces,
    base,
    candidate,
    rule,
    output,
    defect: change.defect?.detail,
    tone: !blocking ? 'plain' : status === 'confirmed' ? 'bad' : 'open',
    statusText: messages.formatChangeStatus(change),
    cause: cause && `${cause.weak ? 'Possible cause' : 'Cause'}: ${formatCause(cause)}`,
    causeSentences: describeCause({ causedBy, inputCause }),
    group: group?.id,
    remarks: messages.listChangeRemarks(change),
    accept: needsAcceptance(change) ? `If this is intended, ${accept(id)}.` : undefined,
    isFixOnly: blocking && !change.acceptable,
    decisions: change.decisions.flatMap(({ ids }) => ids),
  };
}

function buildGroupView({ id, title, changes, tiers }: GroupSection, accept: messages.AcceptHint): ChangeGroupView {
  const formatAdvice = (selector: string, members: Change[]): string | undefined =>
    members.some(needsAcceptance) ? messages.formatGroupAdvice(selector, members, accept) : undefined;
  return {
    id,
    title,
    accept: formatAdvice(id, changes),
    tiers: tiers.map((tier) => ({
      title: tier.title,
      accept: tiers.length > 1 ? formatAdvice(tier.selector, tier.changes) : undefined,
      changes: tier.changes.map((change) => change.id),
    })),
  };
}

/** Returns the changes and their groups, in the order of the comment: defects, changes without samples, each cause. */
export function buildChangeViews(report: Report, accept: messages.AcceptHint): Pick<ReportView, 'changes' | 'groups'> {
  const outline = buildOutline(report);
  const ungrouped = outline ? [...outline.defects, ...outline.ungrouped] : report.changes;
  const groups = outline?.groups ?? [];
  return {
    changes: [
      ...ungrouped.map((change) => buildChangeView(change, accept)),
      ...groups.flatMap((group) =>
        group.tiers.flatMap(({ changes }) => changes.map((change) => buildChangeView(change, accept, group))),
      ),
    ],
    groups: groups.map((group) => buildGroupView(group, accept)),
  };
}
