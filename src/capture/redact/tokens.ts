/** A text with its escapes decoded, and the mapping back to its raw offsets. */
export interface DecodedText {
  raw: string;
  /** `raw` with its escapes decoded, at any depth of JSON string nesting. */
  text: string;
  /** For each escape: its end offset in `text`, and the cumulative extra length of `raw` up to that offset. */
  escapes: [end: number, extraLength: number][];
}

const ESCAPE = /\\+(?:u([\da-fA-F]{4})|([nrtbf"'/]))?|%(2[\dA-F]|3[A-F]|40)/g;

/** No-break spaces, typographic hyphens and full-width digits. Each becomes one ASCII character, so offsets stay. */
const TYPOGRAPHIC = /[\u00a0\u2002-\u200a\u202f\u2010-\u2013\uff10-\uff1a]/g;
const TO_ASCII: Record<string, string> = { '\u2010': '-', '\u2011': '-', '\u2012': '-', '\u2013': '-' };

export function decodeEscapes(raw: string): DecodedText {
  const escapes: DecodedText['escapes'] = [];
  let extraLength = 0;
  const text = raw.replace(ESCAPE, (escapeText, codeUnit: string, letter: string, byte: string, offset: number) => {
    escapes.push([offset - extraLength + 1, extraLength + escapeText.length - 1]);
    extraLength += escapeText.length - 1;
    if (codeUnit || byte) return String.fromCharCode(Number.parseInt(codeUnit || byte, 16));
    return /[a-z]/.test(letter ?? '') ? '\n' : (letter ?? '\\');
  });
  return {
    raw,
    text: text.replace(TYPOGRAPHIC, (character) => TO_ASCII[character] ?? character.normalize('NFKC')),
    escapes,
  };
}

export interface TextEdit {
  start: number;
  end: number;
  text: string;
}

/**
 * Returns `raw` with `edits` applied, and otherwise unchanged. The edits are sorted, and their offsets refer to `text`.
 */
export function applyTextEdits({ raw, escapes }: DecodedText, edits: TextEdit[]): string {
  let escapeIndex = 0;
  const toRawOffset = (offset: number): number => {
    while ((escapes[escapeIndex]?.[0] ?? Infinity) <= offset) escapeIndex++;
    return offset + (escapes[escapeIndex - 1]?.[1] ?? 0);
  };
  let result = '';
  let copiedLength = 0;
  for (const { start, end, text } of edits) {
    result += raw.slice(copiedLength, toRawOffset(start)) + text;
    copiedLength = toRawOffset(end);
  }
  return result + raw.slice(copiedLength);
}

const [SEPARATOR, LETTER, DIGIT, UNSPACED_CHARACTER] = [1, 2, 3, 4];
const classesByCodeUnit = new Uint8Array(2 ** 16);

/** These scripts have no spaces between words, so each of their characters is a token. */
export const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;

function classifyCodeUnit(code: number): number {
  const character = String.fromCharCode(code);
  if (UNSPACED.test(character)) return UNSPACED_CHARACTER;
  if (/[\p{L}\p{M}]/u.test(character)) return LETTER;
  return /\p{Nd}/u.test(character) ? DIGIT : SEPARATOR;
}

function getCharacterClass(text: string, offset: number): number {
  const code = text.charCodeAt(offset);
  return classesByCodeUnit[code] || storeCharacterClass(code);
}

function storeCharacterClass(code: number): number {
  classesByCodeUnit[code] = classifyCodeUnit(code);
  return classesByCodeUnit[code];
}

/** Returns the start and end offset of each sequence of letters or of digits, as one flat list. */
export function findTokenBounds(text: string): number[] {
  const bounds: number[] = [];
  let previous = SEPARATOR;
  for (let offset = 0; offset < text.length; offset++) {
    const current = getCharacterClass(text, offset);
    if (current === previous && previous !== UNSPACED_CHARACTER) continue;
    if (previous !== SEPARATOR) bounds.push(offset);
    if (current !== SEPARATOR) bounds.push(offset);
    previous = current;
  }
  if (previous !== SEPARATOR) bounds.push(text.length);
  return bounds;
}

export function splitTokens(text: string, bounds = findTokenBounds(text)): string[] {
  return Array.from({ length: bounds.length / 2 }, (_, index) => text.slice(bounds[2 * index], bounds[2 * index + 1]));
}

/** Returns the range from `from` to `to` expanded to token boundaries, because only whole tokens are replaced. */
export function expandToTokens(text: string, from: number, to: number): string {
  const isInside = (offset: number): boolean =>
    offset > 0 &&
    offset < text.length &&
    getCharacterClass(text, offset) === getCharacterClass(text, offset - 1) &&
    [LETTER, DIGIT].includes(getCharacterClass(text, offset));
  const MAX_EXPANSION_LENGTH = 4096;
  let [start, end] = [from, to];
  while (from - start < MAX_EXPANSION_LENGTH && isInside(start)) start--;
  while (end - to < MAX_EXPANSION_LENGTH && isInside(end)) end++;
  return text.slice(start, end);
}

/** Returns `token` in lowercase without diacritics, so that "José", "JOSE" and "jose" compare equal. */
export function foldToken(token: string): string {
  const lower = token.toLowerCase();
  return /^\w*$/.test(lower) ? lower : lower.normalize('NFD').replace(/[\u0300-\u036f]/g, '');
}

/** Returns `pseudonym` with the letter case of `original`. */
export function copyLetterCase(original: string, pseudonym: string): string {
  if (original === original.toLowerCase()) return pseudonym;
  if (original === original.toUpperCase()) return pseudonym.toUpperCase();
  return Array.from(pseudonym, (letter, index) =>
    /\p{Lu}/u.test(original[index] ?? '') ? letter.toUpperCase() : letter,
  ).join('');
}
