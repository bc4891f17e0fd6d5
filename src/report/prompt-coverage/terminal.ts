import { formatCode } from '../../diff/differences.ts';
import { truncateText } from '../../util/text.ts';
import { createTerminalStyler } from '../terminal.ts';
import * as messages from './messages.ts';
import type { CoveredRule, PromptCoverage } from './schema.ts';

const STATUS_COLORS = { guarded: 'green', unguarded: 'red', untested: 'yellow' } as const;
const MAX_TEXT_LENGTH = 80;
const MAX_LISTED_ID_COUNT = 3;

function listEvidence(rule: CoveredRule): string[] {
  const { status, requests, unchanged, guards } = rule;
  if (guards.length === 0)
    return requests === 0 || (status === 'untested' && unchanged > 0) ? [messages.describeTestedRequests(rule)] : [];
  return Array.from(
    Map.groupBy(guards, ({ title }) => title),
    ([title, members]) => {
      const ids = members.flatMap((guard) => guard.ids);
      const more = ids.length > MAX_LISTED_ID_COUNT ? ` and ${ids.length - MAX_LISTED_ID_COUNT} more` : '';
      return `${ids.slice(0, MAX_LISTED_ID_COUNT).join(', ')}${more}: ${title}`;
    },
  );
}

/** Returns the rules by status, each guarded one with the decisions that change without it. */
export function renderCoverageTerminal(coverage: PromptCoverage, shouldUseColor: boolean): string {
  const { applyStyle, highlightCode } = createTerminalStyler(shouldUseColor);
  const hasSeveralAgents = new Set(coverage.rules.map(({ agent }) => agent)).size > 1;
  const formatRule = (rule: CoveredRule): string[] => {
    const location = `${hasSeveralAgents ? `[${rule.agent}] ` : ''}${rule.file}:${rule.line}`;
    const text = truncateText(rule.tool ? `${formatCode(rule.tool)}: ${rule.text}` : rule.text, MAX_TEXT_LENGTH);
    return [
      `  ${applyStyle('dim', location)}  ${highlightCode(text)}`,
      ...listEvidence(rule).map((line) => `      ${highlightCode(line)}`),
    ];
  };
  const sections = (['guarded', 'unguarded', 'untested'] as const).map((status) => {
    const rules = coverage.rules.filter((rule) => rule.status === status);
    const title = `${messages.STATUS_SYMBOLS[status]} ${rules.length} ${status}: ${messages.STATUS_MEANINGS[status]}`;
    return rules.length > 0 ? [applyStyle(STATUS_COLORS[status], title), ...rules.flatMap(formatRule)] : [];
  });
  const { stored, notes } = coverage;
  const storage = stored ? [`Commit ${stored}, so that a PR which edits an unguarded rule is told so.`] : [];
  return [
    [applyStyle('bold', messages.formatCoverageHeadline(coverage))],
    ...sections,
    [...[...notes, ...storage].map(highlightCode), applyStyle('dim', messages.formatCoverageCost(coverage))],
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join('\n')}\n`)
    .join('\n');
}
