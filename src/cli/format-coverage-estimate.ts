import { formatUsd } from '../report/messages.ts';
import type { CoverageEstimate } from '../report/prompt-coverage/schema.ts';
import { formatTable } from '../util/terminal.ts';
import { formatCount } from '../util/text.ts';
import { formatUsageRow } from './format-estimate.ts';

/** Returns the lines of `suite coverage --prompt --dry-run`. */
export function formatCoverageEstimate({ rules, decisions, expected, high, budget }: CoverageEstimate): string[] {
  return [
    `${formatCount(rules, 'rule')} to test on ${formatCount(decisions, 'decision')}. These are estimates; no model was called.`,
    '',
    formatTable([
      ['If the model', 'Agent calls', 'Judge calls', 'Tokens in', 'Tokens out', 'Cost', 'Fits the budget'],
      formatUsageRow('repeats itself', expected),
      formatUsageRow('varies much', high),
    ]),
    '',
    `The budget is ${formatUsd(budget.usd)} and ${formatCount(budget.calls, 'call')}. A run that reaches it leaves rules untested, and the next one resumes from the cache.`,
  ];
}
