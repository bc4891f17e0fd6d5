import { planComparison } from '../../commands/compare/plan-comparison.ts';
import { estimateComparison, runComparison } from '../../commands/compare/run-comparison.ts';
import { resolveModelOptions } from '../../commands/model-options.ts';
import { getConfigDirectory, openSuite } from '../../commands/workspace.ts';
import { listComparisonProblems, renderComparison } from '../../report/comparison.ts';
import { ensureStateDirectory } from '../../trace/suite-writer.ts';
import { printJson, printLines } from '../../util/terminal.ts';
import { formatEstimate, formatEstimateLine } from '../format-estimate.ts';
import { buildModelOptions, type ModelFlags } from '../model-options.ts';
import { printErrorLines, shouldUseColor } from '../output.ts';

interface CompareFlags extends ModelFlags {
  candidate: string[];
  samples: number;
  dryRun?: boolean;
}

export async function handleCompare(targets: string[], flags: CompareFlags): Promise<void> {
  const workspace = await openSuite(flags);
  const configDirectory = getConfigDirectory({ root: workspace.files.root, path: workspace.project.path });
  const options = {
    ...resolveModelOptions(buildModelOptions(flags), ensureStateDirectory(configDirectory)),
    targets,
    candidates: flags.candidate,
    samples: flags.samples,
    cwd: process.cwd(),
  };
  const plan = await planComparison(workspace, options);
  if (flags.dryRun) {
    const estimate = await estimateComparison(plan, options);
    return flags.json ? printJson(estimate) : printLines(...formatEstimate(estimate));
  }
  if (targets.length === 0 && !flags.offline)
    printErrorLines(formatEstimateLine(await estimateComparison(plan, options)));
  const comparison = await runComparison(plan, workspace, options);
  if (flags.json) printJson(comparison);
  else process.stdout.write(renderComparison(comparison, shouldUseColor()));
  const problems = listComparisonProblems(comparison);
  if (flags.json || !process.stdout.isTTY) printErrorLines(...problems);
  process.exitCode = problems.length > 0 ? 2 : 0;
}
