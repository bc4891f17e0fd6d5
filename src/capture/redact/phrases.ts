import { copyLetterCase, findTokenBounds, foldToken, splitTokens, type TextEdit } from './tokens.ts';

/** Whether the text between `start` and `end` is the value, and not a word or number that looks like it. */
export type MatchCondition = (text: string, start: number, end: number) => boolean;

/** A value as a sequence of tokens. It matches in any letter case, and with any separators between the tokens. */
export interface Phrase {
  tokens: string[];
  /** The pseudonym of each token; undefined if the token is kept. */
  pseudonyms: (string | undefined)[];
  /** The maximum length of a match, including separators. */
  maxLength: number;
  condition?: MatchCondition;
}

interface PhraseNode {
  next?: Map<string, PhraseNode>;
  phrases?: Phrase[];
}

/** A longer phrase is matched in chunks, which bounds the work at each token. */
const MAX_TOKEN_COUNT = 16;
/** The maximum number of conditional phrases with the same tokens, such as one word under several keys. */
const MAX_CONDITION_COUNT = 8;

function matchesRange({ maxLength, condition }: Phrase, text: string, start: number, end: number): boolean {
  return end - start <= maxLength && (condition?.(text, start, end) ?? true);
}

/**
 * Returns a 10-bit hash of a token's first and last character, which rejects most tokens without a substring
 * allocation.
 */
function computeSignature(text: string, start: number, end: number): number {
  return ((text.charCodeAt(start) & 31) << 5) | (text.charCodeAt(end - 1) & 31);
}

/** Whether `token` is JSON syntax: `true`, `false`, `null`, or the exponent marker of a number. */
function isJsonSyntax(token: string, text: string, start: number): boolean {
  if (!/^(?:true|false|null|[eE])$/.test(token)) return false;
  const prefix = text.slice(Math.max(0, start - 40), start);
  return (token.length === 1 ? /(?:^|[\s:,[])-?[\d.]+$/ : /(?:^|[\s:,[])$/).test(prefix);
}

/** Finds any number of phrases in one pass over a text. */
export class PhraseMatcher {
  private readonly root: PhraseNode = {};
  private readonly signatures = new Uint8Array(1024);

  add(phrase: Phrase): void {
    const { length } = phrase.tokens;
    for (let end = MAX_TOKEN_COUNT; end < length + MAX_TOKEN_COUNT; end += MAX_TOKEN_COUNT) {
      const start = Math.max(0, Math.min(end, length) - MAX_TOKEN_COUNT);
      const [tokens, pseudonyms] = [phrase.tokens.slice(start, end), phrase.pseudonyms.slice(start, end)];
      this.insertPhrase({ ...phrase, tokens, pseudonyms });
    }
  }

  /**
   * Returns the replacements in `text`. Of overlapping phrases, the earliest takes precedence, and then the longest.
   */
  findEdits(text: string): TextEdit[] {
    const edits: TextEdit[] = [];
    if (!this.root.next) return edits;
    const bounds = findTokenBounds(text);
    let matchedEnd = 0;
    for (let first = 0; first < bounds.length; first += 2) {
      if (!this.canStartPhrase(text, bounds[first] as number, bounds[first + 1] as number)) continue;
      for (const [index, pseudonym] of this.findLongestPhrase(text, bounds, first)?.pseudonyms.entries() ?? []) {
        const [start, end] = [bounds[first + 2 * index] as number, bounds[first + 2 * index + 1] as number];
        if (start < matchedEnd) continue;
        matchedEnd = end;
        const token = text.slice(start, end);
        if (pseudonym && !isJsonSyntax(token, text, start))
          edits.push({ start, end, text: copyLetterCase(token, pseudonym) });
      }
    }
    return edits;
  }

  private canStartPhrase(text: string, start: number, end: number): boolean {
    const isAccented = (text.charCodeAt(start) | text.charCodeAt(end - 1)) > 127;
    return isAccented || this.signatures[computeSignature(text, start, end)] === 1;
  }

  private findLongestPhrase(text: string, bounds: number[], first: number): Phrase | undefined {
    let longest: Phrase | undefined;
    let node: PhraseNode | undefined = this.root;
    for (let index = first; node?.next && index < bounds.length; index += 2) {
      const end = bounds[index + 1] as number;
      node = node.next.get(foldToken(text.slice(bounds[index], end)));
      longest = node?.phrases?.find((phrase) => matchesRange(phrase, text, bounds[first] as number, end)) ?? longest;
    }
    return longest;
  }

  private insertPhrase(phrase: Phrase): void {
    let node = this.root;
    for (const token of phrase.tokens.map(foldToken)) {
      if (node === this.root) this.signatures[computeSignature(token, 0, token.length)] = 1;
      node.next ??= new Map();
      const child = node.next.get(token) ?? {};
      node.next.set(token, child);
      node = child;
    }
    node.phrases ??= [];
    const duplicate = node.phrases.find(({ condition }) => condition === phrase.condition);
    if (duplicate) duplicate.maxLength = Math.max(duplicate.maxLength, phrase.maxLength);
    else if (!phrase.condition || node.phrases.length < MAX_CONDITION_COUNT) node.phrases.push(phrase);
  }
}

/**
 * An index of the prompt's tokens. A phrase that occurs in the prompt is not replaced, or the trace would not match it.
 */
export class PromptTextIndex {
  private readonly text: string;
  private readonly bounds: number[];
  private readonly tokens: string[];
  private readonly indexesByToken = new Map<string, number[]>();

  constructor(text: string) {
    this.text = text;
    this.bounds = findTokenBounds(text);
    this.tokens = splitTokens(text, this.bounds).map(foldToken);
    for (const [index, token] of this.tokens.entries()) {
      const indexes = this.indexesByToken.get(token) ?? [];
      indexes.push(index);
      this.indexesByToken.set(token, indexes);
    }
  }

  hasWord(word: string): boolean {
    return this.indexesByToken.has(word);
  }

  containsPhrase(phrase: Phrase): boolean {
    const tokens = phrase.tokens.map(foldToken);
    return (this.indexesByToken.get(tokens[0] ?? '') ?? []).some(
      (first) =>
        tokens.every((token, index) => this.tokens[first + index] === token) &&
        matchesRange(phrase, this.text, this.bounds[2 * first] ?? 0, this.bounds[2 * (first + tokens.length) - 1] ?? 0),
    );
  }
}
