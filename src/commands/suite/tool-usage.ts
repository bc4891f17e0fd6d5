import { type Agent, findAgent, type Project } from '../../config/project.ts';
import { renameCall } from '../../config/renames.ts';
import { listRecordedCalls, type RecordedCall, type Run } from '../../trace/types.ts';

/** A recorded decision that the current config replays. */
export interface ReplayableDecision {
  agent: Agent;
  recordedCall: RecordedCall<Run>;
  /** The called tools, by their current names. */
  tools: string[];
}

export function listReplayableDecisions(run: Run, { agents }: Project): ReplayableDecision[] {
  return listRecordedCalls(run).flatMap((recordedCall) => {
    const agent = recordedCall.call.binding && findAgent(agents, recordedCall.call.binding.agent);
    if (!agent) return [];
    return {
      agent,
      recordedCall,
      tools: recordedCall.recorded.calls.map((call) => renameCall(call, agent.renames).name),
    };
  });
}

/** Returns the agents that `run` exercises, and the tools that it calls as `AGENT/TOOL`. */
export function listCoveredFeatures(run: Run, project: Project): Set<string> {
  return new Set(
    listReplayableDecisions(run, project).flatMap(({ agent, tools }) => [
      agent.name,
      ...tools.map((tool) => `${agent.name}/${tool}`),
    ]),
  );
}

/** Counts the occurrences of strings. */
export class Counter {
  private readonly counts = new Map<string, number>();

  constructor(groups: Iterable<string>[] = []) {
    for (const group of groups) this.add(group);
  }

  add(keys: Iterable<string>, increment = 1): void {
    for (const key of keys) this.counts.set(key, this.get(key) + increment);
  }

  get(key: string): number {
    return this.counts.get(key) ?? 0;
  }
}
