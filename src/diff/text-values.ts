import type { MeaningDifference } from './differences.ts';
import { removeCodeBlocks } from './free-text.ts';
import { type ParsedValue, VALUE_PATTERNS, type ValueKind } from './value-patterns.ts';

// These checks only ever find a difference, and no judge reviews it. Whatever is in doubt is left to the judge.

interface TextValue extends ParsedValue {
  /** The value as it is written. */
  text: string;
  /** Adjacent words that say what the value refers to, such as "tickets" in "3 tickets". */
  labels: string[];
  isApproximate: boolean;
  /** The value has a scale, as in `1.2 million`, so it may be rounded. */
  hasScale: boolean;
}

const LIST_MARKER = /^[ \t>*#-]{0,20}\d{1,2}[.)](?=[ *])|(?<=\s)\(?\d\)(?= )/gm;
const STOP_WORDS = new Set(
  `a an the and or but if of to in on at by for from with as is are was were be been will would can could has have had it
  its this that which you your i we our my me they their so not no than per each before after within up`.split(/\s+/),
);
const APPROXIMATION = /(?:\b(?:about|around|approximately|roughly|nearly|almost|over|under|than) |~)$/i;
const APPROXIMATION_TOLERANCE = 0.15;
/** A number with one of these units is comparable only in the same unit: "24 hours" may be "1 day". */
const CONVERTIBLE_UNIT =
  /^(second|minute|hour|day|week|month|year|dozen|[kmc]?[gml]|lb|oz|pound|kilo\w*|gram|met(er|re)|mile|[kmgt]b|[cf])$/;
const CONTEXT_LENGTH = 40;
/** Replaces a matched value, so that later patterns and labels skip it. */
const MASK = '\0';

function listWords(text: string): string[] {
  return (
    text
      .toLowerCase()
      .replace(/%|per cent/g, ' percent ')
      .match(/\p{L}+/gu) ?? []
  );
}

function listLabels(kind: ValueKind, textBefore: string, textAfter: string): string[] {
  const toSingular = (word: string): string => word.replace(/s$/, '');
  const wordsAfter = listWords(textAfter.split(/[.,;:!?()\n\0]/, 1)[0] as string).slice(0, 2);
  const stopIndex = wordsAfter.findIndex((word) => STOP_WORDS.has(word));
  const units = wordsAfter.slice(0, stopIndex < 0 ? undefined : stopIndex).map(toSingular);
  if (kind === 'number' && units[0]) return CONVERTIBLE_UNIT.test(units[0]) ? [units[0]] : units;
  const wordsBefore = listWords(textBefore.split(/[.,;!?\n\0]/).at(-1) as string);
  const subject = wordsBefore.findLast((word) => !STOP_WORDS.has(word));
  return subject ? [`${toSingular(subject)}:`] : [];
}

export function extractValues(text: string): TextValue[] {
  const values: TextValue[] = [];
  let remainingText = text.normalize('NFKC').replace(LIST_MARKER, ' ');
  for (const [pattern, parseValue] of VALUE_PATTERNS) {
    for (const { 0: match, groups = {}, index } of remainingText.matchAll(pattern)) {
      const value = parseValue(groups, match);
      const textBefore = remainingText.slice(Math.max(0, index - CONTEXT_LENGTH), index);
      const textAfter = remainingText.slice(index + match.length, index + match.length + CONTEXT_LENGTH);
      const labels = listLabels(value.kind, textBefore, textAfter);
      values.push({
        ...value,
        text: match,
        labels,
        isApproximate: APPROXIMATION.test(textBefore),
        hasScale: Boolean(groups.scale ?? groups.suffix),
      });
    }
    remainingText = remainingText.replace(pattern, MASK);
  }
  return values;
}

/** Returns the numbers that `text`, one number or amount, may stand for. */
export function parseNumberReadings(text: string): number[] {
  return [text, ...extractValues(text).flatMap(({ readings }) => readings)].map(Number).filter(Number.isFinite);
}

/** Returns the `values` that equal none of `others` in any reading. */
function listUnmatchedValues(values: TextValue[], others: TextValue[]): TextValue[] {
  const keys = new Set(
    others.flatMap(({ readings, qualifier = '' }) =>
      readings.flatMap((reading) => [reading, `${reading} ${qualifier}`]),
    ),
  );
  return values.filter(
    ({ readings, qualifier }) =>
      !readings.some((reading) =>
        qualifier ? keys.has(`${reading} ${qualifier}`) || keys.has(`${reading} `) : keys.has(reading),
      ),
  );
}

function isConflict(left: TextValue, right: TextValue): boolean {
  if (left.kind !== right.kind || (left.timeZone && right.timeZone && left.timeZone !== right.timeZone)) return false;
  const ratio = Number(left.readings[0]) / Number(right.readings[0]);
  const mayBeRounded = left.isApproximate !== right.isApproximate || left.hasScale !== right.hasScale;
  return !(mayBeRounded && Math.abs(ratio - 1) <= APPROXIMATION_TOLERANCE);
}

/** Pairing is quadratic, so only this many unmatched values of each text are tried. */
const MAX_PAIRED_VALUES = 200;

export interface ValueContext {
  /** Returns the conversation so far, with tool responses. A text may repeat its values or leave them out. */
  getHistory?(): string;
  /** For remarks, the calls beside them. `actual` may state their values, and may say less than `expected`. */
  besideCalls?: string;
}

/**
 * Returns a difference if `actual` replaces a number, amount, date, time, id or link of `expected`, or if only one of
 * them has a link that the conversation lacks. A value that only one text mentions is otherwise no difference.
 */
export function findValueDifference(
  expected: string,
  actual: string,
  { getHistory, besideCalls }: ValueContext = {},
): MeaningDifference | undefined {
  const [before, after] = [extractValues(removeCodeBlocks(expected)), extractValues(removeCodeBlocks(actual))];
  const removed = listUnmatchedValues(before, after).slice(0, MAX_PAIRED_VALUES);
  const added = listUnmatchedValues(after, [...before, ...extractValues(besideCalls ?? '')]).slice(
    0,
    MAX_PAIRED_VALUES,
  );
  const conflicts = removed.flatMap((left) =>
    added.filter((right) => isConflict(left, right)).map((right) => [left, right] as const),
  );
  if (conflicts.some(([left, right]) => left.labels.some((label) => right.labels.includes(label)))) return 'facts';

  // Without a common label, two values may be different details of the conversation, unless one of them is new.
  const unlabelledConflicts = conflicts.filter(([left]) => left.kind !== 'number');
  const isLink = ({ kind }: TextValue): boolean => kind === 'link';
  if (unlabelledConflicts.length === 0 && ![...removed, ...added].some(isLink)) return undefined;
  const newValues = new Set(listUnmatchedValues([...removed, ...added], extractValues(getHistory?.() ?? '')));
  if (unlabelledConflicts.some((pair) => pair.some((value) => newValues.has(value)))) return 'facts';
  const isNewLink = (value: TextValue): boolean => isLink(value) && newValues.has(value);
  if (added.some(isNewLink)) return 'added';
  return !besideCalls && removed.some(isNewLink) ? 'omitted' : undefined;
}
