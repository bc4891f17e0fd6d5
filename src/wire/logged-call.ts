import type { Content, Ending, ModelCall, RequestSettings, Run } from '../trace/types.ts';
import type { JsonField } from '../util/json-access.ts';

export interface LoggedToolCall {
  id?: string;
  name: string;
  arguments: string;
}

export interface ToolTurn {
  role: 'tool';
  id?: string;
  name?: string;
  content: Content;
  isError?: boolean;
}

export interface AssistantTurn {
  role: 'assistant';
  text: string;
  calls: LoggedToolCall[];
  ending?: Ending;
  by?: ModelCall;
  /** Set where the turn was sent back as a reference to an item of an earlier response, which the provider stores. */
  referencedItemId?: string;
}

/** A message of any dialect, before tool results are paired with their calls. */
export type LoggedTurn = { role: 'user' | 'system'; content: Content } | AssistantTurn | ToolTurn;

export interface LoggedRequest {
  setup: RequestSettings;
  /** Without the leading system messages. */
  input: LoggedTurn[];
  /** The part of `setup.system` that came as messages, which a provider keeps with the history. */
  systemFromMessages?: string;
  /** Set where `input` holds only what is new since the response of this id. */
  previousId?: string;
  /** Set where `input` holds only what is new in this conversation, which the provider keeps. */
  conversationId?: string;
}

export interface LoggedResponse {
  output: AssistantTurn;
  servedModel?: string;
  id?: string;
  /** The ids by which later requests may refer to this output. */
  itemIds?: string[];
}

export type LoggedCall = LoggedRequest & LoggedResponse;

/** A record that was not imported. Like every message about a log, `skipped` quotes none of the log's text. */
export interface SkippedRecord {
  place: string;
  skipped: string;
}

export type ImportOutcome = { place: string; run: Run } | SkippedRecord;

/** A well-formed log that can't be replayed. */
export class UnreplayableLogError extends Error {}

/** A log that violates its format. `path` locates the invalid value. */
export class MalformedLogError extends UnreplayableLogError {
  readonly fix: string;
  readonly path: PropertyKey[] = [];

  constructor(problem: string, fix: string) {
    super(problem);
    this.fix = fix;
  }
}

/** Runs `read`, and prepends `key` to the `path` of a `MalformedLogError` that it throws. */
export function readAtKey<T>(key: PropertyKey, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof MalformedLogError) error.path.unshift(key);
    throw error;
  }
}

/** Returns the result of `read`, or the message of the `UnreplayableLogError` that it throws. */
export function catchUnreplayable<T>(read: () => T): T | { skipped: string } {
  try {
    return read();
  } catch (error) {
    if (error instanceof UnreplayableLogError) return { skipped: error.message };
    throw error;
  }
}

/** Quotes a tool or type name for a message. A value that is not an identifier may be a secret, and is not shown. */
export function formatSafeName(name: JsonField): string {
  return typeof name === 'string' && /^[\w./:-]{1,64}$/.test(name) && !/[a-z\d]{24}/i.test(name)
    ? `"${name}"`
    : '(name not shown)';
}
