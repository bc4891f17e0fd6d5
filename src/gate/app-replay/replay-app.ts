import type { SourceChange } from '../../agent-source/changes.ts';
import type { RequestPair } from '../../app/types.ts';
import { formatCode, formatCodeList } from '../../diff/differences.ts';
import type { SuiteFinding } from '../../report/suite-findings.ts';
import type { Report } from '../../report/types.ts';
import { computeHash, formatCount } from '../../util/text.ts';
import { describeSourceChange } from '../find-untested-edits.ts';
import type { ConfigPair } from '../load-configs.ts';
import type { PullRequestSuite } from '../load-suite.ts';
import type { GateOptions } from '../options.ts';
import { applyCaptures, type CapturedAgent } from './apply-captures.ts';
import { type FileEdit, readFileEdits } from './file-edits.ts';
import { type ArmRuns, runArms, splitAppTraces } from './run-arms.ts';
import { createAppFinding, findLockfileFindings, findRunFindings } from './run-findings.ts';
import { createScenarioMatcher } from './scenario-text.ts';
import { findUncoveredChanges } from './source-coverage.ts';
import { summarizeInputChanges } from './summarize-inputs.ts';

export interface AppReplay {
  /** The configs, with the agents whose requests the app changes among `changedAgents`. */
  configs: ConfigPair;
  /** What is untested, including edits to the agent's source, and the calls that the PR drops. */
  findings: SuiteFinding[];
  /** By decision id, the requests that differ. */
  pairs: Map<string, RequestPair>;
  fileEdits: FileEdit[];
  reportFields: Pick<Report, 'inputChanges' | 'maskedValues'>;
}

const FAILED_RUN_DETAIL = "It shapes the agent's requests, and the app did not run to its end.";

function listNotes({ base, candidate, comparison, scenarioEdits }: ArmRuns, agents: CapturedAgent[]): string[] {
  const carriedCount = agents.reduce((sum, agent) => sum + agent.carriedCount, 0);
  const isIdentical =
    candidate &&
    !candidate.run.failure &&
    comparison.changedRequests.size + comparison.droppedDecisionIds.length + comparison.addedRequests.length === 0;
  const [outdated] = comparison.outdated ?? [];
  return [
    !candidate && !base.failure && 'The app reads none of the changed files.',
    isIdentical &&
      `The app makes the same ${formatCount(Object.keys(candidate.run.capture.requests).length, 'request')} on both arms.`,
    scenarioEdits.length > 0 &&
      `Edits scenarios in ${formatCodeList(scenarioEdits.map(({ file }) => file))}. This counts only after the merge: the comparison uses base's.`,
    carriedCount > 0 &&
      `The changes were carried to ${formatCount(carriedCount, 'decision')} of imported traces. A variable that this PR adds to the prompt has a scenario's value there.`,
    outdated &&
      `Base has changed since its scenarios were recorded (${outdated.difference}). \`replaygate record\` refreshes them.`,
  ].filter((note) => typeof note === 'string');
}

/** Runs the app on both arms. `changedFiles` come from `selectAppFiles`, and no config reference covers `sourceChanges`. */
export async function replayApp(
  configs: ConfigPair,
  suite: PullRequestSuite,
  changedFiles: string[],
  sourceChanges: SourceChange[],
  options: GateOptions,
): Promise<AppReplay> {
  const { base, candidate = base } = configs;
  const fileEdits = readFileEdits(changedFiles, options);
  const { traces, newTraces } = splitAppTraces(suite);
  if (traces.length === 0) {
    const title = `${formatCode(base.suiteDir)} has no trace of \`app.run\`, so the app was not replayed`;
    const finding = createAppFinding(['no-scenario'], fileEdits, {
      title,
      detail: 'Run `replaygate record`, and commit its traces.',
    });
    return { configs, findings: [finding], pairs: new Map(), fileEdits, reportFields: {} };
  }

  const runs = await runArms(configs, suite, fileEdits, options);
  const { changedRequests, maskedValues } = runs.comparison;
  const agents = applyCaptures(base, candidate, suite, changedRequests);
  const findings = [
    ...findRunFindings(runs, agents, fileEdits, traces, base),
    ...findLockfileFindings(fileEdits, base),
    ...(runs.base.failure || runs.candidate?.run.failure
      ? sourceChanges.map((change) => describeSourceChange(change, FAILED_RUN_DETAIL))
      : findUncoveredChanges(sourceChanges, fileEdits, runs, createScenarioMatcher(traces, newTraces))),
  ];
  const replayedAgents = agents.filter(({ unconfiguredDialect }) => !unconfiguredDialect);
  const changedAgents = new Map(
    [...configs.changedAgents, ...replayedAgents.map(({ arms }) => arms)].map((arms) => [arms.base.name, arms]),
  );
  return {
    configs: {
      ...configs,
      changedAgents: [...changedAgents.values()],
      key: agents.length > 0 ? computeHash(configs.key, ...fileEdits.map(({ digest }) => digest)) : configs.key,
      notes: [...configs.notes, ...listNotes(runs, agents)],
    },
    findings,
    pairs: new Map(replayedAgents.flatMap(({ pairs }) => [...pairs])),
    fileEdits,
    reportFields: {
      ...(agents.length > 0 && { inputChanges: summarizeInputChanges(agents) }),
      ...(maskedValues.length > 0 && { maskedValues }),
    },
  };
}
