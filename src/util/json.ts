import { parse } from 'lossless-json';
import { getErrorMessage, UserError } from './errors.ts';

/** A JSON value. Integers beyond 2^53 are bigints, so that long ids keep every digit. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export const MAX_JSON_DEPTH = 200;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((member) => isDeeperThan(member, depth - 1));
}

/** Returns the index after the closing quote of the string that opens at `start`, or `text.length` if there is none. */
function findStringEnd(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashCount = 0;
    while (text[end - backslashCount - 1] === '\\') backslashCount++;
    if (backslashCount % 2 === 0) return end + 1;
  }
  return text.length;
}

/** Replaces each string and number token in `json`. A regular expression would overflow the stack on a long string. */
export function replaceJsonTokens(json: string, replace: (token: string) => string): string {
  const tokenStart = /"|-?\d[\d.eE+-]*/g;
  let result = '';
  let copiedLength = 0;
  for (let match = tokenStart.exec(json); match; match = tokenStart.exec(json)) {
    if (match[0] === '"') tokenStart.lastIndex = findStringEnd(json, match.index);
    const token = json.slice(match.index, tokenStart.lastIndex);
    const replacement = replace(token);
    if (replacement === token) continue;
    result += json.slice(copiedLength, match.index) + replacement;
    copiedLength = tokenStart.lastIndex;
  }
  return result + json.slice(copiedLength);
}

export function isLongInteger(token: string): boolean {
  return /^-?\d{16,400}$/.test(token) && !Number.isSafeInteger(Number(token));
}

/**
 * Throws a `RangeError` past `MAX_JSON_DEPTH`. It runs before parsing, which needs gigabytes for a file of brackets.
 */
function checkDepth(text: string): void {
  if (text.length <= MAX_JSON_DEPTH) return;
  let depth = 0;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') index = findStringEnd(text, index) - 1;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_JSON_DEPTH) {
      throw new RangeError(`too deep at position ${index}`);
    }
  }
}

function restoreLongInteger(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === 'number' && context?.source && isLongInteger(context.source) ? BigInt(context.source) : value;
}

function parseOrThrow(text: string): Json {
  checkDepth(text);
  // A reviver is several times slower, so it runs only if `text` may contain a long integer.
  if (!/(?:^|[:,[])\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, restoreLongInteger);
}

/** Returns the parsed value, or undefined if `text` is not JSON. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return parseOrThrow(text);
  } catch {
    return undefined;
  }
}

/** Parses `text`, which starts at `firstLine` of `file`. Throws a `UserError` with the line of a syntax error. */
export function parseJson(text: string, file: string, firstLine = 1): Json {
  try {
    return parseOrThrow(text);
  } catch (error) {
    throw createParseError(error, text, file, firstLine);
  }
}

/** Shortens the strings in `text`, keeping its lines and syntax errors. `parse` needs 32 bytes for each character. */
function shortenStrings(text: string): string {
  return replaceJsonTokens(text, (token) =>
    token.startsWith('"') ? token.replace(/([ !#-[\]-\uffff]{8})[ !#-[\]-\uffff]+/g, '$1') : token,
  );
}

function createParseError(cause: unknown, fullText: string, file: string, firstLine: number): UserError {
  let error = cause;
  const text = cause instanceof SyntaxError ? shortenStrings(fullText) : fullText;
  try {
    // Unlike JSON.parse, this parser always gives a position, and doesn't quote the text, which may hold a secret.
    if (cause instanceof SyntaxError) parse(text, null, { parseNumber: () => 0, onDuplicateKey: () => undefined });
  } catch (positionedError) {
    error = positionedError;
  }
  const [, problem = 'syntax error', position = '0'] = /^(.*) at position (\d+)$/s.exec(getErrorMessage(error)) ?? [];
  const location = `${file}:${firstLine + text.slice(0, Number(position)).replace(/[^\n]+/g, '').length}`;
  if (error instanceof RangeError)
    return new UserError(location, `JSON is nested more than ${MAX_JSON_DEPTH} deep`, 'Flatten or remove it.');
  const [nonFiniteNumber] = /^(NaN|Infinity)\b/.exec(text.slice(Number(position))) ?? [];
  return nonFiniteNumber
    ? new UserError(
        location,
        `JSON has no ${nonFiniteNumber}`,
        "Write null there. Python's json.dump writes it by default.",
      )
    : new UserError(
        location,
        `invalid JSON (${problem})`,
        'Correct the syntax on that line. If the file is truncated, export it again.',
      );
}

/** Like `JSON.stringify`, but writes bigints as integers. The slower replacer runs only if `value` contains one. */
export function stringifyJson(value: unknown, indent?: string | number): string {
  try {
    // V8's fast serializer is used only if the replacer is undefined, not null.
    return JSON.stringify(value, undefined, indent);
  } catch {
    return JSON.stringify(
      value,
      (_, member) => (typeof member === 'bigint' ? JSON.rawJSON(String(member)) : member),
      indent,
    );
  }
}

/** Returns the same text for equal values: sorted keys, no whitespace, and `1.0` as `1`. */
export function stringifyCanonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(stringifyCanonicalJson).join(',')}]`;
  if (!isObject(value)) return typeof value === 'bigint' ? String(value) : (JSON.stringify(value) ?? 'null');
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys
    .sort()
    .map((key) => `${JSON.stringify(key)}:${stringifyCanonicalJson(value[key])}`)
    .join(',')}}`;
}
