import type { Label } from '../../trace/annotations.ts';
import { getContentText, listRecordedCalls, type Message, type RecordedCall, type Trace } from '../../trace/types.ts';
import { truncateText } from '../../util/text.ts';
import { findDecision, findTrace, openSuite, type WorkspaceOptions } from '../workspace.ts';
import { findStaleTraces } from './stale-traces.ts';

/** The fields are those that `suite list --json` prints. */
interface TraceSummary extends Label {
  id: string;
  status: string;
  captured: Trace['captured'];
  agents: string[];
  decisions: number;
  tools: string[];
  tags: string[];
  opening: string;
}

function getTraceStatus({ failure }: Label = {}): string {
  if (!failure) return 'healthy';
  return failure.closed ? 'closed failure' : 'failure';
}

/** Returns the first user message, truncated to 60 characters. */
export function getFirstUserText({ conversations }: Pick<Trace, 'conversations'>): string {
  const first = conversations[0]?.find(({ role }) => role === 'user');
  return first && first.role !== 'assistant' ? truncateText(getContentText(first.content).trim(), 60) : '';
}

function summarizeTrace(trace: Trace, label: Label = {}): TraceSummary {
  const recordedCalls = listRecordedCalls(trace);
  return {
    id: trace.id,
    status: getTraceStatus(label),
    captured: trace.captured,
    agents: [...new Set(recordedCalls.flatMap(({ call }) => call.binding?.agent ?? []))],
    decisions: recordedCalls.filter(({ call }) => call.binding).length,
    tools: [...new Set(recordedCalls.flatMap(({ recorded }) => recorded.calls.map(({ name }) => name)))],
    ...label,
    tags: label.tags ?? [],
    opening: getFirstUserText(trace),
  };
}

export interface ListOptions extends WorkspaceOptions {
  tag?: string;
  tool?: string;
  failures?: boolean;
}

export interface TraceList {
  /** The traces that match the filters. */
  traces: (TraceSummary & { stale: boolean })[];
  totalCount: number;
  suiteDirectory: string;
}

export async function listTraces(options: ListOptions): Promise<TraceList> {
  const workspace = await openSuite(options);
  const { suite, project } = workspace;
  const staleIds = findStaleTraces(workspace);
  const traces = suite.traces
    .map((trace) => ({ ...summarizeTrace(trace, suite.labels.get(trace.id)), stale: staleIds.has(trace.id) }))
    .filter(({ tags }) => options.tag === undefined || tags.includes(options.tag))
    .filter(({ tools }) => options.tool === undefined || tools.includes(options.tool))
    .filter(({ failure }) => !options.failures || failure);
  return { traces, totalCount: suite.traces.length, suiteDirectory: project.suiteDir };
}

export interface TraceDetails {
  summary: TraceSummary;
  metadata: Trace['metadata'];
  conversations: Message[][];
  callsByMessage: Map<Message, RecordedCall>;
}

/** Returns the trace `id` or, for a decision id, its conversation up to and including that decision. */
export async function getTraceDetails(id: string, options: WorkspaceOptions): Promise<TraceDetails> {
  const { suite } = await openSuite(options);
  const decision = id.includes(':') ? findDecision(suite, id) : undefined;
  const trace = decision?.trace ?? findTrace(suite, id);
  return {
    summary: summarizeTrace(trace, suite.labels.get(trace.id)),
    metadata: trace.metadata,
    conversations: decision ? [decision.messages.slice(0, decision.messageIndex + 1)] : trace.conversations,
    callsByMessage: new Map(listRecordedCalls(trace).map((call) => [call.recorded, call])),
  };
}
