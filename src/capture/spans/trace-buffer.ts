import { deserialize, serialize } from 'node:v8';
import type { ImportOutcome } from '../../wire/logged-call.ts';
import { readSpanTrace } from './read-trace.ts';
import type { LocatedSpan } from './span.ts';

export const MAX_BUFFERED_BYTES = 64 * 2 ** 20;

/**
 * Groups spans by trace, because an export spreads a trace over lines and files. Unredacted data must not be written to
 * disk, so the spans are serialized in memory. When the buffer is full, the least recently updated trace is treated as
 * complete.
 */
export class TraceBuffer {
  /** Ordered by last update, oldest first. */
  private readonly fragmentsByTraceId = new Map<string, Buffer[]>();
  private bufferedBytes = 0;

  add(span: LocatedSpan): void {
    const fragments = this.fragmentsByTraceId.get(span.traceId) ?? [];
    // Copied, because the serializer's buffer is up to twice as large as its content.
    const serialized = Buffer.from(serialize(span));
    fragments.push(serialized);
    this.bufferedBytes += serialized.length;
    this.fragmentsByTraceId.delete(span.traceId);
    this.fragmentsByTraceId.set(span.traceId, fragments);
  }

  /** Removes traces and yields their outcomes until at most `maxBytes` remain buffered. */
  *drain(maxBytes: number): Generator<ImportOutcome> {
    if (this.bufferedBytes <= maxBytes) return;
    for (const [traceId, fragments] of this.fragmentsByTraceId) {
      this.fragmentsByTraceId.delete(traceId);
      for (const fragment of fragments) this.bufferedBytes -= fragment.length;
      yield* readSpanTrace(fragments.map((fragment) => deserialize(fragment)));
      if (this.bufferedBytes <= maxBytes) return;
    }
  }
}
