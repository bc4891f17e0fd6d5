import { resolveModelOptions } from '../../commands/model-options.ts';
import { estimatePromptCoverage } from '../../commands/prompt-coverage/estimate-coverage.ts';
import { runPromptCoverage } from '../../commands/prompt-coverage/run-prompt-coverage.ts';
import { getConfigDirectory, openSuite } from '../../commands/workspace.ts';
import { renderCoverageTerminal } from '../../report/prompt-coverage/terminal.ts';
import { ensureStateDirectory } from '../../trace/suite-writer.ts';
import { printJson, printLines } from '../../util/terminal.ts';
import { formatCoverageEstimate } from '../format-coverage-estimate.ts';
import { buildModelOptions, type ModelFlags } from '../model-options.ts';
import { printErrorLines, shouldUseColor } from '../output.ts';
import { writeReportFile } from '../report-file.ts';

interface PromptCoverageFlags extends ModelFlags {
  dryRun?: boolean;
  html?: string;
  sandbox?: boolean;
}

export async function handlePromptCoverage(flags: PromptCoverageFlags): Promise<void> {
  const workspace = await openSuite(flags);
  const configDirectory = getConfigDirectory({ root: workspace.files.root, path: workspace.project.path });
  const options = {
    ...resolveModelOptions(buildModelOptions(flags), ensureStateDirectory(configDirectory)),
    app: { sandbox: flags.sandbox },
  };
  if (flags.dryRun) {
    const estimate = await estimatePromptCoverage(workspace, options);
    return flags.json ? printJson(estimate) : printLines(...formatCoverageEstimate(estimate));
  }
  const coverage = await runPromptCoverage(workspace, options);
  if (flags.json) printJson(coverage);
  else process.stdout.write(renderCoverageTerminal(coverage, shouldUseColor()));
  printErrorLines(...coverage.problems);
  process.exitCode = coverage.counts.untested > 0 ? 2 : 0;
  if (flags.html) {
    const { renderCoveragePage } = await import('../../report/prompt-coverage/page.ts');
    await writeReportFile(flags.html, renderCoveragePage(coverage));
  }
}
