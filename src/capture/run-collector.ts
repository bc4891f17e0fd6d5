import { UserError } from '../util/errors.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { type CallOrigin, RunAssembler } from '../wire/assemble-runs.ts';
import { catchUnreplayable, type ImportOutcome, type LoggedCall } from '../wire/logged-call.ts';
import type { DetectedItem, Entry, EntryReader, ItemSource } from './formats/format.ts';
import { MAX_RECORD_BYTES } from './json-records.ts';
import { createLogOrigin, parseLogTime } from './log-origin.ts';
import { readSpanTrace } from './spans/read-trace.ts';
import { TraceBuffer } from './spans/trace-buffer.ts';

interface PendingCall {
  call: LoggedCall;
  origin: CallOrigin;
  timeMs?: number;
  byteCount: number;
}

// Fractions of the call buffer's capacity.
/** A run with a call in this last part of the input may continue in the next records. */
const RECENT_FRACTION = 1 / 4;
/** Such runs stay buffered up to this size, which bounds how often a call is assembled again. */
const MAX_KEPT_FRACTION = 3 / 4;

/** Exceeds the length of any history, so that a call with an incremental input follows the calls of the same time. */
const INCREMENTAL_INPUT_RANK = 2 ** 32;

const getHistoryRank = ({ call }: PendingCall) =>
  (call.previousId ?? call.conversationId) ? INCREMENTAL_INPUT_RANK : call.input.length;

/** Returns `calls` in time order if all have a time. Gateways list the newest call first, and may round to seconds. */
function sortCalls(calls: PendingCall[]): PendingCall[] {
  if (calls.some(({ timeMs }) => timeMs === undefined)) return calls;
  return calls.toSorted((a, b) => Number(a.timeMs) - Number(b.timeMs) || getHistoryRank(a) - getHistoryRank(b));
}

/** Converts detected items to runs. It buffers spans, calls and entries, whose run may continue in a later record. */
export class RunCollector {
  private readonly traceBuffer = new TraceBuffer();
  private readonly entriesByReader = new Map<EntryReader, { entries: Entry[]; byteCount: number }>();
  private pendingCalls: PendingCall[] = [];
  private pendingCallBytes = 0;

  /** Yields the outcomes of `item`, or buffers it. `byteCount` is its size in the input. */
  *addItem(item: DetectedItem, source: ItemSource, byteCount: number): Generator<ImportOutcome> {
    const { location } = source;
    if (item.kind === 'runs') yield* item.readRuns(source);
    else if (item.kind === 'skipped') yield { place: location, skipped: item.reason };
    else if (item.kind === 'span') this.traceBuffer.add({ ...item.span, location: source.recordLocation });
    else if (item.kind === 'trace')
      yield* readSpanTrace(item.spans.map((span) => ({ ...span, location: source.recordLocation })));
    else if (item.kind === 'call') {
      const call = catchUnreplayable(item.readCall);
      if ('skipped' in call) return yield { place: location, ...call };
      const origin = createLogOrigin(item.log, location);
      this.pendingCalls.push({ call, origin, timeMs: parseLogTime(item.log), byteCount });
      this.pendingCallBytes += byteCount;
    } else if (item.kind === 'entry') {
      const group = getOrCompute(this.entriesByReader, item.reader, () => ({ entries: [], byteCount: 0 }));
      group.entries.push({ record: item.record, location });
      group.byteCount += byteCount;
      if (group.byteCount > MAX_RECORD_BYTES) {
        const problem = `one session or batch is over ${MAX_RECORD_BYTES / 2 ** 20} MB`;
        throw new UserError(source.file, problem, 'Split it, and import the parts separately.');
      }
    }
  }

  /** Yields the outcomes of the buffered entries whose reader has `scope`. */
  *drainEntries(scope: EntryReader['scope']): Generator<ImportOutcome> {
    for (const [reader, { entries }] of this.entriesByReader) {
      if (reader.scope !== scope) continue;
      this.entriesByReader.delete(reader);
      yield* reader.readEntries(entries as [Entry, ...Entry[]]);
    }
  }

  /** Yields the runs of buffered spans and calls until at most `maxBytes` remain buffered. */
  *drainBuffers(maxBytes: number): Generator<ImportOutcome> {
    yield* this.traceBuffer.drain(maxBytes);
    // Calls are buffered as objects, which need several times the memory of their JSON.
    const maxCallBytes = maxBytes / 4;
    if (this.pendingCallBytes > maxCallBytes) yield* this.drainCalls(maxCallBytes);
  }

  /** Removes and returns the runs of the buffered calls, except those that may continue. */
  private drainCalls(capacityBytes: number): ImportOutcome[] {
    const calls = this.pendingCalls;
    const assembler = new RunAssembler();
    const runIndexes = new Map(sortCalls(calls).map((each) => [each, assembler.add(each.call, each.origin)]));
    const openRunIndexes = new Set<number | undefined>();
    let recentBytes = 0;
    for (const call of calls.toReversed()) {
      if (recentBytes >= capacityBytes * RECENT_FRACTION) break;
      recentBytes += call.byteCount;
      openRunIndexes.add(runIndexes.get(call));
    }
    const openCalls = calls.filter((call) => openRunIndexes.has(runIndexes.get(call)));
    const openBytes = openCalls.reduce((sum, { byteCount }) => sum + byteCount, 0);
    const isKept = openBytes <= capacityBytes * MAX_KEPT_FRACTION;
    [this.pendingCalls, this.pendingCallBytes] = isKept ? [openCalls, openBytes] : [[], 0];
    return assembler.listRuns().filter((_, index) => !(isKept && openRunIndexes.has(index)));
  }
}
