import { type Document, parseDocument } from 'yaml';
import { findAgent, type Project } from '../../config/project.ts';
import type { ToolRule } from '../../config/settings.ts';
import { countCalls } from '../../diff/defects/invariants.ts';
import { isLookupTool, isScratchName } from '../../diff/lookup-tools.ts';
import { listRecordedCalls, type Message, type Run, type Tool } from '../../trace/types.ts';
import { getOrCompute } from '../../util/get-or-compute.ts';
import { omitUndefined } from '../../util/json-access.ts';
import { formatCount } from '../../util/text.ts';

/** The traces that must call a tool for `requires`, and that must reach the limit for `max-calls`. */
const MIN_CALLING_TRACE_COUNT = 5;
/** The traces that must offer a tool for `forbidden`. One that 15% of runs call is then absent with a chance of 4%. */
const MIN_OFFERING_TRACE_COUNT = 20;

interface ToolStatistics {
  definition?: Tool;
  offeringTraceCount: number;
  /** For each trace that calls the tool, the most calls in one of its conversations. */
  callCounts: number[];
  /** The tools that precede every call. Undefined until the first call. */
  precedingTools?: Set<string>;
}

/** Finds the invariants that all added runs obey. It retains no run. */
export class InvariantMiner {
  private readonly agents: Project['agents'];
  private readonly statisticsByTool = new Map<string, ToolStatistics>();

  constructor(agents: Project['agents']) {
    this.agents = agents;
  }

  addRun(run: Run): void {
    const toolLists = listRecordedCalls(run).map(
      ({ call: { binding, setup } }) => (binding && findAgent(this.agents, binding.agent)?.tools) ?? setup.tools ?? [],
    );
    for (const tool of new Map([...new Set(toolLists)].flat().map((each) => [each.name, each])).values()) {
      const statistics = this.getStatistics(tool.name);
      statistics.definition ??= tool;
      statistics.offeringTraceCount++;
    }
    const callCounts = run.conversations.flatMap((messages) => [...countCalls(messages)]);
    for (const [name, entries] of Map.groupBy(callCounts, ([toolName]) => toolName))
      this.getStatistics(name).callCounts.push(Math.max(...entries.map(([, count]) => count)));
    for (const messages of run.conversations) this.addCallOrder(messages);
  }

  /** Returns the invariants of each tool that writes, with the number of traces that support them. */
  listProposals(): { tool: string; rule: ToolRule; traceCount: number }[] {
    return [...this.statisticsByTool].flatMap(([tool, statistics]) => {
      const { definition = { name: tool }, offeringTraceCount, callCounts, precedingTools = [] } = statistics;
      if (isLookupTool(definition)) return [];
      if (callCounts.length === 0 && offeringTraceCount >= MIN_OFFERING_TRACE_COUNT)
        return { tool, rule: { forbidden: true }, traceCount: offeringTraceCount };
      if (callCounts.length < MIN_CALLING_TRACE_COUNT) return [];
      const requires = [...precedingTools].filter((name) => !isScratchName(name)).sort();
      const maxCalls = callCounts.reduce((max, count) => Math.max(max, count));
      const isLimitSupported = callCounts.filter((count) => count === maxCalls).length >= MIN_CALLING_TRACE_COUNT;
      const rule: ToolRule = omitUndefined({
        requires: requires.length > 0 ? requires : undefined,
        'max-calls': isLimitSupported ? maxCalls : undefined,
      });
      return Object.keys(rule).length > 0 ? { tool, rule, traceCount: callCounts.length } : [];
    });
  }

  private getStatistics(tool: string): ToolStatistics {
    return getOrCompute(this.statisticsByTool, tool, () => ({ offeringTraceCount: 0, callCounts: [] }));
  }

  private addCallOrder(messages: Message[]): void {
    const calledTools = new Set<string>();
    for (const message of messages) {
      const calls = message.role === 'assistant' ? message.calls : [];
      for (const { name } of calls) {
        const statistics = this.getStatistics(name);
        statistics.precedingTools = calledTools.intersection(statistics.precedingTools ?? calledTools);
      }
      for (const { name } of calls) calledTools.add(name);
    }
  }
}

/** Returns `configText` with the invariants that `miner` proposes under `rules`, and a note for the user if it has any. */
export function addInvariants(configText: string, miner: InvariantMiner): { text: string; notes: string[] } {
  const proposals = miner.listProposals();
  if (proposals.length === 0) return { text: configText, notes: [] };
  const document: Document = parseDocument(configText);
  if (!document.has('rules')) document.set('rules', document.createNode({}, { flow: false }));
  for (const [index, { tool, rule, traceCount }] of proposals.entries()) {
    const key = document.createNode(tool);
    if (index === 0) key.commentBefore = ' Invariants that every trace obeys. Delete any that is a coincidence.';
    const node = document.createNode(rule, { flow: true });
    const traces = formatCount(traceCount, 'trace');
    node.comment = rule.forbidden ? ` none of ${traces} calls it` : ` holds in all ${traces} that call it`;
    document.setIn(['rules', key], node);
  }
  const note = `Proposed invariants for ${formatCount(proposals.length, 'tool')} under \`rules\`. Delete any that is a coincidence.`;
  return { text: document.toString({ lineWidth: 0 }), notes: [note] };
}
