import type { DefectCounts } from '../diff/defects/types.ts';
import { formatCodeList } from '../diff/differences.ts';
import { formatCount, formatInteger } from '../util/text.ts';
import { formatUsd } from './messages.ts';
import type { ArmImpact, Impact, Report } from './types.ts';

// The table that sets arms side by side, for a model swap in `check` and for the whole suite in `compare`.

export const IMPACT_COLUMNS = [
  'Defects',
  'Changed actions',
  'Moved lookups',
  'Moved replies',
  'Samples that differ',
  '1,000 calls',
  'Latency',
];

function formatLatency(ms: number | null): string {
  if (ms === null) return '–';
  return ms < 1000 ? `${formatInteger(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** Returns one arm's cells under `IMPACT_COLUMNS`. Base has no `changed`. */
export function formatImpactCells(
  { samples, usdPerCall, msPerCall }: ArmImpact,
  defects: DefectCounts | undefined,
  changed?: Impact['changed'],
): string[] {
  const price = usdPerCall === null ? 'unknown' : formatUsd(usdPerCall * 1000);
  return [
    defects?.samples ? `${formatInteger(defects.any)} of ${formatInteger(defects.samples)}` : '–',
    ...(['actions', 'lookups', 'replies'] as const).map((tier) => (changed ? formatInteger(changed[tier]) : '–')),
    samples.draws > 0 ? `${Math.round((100 * samples.changed) / samples.draws)}%${changed ? '' : ' (noise)'}` : '–',
    samples.draws > 0 ? price : '–',
    formatLatency(msPerCall),
  ];
}

export function formatImpactLegend({ decisions }: Impact): string {
  return `Changed, moved: confirmed among ${formatCount(decisions, 'decision')}, apart from defects. Other columns: one sample per request, list price, median latency.`;
}

export function describeModels({ base }: Report, impact: Impact): string {
  return `${formatCodeList(impact.base.models)} on ${base.name}, ${formatCodeList(impact.candidate.models)} in this PR`;
}

/** Returns the header and a row for each arm. */
export function formatImpactRows({ base, defects }: Report, impact: Impact): string[][] {
  return [
    ['Model', ...IMPACT_COLUMNS],
    [`${base.name}: ${formatCodeList(impact.base.models)}`, ...formatImpactCells(impact.base, defects?.base)],
    [
      `This PR: ${formatCodeList(impact.candidate.models)}`,
      ...formatImpactCells(impact.candidate, defects?.candidate, impact.changed),
    ],
  ];
}
