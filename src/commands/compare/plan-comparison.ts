import type { Agent, Project } from '../../config/project.ts';
import { applyBaseUrlOverride } from '../../gate/endpoint-policy.ts';
import { loadConfigs } from '../../gate/load-configs.ts';
import type { ModelOptions } from '../../gate/options.ts';
import {
  type AgentPair,
  buildReplayCases,
  groupCallsByAgent,
  listGatingCalls,
  type ReplayCase,
} from '../../replay/build-cases.ts';
import type { Suite } from '../../trace/suite-reader.ts';
import { getDecisionId, listRecordedCalls, type RecordedCall } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { findDecision, findTrace, type SuiteWorkspace } from '../workspace.ts';
import { type ComparisonCandidate, parseCandidate } from './candidates.ts';

export interface CompareOptions extends ModelOptions {
  /** Ids of traces or decisions. If there is none, the candidates are compared on the whole suite. */
  targets: string[];
  /** In the format that `parseCandidate` accepts. */
  candidates: string[];
  /** The number of samples for each candidate and chosen decision. */
  samples: number;
  cwd: string;
}

/** The replay cases for one candidate. */
export interface CandidatePlan {
  name: string;
  /** One for each chosen decision. */
  chosen: ReplayCase[];
  /** The gating decisions whose request it changes, except the chosen ones that have an expectation. */
  others: ReplayCase[];
}

export interface ComparisonPlan {
  project: Project;
  /** The working tree, as the control, then each distinct candidate. */
  candidates: [CandidatePlan, ...CandidatePlan[]];
  /** How many decisions gate, other than the chosen ones that have an expectation. */
  otherDecisionCount: number;
}

export const CONTROL_NAME = 'working tree';

const hasExpectation = (suite: Suite, recordedCall: RecordedCall) =>
  suite.labels.get(recordedCall.trace.id)?.expect?.[getDecisionId(recordedCall)] !== undefined;

/**
 * Returns the decisions that `targets` name. A trace id selects its decisions that have an expectation or, if none
 * has, all of them.
 */
function selectRecordedCalls(suite: Suite, targets: string[]): RecordedCall[] {
  const recordedCalls = targets.flatMap((id) => {
    const named = id.includes(':') ? [findDecision(suite, id)] : listRecordedCalls(findTrace(suite, id));
    const callsWithExpectation = named.filter((recordedCall) => hasExpectation(suite, recordedCall));
    return callsWithExpectation.length > 0 ? callsWithExpectation : named;
  });
  return [...new Map(recordedCalls.map((recordedCall) => [getDecisionId(recordedCall), recordedCall])).values()];
}

/** Loads the candidates and builds their replay cases. It calls no model, so an invalid candidate costs nothing. */
export async function planComparison(workspace: SuiteWorkspace, options: CompareOptions): Promise<ComparisonPlan> {
  const { files, suite } = workspace;
  const project = applyBaseUrlOverride(workspace.project, options);
  const recordedCalls = selectRecordedCalls(suite, options.targets);
  // A chosen decision without an expectation can regress like any other, so it is also gated.
  const idsWithExpectation = new Set(
    recordedCalls.filter((recordedCall) => hasExpectation(suite, recordedCall)).map(getDecisionId),
  );
  const otherCalls = listGatingCalls(suite).filter(
    (recordedCall) => !idsWithExpectation.has(getDecisionId(recordedCall)),
  );
  const [chosen, others] = [recordedCalls.filter(({ call }) => call.binding), otherCalls].map((calls) =>
    groupCallsByAgent(calls, project),
  ) as [Map<string, RecordedCall[]>, Map<string, RecordedCall[]>];
  const isWholeSuite = options.targets.length === 0;
  const agents = [...project.agents.values()].filter(({ name }) => (isWholeSuite ? others : chosen).has(name));
  if (agents.length === 0 && isWholeSuite)
    throw new UserError(project.suiteDir, 'the suite has no decision that gates', 'Add runs with `replaygate import`.');
  if (agents.length === 0) {
    const problem = 'no decision here belongs to an agent of the config';
    throw new UserError(options.targets.join(' '), problem, '`replaygate suite show` lists those that do.');
  }

  const buildPlan = (name: string, changedAgents: AgentPair[]): CandidatePlan => {
    const getAgentPair = (agent: Agent): AgentPair =>
      changedAgents.find(({ base }) => base.name === agent.name) ?? { base: agent, candidate: agent };
    return {
      name,
      chosen: agents.flatMap((agent) =>
        (chosen.get(agent.name) ?? []).flatMap((recordedCall) =>
          buildReplayCases(getAgentPair(agent), [recordedCall], suite, project.settings, true),
        ),
      ),
      others: changedAgents.flatMap((pair) =>
        buildReplayCases(pair, others.get(pair.base.name) ?? [], suite, project.settings),
      ),
    };
  };
  const candidates = options.candidates.map((text) =>
    parseCandidate(text, { files, project, agents, cwd: options.cwd }),
  );
  const plans: ComparisonPlan['candidates'] = [buildPlan(CONTROL_NAME, [])];
  for (const candidate of new Map(candidates.map((each) => [each.name, each])).values()) {
    plans.push(buildPlan(candidate.name, await loadChangedAgents(candidate, workspace, agents, options)));
  }

  return { project, candidates: plans, otherDecisionCount: otherCalls.length };
}

/**
 * Returns the agents that a candidate changes. It is loaded with the restrictions of a PR, because it may be someone
 * else's branch.
 */
async function loadChangedAgents(
  { name, files }: ComparisonCandidate,
  workspace: SuiteWorkspace,
  agents: Agent[],
  options: ModelOptions,
): Promise<AgentPair[]> {
  const revisions = {
    config: workspace.project.path,
    base: workspace.files,
    baseName: `the ${CONTROL_NAME}`,
    candidate: files,
  };
  const { candidate, changedAgents } = await loadConfigs({ ...options, ...revisions }).catch((error) => {
    throw error instanceof UserError ? new UserError(`${name}: ${error.location}`, error.problem, error.fix) : error;
  });
  const isRenamed = workspace.project.agents.size === 1 && candidate?.agents.size === 1;
  const missing = agents.find((agent) => !isRenamed && !candidate?.agents.has(agent.name));
  if (!missing) return changedAgents;
  throw new UserError(
    name,
    `it has no ${revisions.config} with the agent "${missing.name}"`,
    'Choose another candidate.',
  );
}
