import { markdownTable } from 'markdown-table';
import type * as z from 'zod';
import { formatCode, formatCodeList } from '../diff/differences.ts';
import { formatTable } from '../util/terminal.ts';
import { formatCount, formatInteger } from '../util/text.ts';
import { escapeMarkdownInline, escapeTableCell } from './markdown/elements.ts';
import { formatUsd } from './messages.ts';
import type { calibrationSchema } from './schema.ts';
import { createTerminalStyler } from './terminal.ts';

export type Calibration = z.infer<typeof calibrationSchema>;
export type CalibrationResult = NonNullable<Calibration['measured']>;
export type UnsteadyDecision = CalibrationResult['flaky'][number];
export type CallCost = CalibrationResult['harmlessPr'];

/** A sentence with names between backticks, or a table whose first row is its header. */
type CalibrationBlock = string | string[][];

const MAX_TABLE_ROWS = 20;

export function formatCallCost({ agentCalls, judgeCalls, usd }: CallCost): string {
  const judge = judgeCalls > 0 ? [formatCount(judgeCalls, 'judge call')] : [];
  return [formatCount(agentCalls, 'agent call'), ...judge, formatUsd(usd)].join(' · ');
}

const formatPercent = (share: number): string => `${Math.floor(share * 100 + 1e-9)}%`;

/** Returns `share` rounded to 5%, since the simulation's input rates are no more precise than that. */
function formatProbability(share: number): string {
  if (share >= 0.95) return 'over 95%';
  return share < 0.05 ? 'under 5%' : `about ${Math.round(share * 20) * 5}%`;
}

export function formatCalibrationHeadline({ verdict, measured }: Calibration): string {
  if (verdict === 'undecided' || !measured) return '⚠️ Could not calibrate';
  const { counts, minProtected } = measured;
  const share = `${formatInteger(counts.protected)} of ${formatCount(counts.decisions, 'decision')} protected (${formatPercent(counts.protected / counts.decisions)})`;
  return verdict === 'protected'
    ? `✅ ${share}`
    : `⚠️ Only ${share}, under the ${formatPercent(minProtected)} that \`min-protected\` asks for`;
}

function listAdvice({ counts, references, minProtected }: CalibrationResult): string[] {
  const gainedCount = counts.protectedOnceStored - counts.protected;
  const storeAdvice = references.stored
    ? `Stored base's references for ${formatCount(references.traces, 'trace')}. Commit them.`
    : `Run \`replaygate calibrate --store\` and commit the result: ${gainedCount > 0 ? `it protects ${formatCount(gainedCount, 'more decision')}, and ` : ''}pull requests then need not sample base first.`;
  return [
    ...(references.traces > 0 ? [storeAdvice] : references.stored ? ["Base's references are up to date."] : []),
    ...(counts.uncompared > 0
      ? [
          `Not compared, and so not protected: ${formatCount(counts.uncompared, 'decision')} whose free text varies. The config says \`judge: false\`.`,
        ]
      : []),
    ...(counts.protectedOnceStored + counts.unsampled + counts.uncompared < minProtected * counts.decisions
      ? ['Too many decisions vary. Settle them in the prompt or with `rules`, or swap their traces for steadier ones.']
      : []),
  ];
}

function buildDecisionTable(
  heading: string,
  decisions: UnsteadyDecision[],
  countField: 'expected' | 'usual',
): CalibrationBlock[] {
  if (decisions.length === 0) return [];
  const rows = decisions
    .slice(0, MAX_TABLE_ROWS)
    .map((decision) => [
      formatCode(decision.ids[0] ?? '') +
        (decision.ids.length > 1 ? ` and ${formatInteger(decision.ids.length - 1)} more` : ''),
      `${decision[countField]}/${decision.samples}`,
      decision.title,
    ]);
  const omittedCount = decisions.length - rows.length;
  return [
    [[heading, 'Made', 'Otherwise'], ...rows],
    ...(omittedCount > 0 ? [`…and ${formatInteger(omittedCount)} more: see \`replaygate calibrate --json\`.`] : []),
  ];
}

function buildResultBlocks(measured: CalibrationResult, samples: number): CalibrationBlock[] {
  const { counts, noise, power, revisions } = measured;
  const hasRevisionChanged =
    revisions.recorded.length > 0 && revisions.served.some((name) => !revisions.recorded.includes(name));
  const halvedCount = Math.min(10, power.decisions);
  return [
    ...listAdvice(measured),
    `Noise: ${(noise * 100).toFixed(1)}% of samples were not base's usual decision. ` +
      `Flaky: ${formatCount(counts.flaky, 'decision')}. No longer made by base: ${formatCount(counts.left, 'decision')}.`,
    ...(hasRevisionChanged
      ? [`Served by ${formatCodeList(revisions.served)}; recorded with ${formatCodeList(revisions.recorded)}.`]
      : []),
    ...buildDecisionTable('Flaky', measured.flaky, 'usual'),
    ...buildDecisionTable('No longer made', measured.left, 'expected'),
    [
      ['A pull request in which', 'Is blocked'],
      ['one decision becomes something new', formatProbability(power.oneBreaks)],
      [
        `${formatCount(halvedCount, 'decision is', 'decisions are')} made half as often`,
        formatProbability(power.tenHalve),
      ],
      ['every decision is made a tenth less often', formatProbability(power.allFallByATenth)],
      [
        'nothing changes in effect',
        power.falseBlocks < 0.01 ? 'under 1%' : `about ${formatPercent(power.falseBlocks)}`,
      ],
    ],
    `These chances are simulated from ${samples} samples a decision, so they are rough: ` +
      `a decision that varies one time in ten looks steady in ${formatPercent(0.9 ** samples)} of such runs.`,
    `A harmless edit that affects every decision will take about ${formatCallCost(measured.harmlessPr)}.`,
  ];
}

function buildBlocks({ problems, measured, samples, spent, seconds }: Calibration): CalibrationBlock[] {
  return [
    ...problems,
    ...(measured ? buildResultBlocks(measured, samples) : []),
    ...(spent ? [`This run: ${formatCallCost(spent)} · ${formatInteger(seconds)} s`] : []),
  ];
}

export function renderCalibration(calibration: Calibration, shouldUseColor: boolean): string {
  const { highlightCode } = createTerminalStyler(shouldUseColor);
  const stripBackticks = (row: string[]): string[] => row.map((cell) => cell.replaceAll('`', ''));
  const blocks = [formatCalibrationHeadline(calibration), ...buildBlocks(calibration)];
  return `${blocks.map((block) => highlightCode(typeof block === 'string' ? block : formatTable(block.map(stripBackticks)))).join('\n\n')}\n`;
}

export function renderCalibrationMarkdown(calibration: Calibration): string {
  const blocks = buildBlocks(calibration).map((block) =>
    typeof block === 'string'
      ? escapeMarkdownInline(block, 1000)
      : markdownTable(
          block.map((row) => row.map(escapeTableCell)),
          { alignDelimiters: false },
        ),
  );
  return `${[`### ${escapeMarkdownInline(formatCalibrationHeadline(calibration))}`, ...blocks].join('\n\n')}\n`;
}
