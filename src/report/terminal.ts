import { styleText } from 'node:util';
import { diffWordsWithSpace } from 'diff';
import { formatTable } from '../util/terminal.ts';
import { formatCount, sanitizeLogText, truncateText } from '../util/text.ts';
import { formatDecisionPair } from './examples.ts';
import { formatImpactLegend, formatImpactRows } from './impact.ts';
import { formatInputChangeLines, formatInputChangeTitle } from './input-changes.ts';
import * as messages from './messages.ts';
import {
  buildOutline,
  describeUntestedDecisions,
  type GroupSection,
  needsAcceptance,
  type ReportOutline,
} from './outline.ts';
import type { Change, ChangedDecision, InputChange, Report } from './types.ts';

type TextStyle = Parameters<typeof styleText>[0];

export interface TerminalStyler {
  /** Returns untrusted `text`, sanitized, in one style. */
  applyStyle(format: TextStyle, text: string): string;
  /** Returns untrusted `text`, sanitized, with the spans between backticks highlighted. */
  highlightCode(text: string): string;
}

export function createTerminalStyler(shouldUseColor: boolean): TerminalStyler {
  const applyStyle = (format: TextStyle, text: string): string =>
    shouldUseColor ? styleText(format, sanitizeLogText(text), { validateStream: false }) : sanitizeLogText(text);
  const highlightCode = (text: string): string =>
    shouldUseColor
      ? text
          .split('`')
          .map((part, index) => (index % 2 ? applyStyle('cyan', part) : sanitizeLogText(part)))
          .join('')
      : sanitizeLogText(text);
  return { applyStyle, highlightCode };
}

const MAX_CHANGES = 20;
const MAX_EXAMPLES = 2;

/** Returns a `-` and a `+` line. The words that differ are highlighted if more than half of the text is shared. */
function formatTextDiff(before: string, after: string, { applyStyle }: TerminalStyler): string[] {
  const parts = diffWordsWithSpace(before, after, { maxEditLength: 200 }) ?? [];
  const sharedLength = parts.reduce((sum, part) => sum + (part.added || part.removed ? 0 : part.value.length), 0);
  const formatSide = (sign: string, text: string, color: 'red' | 'green', partKind: 'removed' | 'added'): string => {
    const pieces = parts.filter((part) => part[partKind] || !(part.added || part.removed));
    const line =
      sharedLength * 2 > text.length
        ? pieces.map((part) => applyStyle(part[partKind] ? [color, 'inverse'] : color, part.value)).join('')
        : applyStyle(color, text);
    // Parts that were sanitized separately may join into a workflow command.
    return `${applyStyle(color, sign)} ${line.replace(/#(?=#\[)/g, '#\u200b').replace(/\n+/g, `\n${sign} `)}`;
  };
  return [formatSide('-', before, 'red', 'removed'), formatSide('+', after, 'green', 'added')];
}

function formatExample({ ids, said, ...decision }: ChangedDecision, styler: TerminalStyler): string[] {
  const [beforeText = '(see the expectation)', afterText] = formatDecisionPair(decision, 600);
  return [
    styler.applyStyle(
      'dim',
      `Decision ${ids[0]}${said ? `  User: ${truncateText(said.replace(/\s+/g, ' '), 160)}` : ''}`,
    ),
    ...(afterText ? formatTextDiff(beforeText, afterText, styler) : []),
  ];
}

function indentLines(lines: string[]): string {
  return lines.join('\n').replace(/^/gm, '    ');
}

function formatChange(change: Change, baseName: string, styler: TerminalStyler): string {
  const { applyStyle, highlightCode } = styler;
  const facts = [
    messages.formatChangeStatus(change),
    change.defect && `defect: ${change.defect.kind.replace('-', ' ')}`,
    `tier: ${change.tier}`,
    change.traces > 0 && formatCount(change.traces, 'trace'),
    messages.describeCounts(change, baseName),
  ];
  const lines = [
    applyStyle('dim', facts.filter(Boolean).join(' · ')),
    ...change.decisions.slice(0, MAX_EXAMPLES).flatMap((decision) => formatExample(decision, styler)),
    ...messages.listChangeRemarks(change).map(highlightCode),
    ...(change.output ? [applyStyle('dim', change.output)] : []),
    ...(change.rule ? [messages.RULE_SUGGESTION, applyStyle('cyan', change.rule)] : []),
  ];
  return `${applyStyle(['bold', change.blocking ? 'red' : 'yellow'], change.id)}  ${highlightCode(change.title)}\n${indentLines(lines)}`;
}

function formatOmission(omittedCount: number, noun: string): string[] {
  return omittedCount > 0 ? [`…and ${formatCount(omittedCount, `more ${noun}`)}: see --html or --json.`] : [];
}

function formatChanges(changes: Change[], noun: string, baseName: string, styler: TerminalStyler): string[] {
  return [
    ...changes.slice(0, MAX_CHANGES).map((change) => formatChange(change, baseName, styler)),
    ...formatOmission(changes.length - MAX_CHANGES, noun),
  ];
}

/** Returns a line for each change, by tier, and an example of the most severe one. */
function formatGroup({ id, title, changes, tiers }: GroupSection, baseName: string, styler: TerminalStyler): string {
  const { applyStyle, highlightCode } = styler;
  const formatLines = (change: Change): string[] => {
    const [baseRate, candidateRate] = messages.formatChangeRates(change);
    const facts = `${messages.formatChangeStatus(change)} · ${formatCount(change.traces, 'trace')} · ${baseName} ${baseRate}, this PR ${candidateRate}`;
    const example = change === changes[0] && change.decisions[0];
    return [
      `  ${applyStyle(change.blocking ? 'red' : 'yellow', change.id)}  ${highlightCode(change.title)}  ${applyStyle('dim', facts)}`,
      ...(example ? [indentLines(formatExample(example, styler))] : []),
    ];
  };
  const lines = tiers.flatMap((tier) => [
    `${applyStyle('bold', tier.title)} (${tier.selector})`,
    ...tier.changes.slice(0, MAX_CHANGES).flatMap(formatLines),
    ...formatOmission(tier.changes.length - MAX_CHANGES, 'change'),
  ]);
  const warnings = describeUntestedDecisions(changes.filter(needsAcceptance)).map(highlightCode);
  return `${applyStyle('bold', id)}  ${highlightCode(title)}\n${indentLines([...lines, ...warnings])}`;
}

function formatOutline(
  { defects, ungrouped, groups }: ReportOutline,
  baseName: string,
  styler: TerminalStyler,
): string[] {
  return [
    ...formatChanges(defects, 'defect', baseName, styler),
    ...formatChanges(ungrouped, 'change', baseName, styler),
    ...groups.slice(0, MAX_CHANGES).map((group) => formatGroup(group, baseName, styler)),
    ...formatOmission(groups.length - MAX_CHANGES, 'cause'),
  ];
}

function formatInputChanges(changes: InputChange[], { applyStyle, highlightCode }: TerminalStyler): string {
  const lines = formatInputChangeLines(changes).map((line) =>
    applyStyle(line.startsWith('@') ? 'dim' : line.startsWith('-') ? 'red' : 'green', line),
  );
  return `${highlightCode(formatInputChangeTitle(changes))}:\n${indentLines(lines)}`;
}

export function renderTerminal(report: Report, shouldUseColor: boolean): string {
  const styler = createTerminalStyler(shouldUseColor);
  const { applyStyle, highlightCode } = styler;
  const { changes, style, inputChanges, impact, base } = report;
  const outline = buildOutline(report);
  const retryableChange = changes.find(({ blocking, decisions }) => blocking && decisions.length > 0);
  const blocks = [
    `${messages.VERDICT_ICONS[report.verdict]} ${highlightCode(messages.formatHeadline(report))}`,
    impact &&
      `${sanitizeLogText(formatTable(formatImpactRows(report, impact).map((row) => row.map((cell) => cell.replaceAll('`', '')))))}\n${applyStyle('dim', formatImpactLegend(impact))}`,
    ...(outline ? formatOutline(outline, base.name, styler) : formatChanges(changes, 'change', base.name, styler)),
    inputChanges && formatInputChanges(inputChanges, styler),
    style &&
      `${messages.formatStyleShift(style)}:\n${indentLines(style.pairs.slice(0, MAX_EXAMPLES).flatMap(({ before, after }) => formatTextDiff(truncateText(before, 400), truncateText(after, 400), styler)))}`,
    messages.listNotes(report).map(highlightCode).join('\n'),
    messages
      .formatTotals(report)
      .map((line) => applyStyle('dim', line))
      .join('\n'),
    [
      messages.formatAdvice(report, messages.formatCliAcceptHint),
      ...messages.listOtherProblems(report),
      ...(retryableChange
        ? [`While you edit, retry one change with \`replaygate check --only ${retryableChange.id}\`.`]
        : []),
    ]
      .map(highlightCode)
      .join('\n'),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
