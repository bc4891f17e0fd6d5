import { findTokenBounds, foldToken, splitTokens } from './tokens.ts';

/** These limits bound the work at each token of a text. */
const MAX_TOKEN_COUNT = 16;
const MAX_VALUE_LENGTH = 128;
const MIN_STEM_LENGTH = 5;
const MAX_SUFFIX_LENGTH = 3;

export interface Occurrence {
  /** The normalized value that matched. */
  value: string;
  /** The start and end offset of each matched token. */
  bounds: number[];
  /** The number of letters of the last token that follow the value, as in an inflected name. */
  suffixLength: number;
}

interface TrieNode {
  children: Map<string, TrieNode>;
  value?: string;
}

/** Removes case, diacritics and separators, so that two spellings of a value compare equal. */
export function normalizeValue(text: string): string {
  return splitTokens(text).map(foldToken).join('');
}

/** Returns a function that finds all of the normalized `values` in one pass over a text. */
export function createOccurrenceFinder(values: Iterable<string>): (text: string) => Generator<Occurrence> {
  const root: TrieNode = { children: new Map() };
  for (const value of values) {
    if (value.length > MAX_VALUE_LENGTH) continue;
    let node = root;
    for (const character of value) {
      const child = node.children.get(character) ?? { children: new Map() };
      node.children.set(character, child);
      node = child;
    }
    node.value = value;
  }
  return function* findOccurrences(text) {
    const bounds = findTokenBounds(text);
    for (let first = 0; first < bounds.length; first += 2) {
      let node: TrieNode | undefined = root;
      const limit = Math.min(bounds.length, first + 2 * MAX_TOKEN_COUNT);
      for (let last = first; node && last < limit; last += 2) {
        const end = bounds[last + 1] as number;
        for (let offset = bounds[last] as number; node && offset < end; offset++) {
          const character = text.charAt(offset);
          for (const folded of character < '\x80' ? character.toLowerCase() : foldToken(character)) {
            node = node?.children.get(folded);
          }
          const value = node?.value;
          const suffixLength = end - offset - 1;
          if (!value || suffixLength > MAX_SUFFIX_LENGTH) continue;
          if (suffixLength === 0 || (value.length >= MIN_STEM_LENGTH && !/\d$/.test(value))) {
            yield { value, bounds: bounds.slice(first, last + 2), suffixLength };
          }
        }
      }
    }
  };
}
