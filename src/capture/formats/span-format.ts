import type { JsonObject } from '../../util/json.ts';
import type { Span } from '../spans/span.ts';
import { findMessagesKey } from './chat-log.ts';
import type { ImportFormat } from './format.ts';

/** Returns a format in which a record is one span. `parseSpan` returns undefined for a record of another format. */
export function createSpanFormat(parseSpan: (record: JsonObject) => Span | undefined): ImportFormat {
  return {
    readRecord(record, path, detectNested) {
      // A chat log may have a trace id and a span id too.
      const span = findMessagesKey(record) ? undefined : parseSpan(record);
      return span && [{ path, kind: 'span', span }, ...(detectNested('child_runs') ?? [])];
    },
  };
}
