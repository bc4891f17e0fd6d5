import { randomBytes } from 'node:crypto';
import { isLongInteger, replaceJsonTokens } from '../../util/json.ts';

/*
 * The SDK rounds integers beyond 2^53, and rejects JSON with a `__proto__` or `constructor` key. Such tokens therefore
 * pass through it as strings with a random marker, which no trace or model output can contain.
 */
const MARKER = randomBytes(12).toString('hex');
const UNSAFE_TOKEN = /\d{16}|"(?:__proto__|constructor)"/;
const MASKED_TOKEN = new RegExp(`\\\\?"${MARKER}#(-?\\d+)\\\\?"|${MARKER}`, 'g');

/** Returns `json`, which must be valid, with each unsafe token replaced by a marked string. */
export function maskLongIntegers(json: string): string {
  if (!UNSAFE_TOKEN.test(json)) return json;
  return replaceJsonTokens(json, (token) => {
    if (token === '"__proto__"' || token === '"constructor"') return `"${MARKER}${token.slice(1)}`;
    return isLongInteger(token) ? `"${MARKER}#${token}"` : token;
  });
}

/** Reverses `maskLongIntegers`, also in JSON that is nested in a JSON string, as OpenAI's arguments are. */
export function unmaskLongIntegers(json: string): string {
  return json.includes(MARKER) ? json.replace(MASKED_TOKEN, '$1') : json;
}
