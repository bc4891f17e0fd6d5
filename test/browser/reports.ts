import { createEmptyReport, finalizeReport } from '../../src/report/finalize-report.ts';
import { renderHtml } from '../../src/report/html/page.ts';

// Constructed reports, for cases that are slow or hard to produce through the CLI.

export const createCallDecision = (...pairs) => ({
  text: '',
  calls: pairs.map(([name, values]) => ({
    name,
    arguments: typeof values === 'string' ? values : JSON.stringify(values),
  })),
});
export const createReplyDecision = (text) => ({ text, calls: [] });

export function createTrace(id, turns, system = 'Be brief.') {
  const by = { setup: { system, model: 'desk-1' } };
  const messages = turns.map((turn) =>
    typeof turn === 'string' || Array.isArray(turn)
      ? { role: 'user', content: turn }
      : { role: 'assistant', ...turn, by },
  );
  return {
    id,
    captured: { from: 'runs.jsonl:1', at: '2026-01-02T00:00:00Z' },
    metadata: {},
    conversations: [messages],
  };
}

export function createReport(fields = {}) {
  const empty = createEmptyReport({ config: 'replaygate.yml', base: { name: 'main' }, candidate: {} });
  return finalizeReport({ ...empty, ...fields, counts: { ...empty.counts, ...fields.counts } });
}

export function createChange(ids = [], fields = {}) {
  const emptyCount = { changed: 0, draws: 0 };
  return {
    id: 'c0ffee',
    title: 'Calls `escalate` instead of `refund`',
    tier: 'actions',
    status: 'confirmed',
    blocking: true,
    acceptable: true,
    traces: ids.length,
    base: { changed: 0, draws: 8 },
    candidate: { changed: 8, draws: 8 },
    decisions: ids.map((id) => ({
      ids: [id],
      said: '',
      after: [],
      unanswered: false,
      base: emptyCount,
      candidate: emptyCount,
    })),
    ...fields,
  };
}

export const createDetails = (fields = {}) => ({ traces: [], decisions: new Map(), edits: [], ...fields });

/** Returns the report and details of one trace whose one decision, `t:1`, changed from `expected` to the candidate's steps. */
export function createSingleChangeReport(expected, candidate, fields = {}) {
  return [
    createReport({ changes: [createChange(['t:1'], fields)], counts: { affected: 1, changed: 1 } }),
    createDetails({
      traces: [createTrace('t', ['Hello', expected])],
      decisions: new Map([['t:1', { outcome: 'changed', expected, candidate }]]),
    }),
  ];
}

/** Returns distinct conversations of about 1 KB a decision, under one 6 KB prompt. One decision in 50 changed. */
export function createLargeSuite(traces, decisionsEach) {
  const prompt = 'Follow the shared policy. '.repeat(240);
  const decisions = new Map();
  const all = Array.from({ length: traces }, (_, traceIndex) => {
    const turns = Array.from({ length: decisionsEach }, (_, decisionIndex) => {
      const tag = `order ${traceIndex}-${decisionIndex}.`;
      const expected =
        decisionIndex % 2
          ? createReplyDecision(`About ${tag} `.repeat(30))
          : createCallDecision(['get_order', { order_id: tag }]);
      const isChanged = decisions.size % 50 === 0;
      const candidate = [isChanged ? createCallDecision(['escalate', { summary: tag }]) : expected];
      decisions.set(`t${traceIndex}:${2 * decisionIndex + 1}`, {
        expected,
        candidate,
        outcome: isChanged ? 'changed' : 'unchanged',
      });
      const response = JSON.stringify({ items: Array(30).fill({ name: tag, price: decisionIndex }) });
      return [`Question on ${tag}`, { ...expected, calls: expected.calls.map((call) => ({ ...call, response })) }];
    });
    return createTrace(`t${traceIndex}`, turns.flat(), prompt);
  });
  const ids = [...decisions].flatMap(([id, { outcome }]) => (outcome === 'changed' ? id : []));
  return [
    createReport({ changes: [createChange(ids)], counts: { affected: decisions.size } }),
    createDetails({ traces: all, decisions }),
  ];
}

/**
 * Returns six traces, `trace0` to `trace5`, of an unchanged decision (`:1`) and a changed one (`:3`). In the report's
 * order, the change `aaaa11` has traces 1, 3 and 5, `bbbb22` has 0 and 4, and the suspected `cccc33` has 2.
 */
export function createThreeChangeReport() {
  const listIds = (...traceIndexes) => traceIndexes.map((index) => `trace${index}:3`);
  const changes = [
    createChange(listIds(1, 3, 5), { id: 'aaaa11', cause: { file: 'policy.md', line: 2 }, causedBy: 'prompt' }),
    createChange(listIds(0, 4), { id: 'bbbb22', title: 'Skips the lookup', acceptable: false }),
    createChange(listIds(2), { id: 'cccc33', title: 'Replies in German', status: 'suspected', blocking: false }),
  ];
  const decisions = new Map();
  const traces = Array.from({ length: 6 }, (_, index) => {
    const [greeting, refund] = [createReplyDecision('Which order?'), createCallDecision(['refund', { id: index }])];
    const candidate = [createCallDecision(['escalate', { id: index }])];
    decisions.set(`trace${index}:1`, { outcome: 'unchanged', expected: greeting, candidate: [greeting] });
    decisions.set(`trace${index}:3`, { outcome: 'changed', expected: refund, candidate });
    return createTrace(`trace${index}`, ['Hello', greeting, `Parcel ${index} is lost.`, refund]);
  });
  const edits = [{ file: 'policy.md', before: 'Be brief.\n', after: 'Be brief.\nEscalate refunds.\n' }];
  return [createReport({ changes, counts: { affected: 12 } }), createDetails({ traces, decisions, edits })];
}

export const renderHtmlText = (...parts) => [...renderHtml(...parts)].join('');
