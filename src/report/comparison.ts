import type * as z from 'zod';
import { formatCode } from '../diff/differences.ts';
import type { Decision } from '../trace/types.ts';
import { formatTable } from '../util/terminal.ts';
import { formatCount, formatInteger } from '../util/text.ts';
import { formatCallCost } from './calibration.ts';
import { formatDecision } from './examples.ts';
import { formatImpactCells, formatImpactLegend, IMPACT_COLUMNS } from './impact.ts';
import { UNANSWERED_CALL_NOTE } from './messages.ts';
import type { comparisonSchema } from './schema.ts';
import { createTerminalStyler } from './terminal.ts';

export type Comparison = z.infer<typeof comparisonSchema>;
export type RankedCandidate = Comparison['candidates'][number];
export type CandidateResult = Omit<RankedCandidate, 'rank' | 'fix'>;
export type CandidateAttempt = Omit<CandidateResult['results'][number], 'id' | 'hasExpectation' | 'isHealthy'>;
export type CompletedTurn = CandidateAttempt['turn'];

/** The share of samples that must meet an expectation for it to count as fixed. */
const MIN_FIXED_SHARE = 0.8;
const MAX_LISTED_BREAKS = 10;
const FIXES_ORDER = ['yes', 'partly', 'no'];

function summarizeFix({ results }: CandidateResult): RankedCandidate['fix'] {
  const expected = results.filter(({ hasExpectation }) => hasExpectation);
  if (expected.length === 0) return undefined;
  const sumField = (key: 'met' | 'samples'): number => expected.reduce((sum, result) => sum + result[key], 0);
  const isFixed = expected.every(({ met, samples, inconclusive }) => !inconclusive && met >= MIN_FIXED_SHARE * samples);
  return {
    fixes: isFixed ? 'yes' : sumField('met') > 0 ? 'partly' : 'no',
    met: sumField('met'),
    samples: sumField('samples'),
  };
}

const sumTraces = (breaks: { traces: number }[]): number => breaks.reduce((sum, { traces }) => sum + traces, 0);

/** Returns the candidate whose run has the most samples of base, which stand for the control in the whole suite. */
export function findBaseMeasurement(candidates: CandidateResult[]): CandidateResult | undefined {
  const countSamples = ({ impact }: CandidateResult): number => impact?.base.samples.draws ?? 0;
  return candidates.filter(countSamples).sort((left, right) => countSamples(right) - countSamples(left))[0];
}

/** Returns the candidate's sort key, which is compared lexicographically. Lower is better. */
function buildSortKey({
  problems,
  results,
  fix,
  breaks = [],
  impact,
  isControl,
  usdPerCall,
  msPerCall,
}: Omit<RankedCandidate, 'rank'>): number[] {
  return [
    Math.min(1, problems.length),
    fix ? FIXES_ORDER.indexOf(fix.fixes) : 0,
    sumTraces(breaks.filter(({ defect }) => defect)),
    impact?.changed.actions ?? 0,
    impact ? impact.changed.lookups + impact.changed.replies : 0,
    sumTraces(breaks),
    fix ? -fix.met / fix.samples : 0,
    // A changed decision of a healthy run counts against a candidate, even if the gate leaves it unconfirmed.
    results.filter(({ isHealthy, title }) => isHealthy && title).length,
    // On a tie with a proposed fix, the control ranks first.
    Number(fix !== undefined && !isControl),
    usdPerCall ?? Number.MAX_VALUE,
    msPerCall ?? Number.MAX_VALUE,
  ];
}

export function rankCandidates(candidates: CandidateResult[]): RankedCandidate[] {
  return candidates
    .map((candidate) => ({ ...candidate, fix: summarizeFix(candidate) }))
    .sort((left, right) => {
      const rightKey = buildSortKey(right);
      return buildSortKey(left).reduce((order, value, index) => order || value - (rightKey[index] ?? 0), 0);
    })
    .map((candidate, index) => ({ rank: index + 1, ...candidate }));
}

function formatUncompared(decisionCount = 0): string {
  return decisionCount > 0 ? ` (${formatInteger(decisionCount)} not compared)` : '';
}

function formatBreaksCell(
  { breaks, problems, isControl, uncompared }: RankedCandidate,
  { otherDecisions }: Comparison,
): string {
  if (isControl) return '–';
  const confirmed = breaks?.filter(({ status }) => status === 'confirmed') ?? [];
  if (confirmed.length > 0) return formatCount(confirmed.length, 'regression');
  if (!breaks || otherDecisions === 0) return 'not tested';
  return breaks.length + problems.length > 0 ? 'undecided' : `nothing${formatUncompared(uncompared)}`;
}

function formatRankingTable(comparison: Comparison): string {
  const { decisions, candidates } = comparison;
  const noExpectationCount = decisions.filter(({ expectation }) => !expectation).length;
  const requireAllSampled = (formatCell: (row: RankedCandidate) => string) => (row: RankedCandidate) =>
    row.results.length < decisions.length ? 'not sampled' : formatCell(row);
  const columns: [string, boolean, (row: RankedCandidate) => string][] = [
    ['#', true, ({ rank }) => String(rank)],
    ['Candidate', true, ({ name }) => name],
    [
      'Fixes it',
      noExpectationCount < decisions.length,
      requireAllSampled(({ fix }) => `${fix?.fixes} (${fix?.met}/${fix?.samples})`),
    ],
    [
      'Differs in',
      noExpectationCount > 0,
      requireAllSampled(
        ({ results }) =>
          `${results.filter(({ title }) => title).length} of ${formatCount(noExpectationCount, 'decision')}${formatUncompared(results.filter(({ title, uncompared }) => uncompared && !title).length)}`,
      ),
    ],
    ['Breaks', true, (row) => formatBreaksCell(row, comparison)],
    ['Cost a call', true, ({ usdPerCall }) => (usdPerCall === null ? 'unknown' : `$${usdPerCall.toFixed(4)}`)],
    ['Latency', true, ({ msPerCall }) => (msPerCall === null ? '–' : `${formatInteger(msPerCall)} ms`)],
  ];
  const usedColumns = columns.filter(([, isUsed]) => isUsed);
  return formatTable([
    usedColumns.map(([name]) => name),
    ...candidates.map((row) => usedColumns.map(([, , formatCell]) => formatCell(row))),
  ]);
}

/** Returns the ranking on the whole suite, and its legend. */
function formatSuiteTable({ candidates }: Comparison): string {
  const measured = findBaseMeasurement(candidates);
  const formatCells = ({ isControl, impact, defects, problems }: RankedCandidate): string[] => {
    if (isControl)
      return measured?.impact ? formatImpactCells(measured.impact.base, measured.defects?.base) : ['not sampled'];
    if (problems.length > 0) return ['incomplete'];
    return impact ? formatImpactCells(impact.candidate, defects?.candidate, impact.changed) : ['same requests'];
  };
  const rows = candidates.map((row) => [row.rank, row.name, ...formatCells(row)]);
  const table = formatTable([['#', 'Candidate', ...IMPACT_COLUMNS], ...rows]);
  return measured?.impact ? `${table}\n${formatImpactLegend(measured.impact)}` : table;
}

/** Lists a candidate's defects and changed actions. The table has the counts of the other tiers. */
function formatSuiteBreaks({ name, breaks = [], uncompared = 0 }: RankedCandidate): string {
  const listed = breaks.filter(({ defect, tier }) => defect || tier === 'actions' || tier === 'suite');
  const lines = [
    ...listed
      .slice(0, MAX_LISTED_BREAKS)
      .map(
        ({ title, defect, status, traces }) =>
          `${defect ? 'Defect: ' : ''}${title}, in ${formatCount(traces, 'trace')}${status === 'confirmed' ? '' : ' (not confirmed)'}`,
      ),
    ...(listed.length > MAX_LISTED_BREAKS
      ? [`…and ${formatInteger(listed.length - MAX_LISTED_BREAKS)} more: see --json.`]
      : []),
    ...(uncompared > 0 ? [`No judge compared the free text of ${formatCount(uncompared, 'decision')}.`] : []),
  ];
  return lines.length > 0 ? [name, ...lines].join('\n  ') : '';
}

const TURN_END_NOTES: Record<CompletedTurn['end'], string[]> = {
  reply: [],
  unanswered: [`(${UNANSWERED_CALL_NOTE})`],
  'too-long': ['(The turn goes on.)'],
};

const formatStep = (step: Decision): string => formatDecision(step, 800).replace(/\s+/g, ' ');

function formatTurns(
  { id, expectation, recorded }: Comparison['decisions'][number],
  candidates: RankedCandidate[],
): string[] {
  const rows = candidates.flatMap(({ name, results }) =>
    results.filter((result) => result.id === id).map((result) => ({ name, ...result })),
  );
  const shown = rows.filter(({ title }) => expectation || title);
  if (shown.length === 0) return [];
  const lines = shown.flatMap(({ name, met, samples, title, turn, inconclusive }) => [
    `  ${name}: ${expectation ? `meets it in ${met}/${samples}${inconclusive ? ', as far as the turn could be replayed' : ''}` : `${title} (as expected in ${met}/${samples})`}`,
    ...[...turn.steps.map(formatStep), ...TURN_END_NOTES[turn.end]].map((line) => `      ${line}`),
  ]);
  const heading = `At ${formatCode(id)}${expectation ? `, expected: it ${expectation}` : ''}`;
  return [[heading, '  recorded:', `      ${formatStep(recorded)}`, ...lines].join('\n')];
}

export function listComparisonProblems({ candidates }: Comparison): string[] {
  return candidates.flatMap(({ name, problems }) => problems.map((problem) => `${name}: ${problem}`));
}

function formatChosenDecisions(comparison: Comparison): string[] {
  const { decisions, candidates } = comparison;
  const runNoun = decisions.every(({ expectation }) => expectation) ? 'other run' : 'run';
  const breaks = candidates.flatMap(({ name, breaks = [] }) =>
    breaks.map(
      ({ title, status, traces }) =>
        `${name} ${status === 'confirmed' ? 'breaks' : 'may break'} ${formatCount(traces, runNoun)}: ${title}`,
    ),
  );
  return [
    formatRankingTable(comparison),
    listComparisonProblems(comparison).join('\n'),
    breaks.join('\n'),
    ...decisions.flatMap((decision) => formatTurns(decision, candidates)),
    decisions.some(({ expectation }) => expectation)
      ? ''
      : 'To rank by whether a failure is fixed, say what should have happened with `replaygate suite expect`.',
  ];
}

export function renderComparison(comparison: Comparison, shouldUseColor: boolean): string {
  const { highlightCode, applyStyle } = createTerminalStyler(shouldUseColor);
  const { decisions, candidates, spent, seconds } = comparison;
  const blocks =
    decisions.length > 0
      ? formatChosenDecisions(comparison)
      : [
          formatSuiteTable(comparison),
          listComparisonProblems(comparison).join('\n'),
          ...candidates.map(formatSuiteBreaks),
        ];
  const totals = applyStyle(
    'dim',
    `${formatCallCost(spent)} · ${formatInteger(spent.cached)} from the cache · ${formatInteger(seconds)} s`,
  );
  return `${[...blocks.filter(Boolean).map(highlightCode), totals].join('\n\n')}\n`;
}
