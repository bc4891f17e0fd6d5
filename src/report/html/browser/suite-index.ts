import type { ChangeView, DecisionOutcome, DecisionView, ReportView, TracePageView, TurnView } from '../view.ts';

/** A decision with its position in its trace. */
export interface IndexedDecision extends DecisionView {
  /** The changes of its `memberships`. */
  changes: ChangeView[];
  /** The first of `changes`, under which the reviewer steps through it. */
  change?: ChangeView;
  row: TraceRow;
  turns: TurnView[];
  turnIndex: number;
  recorded: TurnView;
  /** The last user message before the decision. */
  userText: string;
  /** The range of `turns` after the previous decision, up to this one. For the last decision, up to the end. */
  firstTurnIndex: number;
  lastTurnIndex: number;
}

export interface TraceRow {
  trace: TracePageView;
  firstUserText: string;
  decisions: IndexedDecision[];
}

export interface SuiteIndex {
  view: ReportView;
  /** Worst first. */
  rows: TraceRow[];
  /** In the order of the rows. */
  decisions: IndexedDecision[];
  decisionsById: Map<string, IndexedDecision>;
  /** The decisions that belong to a change: in the order of the changes, then in that of the rows. */
  members: IndexedDecision[];
  /** The changes whose cause is marked in an edit. */
  blamedChangeIds: Set<string>;
}

/** Worst first. */
export const OUTCOMES: DecisionOutcome[] = [
  'changed',
  'suspected',
  'unsampled',
  'uncompared',
  'varies',
  'failing',
  'accepted',
  'unchanged',
  'screened',
  'deferred',
  'unaffected',
];

export function formatOutcome(outcome: DecisionOutcome, { baseName }: ReportView): string {
  const names: Partial<Record<DecisionOutcome, string>> = {
    varies: `varies on ${baseName} too`,
    unsampled: 'not sampled',
    uncompared: 'not compared',
    failing: `fails on ${baseName}`,
    deferred: 'in another shard',
    unaffected: 'not replayed',
  };
  return names[outcome] ?? outcome;
}

function buildTraceRow(trace: TracePageView, changesById: Map<string, ChangeView>): TraceRow {
  const row: TraceRow = { trace, firstUserText: '', decisions: [] };
  for (const turns of trace.conversations) {
    const finalDecisionIndex = turns.findLastIndex(({ decision }) => decision);
    let [userText, firstTurnIndex] = ['', 0];
    for (const [turnIndex, recorded] of turns.entries()) {
      if (recorded.role === 'user') userText = recorded.text;
      row.firstUserText ||= userText;
      if (!recorded.decision) continue;
      const changes = recorded.decision.memberships?.flatMap(({ change }) => changesById.get(change) ?? []) ?? [];
      const lastTurnIndex = turnIndex === finalDecisionIndex ? turns.length - 1 : turnIndex;
      row.decisions.push({
        ...recorded.decision,
        changes,
        change: changes[0],
        row,
        turns,
        turnIndex,
        recorded,
        userText,
        firstTurnIndex,
        lastTurnIndex,
      });
      firstTurnIndex = turnIndex + 1;
    }
  }
  return row;
}

export function indexSuite(view: ReportView): SuiteIndex {
  const changesById = new Map(view.changes.map((change) => [change.id, change]));
  const rankByChange = new Map<ChangeView | undefined, number>(view.changes.map((change, index) => [change, index]));
  // By outcome, and then in the order of the changes.
  const getRank = ({ outcome, change }: IndexedDecision): number =>
    OUTCOMES.indexOf(outcome) * (rankByChange.size + 1) + (rankByChange.get(change) ?? rankByChange.size);
  const rows = view.traces
    .map((trace) => buildTraceRow(trace, changesById))
    .filter(({ decisions }) => decisions.length > 0)
    .map((row) => ({
      row,
      rank: row.decisions.reduce((rank, decision) => Math.min(rank, getRank(decision)), Infinity),
    }))
    .sort((left, right) => left.rank - right.rank)
    .map(({ row }) => row);
  const decisions = rows.flatMap((row) => row.decisions);
  const membersByChange = Map.groupBy(decisions, ({ change }) => change);
  const causes = view.edits.flatMap(({ lines }) => lines.flatMap((line) => line.causes ?? []));
  return {
    view,
    rows,
    decisions,
    decisionsById: new Map(decisions.map((decision) => [decision.id, decision])),
    members: view.changes.flatMap((change) => membersByChange.get(change) ?? []),
    blamedChangeIds: new Set(causes.map(({ change }) => change)),
  };
}
