import type { Json, JsonObject } from '../../util/json.ts';
import type { ImportOutcome, LoggedCall } from '../../wire/logged-call.ts';
import type { Span, SpanOperation } from '../spans/span.ts';

/** The position of a detected item in the input, for messages and for a trace's `captured.from`. */
export interface ItemSource {
  file: string;
  /** `file:line` of the record. */
  recordLocation: string;
  /** `file:line` of the record, with the item's number if the record has a list of items. */
  location: string;
  /** Returns `file:line` of the value at `path` in the item. It parses the record again, so call it only for errors. */
  locate(path: PropertyKey[]): string;
}

/** A record that is read together with others. */
export interface Entry {
  record: JsonObject;
  location: string;
}

/** Reads all the entries of one file, such as a session, or of one import, such as the files of a batch. */
export interface EntryReader {
  scope: 'file' | 'import';
  readEntries(entries: [Entry, ...Entry[]]): ImportOutcome[];
}

/** A unit of log data. */
export type DetectedItem = {
  /** The item's position in its JSON record. */
  path: PropertyKey[];
  /** Whether the item is a chat log, which people write or generate with their own code. */
  isChatLog?: boolean;
} /** Complete runs, which need no other record. */ & (
  | { kind: 'runs'; readRuns(source: ItemSource): ImportOutcome[] }
  /** One span, which is buffered until the other spans of its trace are read. */
  | { kind: 'span'; span: Span }
  /** All the spans of one trace. They are not buffered, which would copy the messages that they share. */
  | { kind: 'trace'; spans: Span[] }
  /** One model call, which is joined with other calls into runs by its history. */
  | { kind: 'call'; log: JsonObject; readCall: () => LoggedCall }
  /** One entry, which is buffered until `reader` has all of its entries. */
  | { kind: 'entry'; reader: EntryReader; record: JsonObject }
  /** A record of a known format that has nothing to replay. */
  | { kind: 'skipped'; reason: string }
  /** A response, or an event of its stream, without the request. */
  | { kind: 'response' }
  | { kind: 'unknown' }
);

/** One producer's log format. It locates and restructures messages; the parsers in `wire/` read them. */
export interface ImportFormat {
  /**
   * Returns the items in `record`, or undefined if the record has another format.
   * @param path the position of `record` in its JSON value
   * @param detectNested returns the items of any format under a key of `record`
   */
  readRecord?(
    record: JsonObject,
    path: PropertyKey[],
    detectNested: (key: string) => DetectedItem[] | undefined,
  ): DetectedItem[] | undefined;
  /** Returns the items in `list` if its members are one unit, such as a conversation. */
  readList?(list: Json[], path: PropertyKey[]): DetectedItem[] | undefined;
  /** Returns the runs in `text`, the content of the YAML file `file`, or undefined if it has another format. */
  readYaml?(text: string, file: string): ImportOutcome[] | undefined;
  /**
   * Corrects what the producer logs incompletely, before any model call is read. It receives every trace of spans, of
   * any format, in start order. It may mutate the operations, and returns a list only to add or remove some.
   */
  normalizeTrace?(operations: SpanOperation[]): SpanOperation[] | undefined;
}
