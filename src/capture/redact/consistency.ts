import type { Message, Run } from '../../trace/types.ts';
import { tryParseJson } from '../../util/json.ts';
import { listArgumentValues } from './arguments.ts';
import { parseCalendarDate } from './birth-dates.ts';
import { isKey, isQuantity } from './conditions.ts';
import { isPreservedKey } from './key-names.ts';
import { mapTexts } from './map-texts.ts';
import { createOccurrenceFinder, normalizeValue, type Occurrence } from './occurrences.ts';
import type { PromptTextIndex } from './phrases.ts';
import { applyTextEdits, copyLetterCase, type DecodedText, splitTokens, type TextEdit } from './tokens.ts';
import { COMMON_WORDS } from './words.ts';

/** Redaction would leave a call that does not follow from its conversation. The message contains no value. */
export class InconsistentRedactionError extends Error {}

/** A text and its pending edits, by start offset. */
export interface EditedText extends DecodedText {
  edits: Map<number, TextEdit>;
}

interface ConsistencyContext {
  texts: Map<string, EditedText>;
  promptIndex: PromptTextIndex;
  /** The amounts, counts and order ids in the run's arguments. */
  preservedValues: Set<string>;
}

interface ValueSource extends Occurrence {
  text: EditedText;
  /** Calls in messages with a higher index can follow from this occurrence. */
  messageIndex: number;
  isFromUser: boolean;
}

interface ToolArgument {
  tool: string;
  key: string;
  messageIndex: number;
  /** The value's tokens without separators, in their original case. */
  spelling: string;
  original: string;
  redacted: string;
  /** Set if the value is a date that redaction changed. */
  year?: string;
}

interface ConsistencyViolation {
  argument: ToolArgument;
  sources: ValueSource[];
  /** The normalized value that the argument and its sources must share. Absent if no repair is known. */
  replacement?: string;
}

export function applyEdits(text: EditedText): string {
  return applyTextEdits(
    text,
    [...text.edits.values()].sort((a, b) => a.start - b.start),
  );
}

function listTokens({ text, bounds }: ValueSource): TextEdit[] {
  return splitTokens(text.text, bounds).map((token, index) => {
    const start = bounds[2 * index] as number;
    return { start, end: start + token.length, text: token };
  });
}

function getRedactedValue(source: ValueSource): string {
  const tokens = listTokens(source).map((token) => (source.text.edits.get(token.start) ?? token).text);
  return normalizeValue(tokens.join('')).slice(0, -source.suffixLength || undefined);
}

function listArguments(messages: Message[], texts: Map<string, EditedText>): ToolArgument[] {
  return messages.flatMap((message, messageIndex) =>
    (message.role === 'assistant' ? message.calls : []).flatMap((call) => {
      const text = texts.get(call.arguments);
      const values = listArgumentValues(call.arguments);
      const redactedValues = text?.edits.size ? listArgumentValues(applyEdits(text)) : values;
      return values.flatMap(({ value }, index): ToolArgument | [] => {
        const { key = '', value: redactedValue = '' } = redactedValues[index] ?? {};
        const [original, redacted] = [normalizeValue(value), normalizeValue(redactedValue)];
        // A short value or a computed amount matches a part of a redacted value only by coincidence.
        const isIgnored = original === redacted ? original.length < 3 || isPreservedKey(key) : /^\w?$/.test(original);
        if (isIgnored) return [];
        const year = original !== redacted && value.length <= 30 ? parseCalendarDate(value)?.year : undefined;
        return { tool: call.name, key, messageIndex, spelling: splitTokens(value).join(''), original, redacted, year };
      });
    }),
  );
}

/** Returns the occurrences of `values` in `messages`, by value, in conversation order. */
function findSources(
  messages: Message[],
  texts: Map<string, EditedText>,
  values: string[],
): Map<string, ValueSource[]> {
  const findOccurrences = createOccurrenceFinder(values);
  const sources = new Map(values.map((value): [string, ValueSource[]] => [value, []]));
  const scanned = new Set<string>();
  const scanText = (raw: string, messageIndex: number, isFromUser = false): string => {
    const text = texts.get(raw);
    if (!text || scanned.has(raw)) return raw;
    scanned.add(raw);
    for (const { value, bounds, suffixLength } of findOccurrences(text.text)) {
      sources.get(value)?.push({ value, bounds, suffixLength, text, messageIndex, isFromUser });
    }
    return raw;
  };
  const argumentTexts: string[] = [];
  for (const [index, message] of messages.entries()) {
    let history = message;
    if (message.role === 'assistant') {
      scanText(message.by?.setup.system ?? '', index - 1);
      for (const call of message.calls) argumentTexts.push(call.arguments);
      history = { ...message, by: undefined, calls: message.calls.map((call) => ({ ...call, arguments: '' })) };
    }
    const run = { conversations: [[history]], metadata: {}, captured: { from: '', at: '' } };
    mapTexts(run, (raw) => scanText(raw, index, message.role === 'user'));
  }
  for (const raw of argumentTexts) scanText(raw, Infinity);
  return sources;
}

/** Whether a number near the year at `source` is edited, which means that the date's format was recognized. */
function isDateEdited({ text, bounds: [start = 0] }: ValueSource): boolean {
  return Array.from({ length: 40 }, (_, index) => text.edits.get(start - 26 + index)).some(
    (edit) => edit && /^\d/.test(edit.text),
  );
}

function findViolations(
  messages: Message[],
  { texts, promptIndex, preservedValues }: ConsistencyContext,
): ConsistencyViolation[] {
  const allArguments = listArguments(messages, texts);
  if (allArguments.length === 0) return [];
  const values = allArguments.flatMap(({ original, year }) => (year ? [original, year] : original));
  const sourcesByValue = findSources(messages, texts, values);
  const checked = new Set<string>();
  // The history only grows, so the first use of a value decides for the later ones.
  return allArguments.flatMap((argument): ConsistencyViolation | [] => {
    const { spelling, original, redacted, year, messageIndex } = argument;
    if (checked.has(`${spelling} ${redacted}`)) return [];
    const isEarlier = (source: ValueSource): boolean => source.messageIndex < messageIndex;
    const candidates = sourcesByValue.get(original) ?? [];
    const [first] = candidates;
    if (!year && !(first && isEarlier(first))) return [];
    checked.add(`${spelling} ${redacted}`);
    const isSource = (source: ValueSource): boolean => {
      const { text, bounds } = source;
      // The airport "MIA" does not follow from the passenger "Mia".
      if (original === redacted) return splitTokens(text.text, bounds).join('') === spelling;
      const [start, end] = [bounds[0] as number, bounds.at(-1) as number];
      return text.edits.has(start) || !(isKey(text.text, start, end) || isQuantity(text.text, start, end));
    };
    if (candidates.some((source) => isEarlier(source) && getRedactedValue(source) === redacted)) return [];
    const sources = candidates.filter(isSource);
    const earlier = sources.filter(isEarlier);
    if (!earlier[0]) {
      const years = (sourcesByValue.get(year ?? '') ?? []).filter(isEarlier);
      return years.some(({ isFromUser }) => isFromUser) && !years.some(isDateEdited) ? { argument, sources } : [];
    }
    if (original === redacted) return { argument, sources, replacement: getRedactedValue(earlier[0]) };
    // The same text is also an amount or a word of the prompt, and must stay as that.
    if (promptIndex.hasWord(original) || preservedValues.has(original)) return [];
    // Of several occurrences of a word such as "will", the name cannot be identified.
    const isAmbiguous = earlier.length > 1 && COMMON_WORDS.has(original);
    return {
      argument,
      sources: COMMON_WORDS.has(original) ? earlier : sources,
      ...(!isAmbiguous && { replacement: redacted }),
    };
  });
}

/** Writes `replacement` over each source, token by token. */
function repairViolation({ argument, sources, replacement }: ConsistencyViolation): void {
  if (replacement?.length !== argument.original.length) return;
  for (const source of sources) {
    let offset = 0;
    for (const token of listTokens(source)) {
      const part = replacement.slice(offset, offset + token.text.length);
      offset += part.length;
      if (part === normalizeValue(token.text)) continue;
      const text = copyLetterCase(token.text, part + token.text.slice(part.length));
      source.text.edits.set(token.start, { ...token, text });
    }
  }
}

function createError({ tool, key }: ToolArgument): InconsistentRedactionError {
  const formatName = (name: string): string =>
    /^[A-Za-z_.-]{1,32}\d?$/.test(name) ? `\`${name}\`` : '(name withheld)';
  return new InconsistentRedactionError(
    `after redaction, argument ${formatName(key)} of tool ${formatName(tool)} would not follow from the conversation, ` +
      'which has the value in a form that cannot be replaced consistently. ' +
      'Write the value there as the argument has it, or add the key to `redact.keep` if it is not sensitive.',
  );
}

/**
 * Ensures that each argument value that occurs earlier in its conversation still does so after the pending edits.
 * A repair only adds edits, so it never restores a sensitive value. Throws if a violation cannot be repaired.
 */
export function ensureConsistency(run: Run, context: ConsistencyContext): void {
  const findAllViolations = (): ConsistencyViolation[] =>
    run.conversations.flatMap((messages) => findViolations(messages, context));
  const violations = findAllViolations();
  if (violations.length === 0) return;
  for (const violation of violations) repairViolation(violation);
  const repairedTexts = new Map(
    violations.flatMap(({ argument, sources }) => sources.map(({ text }) => [text, argument] as const)),
  );
  for (const [text, argument] of repairedTexts) {
    if (tryParseJson(text.raw) !== undefined && tryParseJson(applyEdits(text)) === undefined)
      throw createError(argument);
  }
  const [remaining] = findAllViolations();
  if (remaining) throw createError(remaining.argument);
}
