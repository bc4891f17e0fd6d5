import { listRecordedCalls, type RecordedCall, type RequestSettings, type Run } from '../trace/types.ts';
import { computeWordSimilarity } from './prompt-swap.ts';

// An agent of an app has no `prompt:`. It is identified by the calls that were recorded from `app.run`.

/** By agent name, the settings of a few of its recorded calls. */
export type AgentExemplars = Map<string, RequestSettings[]>;

const MAX_EXEMPLAR_COUNT = 3;
/** The least word similarity of two prompts of one agent, where their tools agree too. */
const MIN_PROMPT_SIMILARITY = 0.6;
/** The least word similarity of two prompts of one agent, where their tools differ. */
const MIN_SOLE_PROMPT_SIMILARITY = 0.9;

const listToolNames = ({ tools = [] }: RequestSettings): string[] => tools.map(({ name }) => name).sort();

/** Returns the top-level fields of the output schema, which distinguish guardrails that share a prompt. */
function getOutputKey({ responseFormat }: RequestSettings): string | undefined {
  return responseFormat && String(Object.keys(responseFormat.schema?.properties ?? {}).sort());
}

/** Returns the first line of the system prompt, without the digits of dates and ids. */
function getPromptOpening({ system = '' }: RequestSettings): string {
  return (system.trim().split('\n', 1)[0] as string).replace(/\d+/g, '');
}

function computePromptSimilarity({ system: a = '' }: RequestSettings, { system: b = '' }: RequestSettings): number {
  return a === b ? 1 : computeWordSimilarity(a, b);
}

/** Returns the Jaccard index of the tool names, or undefined if neither has tools. */
function computeToolSimilarity(a: RequestSettings, b: RequestSettings): number | undefined {
  const [first, second] = [new Set(listToolNames(a)), new Set(listToolNames(b))];
  const toolCount = first.union(second).size;
  return toolCount > 0 ? first.intersection(second).size / toolCount : undefined;
}

/** Returns a higher score the more `a` and `b` resemble each other. */
function computeScore(a: RequestSettings, b: RequestSettings): number {
  const outputScore = Number(getOutputKey(a) === getOutputKey(b));
  const endpointScore = Number(a.dialect === b.dialect) + Number(a.model === b.model) / 100;
  return computePromptSimilarity(a, b) + (computeToolSimilarity(a, b) ?? 1) + outputScore + endpointScore;
}

/** Returns whether two calls of one recording come from the same agent. */
function isSameAgent(a: RequestSettings, b: RequestSettings): boolean {
  if (a.dialect !== b.dialect || getOutputKey(a) !== getOutputKey(b)) return false;
  const hasSameTools = String(listToolNames(a)) === String(listToolNames(b));
  if (hasSameTools && getPromptOpening(a) === getPromptOpening(b)) return true;
  const minSimilarity = hasSameTools ? MIN_PROMPT_SIMILARITY : MIN_SOLE_PROMPT_SIMILARITY;
  return Boolean(hasSameTools || a.system) && computePromptSimilarity(a, b) >= minSimilarity;
}

/** Returns whether `settings` may be an earlier or later version of the agent that sent `exemplar`. */
function isAgentVersion(exemplar: RequestSettings, settings: RequestSettings, calledNames: string[]): boolean {
  if (settings.responseFormat && !exemplar.responseFormat) return false;
  const exemplarNames = listToolNames(exemplar);
  // A log without tool schemas shows only the tools that were called.
  const calledShare = calledNames.filter((name) => exemplarNames.includes(name)).length / calledNames.length;
  const toolSimilarity = settings.tools
    ? computeToolSimilarity(exemplar, settings)
    : calledNames.length > 0
      ? calledShare
      : undefined;
  if (!settings.system || !exemplar.system)
    return toolSimilarity === undefined ? !settings.system && !exemplar.system : toolSimilarity > 0.5;
  if (toolSimilarity === 1 && settings.tools) return true;
  const minSimilarity = (toolSimilarity ?? 1) >= 0.5 ? MIN_PROMPT_SIMILARITY : MIN_SOLE_PROMPT_SIMILARITY;
  return computePromptSimilarity(exemplar, settings) >= minSimilarity;
}

/** Groups the calls of one recording by the agent that made them, in order of first appearance. */
export function groupCallsByAppAgent(recordedCalls: RecordedCall<Run>[]): RecordedCall<Run>[][] {
  const groups: RecordedCall<Run>[][] = [];
  for (const recordedCall of recordedCalls) {
    const group = groups.find(([first]) => first && isSameAgent(first.call.setup, recordedCall.call.setup));
    if (group) group.push(recordedCall);
    else groups.push([recordedCall]);
  }
  return groups;
}

/** Returns the settings of the first calls that differ in their prompt or tools. */
export function selectExemplars(recordedCalls: RecordedCall<Run>[]): RequestSettings[] {
  const allSettings = recordedCalls.map(({ call }) => call.setup);
  const byKey = new Map(allSettings.map((settings) => [`${listToolNames(settings)} ${settings.system}`, settings]));
  return byKey.values().take(MAX_EXEMPLAR_COUNT).toArray();
}

/** Returns the exemplars in the runs that were recorded from `app.run`. `getAgentName` filters and renames bindings. */
export function collectExemplars(runs: Run[], getAgentName: (boundName: string) => string | undefined): AgentExemplars {
  const recordedCalls = runs.filter(({ captured }) => captured.app).flatMap((run) => listRecordedCalls(run));
  const callsByAgent = Map.groupBy(recordedCalls, ({ call }) => call.binding && getAgentName(call.binding.agent));
  return new Map(
    callsByAgent.entries().flatMap(([name, calls]) => (name ? [[name, selectExemplars(calls)] as const] : [])),
  );
}

/** Returns the agents that may have made `recordedCall`, best first. With `isAppCall`, every agent qualifies. */
export function rankAppAgents(
  exemplars: AgentExemplars,
  { call, messages }: RecordedCall<Run>,
  isAppCall = false,
): { name: string; score: number }[] {
  const calledNames = messages.flatMap((message) =>
    message.role === 'assistant' && message.by?.setup === call.setup ? message.calls.map(({ name }) => name) : [],
  );
  return [...exemplars]
    .flatMap(([name, agentExemplars]) =>
      agentExemplars
        .filter((exemplar) => isAppCall || isAgentVersion(exemplar, call.setup, calledNames))
        .map((exemplar) => ({ name, score: computeScore(exemplar, call.setup) })),
    )
    .sort((a, b) => b.score - a.score);
}
