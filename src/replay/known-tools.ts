import type { Agent } from '../config/project.ts';
import type { Settings } from '../config/settings.ts';
import { listRecordedCalls, type Trace } from '../trace/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';

const recordedToolsByTraces = new WeakMap<Trace[], Set<string>>();

/** Returns the names of the tools that `traces` offer or, where they log no definitions, call. */
export function collectRecordedTools(traces: Trace[]): ReadonlySet<string> {
  return getOrCompute(recordedToolsByTraces, traces, () => {
    const toolLists = new Set<{ name: string }[]>();
    for (const trace of traces) {
      for (const { call, recorded } of listRecordedCalls(trace)) toolLists.add(call.setup.tools ?? recorded.calls);
    }
    return new Set(toolLists.values().flatMap((tools) => tools.map(({ name }) => name)));
  });
}

/** Returns the tool names in the config of `agents`, with both names of each renamed tool. */
export function listConfiguredTools(agents: Agent[]): string[] {
  return agents.flatMap(({ tools = [], renames }) => [
    ...tools.map(({ name }) => name),
    ...Object.entries(renames.tools).flat(),
  ]);
}

/**
 * Returns `rules` without the `requires` entries that name a tool which neither `agents` nor `traces` have. No call can
 * satisfy such an entry, so it would report every new call to the rule's tool as a broken invariant.
 */
export function omitUnknownRequiredTools(
  rules: Settings['rules'],
  agents: Agent[],
  traces: Trace[],
): Settings['rules'] {
  const configuredTools = listConfiguredTools(agents);
  const isKnown = (name: string): boolean => configuredTools.includes(name) || collectRecordedTools(traces).has(name);
  return Object.fromEntries(
    Object.entries(rules).map(([name, rule]) => [name, { ...rule, requires: rule.requires?.filter(isKnown) }]),
  );
}
