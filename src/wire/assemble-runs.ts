import { basename } from 'node:path';
import type { CaptureInfo, RequestSettings } from '../trace/types.ts';
import { type JsonObject, stringifyCanonicalJson, stringifyJson, tryParseJson } from '../util/json.ts';
import { omitUndefined } from '../util/json-access.ts';
import { computeHash } from '../util/text.ts';
import {
  type AssistantTurn,
  catchUnreplayable,
  type ImportOutcome,
  type LoggedCall,
  type LoggedToolCall,
  type LoggedTurn,
  type ToolTurn,
} from './logged-call.ts';
import { MISSING_HISTORY_REASON, pairToolResults } from './pair-tool-results.ts';

/** The source of a logged call. A run has the origin of its first call. */
export interface CallOrigin {
  /** The call's location in the log, for messages. */
  location: string;
  captured: CaptureInfo;
  metadata?: JsonObject;
}

export function createCallOrigin(
  location: string,
  timestamp = new Date().toISOString(),
  metadata?: JsonObject,
): CallOrigin {
  return { location, captured: { from: basename(location), at: timestamp }, metadata };
}

interface RunDraft {
  index: number;
  origin: CallOrigin;
  threads: Thread[];
  settingsByHash: Map<string, RequestSettings>;
  skipReason?: string;
}

/** A conversation under assembly. It ends with a model output. */
interface Thread {
  draft: RunDraft;
  turns: LoggedTurn[];
  /** The hash of `turns`. */
  key: string;
  system?: string;
  systemFromMessages?: string;
}

/** A thread's state directly after one of its calls. */
interface ThreadPosition {
  thread: Thread;
  length: number;
  key: string;
}

/**
 * Returns the hash of the history `key` followed by `turn`. It ignores call ids, whitespace in arguments and the text
 * beside a call, because clients change these when they resend an output.
 */
export function extendKey(key: string, turn: LoggedTurn): string {
  if (turn.role !== 'assistant') return computeHash(key, turn.role, stringifyCanonicalJson(turn.content));
  if (turn.calls.length === 0) return computeHash(key, turn.role, turn.text.replace(/\s+/g, ''));
  return computeHash(
    key,
    stringifyCanonicalJson(turn.calls.map((call) => [call.name, tryParseJson(call.arguments) ?? call.arguments])),
  );
}

/**
 * Groups model calls, added in order of completion, into runs. A call whose history is an earlier call's input and
 * output continues that conversation, so interleaved conversations are separated and each is stored once.
 */
export class RunAssembler {
  private readonly isOneRun: boolean;
  private readonly drafts: RunDraft[] = [];
  /** Threads with the same history have the same key until they diverge. */
  private readonly threadsByEndKey = new Map<string, Set<Thread>>();
  /** The latest run that made a call with each history key. */
  private readonly draftsByKey = new Map<string, RunDraft>();
  /** By the id of a response, or of a conversation that the provider stores. */
  private readonly positionsById = new Map<string, ThreadPosition>();
  /** By the id of any of their items. */
  private readonly outputsByItemId = new Map<string | undefined, AssistantTurn>();
  private latestPosition?: ThreadPosition;
  /** The latest full history, with the key after each of its turns. */
  private latestHistory = { turns: [] as LoggedTurn[], keys: [] as string[] };

  /** @param isOneRun whether all calls belong to one run, as in a trace of spans */
  constructor(isOneRun = false) {
    this.isOneRun = isOneRun;
  }

  /** Adds a call, and returns the index of its run in `listRuns`. */
  add(logged: LoggedCall, origin: CallOrigin): number {
    const resolveReference = (turn: LoggedTurn) =>
      (turn.role === 'assistant' && this.outputsByItemId.get(turn.referencedItemId)) || turn;
    const call = { ...logged, input: this.removeRepeatedOutput(logged.input.map(resolveReference)) };
    for (const id of call.itemIds ?? []) this.outputsByItemId.set(id, call.output);
    const position = this.findPreviousPosition(call);
    const thread = position ? this.resumeThread(position, call.input) : this.findOrCreateThread(call, origin);
    if (!position && call.previousId && !this.hasFullHistory(call)) thread.draft.skipReason = MISSING_HISTORY_REASON;
    const storedSystem = call.systemFromMessages ?? position?.thread.systemFromMessages;
    const inheritedSystem = call.systemFromMessages === undefined ? storedSystem : undefined;
    const system =
      call.setup.system && inheritedSystem
        ? `${call.setup.system}\n\n${inheritedSystem}`
        : (call.setup.system ?? storedSystem);
    const setup = this.deduplicateSettings(thread.draft, omitUndefined({ ...call.setup, system }));
    const output = { ...call.output, by: omitUndefined({ setup, servedModel: call.servedModel }) };
    thread.turns.push(output);
    thread.system = system;
    thread.systemFromMessages = storedSystem;
    thread.key = extendKey(thread.key, output);
    if (!this.threadsByEndKey.get(thread.key)?.add(thread)) this.threadsByEndKey.set(thread.key, new Set([thread]));
    this.draftsByKey.set(thread.key, thread.draft);
    this.latestPosition = { thread, length: thread.turns.length, key: thread.key };
    for (const id of [call.id, call.conversationId]) if (id) this.positionsById.set(id, this.latestPosition);
    return thread.draft.index;
  }

  /**
   * Returns all runs, in order of their first call. More calls may be added afterwards.
   * @param findToolResult returns the result of a conversation's final tool call, which is in no later input
   */
  listRuns(findToolResult?: (call: LoggedToolCall) => ToolTurn | undefined): ImportOutcome[] {
    const listFinalResults = (turns: LoggedTurn[]) =>
      (turns.at(-1) as AssistantTurn).calls.flatMap((call) => findToolResult?.(call) ?? []);
    return this.drafts.map(({ origin: { location: place, captured, metadata = {} }, threads, skipReason }) => {
      if (skipReason) return { place, skipped: skipReason };
      const conversations = () => threads.map(({ turns }) => pairToolResults([...turns, ...listFinalResults(turns)]));
      return { place, ...catchUnreplayable(() => ({ run: { captured, metadata, conversations: conversations() } })) };
    });
  }

  /** Microsoft's Agent Framework starts an incremental input with the tool calls of the previous output. */
  private removeRepeatedOutput(input: LoggedTurn[]): LoggedTurn[] {
    const [first, ...rest] = input;
    const previous = this.latestPosition?.thread.turns.at(-1);
    if (!this.isOneRun || first?.role !== 'assistant' || rest[0]?.role !== 'tool' || !previous) return input;
    return rest.every((turn) => turn.role !== 'assistant') && extendKey('', first) === extendKey('', previous)
      ? rest
      : input;
  }

  private hasFullHistory({ input }: LoggedCall): boolean {
    return this.isOneRun && input.some((turn) => turn.role === 'assistant');
  }

  /** Returns the position that `call` continues, if its input contains only new turns. */
  private findPreviousPosition(call: LoggedCall): ThreadPosition | undefined {
    if (this.hasFullHistory(call)) return undefined;
    const id = call.previousId ?? call.conversationId;
    if (id) return this.positionsById.get(id);
    return this.isOneRun && call.input[0]?.role === 'tool' ? this.latestPosition : undefined;
  }

  private resumeThread({ thread: previousThread, length, key }: ThreadPosition, input: LoggedTurn[]): Thread {
    const copyHistory = () =>
      previousThread.turns.slice(0, length).map((turn) => omitUndefined({ ...turn, by: undefined }));
    const thread =
      previousThread.turns.length === length
        ? this.unindexThread(previousThread)
        : this.createThread(previousThread.draft, copyHistory());
    for (const turn of input) thread.turns.push(turn);
    thread.key = input.reduce(extendKey, key);
    return thread;
  }

  /** Returns the key after each of `turns`. Turn objects that also start the latest history are not hashed again. */
  private computeHistoryKeys(turns: LoggedTurn[]): string[] {
    const { turns: latestTurns, keys: latestKeys } = this.latestHistory;
    const newIndex = turns.findIndex((turn, index) => turn !== latestTurns[index]);
    const keys = latestKeys.slice(0, newIndex < 0 ? turns.length : newIndex);
    for (const turn of turns.slice(keys.length)) keys.push(extendKey(keys.at(-1) ?? '', turn));
    this.latestHistory = { turns, keys };
    return keys;
  }

  /** Returns the thread that the full history in `input` continues, or a new thread. */
  private findOrCreateThread({ input, setup }: LoggedCall, origin: CallOrigin): Thread {
    const keys = this.computeHistoryKeys(input);
    let draft = this.isOneRun ? this.drafts[0] : undefined;
    let candidates: Set<Thread> | undefined;
    for (const key of keys) {
      const endingThreads = this.threadsByEndKey.get(key);
      if (endingThreads) candidates = endingThreads;
      draft = this.draftsByKey.get(key) ?? draft;
    }
    const matchedThread = candidates && selectThread(candidates, setup.system);
    const thread = matchedThread
      ? this.unindexThread(matchedThread)
      : this.createThread(draft ?? this.createRunDraft(origin), []);
    const knownTurnCount = thread.turns.length;
    // Results carry the ids that the client gave the calls, which may not be the model's.
    if (knownTurnCount > 0)
      thread.turns[knownTurnCount - 1] = copyToolCallIds(
        thread.turns[knownTurnCount - 1] as AssistantTurn,
        input[knownTurnCount - 1],
      );
    for (const turn of input.slice(knownTurnCount)) thread.turns.push(turn);
    thread.key = keys.at(-1) ?? '';
    return thread;
  }

  private unindexThread(thread: Thread): Thread {
    const endingThreads = this.threadsByEndKey.get(thread.key);
    if (endingThreads?.delete(thread) && endingThreads.size === 0) this.threadsByEndKey.delete(thread.key);
    return thread;
  }

  private createThread(draft: RunDraft, turns: LoggedTurn[]): Thread {
    const thread = { draft, turns, key: '' };
    draft.threads.push(thread);
    return thread;
  }

  private createRunDraft(origin: CallOrigin): RunDraft {
    const draft = { index: this.drafts.length, origin, threads: [], settingsByHash: new Map() };
    this.drafts.push(draft);
    return draft;
  }

  private deduplicateSettings({ settingsByHash }: RunDraft, setup: RequestSettings): RequestSettings {
    const key = computeHash(stringifyJson(setup));
    if (!settingsByHash.has(key)) settingsByHash.set(key, setup);
    return settingsByHash.get(key) ?? setup;
  }
}

/** The assumed maximum of concurrent runs. Without this limit, a log of identical runs takes quadratic time. */
const MAX_CANDIDATE_COUNT = 256;

/** Returns the candidate whose prompt is `system`, or else the oldest, because a hand-off changes the prompt. */
function selectThread(candidates: Set<Thread>, system: string | undefined): Thread | undefined {
  let visitedCount = 0;
  for (const thread of candidates) {
    if (thread.system === system) return thread;
    if (++visitedCount === MAX_CANDIDATE_COUNT) break;
  }
  return candidates.values().next().value;
}

function copyToolCallIds(output: AssistantTurn, resentTurn: LoggedTurn | undefined): AssistantTurn {
  const resentCalls = resentTurn?.role === 'assistant' ? resentTurn.calls : [];
  return { ...output, calls: output.calls.map((call, index) => ({ ...call, id: resentCalls[index]?.id ?? call.id })) };
}
