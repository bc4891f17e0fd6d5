import { isObject, type JsonObject } from '../../util/json.ts';
import { getOwnEntry, omitUndefined } from '../../util/json-access.ts';
import { truncateText } from '../../util/text.ts';
import { applyHunks, diffTokens, isOverlapping, joinAdjacentHunks, type TokenHunk } from '../alignment/hunks.ts';
import { isWord, listWords, tokenizeText } from '../alignment/tokens.ts';
import { isEqualJson } from '../compare/reconcile-request.ts';

/** A PR's edit has no single meaning in a recorded request. */
export class MergeConflictError extends Error {}

/** A longer replaced text is older wording or a document, of which only names and numbers count as values. */
const MAX_VALUE_WORD_COUNT = 6;
const MAX_EXCERPT_LENGTH = 60;

const quoteTokens = (tokens: string[]): string =>
  `"${truncateText(tokens.join('').replace(/\s+/g, ' ').trim(), MAX_EXCERPT_LENGTH)}"`;

export function diffPhrases(tokens: string[], text: string): TokenHunk[] {
  return joinAdjacentHunks(diffTokens(tokens, tokenizeText(text)), tokens);
}

/** Returns the words of the scenario's variables: those of `tokens` for which `recorded` has other text. */
function listScenarioValues(tokens: string[], differences: TokenHunk[], recorded: string): Set<string> {
  const recordedWords = new Set(listWords(recorded));
  const values = differences.flatMap(({ start, end }) => {
    const words = tokens.slice(start, end).filter(isWord);
    return words.length <= MAX_VALUE_WORD_COUNT ? words : words.filter((word) => /[\p{Lu}\d]/u.test(word));
  });
  return new Set(
    values.map((word) => word.toLowerCase()).filter((word) => /\d/.test(word) || !recordedWords.has(word)),
  );
}

/** Applies the edit from `base` to `candidate` to `recorded`, word by word. Throws `MergeConflictError`. */
export function mergeText(base: string, candidate: string, recorded: string, label: string): string {
  if (base === candidate || recorded === candidate) return recorded;
  if (recorded === base) return candidate;
  const tokens = tokenizeText(base);
  const differences = diffPhrases(tokens, recorded);
  const values = listScenarioValues(tokens, differences, recorded);
  const edits = diffPhrases(tokens, candidate).filter((edit) => {
    const overlapping = differences.find((difference) => isOverlapping(edit, difference));
    if (overlapping && isEqualJson({ ...overlapping, newStart: 0 }, { ...edit, newStart: 0 })) return false;
    const excerpt = quoteTokens(edit.end > edit.start ? tokens.slice(edit.start, edit.end) : edit.inserted);
    if (overlapping)
      throw new MergeConflictError(`in ${label}, the edit at ${excerpt} overlaps text that differs in the trace`);
    const value = edit.inserted.find((token) => values.has(token.toLowerCase()));
    if (value)
      throw new MergeConflictError(
        `in ${label}, the edit inserts ${quoteTokens([value])}, for which the trace has another value`,
      );
    return true;
  });
  return applyHunks(tokens, [...differences, ...edits]);
}

/** Applies the edit from `base` to `candidate` to `recorded`, member by member. Throws `MergeConflictError`. */
export function mergeValue<T>(base: T, candidate: T, recorded: T, label: string): T {
  if (isEqualJson(base, candidate) || isEqualJson(recorded, candidate)) return recorded;
  if (isEqualJson(recorded, base)) return candidate;
  if (typeof base === 'string' && typeof candidate === 'string' && typeof recorded === 'string')
    return mergeText(base, candidate, recorded, label) as T;
  if (!isObject(base) || !isObject(candidate) || !isObject(recorded))
    throw new MergeConflictError(`the PR changes ${label}, for which the trace has another value than base`);
  const mergeMember = (key: string): unknown => {
    const getMember = (fields: JsonObject): unknown => getOwnEntry(fields, key);
    return mergeValue(getMember(base), getMember(candidate), getMember(recorded), `${label}.${key}`);
  };
  return omitUndefined(
    Object.fromEntries(Object.keys({ ...recorded, ...candidate }).map((key) => [key, mergeMember(key)])),
  ) as T;
}
