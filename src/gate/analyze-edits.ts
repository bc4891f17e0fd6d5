import { isDeepStrictEqual } from 'node:util';
import { listChangedFiles } from '../agent-source/revision-files.ts';
import { selectAppFiles } from './app-replay/select-files.ts';
import type { StageResults } from './build-report.ts';
import { describeSourceChange, findUnreplayedSourceChanges } from './find-untested-edits.ts';
import { loadConfigs } from './load-configs.ts';
import { openGatedSuite } from './load-suite.ts';
import type { GateOptions } from './options.ts';
import { findUnknownRuleTools } from './unknown-rule-tools.ts';

/** Runs the stages that call no model: they find the agents whose requests the PR changes, and its untested edits. */
export async function analyzeEdits(options: GateOptions): Promise<StageResults> {
  const [changedFiles, configs] = await Promise.all([
    listChangedFiles(options.base, options.candidate),
    loadConfigs(options),
  ]);
  const suiteHandle = await openGatedSuite(options, configs, changedFiles);
  const { base, candidate = base } = configs;
  // The PR that adds a misspelled invariant changes no agent, and is the one that should show the warning.
  const hasNewRules = configs.isBaseUnconfigured || !isDeepStrictEqual(base.settings.rules, candidate.settings.rules);
  if (hasNewRules || configs.changedAgents.length > 0)
    configs.notes.push(...findUnknownRuleTools(candidate, () => suiteHandle.readSuite().traces));
  const sourceChanges = await findUnreplayedSourceChanges(configs, options, changedFiles);
  const appFiles = selectAppFiles(changedFiles, configs, options);
  if (appFiles.length === 0)
    return { configs, suiteHandle, sourceFindings: sourceChanges.map((change) => describeSourceChange(change)) };

  const { replayApp } = await import('./app-replay/replay-app.ts');
  const app = await replayApp(configs, suiteHandle.readSuite(), appFiles, sourceChanges, options);
  return { configs: app.configs, suiteHandle, sourceFindings: app.findings, app };
}
