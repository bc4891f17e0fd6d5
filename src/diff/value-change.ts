import { type Json, stringifyJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';

const MAX_VALUE_LENGTH = 40;
/** Characters of the common prefix that are kept before the first difference of two long values. */
const CONTEXT_LENGTH = 12;

/** Returns the length of the longest common prefix of `left` and `right`. */
export function measureCommonPrefix(left: string, right: string): number {
  let length = 0;
  while (length < left.length && left[length] === right[length]) length++;
  return length;
}

/** Returns `value` as one line of JSON. Characters that a code span would drop or hide become JSON escapes. */
function serializeValue(value: Json | undefined): string {
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  if (value === undefined) return '';
  return stringifyJson(value).replace(/[`\p{Cf}]|[^\S ]|(?<= ) /gu, (match) =>
    match.split('').map(escapeUnit).join(''),
  );
}

/**
 * Returns "from `expected` to `actual`", with each value as truncated JSON in a code span. Long values start shortly
 * before their first difference, so that the two never look equal. An undefined value is an omitted one.
 */
export function formatValueChange(expected: Json | undefined, actual: Json | undefined): string {
  const [before, after] = [serializeValue(expected), serializeValue(actual)];
  const prefixLength = measureCommonPrefix(before, after);
  const isTruncated = Math.max(before.length, after.length) > MAX_VALUE_LENGTH;
  const start = isTruncated && prefixLength > 2 * CONTEXT_LENGTH ? prefixLength - CONTEXT_LENGTH : 0;
  const formatSpan = (text: string): string => {
    if (text === '') return '(omitted)';
    return `\`${start > 0 ? '…' : ''}${truncateText(text.slice(start), MAX_VALUE_LENGTH).toWellFormed()}\``;
  };
  return `from ${formatSpan(before)} to ${formatSpan(after)}`;
}
