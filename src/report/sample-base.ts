import { formatCount } from '../util/text.ts';
import { formatSpending } from './messages.ts';
import type { Report } from './types.ts';

/** Returns the one-line summary of a run that filled the cache with base's samples. */
export function formatSampleBase({ requests, spent }: { requests: number; spent: Report['spent'] }): string {
  return [`Sampled base for ${formatCount(requests, 'request')}`, ...formatSpending(spent)].join(' · ');
}
