import { type AgentExemplars, groupCallsByAppAgent, rankAppAgents, selectExemplars } from '../../binding/app-agents.ts';
import { createBinder } from '../../binding/bind-run.ts';
import type { Agent } from '../../config/project.ts';
import { listRecordedCalls, type RecordedCall, type Run } from '../../trace/types.ts';
import type { Workspace } from '../workspace.ts';

type CallGroup = RecordedCall<Run>[];

/** One agent in a recording of `app.run`. */
export interface AppAgent {
  name: string;
  recordedCalls: CallGroup;
  /** The config has no entry for it. */
  isNew: boolean;
}

const GENERIC_WORD =
  /^(agent|assistant|ai|helpful|final|output|result|response|schema|you|are|an?|the|and|of|for|about|\d+)$/;

function toAgentName(text: string | undefined): string {
  const words =
    text
      ?.replace(/([a-z])([A-Z])/g, '$1 $2')
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  return words
    .filter((word) => !GENERIC_WORD.test(word))
    .slice(0, 3)
    .join('-');
}

/** Returns an unused name from the hand-off to the agent, its output type, its stated role or its prompt's first words. */
function proposeAppAgentName(recordedCalls: CallGroup, usedNames: Set<string>): string {
  const [{ call, messages, messageIndex }] = recordedCalls as [RecordedCall<Run>];
  const { system = '', responseFormat } = call.setup;
  const previous = messages[messageIndex - 1];
  const options = [
    previous?.role === 'assistant' ? /^transfer_to_(.+)/.exec(previous.calls[0]?.name ?? '')?.[1] : undefined,
    responseFormat?.name,
    responseFormat?.schema?.title?.toString(),
    /\byou are (?:an?|the) ((?:[\w&-]+ ){1,4}?)(?:agent|assistant|bot)\b/i.exec(system)?.[1],
    // A capitalized word after the first may be a person's name.
    /^(?:You |[A-Z](?=[a-z]+ [a-z]))[a-z ]+\b/.exec(system.trim())?.[0],
  ].map(toAgentName);
  const stem = options.find(Boolean) ?? 'agent';
  let name = stem;
  for (let suffix = 2; usedNames.has(name); suffix++) name = `${stem}-${suffix}`;
  return name;
}

const hasOwnRequest = ({ prompt, command }: Agent): boolean => Boolean(prompt || command);

/** Returns the calls in `runs` that no agent with a `prompt:` or a `command:` made. */
async function listUnclaimedCalls(runs: Run[], { project, files }: Workspace): Promise<CallGroup> {
  const agents = new Map([...project.agents].filter(([, agent]) => hasOwnRequest(agent)));
  const binder = agents.size > 0 ? await createBinder({ ...project, agents }, files, () => []) : undefined;
  return runs.flatMap((run) => {
    const result = binder?.bindRun(run);
    return listRecordedCalls(result && 'run' in result ? result.run : run).filter(({ call }) => !call.binding);
  });
}

/** Pairs each group with the most similar agent of the earlier recording, one to one. */
function matchEarlierAgents(groups: CallGroup[], exemplars: AgentExemplars): Map<CallGroup, string> {
  const namesByGroup = new Map<CallGroup, string>();
  const pairs = groups.flatMap((group) =>
    rankAppAgents(exemplars, group[0] as RecordedCall<Run>).map((match) => ({ group, ...match })),
  );
  for (const { group, name } of pairs.sort((a, b) => b.score - a.score)) {
    if (!namesByGroup.has(group) && !namesByGroup.values().some((used) => used === name)) namesByGroup.set(group, name);
  }
  return namesByGroup;
}

function canServe({ endpoint: { provider } }: Agent, [first]: CallGroup): boolean {
  const dialect = first?.call.setup.dialect ?? '';
  return dialect.startsWith('openai') ? /^(openai|azure)/.test(provider) : provider === dialect;
}

/**
 * Returns the agents that made the calls in `runs`. With `existing`, an agent keeps its name in that config: it is
 * recognized by the exemplars of the earlier recording, or is the only one left for an entry.
 */
export async function findAppAgents(
  runs: Run[],
  existing?: { workspace: Workspace; exemplars: AgentExemplars },
): Promise<AppAgent[]> {
  const recordedCalls = existing
    ? await listUnclaimedCalls(runs, existing.workspace)
    : runs.flatMap((run) => listRecordedCalls(run));
  const groups = groupCallsByAppAgent(recordedCalls);
  const agents = [...(existing?.workspace.project.agents.values() ?? [])];
  const namesByGroup = matchEarlierAgents(groups, existing?.exemplars ?? new Map());
  const matchedNames = new Set(namesByGroup.values());
  const unmatchedGroups = groups.filter((group) => !namesByGroup.has(group));
  const unmatchedAgents = agents.filter((agent) => !hasOwnRequest(agent) && !matchedNames.has(agent.name));
  const [[onlyGroup], [onlyAgent]] = [unmatchedGroups, unmatchedAgents];
  const isOnlyPair = unmatchedGroups.length === 1 && unmatchedAgents.length === 1;
  if (isOnlyPair && onlyGroup && onlyAgent && canServe(onlyAgent, onlyGroup))
    namesByGroup.set(onlyGroup, onlyAgent.name);

  const usedNames = new Set(agents.flatMap(({ name, formerly }) => [name, ...formerly]));
  return groups.map((group) => {
    const name = namesByGroup.get(group) ?? proposeAppAgentName(group, usedNames);
    usedNames.add(name);
    return { name, recordedCalls: group, isNew: !namesByGroup.has(group) };
  });
}

export function toExemplars(agents: AppAgent[]): AgentExemplars {
  return new Map(agents.map(({ name, recordedCalls }) => [name, selectExemplars(recordedCalls)]));
}
