import { applyHunks, diffTokenPairs, isOverlapping, isTokenPair, type TokenHunk } from '../alignment/hunks.ts';
import {
  getIdShape,
  getShape,
  isIdentifier,
  isRandomId,
  isWord,
  markDateTokens,
  tokenizeText,
} from '../alignment/tokens.ts';

/** One value in the recording, in both runs of base, and in the candidate. */
export interface Versions<T> {
  recorded: T;
  base: T;
  /** Base's second run, or its first if there is no second. */
  rerun: T;
  candidate: T;
}

export type ArmValues<T> = Record<'base' | 'candidate', T>;

const CONTEXT_TOKEN_COUNT = 6;

const isProseWord = (token: string): boolean => /^\p{Ll}{4,}$/u.test(token);

/** Returns the text before `tokens[index]` and its kind, which identify a variable across requests. */
function getContextKey(tokens: string[], index: number): string {
  const context = tokens.slice(Math.max(0, index - CONTEXT_TOKEN_COUNT), index);
  return [...context.map((token) => (/\d/.test(token) ? '0' : token)), getKind(tokens[index])].join('');
}

/** Returns `token` without what varies between two values of one generator: its letters, digits and their counts. */
function getKind(token = ''): string {
  return token.replace(/(?<=:\d\d)\.\d+/, '').replace(/[\p{L}\p{N}]+/gu, 'x');
}

/** Returns the values that differ between two runs of base, with the context of those that are single tokens. */
export function listNoise(base: string, rerun: string): { value: string; contextKey?: string }[] {
  const tokens = tokenizeText(base);
  return diffTokenPairs(tokens, tokenizeText(rerun)).map((hunk) => ({
    value: tokens.slice(hunk.start, hunk.end).join('').trim() || hunk.inserted.join('').trim(),
    contextKey:
      isTokenPair(hunk) && /\d/.test(tokens[hunk.start] ?? '') ? getContextKey(tokens, hunk.start) : undefined,
  }));
}

/** Returns the predicate for the hunks of base's `tokens` that only put another value where base's own runs differ. */
function createNoisePredicate(
  tokens: string[],
  rerunTokens: string[],
  noiseContexts: Set<string>,
): (hunk: TokenHunk) => boolean {
  const noiseHunks = diffTokenPairs(tokens, rerunTokens);
  const rerunValues = new Map(noiseHunks.filter(isTokenPair).map(({ start, inserted }) => [start, inserted[0]]));
  const phrases = noiseHunks.filter((hunk) => !isTokenPair(hunk));
  const noisyIndexes = new Set(
    noiseHunks.flatMap(({ start, end }) => Array.from({ length: end - start }, (_, index) => start + index)),
  );
  const isNoisy = (index: number): boolean =>
    noisyIndexes.has(index) || (/\d/.test(tokens[index] ?? '') && noiseContexts.has(getContextKey(tokens, index)));
  return (hunk) => {
    const { start, end, inserted } = hunk;
    if (isTokenPair(hunk) && isNoisy(start)) {
      const values = [tokens[start], rerunValues.get(start) ?? tokens[start]];
      const isNumber = (token = ''): boolean => /^[\d.]+$/.test(token);
      const replacesNumber = values.every(isNumber) && !/\d/.test(inserted[0] ?? '');
      return !replacesNumber && values.some((value) => getKind(value) === getKind(inserted[0]));
    }
    // A value of several words, such as a random name, has no fixed token count.
    const phrase = phrases.find((other) => start <= other.end + 1 && other.start <= end + 1);
    if (!phrase) return false;
    const isCovered = tokens
      .slice(start, end)
      .every((token, index) => !isWord(token) || noisyIndexes.has(start + index));
    const phraseTokens = [...tokens.slice(phrase.start, phrase.end), ...phrase.inserted];
    const addsProse = inserted.some(isProseWord) && !phraseTokens.some(isProseWord);
    return isCovered && !addsProse && inserted.length <= 2 * phraseTokens.length;
  };
}

const getYear = (token = ''): string | undefined => /^\d{4}(?=-\d\d-\d\d)/.exec(token)?.[0];
const sortTokens = (tokens: string[]): string => tokens.toSorted().join('\0');

/**
 * Returns the text that each arm's model sees: base's, with the recorded dates, ids and noisy values, and for the
 * candidate with the PR's edits too.
 * @param noiseContexts where any request has noise. Two runs may draw the same value in this one by chance.
 */
export function reconcileText(
  { recorded, base, rerun, candidate }: Versions<string>,
  noiseContexts: Set<string>,
): ArmValues<string> {
  const [tokens, recordedTokens, rerunTokens, candidateTokens] = [base, recorded, rerun, candidate].map(
    tokenizeText,
  ) as [string[], string[], string[], string[]];
  const isReordering = (other: string[]): boolean =>
    base !== rerun && sortTokens(tokens) === sortTokens(rerunTokens) && sortTokens(tokens) === sortTokens(other);
  if (isReordering(candidateTokens) || (candidate === rerun && isReordering(recordedTokens))) {
    const text = isReordering(recordedTokens) ? recorded : base;
    return { base: text, candidate: text };
  }
  const isNoise = createNoisePredicate(tokens, rerunTokens, noiseContexts);
  const rerunYears = new Set(rerunTokens.map(getYear));
  // A clock does not explain a year that neither run of base has.
  const changesYear = ({ start, inserted: [token] }: TokenHunk): boolean =>
    getYear(token) !== undefined && getYear(token) !== getYear(tokens[start]) && !rerunYears.has(getYear(token));
  const edits =
    candidate === rerun
      ? []
      : diffTokenPairs(tokens, candidateTokens).filter((hunk) => !isNoise(hunk) || changesYear(hunk));

  const [isBaseDate, isRecordedDate] = [markDateTokens(tokens), markDateTokens(recordedTokens)];
  const isVolatile = (hunk: TokenHunk): boolean => {
    const { start, end, newStart, inserted } = hunk;
    const [baseToken = '', recordedToken = ''] = [tokens[start], inserted[0]];
    if (
      isTokenPair(hunk) &&
      [baseToken, recordedToken].some(isRandomId) &&
      getIdShape(baseToken) === getIdShape(recordedToken)
    )
      return true;
    if (isTokenPair(hunk) && isIdentifier(tokens, start) && isIdentifier(recordedTokens, newStart)) return true;
    const isDate = (marks: boolean[], from: number, to: number): boolean =>
      marks.slice(from, Math.max(to, from + 1)).every(Boolean);
    return (
      (isDate(isBaseDate, start, end) && isDate(isRecordedDate, newStart, newStart + inserted.length)) || isNoise(hunk)
    );
  };
  const insertedTokens = edits.flatMap(({ inserted }) => inserted);
  const recordedValues = new Map<string, string>();
  const restorations = diffTokenPairs(tokens, recordedTokens).filter((hunk) => {
    if (!isVolatile(hunk)) return false;
    const isEdited = edits.some((edit) => isOverlapping(edit, hunk));
    const token = tokens[hunk.start] ?? '';
    if (!isTokenPair(hunk) || token.length < 4) return !isEdited;
    const hasSameForm = (other: string): boolean =>
      getYear(other) === getYear(token) &&
      (isRandomId(token)
        ? getIdShape(other) === getIdShape(token)
        : /\d/.test(token) && getShape(other) === getShape(token));
    const movedToken = insertedTokens.find(
      (other) => other === token || (isEdited && isNoise(hunk) && !recordedValues.has(other) && hasSameForm(other)),
    );
    if (movedToken) recordedValues.set(movedToken, hunk.inserted.join(''));
    // If the PR reformats a date, both arms keep the present one, so that they differ only in the format.
    return !isEdited || movedToken !== undefined;
  });
  const restoredEdits = edits.map((edit) => ({
    ...edit,
    inserted: edit.inserted.map((token) => recordedValues.get(token) ?? token),
  }));
  const sharedRestorations = restorations.filter((hunk) => !edits.some((edit) => isOverlapping(edit, hunk)));
  return {
    base: applyHunks(tokens, restorations),
    candidate: applyHunks(tokens, [...sharedRestorations, ...restoredEdits]),
  };
}
