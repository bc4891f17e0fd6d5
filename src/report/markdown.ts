import { markdownTable } from 'markdown-table';
import { formatCount, truncateText } from '../util/text.ts';
import { describeModels, formatImpactLegend, formatImpactRows } from './impact.ts';
import { formatInputChangeLines, formatInputChangeTitle } from './input-changes.ts';
import { formatChangeDetails, formatChangeTable } from './markdown/changes.ts';
import {
  escapeMarkdownInline,
  escapeTableCell,
  formatBulletList,
  formatCodeBlock,
  formatDiffLines,
  formatDisclosure,
} from './markdown/elements.ts';
import { formatOutline, SECTION_LIMITS } from './markdown/sections.ts';
import * as messages from './messages.ts';
import { buildOutline } from './outline.ts';
import type { Report, StyleShift } from './types.ts';

export interface MarkdownOptions {
  accept?: messages.AcceptHint;
  /** The URL of the full report. It comes from the caller and is not escaped. */
  reportUrl?: string;
  /** The maximum length in characters. The default leaves room under GitHub's 65,536 for a marker and a few lines more. */
  limit?: number;
}

// Escaping at most doubles a text, so with the caps on rows and list items all but the details fits in the default limit.
const MAX_ROWS = 25;
const MAX_EXPANDED_ITEMS = 3;

function formatStyleSection(style: StyleShift): string {
  const pairs = style.pairs.map(({ before, after }) =>
    formatCodeBlock(
      'diff',
      `${formatDiffLines('-', truncateText(before, 500))}\n${formatDiffLines('+', truncateText(after, 500))}`,
    ),
  );
  return formatDisclosure(messages.formatStyleShift(style), pairs);
}

function formatImpactTable(report: Report): string[] {
  const { impact } = report;
  if (!impact) return [];
  // A model's name would wrap in its cell, so the names precede the table.
  const labels = ['', escapeTableCell(report.base.name), 'This&nbsp;PR'];
  const rows = formatImpactRows(report, impact).map((row, index) =>
    row.map(escapeTableCell).with(0, labels[index] ?? ''),
  );
  return [
    `**Model:** ${escapeMarkdownInline(describeModels(report, impact))}`,
    markdownTable(rows, { align: rows[0]?.map((_, index) => (index === 0 ? 'l' : 'r')), alignDelimiters: false }),
    `<sub>${formatImpactLegend(impact)}</sub>`,
  ];
}

/** Collapses a long list of acceptances or shifts, so that it does not bury the other notes. */
function formatNotes(report: Report): string[] {
  const selectCollapsed = <Item>(items: Item[]): Item[] => (items.length > MAX_EXPANDED_ITEMS ? items : []);
  const accepted = selectCollapsed(report.accepted).map(({ id, title }) => `\`${id}\` ${title}`);
  const shifts = selectCollapsed(report.notes.filter(messages.isShiftNote));
  const formatCollapsed = (summary: string, lines: string[]): string[] =>
    lines.length > 0 ? [formatDisclosure(summary, formatBulletList(lines, MAX_ROWS))] : [];
  const notes = messages.listNotes(accepted.length > 0 ? { ...report, accepted: [] } : report);
  return [
    ...formatCollapsed(`Accepted in this PR: ${formatCount(accepted.length, 'change')}`, accepted),
    ...formatCollapsed('Possible shifts, not blocking', shifts),
    ...formatBulletList(notes.filter((note) => !shifts.includes(note))),
  ];
}

/** Returns the blocks after the changes. */
function formatTail(report: Report): string[] {
  const { style, inputChanges } = report;
  const footer = messages.formatTotals(report).map((line) => escapeMarkdownInline(line));
  return [
    ...(inputChanges
      ? [
          formatDisclosure(formatInputChangeTitle(inputChanges), [
            formatCodeBlock('diff', formatInputChangeLines(inputChanges).join('\n')),
          ]),
        ]
      : []),
    ...(style ? [formatStyleSection(style)] : []),
    ...formatNotes(report),
    ...(footer.length > 0 ? [`<sub>${footer.join('<br>')}</sub>`] : []),
  ];
}

/** Returns one table of the changes, and the details of as many as fit in `maxLength`. */
function formatChangeList({ changes, base }: Report, maxLength: number, reportLink: string): string[] {
  const blocks = formatChangeTable(changes.slice(0, MAX_ROWS), base.name);
  let remainingLength = maxLength - blocks.join('\n\n').length - 200;
  let detailedCount = 0;
  for (const change of changes.slice(0, MAX_ROWS)) {
    const details = formatChangeDetails(change, detailedCount === 0 && change.blocking);
    remainingLength -= details.join('').length + 2;
    if (remainingLength < 0) break;
    blocks.push(...details);
    detailedCount++;
  }
  const omittedCount = changes.length - detailedCount;
  if (omittedCount > 0)
    blocks.push(`The details of ${formatCount(omittedCount, 'more change')} are in the ${reportLink}.`);
  return blocks;
}

const joinBlocks = (blocks: string[]): string => `${blocks.join('\n\n')}\n`;

/** Returns the PR comment: the verdict, the advice, then the changes, most severe first. */
export function renderMarkdown(
  report: Report,
  { accept: formatAcceptHint = messages.formatCliAcceptHint, reportUrl, limit = 60_000 }: MarkdownOptions = {},
): string {
  const head = [
    `### ${messages.VERDICT_ICONS[report.verdict]} ${escapeMarkdownInline(messages.formatHeadline(report), 300)}`,
    escapeMarkdownInline(messages.formatAdvice(report, formatAcceptHint), 1000) +
      (reportUrl ? ` [Full report](${reportUrl})` : ''),
    ...formatBulletList(messages.listOtherProblems(report)),
    ...formatImpactTable(report),
  ];
  const tail = formatTail(report);
  const reportLink = reportUrl ? `[full report](${reportUrl})` : 'full report';
  const outline = buildOutline(report);
  if (!outline) {
    const maxLength = limit - joinBlocks([...head, ...tail]).length;
    return joinBlocks([...head, ...formatChangeList(report, maxLength, reportLink), ...tail]);
  }
  let markdown = '';
  for (const limits of SECTION_LIMITS) {
    const sections = formatOutline(outline, { limits, baseName: report.base.name, formatAcceptHint, reportLink });
    markdown = joinBlocks([...head, ...sections, ...(limits.hasNotes ? tail : tail.slice(-1))]);
    if (markdown.length <= limit) break;
  }
  return markdown;
}
