import type { Project } from '../../config/project.ts';
import { applyBaseUrlOverride } from '../../gate/endpoint-policy.ts';
import { requireHealthyTrace } from '../../gate/find-affected.ts';
import type { AppOptions, ModelOptions } from '../../gate/options.ts';
import { AgentRules } from '../../prompt-coverage/agent-rules.ts';
import { type AgentRule, buildCoverageCases, type CoverageCase } from '../../prompt-coverage/run-search.ts';
import { buildBaseCases, groupCallsByAgent, listGatingCalls } from '../../replay/build-cases.ts';
import { findUndeclaredTool } from '../../replay/unreplayable.ts';
import type { RecordedCall } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { formatInteger } from '../../util/text.ts';
import type { SuiteWorkspace } from '../workspace.ts';

export interface PromptCoverageOptions extends ModelOptions {
  app?: Pick<AppOptions, 'sandbox'>;
}

export interface CoverageInput {
  /** With the requests that the app builds, if the config has one. */
  project: Project;
  /** Each agent's gating calls, by its name. */
  callsByAgent: Map<string, RecordedCall[]>;
  rules: AgentRule[];
  cases: CoverageCase[];
  /** The decisions of `cases`. */
  decisionCount: number;
  /** Agents of the config that no trace belongs to. */
  untracedAgents: string[];
}

const MAX_RULE_COUNT = 5000;

/** Returns the rules of every agent, and the decisions to test them on. It calls no model. */
export async function loadCoverageInput(
  { project: loaded, files, suite }: SuiteWorkspace,
  options: PromptCoverageOptions,
): Promise<CoverageInput> {
  requireHealthyTrace(suite, loaded.suiteDir);
  let project = applyBaseUrlOverride(loaded, options);
  if (project.settings.app) {
    const { captureBaseRequests } = await import('../../gate/app-replay/capture-base.ts');
    project = await captureBaseRequests(files, project, suite.traces, options);
  }
  const recordedCalls = listGatingCalls(suite);
  const replayCases = buildBaseCases(project, suite, recordedCalls).filter((each) => !findUndeclaredTool(each));
  if (replayCases.length === 0)
    throw new UserError(
      project.suiteDir,
      'no trace can be replayed with an agent of the config',
      'Import runs of these agents.',
    );
  const callsByAgent = groupCallsByAgent(recordedCalls, project);
  const rules = [...project.agents.values()].flatMap((agent) => {
    const owner = new AgentRules(agent, callsByAgent.get(agent.name) ?? []);
    return owner.listRules().map((rule) => ({ ...rule, owner }));
  });
  if (rules.length === 0)
    throw new UserError(project.path, 'no agent has a prompt or a tool description', 'Add `prompt:` to an agent.');
  if (rules.length > MAX_RULE_COUNT) {
    throw new UserError(
      project.path,
      `the prompts have ${formatInteger(rules.length)} rules, and the limit is ${formatInteger(MAX_RULE_COUNT)}`,
      'Pass documents to the prompt as variables.',
    );
  }
  return {
    project,
    callsByAgent,
    rules,
    cases: buildCoverageCases(replayCases, rules),
    decisionCount: replayCases.reduce((sum, each) => sum + each.recordedCalls.length, 0),
    untracedAgents: [...project.agents.keys()].filter((name) => !callsByAgent.has(name)),
  };
}
