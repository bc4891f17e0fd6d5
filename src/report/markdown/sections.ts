import { markdownTable } from 'markdown-table';
import { formatCount, formatInteger } from '../../util/text.ts';
import { formatCause } from '../causes.ts';
import * as messages from '../messages.ts';
import { type GroupSection, needsAcceptance, type ReportOutline } from '../outline.ts';
import type { Change } from '../types.ts';
import { formatChangeDetails, formatChangeTable, formatTitleCell } from './changes.ts';
import { escapeMarkdownInline, escapeTableCell, formatDisclosure } from './elements.ts';

/** `rows` and `examples` apply to each table. */
type SectionLimits = Record<'defects' | 'groups' | 'rows' | 'examples', number> & { hasNotes: boolean };

/** Tried in order until the comment fits. Examples are dropped first, then other changes and notes, and defects last. */
export const SECTION_LIMITS: SectionLimits[] = [
  { defects: 200, groups: 20, rows: 50, examples: 25, hasNotes: true },
  { defects: 200, groups: 20, rows: 25, examples: 5, hasNotes: true },
  { defects: 200, groups: 10, rows: 25, examples: 1, hasNotes: true },
  { defects: 200, groups: 10, rows: 10, examples: 0, hasNotes: true },
  { defects: 200, groups: 5, rows: 0, examples: 0, hasNotes: true },
  ...[200, 100, 50, 25, 10, 5].map((defects) => ({ defects, groups: 3, rows: 0, examples: 0, hasNotes: false })),
];
/** Further rows of an expanded table are collapsed. */
const MAX_VISIBLE_ROWS = 10;

interface SectionContext {
  limits: SectionLimits;
  baseName: string;
  formatAcceptHint: messages.AcceptHint;
  /** "full report", as a link if it has a URL. */
  reportLink: string;
}

function formatOmission(omittedCount: number, noun: string, { reportLink }: SectionContext): string[] {
  return omittedCount > 0 ? [`See the ${reportLink} for ${formatCount(omittedCount, `more ${noun}`)}.`] : [];
}

function formatTable(changes: Change[], heading: string, { baseName }: SectionContext): string[] {
  if (changes.length === 0) return [];
  // A group's heading names its cause. Defects are listed apart from their groups.
  const formatDefectCause = ({ defect, cause }: Change): string => (defect && cause ? formatCause(cause) : '–');
  const hasCauseColumn = new Set(changes.map(formatDefectCause)).size > 1;
  const rows = changes.map((change) => [
    formatTitleCell(change),
    formatInteger(change.traces),
    ...messages.formatChangeRates(change),
    ...(hasCauseColumn ? [escapeTableCell(formatDefectCause(change))] : []),
    escapeTableCell(`\`${change.id}\``),
  ]);
  const header = [
    heading,
    'Traces',
    escapeTableCell(baseName),
    'This&nbsp;PR',
    ...(hasCauseColumn ? ['Cause'] : []),
    'Id',
  ];
  return [markdownTable([header, ...rows], { align: ['l', 'r', 'r', 'r', 'l'], alignDelimiters: false })];
}

/** Returns the table of the first `maxRows` of `changes`, and their collapsed examples. */
function formatChanges(changes: Change[], heading: string, maxRows: number, context: SectionContext): string[] {
  const rows = changes.slice(0, maxRows);
  const collapsedRows = rows.slice(MAX_VISIBLE_ROWS);
  const examples = rows.slice(0, context.limits.examples).flatMap((change) => formatChangeDetails(change, false, true));
  return [
    ...formatTable(rows.slice(0, MAX_VISIBLE_ROWS), heading, context),
    ...(collapsedRows.length > 0
      ? [formatDisclosure(`${collapsedRows.length} more`, formatTable(collapsedRows, heading, context))]
      : []),
    ...formatOmission(changes.length - rows.length, changes[0]?.defect ? 'defect' : 'change', context),
    ...(examples.length > 0 ? [formatDisclosure(`Examples of these ${heading.toLowerCase()}s`, examples)] : []),
  ];
}

/** Expands the group's most severe tier, and collapses the others. */
function formatGroup({ id, title, changes, tiers }: GroupSection, context: SectionContext): string[] {
  const { limits, formatAcceptHint } = context;
  return [
    `#### ${escapeMarkdownInline(title, 300)}`,
    ...tiers.map((tier, index) =>
      formatDisclosure(
        tier.title + (tiers.length > 1 ? ` · \`${tier.selector}\`` : ''),
        formatChanges(tier.changes, 'Change', limits.rows, context),
        index === 0,
      ),
    ),
    ...(changes.some(needsAcceptance)
      ? [escapeMarkdownInline(messages.formatGroupAdvice(id, changes, formatAcceptHint))]
      : []),
  ];
}

/** Returns the blocks of a large change: its defects, the changes that have no samples, then each group. */
export function formatOutline({ defects, groups, ungrouped }: ReportOutline, context: SectionContext): string[] {
  const { limits, baseName } = context;
  const ungroupedRows = ungrouped.slice(0, limits.rows);
  return [
    ...formatChanges(defects, 'Defect', limits.defects, context),
    ...formatChangeTable(ungroupedRows, baseName),
    ...ungroupedRows.slice(0, limits.examples).flatMap((change) => formatChangeDetails(change, false)),
    ...formatOmission(ungrouped.length - ungroupedRows.length, 'change', context),
    ...groups.slice(0, limits.groups).flatMap((group) => formatGroup(group, context)),
    ...formatOmission(groups.length - limits.groups, 'cause', context),
    `<sub>${escapeMarkdownInline(`Under ${baseName} and this PR: how many fresh samples show the change, out of all drawn.`)}</sub>`,
  ];
}
