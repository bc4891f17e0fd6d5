import { formatCode } from '../../diff/differences.ts';
import { getContentText, getDecisionId, listRecordedCalls, type Message, type Trace } from '../../trace/types.ts';
import { getOrCompute } from '../../util/get-or-compute.ts';
import { stringifyJson } from '../../util/json.ts';
import { truncateText } from '../../util/text.ts';
import { formatImpactLegend, formatImpactRows } from '../impact.ts';
import * as messages from '../messages.ts';
import type { Change, ChangedDecision, Report, ReportDetails } from '../types.ts';
import { buildChangeViews } from './change-views.ts';
import { buildEditViews, buildInputViews } from './edit-views.ts';
import type { DecisionView, LazyReportView, Tone, TracePageView, TurnView } from './view.ts';

const TONES: Record<Report['verdict'], Tone> = {
  pass: 'good',
  unaffected: 'good',
  regression: 'bad',
  undecided: 'open',
};

function createDecisionResolver({ changes }: Report, { decisions }: ReportDetails): (id: string) => DecisionView {
  const entriesById = new Map<string, [Change, ChangedDecision][]>();
  for (const change of changes) {
    for (const member of change.decisions) {
      for (const id of member.ids) getOrCompute(entriesById, id, () => []).push([change, member]);
    }
  }
  return (id) => {
    const [detail, entries] = [decisions.get(id), entriesById.get(id)];
    if (!detail || !entries) return { id, outcome: 'unaffected', ...detail };
    const memberships = entries.map(([change, { base, candidate, unanswered, after }]) => ({
      change: change.id,
      samples: { base, candidate },
      unanswered,
      defectSample: change.defect && after,
    }));
    // A defect is tested apart from differences, so its decision may have any outcome.
    const isSuspect = detail.outcome === 'changed' || entries.some(([{ defect }]) => defect);
    const isConfirmed = entries.some(([{ status }]) => status === 'confirmed');
    return { id, ...detail, outcome: !isSuspect ? detail.outcome : isConfirmed ? 'changed' : 'suspected', memberships };
  };
}

/** Returns `message` with each file replaced by its media type, so that the page has neither its bytes nor its URL. */
function buildTurnView(message: Message): TurnView {
  if (message.role !== 'assistant') return { role: message.role, text: getContentText(message.content), calls: [] };
  const { role, text, calls, ending } = message;
  return {
    role,
    text,
    calls: calls.map((call) => ({ ...call, response: call.response && getContentText(call.response) })),
    ending,
  };
}

function buildTraceView(trace: Trace, resolveDecision: (id: string) => DecisionView): TracePageView {
  const recordedCalls = listRecordedCalls(trace);
  const ids = new Map<Message, string>(
    recordedCalls.map((recordedCall) => [recordedCall.recorded, getDecisionId(recordedCall)]),
  );
  const conversations = trace.conversations.map((conversation) => {
    const turns: TurnView[] = [];
    let prompt: string | undefined;
    for (const message of conversation) {
      const system = message.role === 'assistant' ? message.by?.setup.system : undefined;
      if (system !== undefined && system !== prompt) {
        turns.splice(prompt === undefined ? 0 : turns.length, 0, { role: 'prompt', text: system, calls: [] });
        prompt = system;
      }
      const id = ids.get(message);
      turns.push({ ...buildTurnView(message), decision: id ? resolveDecision(id) : undefined });
    }
    return turns;
  });
  const descriptionParts = [
    `Recorded ${trace.captured.at.slice(0, 10)}`,
    trace.captured.from,
    ...new Set(recordedCalls.flatMap(({ call }) => call.servedModel ?? call.setup.model ?? [])),
    ...Object.entries(trace.metadata).map(([name, value]) => `${name}: ${truncateText(stringifyJson(value), 80)}`),
  ];
  return { id: trace.id, description: truncateText(descriptionParts.join(' · '), 600), conversations };
}

function formatSubject({ config, base, candidate }: Report): string {
  const formatCommit = (commit: string): string => formatCode(commit.slice(0, 7));
  const candidateName = candidate.commit ? formatCommit(candidate.commit) : 'the working tree';
  return `${formatCode(config)} · ${candidateName} against ${base.name}${base.commit ? ` ${formatCommit(base.commit)}` : ''}`;
}

/** Returns the page's data, with the same messages as the comment and the terminal report. */
export function buildReportView(report: Report, details: ReportDetails, accept: messages.AcceptHint): LazyReportView {
  const resolveDecision = createDecisionResolver(report, details);
  function* generateTraceViews(): Generator<TracePageView> {
    for (const trace of details.traces) yield buildTraceView(trace, resolveDecision);
  }
  return {
    tone: TONES[report.verdict],
    headline: messages.formatHeadline(report),
    advice: messages.formatAdvice(report, accept),
    problems: messages.listOtherProblems(report),
    subject: formatSubject(report),
    baseName: report.base.name,
    totals: messages.formatTotals(report),
    notes: messages.listNotes(report),
    impact: report.impact && {
      rows: formatImpactRows(report, report.impact),
      legend: formatImpactLegend(report.impact),
    },
    ...buildChangeViews(report, accept),
    edits: [...buildInputViews(report.inputChanges), ...buildEditViews(details.edits, report.changes)],
    style: report.style && { summary: messages.formatStyleShift(report.style), pairs: report.style.pairs },
    traces: generateTraceViews(),
  };
}
