import { findTokenBounds, UNSPACED } from '../../capture/redact/tokens.ts';

const WORD_PART = String.raw`(?:(?!${UNSPACED.source})[\p{L}\p{M}\p{N}]|\\u[\da-fA-F]{4}){1,9999}`;
const TOKEN = new RegExp(String.raw`${WORD_PART}(?:[-_.:/+@]{1,2}${WORD_PART}){0,99}|\\[nrt"\\]|\s+|.`, 'gsu');

/** Splits `text` without loss. A timestamp, a UUID or an email address is one token. */
export function tokenizeText(text: string): string[] {
  return text.match(TOKEN) ?? [];
}

export function isWord(token: string): boolean {
  return /^(?:[\p{L}\p{N}]|\\u)/u.test(token);
}

/** Returns the words of `text` in lower case. */
export function listWords(text: string): string[] {
  return tokenizeText(text.toLowerCase()).filter(isWord);
}

/** Returns `token` with each sequence of letters or of digits replaced by the result of `replace`. */
export function mapTokenParts(token: string, replace: (part: string) => string): string {
  const bounds = findTokenBounds(token);
  let result = token.slice(0, bounds[0]);
  for (let index = 0; index < bounds.length; index += 2)
    result +=
      replace(token.slice(bounds[index], bounds[index + 1])) + token.slice(bounds[index + 1], bounds[index + 2]);
  return result;
}

/** Returns `token` with the `\uXXXX` escapes of JSON decoded. */
export function decodeUnicodeEscapes(token: string): string {
  return token.replace(/\\u([\da-f]{4})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** Whether `token` contains a UUID, or a long sequence that mixes letters and digits. */
export function isRandomId(token: string): boolean {
  if (token.length < 8) return false;
  if (/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i.test(token)) return true;
  return (token.replace(/\dT\d/, ' ').match(/[a-z\d]{8,}/gi) ?? []).some(
    (part) =>
      /\d[a-z]+\d|[a-z]\d+[a-z]|[a-z][A-Z]+[a-z]+[A-Z]+[a-z]{1,2}[A-Z]/.test(part) || /[A-Z]\d+[A-Z]/.test(part),
  );
}

const ID_KEY = /(?:^|_|\b)(?:id|ids|number|code|ref|reference|token)$|[a-z](?:Ids?|ID|Number|Code)$|^(?:#|ID)$/;
const MAX_KEY_DISTANCE = 6;
/** A decimal, a round amount, a range such as 3-5, or a number with a unit such as 30-day. */
const QUANTITY = /^(?:\d{1,5}|\d+\.\d+|\d+000|\d\d?-\d\d?|\d{1,3}-?[a-z]+)$/;

/** Whether `tokens[index]` can identify a record, by its form or by the key before it. An amount or a word cannot. */
export function isIdentifier(tokens: string[], index: number): boolean {
  const token = tokens[index] ?? '';
  if (!isWord(token)) return false;
  if (isRandomId(token) || (token.length >= 4 && /\d/.test(token) && !QUANTITY.test(token))) return true;
  const key = tokens
    .slice(Math.max(0, index - MAX_KEY_DISTANCE), index)
    .findLast((other) => (isWord(other) && other !== 'is') || other === '#');
  return ID_KEY.test(key ?? '') && /\d|.[A-Z]/.test(token);
}

/** Returns what redaction preserves of `token`: its punctuation, and the class and case of each character. */
export function getShape(token: string): string {
  return decodeUnicodeEscapes(token)
    .replace(/\p{Lu}/gu, 'A')
    .replace(/[^\P{L}A]/gu, 'a')
    .replace(/\p{N}/gu, '0');
}

/** Returns what two ids from one generator share: the punctuation and the length. */
export function getIdShape(token: string): string {
  return token.replace(/[\p{L}\p{N}]/gu, 'x');
}

const MONTH =
  '(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)';
const WEEKDAY = '(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun';
const CALENDAR_WORD = new RegExp(`^(?:${MONTH}|${WEEKDAY})$`, 'i');
const DAY = String.raw`\d\d?(?:st|nd|rd|th)?`;
const DATE_OR_TIME = new RegExp(
  [
    String.raw`\d{4}[-/.]\d\d?[-/.]\d\d?(?:T[\d:.]{2,20}Z?)?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d`,
    String.raw`\d\d?:\d\d(?::\d\d)?(?:\s?[AaPp][Mm])?|1\d{9}(?:\d{3})?|20\d\d[01]\d[0-3]\d`,
    String.raw`(?:${DAY}[ -](?:of )?${MONTH}|${MONTH}\.? {1,2}${DAY})(?:,?[ -]\d{4})?|${MONTH} \d{4}`,
    WEEKDAY,
  ]
    .map((pattern) => String.raw`(?<![A-Za-z\d])(?:${pattern})(?![A-Za-z\d])`)
    .join('|'),
  'g',
);

/** Whether `word` names a month or a day of the week. */
export function isCalendarWord(word: string): boolean {
  return CALENDAR_WORD.test(word);
}

/** Returns, for each of `tokens`, whether it is part of a date or a time of day. */
export function markDateTokens(tokens: string[]): boolean[] {
  const text = tokens.map((token) => (/^\\[nrt]$/.test(token) ? '\n\n' : token)).join('');
  const mask = new Uint8Array(text.length);
  for (const match of text.matchAll(DATE_OR_TIME)) mask.fill(1, match.index, match.index + match[0].length);
  let offset = 0;
  return tokens.map(({ length }) => {
    offset += length;
    return mask.subarray(offset - length, offset).includes(1);
  });
}

/** Returns `text` with a placeholder for each date, time and random id. */
export function maskValues(text: string): string {
  const tokens = tokenizeText(text);
  const isDate = markDateTokens(tokens);
  return tokens.map((token, index) => (isDate[index] || isRandomId(token) ? '#' : token)).join('');
}
