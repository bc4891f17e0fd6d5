import { markdownTable } from 'markdown-table';
import { formatCount, formatInteger, truncateText } from '../../util/text.ts';
import { formatCause } from '../causes.ts';
import { formatDecisionPair } from '../examples.ts';
import * as messages from '../messages.ts';
import type { Change, ChangedDecision } from '../types.ts';
import {
  escapeMarkdownInline,
  escapeTableCell,
  formatCodeBlock,
  formatDiffLines,
  formatDisclosure,
} from './elements.ts';

const MAX_EXAMPLES = 3;

/** The verb in the headers of the sample counts, and what it counts. A defect's count is not one of differences. */
const COUNT_LABELS = {
  changes: { verb: 'Differs', meaning: 'were not the expected decision' },
  defects: { verb: 'Occurs', meaning: 'showed the defect or change' },
};

function formatExample({ said, ...decision }: ChangedDecision): string {
  const [beforeText, afterText] = formatDecisionPair(decision, 500);
  const lines = [
    said && formatDiffLines(' ', `User: ${truncateText(said.trim(), 300)}`),
    beforeText && formatDiffLines('-', beforeText),
    afterText && formatDiffLines('+', afterText),
  ];
  return formatCodeBlock('diff', lines.filter(Boolean).join('\n'));
}

/** Returns the examples and remarks of `change` in a disclosure, or under a bold title if `isNested` in one. */
export function formatChangeDetails(change: Change, isFirst: boolean, isNested = false): string[] {
  const { id, title, decisions, rule, output } = change;
  const examples = decisions.slice(0, isFirst || isNested ? 1 : MAX_EXAMPLES);
  const collapsedExamples = isFirst ? decisions.slice(1, MAX_EXAMPLES + 1) : [];
  const formatCaptionedExample = (decision: ChangedDecision): string =>
    `${formatExample(decision)}\n<sub>${escapeMarkdownInline(`Decision \`${decision.ids[0]}\` · \`-\` expected, \`+\` this PR`)}</sub>`;
  const remarks = messages.listChangeRemarks(change).map((remark) => escapeMarkdownInline(remark));
  const blocks = [
    ...examples.map(formatCaptionedExample),
    ...remarks,
    ...(output ? [formatCodeBlock('text', truncateText(output, 2000))] : []),
    ...(rule ? [messages.RULE_SUGGESTION, formatCodeBlock('yaml', truncateText(rule, 1000))] : []),
    ...(collapsedExamples.length > 0
      ? [
          formatDisclosure(
            `More examples (${formatCount(decisions.length, 'decision')} in total)`,
            collapsedExamples.map(formatCaptionedExample),
          ),
        ]
      : []),
  ];
  if (blocks.length === 0) return [];
  if (isNested) return [`**${escapeMarkdownInline(`${id}: ${title}`, 300)}**`, ...blocks];
  return [
    formatDisclosure(`${isFirst ? (examples.length > 0 ? 'Example' : 'Details') : id}: ${title}`, blocks, isFirst),
  ];
}

/** Returns the title of `change` as a table cell, with its status unless it is a regression. */
export function formatTitleCell(change: Change): string {
  const isRegression = change.blocking && change.status === 'confirmed';
  return escapeTableCell(change.title) + (isRegression ? '' : ` *(${messages.formatChangeStatus(change)})*`);
}

/** Returns a table with a row for each of `rows`, and its legend. */
export function formatChangeTable(rows: Change[], baseName: string): string[] {
  if (rows.length === 0) return [];
  const formatNovel = (change: Change, arm: 'base' | 'candidate'): string =>
    change[arm] && messages.isSeparatedByNovelCount(change) ? messages.formatNovelRatio(change[arm]) : '–';
  const { verb, meaning } = COUNT_LABELS[rows.some(({ defect }) => defect) ? 'defects' : 'changes'];
  const columns: [string, 'l' | 'r', (change: Change) => string][] = [
    ['Change', 'l', (change) => (change.defect ? '**Defect:** ' : '') + formatTitleCell(change)],
    ['Traces', 'r', ({ traces }) => (traces > 0 ? formatInteger(traces) : '–')],
    [`${verb} on ${escapeTableCell(baseName)}`, 'r', (change) => messages.formatRatio(change.base)],
    [`${verb} in this PR`, 'r', (change) => messages.formatRatio(change.candidate)],
    [`New decision on ${escapeTableCell(baseName)}`, 'r', (change) => formatNovel(change, 'base')],
    ['New decision in this PR', 'r', (change) => formatNovel(change, 'candidate')],
    [
      'Cause',
      'l',
      ({ cause, causedBy }) =>
        cause
          ? escapeTableCell(`${cause.weak ? 'possibly ' : ''}${formatCause(cause)}`)
          : causedBy === 'model'
            ? 'the model'
            : '–',
    ],
    ['Id', 'l', ({ id }) => escapeTableCell(`\`${id}\``)],
  ];
  const usedColumns = columns.filter(([, , text]) => rows.some((change) => text(change) !== '–'));
  const body = [
    usedColumns.map(([name]) => name),
    ...rows.map((change) => usedColumns.map(([, , text]) => text(change))),
  ];
  const table = markdownTable(body, { align: usedColumns.map(([, align]) => align), alignDelimiters: false });
  const legend = `<sub>${verb}: how many fresh samples from the model ${meaning}, out of all drawn.</sub>`;
  return rows.some(({ candidate }) => candidate) ? [table, legend] : [table];
}
