import { formatCount, formatInteger } from '../../util/text.ts';
import { formatSpending } from '../messages.ts';
import type { CoveredRule, PromptCoverage } from './schema.ts';

export const STATUS_SYMBOLS: Record<CoveredRule['status'], string> = { guarded: '✓', unguarded: '✗', untested: '?' };

export const STATUS_MEANINGS: Record<CoveredRule['status'], string> = {
  guarded: 'a check would block its removal',
  unguarded: 'no recorded decision depends on it alone',
  untested: 'the search did not finish',
};

export function formatCoverageHeadline({ counts, rules, decisions }: PromptCoverage): string {
  const untested = counts.untested > 0 ? `, ${formatInteger(counts.untested)} untested` : '';
  return `${formatInteger(counts.guarded)} of ${formatCount(rules.length, 'rule')} guarded by ${formatCount(decisions, 'decision')}${untested}`;
}

/** Returns how far a rule without a guard was tested. */
export function describeTestedRequests({ status, requests, unchanged }: CoveredRule): string {
  if (requests === 0) return 'No trace renders it';
  if (status === 'unguarded') return `Removing it changed none of ${formatCount(requests, 'request')}`;
  return `${formatInteger(unchanged)} of ${formatCount(requests, 'request')} tested`;
}

export function formatCoverageCost({ spent, seconds }: PromptCoverage): string {
  // Experiments share base's samples through the cache, so its hit count says little.
  return [...formatSpending({ ...spent, cached: 0 }), `${formatInteger(seconds)} s`].join(' · ');
}
