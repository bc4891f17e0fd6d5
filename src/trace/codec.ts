import { UserError } from '../util/errors.ts';
import { stringifyCanonicalJson, stringifyJson } from '../util/json.ts';
import { computeHash } from '../util/text.ts';
import { locateEntry, type SourceText } from '../util/validate.ts';
import { DAMAGED_FILE_FIX, decodeSuiteFile, encodeSuiteFile, traceFileSchema } from './schema.ts';
import type { Binding, Message, RequestSettings, Run, Tool, Trace } from './types.ts';

/**
 * Returns a hash of the run's messages and settings, without its capture info, so that a second import adds nothing.
 */
export function computeTraceId(run: Run): string {
  const setups = new InternTable<RequestSettings>();
  const conversations = run.conversations.map((messages) =>
    messages.map((message) =>
      message.role === 'assistant' ? { ...message, by: message.by && setups.indexOf(message.by.setup) } : message,
    ),
  );
  return computeHash(stringifyCanonicalJson(conversations), ...setups.keys()).slice(0, 12);
}

/** Assigns an index to each distinct value. Most calls of a run share one object, whose key is computed once. */
class InternTable<T extends object> {
  private readonly getKey: (value: T) => string;
  readonly values: T[] = [];
  private readonly indexByKey = new Map<string, number>();
  private readonly indexByObject = new Map<T, number>();

  constructor(getKey: (value: T) => string = stringifyCanonicalJson) {
    this.getKey = getKey;
  }

  keys(): string[] {
    return [...this.indexByKey.keys()];
  }

  indexOf(value: T): number {
    let index = this.indexByObject.get(value);
    if (index === undefined) {
      const key = this.getKey(value);
      index = this.indexByKey.get(key) ?? this.values.push(value) - 1;
      this.indexByKey.set(key, index);
      this.indexByObject.set(value, index);
    }
    return index;
  }
}

/** Returns the text of a trace's files by their path in the suite: shared prompts and tools first, the trace last. */
export function encodeTrace(run: Run, id: string): Map<string, string> {
  const files = new Map<string, string>();
  const addSharedFile = (value: object): string => {
    const text = encodeSuiteFile(value);
    const path = `shared/${computeHash(text).slice(0, 16)}.json`;
    files.set(path, text);
    return path;
  };
  const setups = new InternTable<RequestSettings>(stringifyJson);
  const bindings = new InternTable<Binding>();
  const conversations = run.conversations.map((messages) =>
    messages.map((message) => {
      if (message.role !== 'assistant') return message;
      const { role, text, calls, ending, by } = message;
      return {
        role,
        text: text || undefined,
        calls: calls.length > 0 ? calls : undefined,
        ending,
        by: by && { ...by, setup: setups.indexOf(by.setup), binding: by.binding && bindings.indexOf(by.binding) },
      };
    }),
  );
  const trace = {
    captured: run.captured,
    metadata: run.metadata,
    setups: setups.values.map((setup) => ({
      ...setup,
      system: setup.system === undefined ? undefined : addSharedFile({ lines: setup.system.split('\n') }),
      tools: setup.tools && addSharedFile({ tools: setup.tools }),
    })),
    bindings: bindings.values,
    conversations,
  };
  return files.set(`${id}.json`, encodeSuiteFile(trace));
}

export interface SharedFileReader {
  readPrompt(path: string): string | undefined;
  readTools(path: string): Tool[] | undefined;
}

export function decodeTrace(id: string, source: SourceText, shared: SharedFileReader): Trace {
  const file = decodeSuiteFile(traceFileSchema, source);
  const throwDamagedFile = (path: PropertyKey[], problem: string): never => {
    throw new UserError(locateEntry(source, path), problem, DAMAGED_FILE_FIX);
  };
  const setups = file.setups.map(({ system, tools, ...rest }, index): RequestSettings => {
    const setup: RequestSettings = rest;
    if (system)
      setup.system =
        shared.readPrompt(system) ?? throwDamagedFile(['setups', index, 'system'], `${system} is not in the suite`);
    if (tools)
      setup.tools =
        shared.readTools(tools) ?? throwDamagedFile(['setups', index, 'tools'], `${tools} is not in the suite`);
    return setup;
  });
  const conversations = file.conversations.map((messages, conversationIndex) =>
    messages.map((message, messageIndex): Message => {
      if (message.role !== 'assistant') return message;
      const unansweredCall =
        messageIndex < messages.length - 1 && message.calls.find((call) => call.response === undefined);
      if (unansweredCall)
        throwDamagedFile(
          ['conversations', conversationIndex, messageIndex, 'calls'],
          `the call to "${unansweredCall.name}" has no response`,
        );
      const { by, ...decision } = message;
      if (!by) return decision;
      const throwDanglingIndex = (): never =>
        throwDamagedFile(
          ['conversations', conversationIndex, messageIndex, 'by'],
          '"by" points to no setup or binding',
        );
      const binding = by.binding === undefined ? undefined : (file.bindings[by.binding] ?? throwDanglingIndex());
      return { ...decision, by: { ...by, setup: setups[by.setup] ?? throwDanglingIndex(), binding } };
    }),
  );
  return { id, captured: file.captured, metadata: file.metadata, conversations };
}
