import type { CostEstimate, ProjectedUsage } from '../commands/check/estimate-cost.ts';
import { formatUsd } from '../report/messages.ts';
import { formatTable } from '../util/terminal.ts';
import { formatCount, formatInteger } from '../util/text.ts';

export function formatUsageRow(
  name: string,
  { agentCalls, judgeCalls, inputTokens, outputTokens, usd, fitsBudget }: ProjectedUsage,
): string[] {
  const figures = [agentCalls, judgeCalls, inputTokens, outputTokens].map(formatInteger);
  return [name, ...figures, usd === null ? 'unknown' : formatUsd(usd), fitsBudget ? 'yes' : 'no'];
}

function formatProjection({ decisions, affected, baseUnknown, expected, high, budget }: CostEstimate): string[] {
  if (affected === 0) return ['No recorded decision is affected, so `check` would call no model.'];
  const notes = [
    `The budget is ${formatUsd(budget.usd)} and ${formatCount(budget.calls, 'call')}. A run that reaches it stops as undecided.`,
    expected.usd === null
      ? "A model's price is unknown, so the budget charges an assumed price for it (see docs/providers.md#cost). Set it under `prices` in the config."
      : "The cost is at the list price. The provider's prompt cache and samples kept from earlier runs lower it.",
    baseUnknown > 0 &&
      `Base is sampled first for ${formatCount(baseUnknown, 'request')}. \`replaygate calibrate --store\` on base saves that.`,
  ];
  return [
    `${formatInteger(affected)} of ${formatCount(decisions, 'decision')} affected. These are estimates; no model was called.`,
    '',
    formatTable([
      ['If the edit', 'Agent calls', 'Judge calls', 'Tokens in', 'Tokens out', 'Cost', 'Fits the budget'],
      formatUsageRow('is harmless', expected),
      formatUsageRow('changes much', high),
    ]),
    '',
    ...notes.filter((note) => note !== false),
  ];
}

/** Returns the lines of `check --dry-run`. */
export function formatEstimate(estimate: CostEstimate): string[] {
  const { untestedEdits } = estimate;
  if (untestedEdits.length === 0) return formatProjection(estimate);
  return [
    ...formatProjection(estimate),
    '',
    `No replay covers ${formatCount(untestedEdits.length, 'edit')} to the agent's source or config, so \`check\` would not pass:`,
    ...untestedEdits.map(({ title }) => `  ${title}`),
    'Run `replaygate check` to see how to test or accept each one.',
  ];
}

/** Returns the estimate as one line, for a run that is about to start. */
export function formatEstimateLine({ expected, high, budget }: CostEstimate): string {
  const [minCalls, maxCalls] = [expected, high].map(({ agentCalls, judgeCalls }) =>
    formatInteger(agentCalls + judgeCalls),
  );
  const cost = expected.usd === null ? formatUsd(null) : `${formatUsd(expected.usd)} to ${formatUsd(high.usd)}`;
  const warning = high.fitsBudget
    ? ''
    : ` It may stop at the budget of ${formatUsd(budget.usd)} and ${formatCount(budget.calls, 'call')}; another run continues from the cache.`;
  return `Estimate with an empty cache: ${minCalls} to ${maxCalls} calls, ${cost}.${warning}`;
}
