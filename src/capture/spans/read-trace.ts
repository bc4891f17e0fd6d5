import { stringifyCanonicalJson } from '../../util/json.ts';
import { computeHash } from '../../util/text.ts';
import { createCallOrigin, RunAssembler } from '../../wire/assemble-runs.ts';
import { catchUnreplayable, type ImportOutcome, type LoggedCall } from '../../wire/logged-call.ts';
import { FAILED_CALL_REASON } from '../../wire/response.ts';
import { parseCallFields } from '../call-fields.ts';
import { FORMATS } from '../formats/index.ts';
import { formatIsoTime } from '../timestamps.ts';
import { readSpanFields } from './conventions.ts';
import { restoreToolCalls } from './restore-calls.ts';
import type { LocatedSpan, SpanOperation } from './span.ts';
import { ToolSpanIndex } from './tool-spans.ts';

interface ParsedOperation extends SpanOperation {
  /** Set only for a model span. */
  result?: { call: LoggedCall } | { skipped: string };
}

/**
 * Returns the spans by id, merging the `fragments` of each: LangSmith's post and patch, a span and its log records, or
 * duplicates.
 */
function mergeSpanFragments(fragments: Iterable<LocatedSpan>): Map<string, LocatedSpan> {
  const spans = new Map<string, LocatedSpan>();
  for (const fragment of fragments) {
    const existing = spans.get(fragment.id);
    if (existing) {
      for (const event of fragment.events) existing.events.push(event);
      existing.envelopeFields.push(...fragment.envelopeFields);
    }
    const attributes = Object.keys(fragment.attributes).length > 0 ? fragment.attributes : existing?.attributes;
    spans.set(fragment.id, { ...fragment, ...existing, attributes: attributes ?? {} });
  }
  for (const span of spans.values()) {
    // An event without a time is never a duplicate, because the conversation may repeat a message.
    const distinctEvents = new Map(
      span.events.map((event, index) => [event.timeMs ? stringifyCanonicalJson(event) : index, event]),
    );
    span.events = [...distinctEvents.values()].sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0));
    span.startMs ??= span.events[0]?.timeMs;
  }
  return spans;
}

const DROPPED_ATTRIBUTES_REASON =
  "the exporter dropped some of a model call's attributes; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT";

function parseOperation({ span, fields }: SpanOperation): ParsedOperation {
  if (fields.kind !== 'model') return { span, fields };
  if (span.isFailed) return { span, fields, result: { skipped: FAILED_CALL_REASON } };
  if (fields.skipReason) return { span, fields, result: { skipped: fields.skipReason } };
  const result = catchUnreplayable(() => ({ call: parseCallFields(fields) }));
  return {
    span,
    fields,
    result: span.isPartial && 'skipped' in result ? { skipped: DROPPED_ATTRIBUTES_REASON } : result,
  };
}

/** Exceeds any real nesting of wrapper spans, and ends the traversal if parent ids form a cycle. */
const MAX_WRAPPER_DEPTH = 32;

/**
 * Returns one operation for each model call. A framework, its SDK and its HTTP client may each create a span for the
 * same call; the innermost readable span is kept.
 */
function deduplicateCalls(operationsById: Map<string, ParsedOperation>): ParsedOperation[] {
  const calls = [...operationsById.values()].filter((operation) => operation.result);
  const dropped = new Set<ParsedOperation>();
  for (const inner of calls) {
    let outer = operationsById.get(inner.span.parentId ?? '');
    for (
      let depth = 0;
      outer && depth < MAX_WRAPPER_DEPTH;
      depth++, outer = operationsById.get(outer.span.parentId ?? '')
    ) {
      if (outer === inner || outer.fields.kind === 'tool' || outer.fields.kind === 'agent') break;
      if (!outer.result) continue;
      const [innerCall, outerCall] = [getLoggedCall(inner), getLoggedCall(outer)];
      dropped.add(outerCall && !innerCall ? inner : outer);
      if (innerCall && outerCall?.setup.tools) innerCall.setup.tools ??= outerCall.setup.tools;
    }
  }
  const callKeys = new Set<string>();
  const isDuplicate = (call?: LoggedCall) => {
    const key = call?.id && computeHash(stringifyCanonicalJson([call.id, call.input, call.output]));
    return key ? callKeys.has(key) || !callKeys.add(key) : false;
  };
  return calls.filter((operation) => !dropped.has(operation) && !isDuplicate(getLoggedCall(operation)));
}

function getLoggedCall({ result }: ParsedOperation): LoggedCall | undefined {
  return result && 'call' in result ? result.call : undefined;
}

/** Returns the operations of one trace in start order, normalized by every format. */
function readOperations(spans: Map<string, LocatedSpan>): SpanOperation[] {
  const operations = Array.from(spans.values(), (span) => ({
    span,
    fields: readSpanFields(span, spans.get(span.parentId ?? '')),
  }));
  operations.sort((a, b) => (a.span.startMs ?? 0) - (b.span.startMs ?? 0));
  return FORMATS.reduce((current, format) => format.normalizeTrace?.(current) ?? current, operations);
}

/** Returns the run in the span `fragments` of one trace, and an outcome for each model call that was skipped. */
export function readSpanTrace(fragments: Iterable<LocatedSpan>): ImportOutcome[] {
  const spans = mergeSpanFragments(fragments);
  const operations = readOperations(spans);
  const calls = deduplicateCalls(
    new Map(operations.map((operation) => [operation.span.id, parseOperation(operation)])),
  );
  restoreToolCalls(calls.flatMap((operation) => getLoggedCall(operation) ?? []));
  const toolSpans = new ToolSpanIndex(operations);
  const assembler = new RunAssembler(true);
  const skips: ImportOutcome[] = [];
  for (const { span, result } of calls) {
    if (result && 'skipped' in result) skips.push({ place: span.location, ...result });
    else if (result)
      assembler.add(
        result.call,
        createCallOrigin(span.location, formatIsoTime(span.startMs), { trace_id: span.traceId }),
      );
  }
  const outcomes = [...skips, ...assembler.listRuns((call) => toolSpans.findLastResult(call))];
  const [first] = spans.values();
  if (outcomes.length > 0 || !first) return outcomes;
  return [{ place: first.location, skipped: 'the trace contains no model call in a known attribute convention' }];
}
