import { listAgentSources, type SourceEntry } from '../../agent-source/inventory.ts';
import { createSignature } from '../../agent-source/signature.ts';
import type { AppRunResult } from '../../app/types.ts';
import type { Agent } from '../../config/project.ts';
import type { AppOptions } from '../../gate/options.ts';
import { listHealthyTraces, openSuite, type WorkspaceOptions } from '../workspace.ts';
import { tryBuildRequest } from './stale-traces.ts';
import { Counter, listCoveredFeatures, listReplayableDecisions, type ReplayableDecision } from './tool-usage.ts';

const REQUEST_PARTS = ['prompt', 'tools', 'model', 'params'];

export interface AgentCoverage {
  name: string;
  traces: number;
  decisions: number;
  tools: { name: string; traces: number; calls: number }[];
  /** The request parts that the config or the app supplies. */
  replayed: string[];
  /** The request parts that are copied from the traces. */
  asRecorded: string[];
  source: SourceEntry[];
}

/** The fields are those that `suite coverage --json` prints. */
export interface SuiteCoverage {
  agents: AgentCoverage[];
  uncovered: { agents: string[]; tools: { agent: string; tool: string }[] };
}

function computeToolCoverage(
  agent: Agent,
  decisions: ReplayableDecision[],
  traceCounts: Counter,
): AgentCoverage['tools'] {
  const callCounts = new Counter(decisions.map(({ tools }) => tools));
  // One request for each distinct recorded tool list is enough to find the tools that are currently offered.
  const examples = new Map(decisions.map((decision) => [decision.recordedCall.call.setup.tools, decision]));
  const offeredTools =
    agent.tools ?? [...examples.values()].flatMap((decision) => tryBuildRequest(decision)?.tools ?? []);
  const names = new Set([...offeredTools.map(({ name }) => name), ...decisions.flatMap(({ tools }) => tools)]);
  return Array.from(names, (name) => ({
    name,
    traces: traceCounts.get(`${agent.name}/${name}`),
    calls: callCounts.get(name),
  })).sort((a, b) => b.traces - a.traces);
}

/** Returns `entry` with the status that a run of the app gives it, unless the config replays it already. */
function applyAppCoverage(entry: SourceEntry, { readFiles, unexecutedLines }: AppRunResult): SourceEntry {
  if (entry.status === 'replayed' || !readFiles?.includes(entry.file)) return entry;
  const hasUnexecutedLine = unexecutedLines[entry.file]?.some(([start, end]) =>
    entry.ranges.some(({ startLine, endLine }) => start <= endLine && end >= startLine),
  );
  return { ...entry, status: hasUnexecutedLine ? 'partly-replayed' : 'replayed' };
}

/** Returns the agents and tools that the healthy traces exercise. Failed runs do not gate, so they are not counted. */
export async function computeCoverage(
  options: WorkspaceOptions & Pick<AppOptions, 'sandbox'>,
): Promise<{ coverage: SuiteCoverage; healthyCount: number; suiteDirectory: string }> {
  const { suite, project, files } = await openSuite(options);
  const healthyTraces = listHealthyTraces(suite);
  const traceCounts = new Counter(healthyTraces.map((trace) => listCoveredFeatures(trace, project)));
  const decisionsByAgent = Map.groupBy(
    healthyTraces.flatMap((trace) => listReplayableDecisions(trace, project)),
    ({ agent }) => agent,
  );
  const signatures = Array.from(project.agents.values(), (agent) => {
    const decisions = decisionsByAgent.get(agent) ?? [];
    const recordedSettings = new Set(decisions.map(({ recordedCall }) => recordedCall.call.setup));
    const settings = [...recordedSettings, { model: agent.model, tools: agent.tools }];
    return [
      agent.name,
      createSignature(
        settings,
        decisions.flatMap(({ tools }) => tools),
      ),
    ] as const;
  });
  const sources = await listAgentSources(files, project, new Map(signatures));
  const appTraces = project.settings.app ? suite.traces.filter(({ captured }) => captured.app) : [];
  const appRun =
    appTraces.length > 0 &&
    (await (
      await import('../../gate/app-replay/run-arm.ts')
    ).runOwnApp(files, project, appTraces, {
      env: process.env,
      app: { sandbox: options.sandbox },
    }));
  const agents = Array.from(project.agents.values(), (agent): AgentCoverage => {
    const decisions = decisionsByAgent.get(agent) ?? [];
    const isInApp = appRun && decisions.some(({ recordedCall }) => recordedCall.trace.captured.app);
    const isReplayed = (part: string): boolean => isInApp || agent.keyHashes[part] !== undefined;
    return {
      name: agent.name,
      traces: traceCounts.get(agent.name),
      decisions: decisions.length,
      tools: computeToolCoverage(agent, decisions, traceCounts),
      replayed: REQUEST_PARTS.filter(isReplayed),
      asRecorded: REQUEST_PARTS.filter((part) => !isReplayed(part)),
      source: (sources.get(agent.name) ?? []).map((entry) => (isInApp ? applyAppCoverage(entry, appRun) : entry)),
    };
  });
  const uncovered = {
    agents: agents.filter(({ traces }) => traces === 0).map(({ name }) => name),
    tools: agents.flatMap(({ name: agent, tools }) =>
      tools.filter(({ traces }) => traces === 0).map(({ name: tool }) => ({ agent, tool })),
    ),
  };
  return { coverage: { agents, uncovered }, healthyCount: healthyTraces.length, suiteDirectory: project.suiteDir };
}
