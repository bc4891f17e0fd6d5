import { type CheckOptions, createUndecidedResult, resolveCheck, runCheck } from '../../commands/check/run-check.ts';
import type { GateOptions } from '../../gate/options.ts';
import type { GateResult } from '../../gate/run-gate.ts';
import { EXIT_CODES, type Report } from '../../report/types.ts';
import { catchUserError, UserError } from '../../util/errors.ts';
import { printJson, printLines } from '../../util/terminal.ts';
import { buildModelOptions, type ModelFlags } from '../model-options.ts';
import { printErrorLines, shouldUseColor } from '../output.ts';
import { writeReportFile } from '../report-file.ts';

interface CheckFlags extends ModelFlags, Pick<CheckOptions, 'base' | 'only' | 'shard'> {
  html?: string;
  markdown?: string;
  junit?: string;
  dryRun?: boolean;
  sandbox?: boolean;
}

async function writeReportFiles(
  { report, getDetails }: GateResult,
  { markdown, junit, html }: CheckFlags,
): Promise<void> {
  if (markdown) await writeReportFile(markdown, (await import('../../report/markdown.ts')).renderMarkdown(report));
  if (junit) await writeReportFile(junit, (await import('../../report/junit.ts')).renderJunit(report));
  if (html) await writeReportFile(html, (await import('../../report/html/page.ts')).renderHtml(report, getDetails()));
}

async function printReport(report: Report, { json }: CheckFlags): Promise<void> {
  if (json) {
    printJson(report);
    return printErrorLines(...report.problems);
  }
  const hasOnlyProblems = report.problems.length > 0 && report.counts.affected + report.changes.length === 0;
  const { renderTerminal } = await import('../../report/terminal.ts');
  process[hasOnlyProblems ? 'stderr' : 'stdout'].write(renderTerminal(report, shouldUseColor()));
}

async function printEstimate(options: GateOptions, { json }: CheckFlags): Promise<void> {
  const { estimateCost } = await import('../../commands/check/estimate-cost.ts');
  const estimate = await estimateCost(options);
  if (json) printJson(estimate);
  else printLines(...(await import('../format-estimate.ts')).formatEstimate(estimate));
}

/** Handles `check`, and `merge` if `shardDirectories` is given. */
export async function handleCheck(flags: CheckFlags, shardDirectories?: string[]): Promise<void> {
  const { config, base, only, shard, sandbox } = flags;
  const options = { models: buildModelOptions(flags), config, base, only, shard, shardDirectories, app: { sandbox } };
  const resolved = await catchUserError(resolveCheck(options));
  if (flags.dryRun && !(resolved instanceof UserError)) return printEstimate(resolved.gateOptions, flags);
  const { warnings, ...result } =
    resolved instanceof UserError ? createUndecidedResult(options, resolved) : await runCheck(resolved);
  const { report } = result;
  printErrorLines(...warnings);
  await printReport(report, flags);
  await writeReportFiles(result, flags);
  process.exitCode = report.shard?.complete ? 0 : EXIT_CODES[report.verdict];
}
