import { isPreservedKey } from './key-names.ts';
import type { MatchCondition } from './phrases.ts';
import { MONTHS } from './words.ts';

const getPrefix = (text: string, start: number): string => text.slice(Math.max(0, start - 40), start);

/** Whether a word such as "Will" or "May" is used as a name, and not as a heading, a key, a question or a date. */
export const isWrittenAsName: MatchCondition = (text, start, end) => {
  const [prefix, word, suffix] = [getPrefix(text, start), text.slice(start, end), text.slice(end, end + 8)];
  if (!/^\p{Lu}\p{Ll}/u.test(word) || /^["'*]{0,2} ?:/.test(suffix)) return false;
  const isMonth = MONTHS.some((month) => month.startsWith(word.toLowerCase()));
  if (
    isMonth &&
    (/\d(?:st|nd|rd|th)? $|\b(?:in|of|on|until|early|late|next|last) $/.test(prefix) || /^\.? \d/.test(suffix))
  ) {
    return false;
  }
  if (/\b(?:Mrs?|Ms|Dr)\. $/.test(prefix) || /^['’]s\b/.test(suffix)) return true;
  return /[\p{L},] $/u.test(prefix) || /^(?:[,.!"'\n]|$)/.test(suffix);
};

/** Whether the range is not all uppercase. "MIA" is an airport code, even if the passenger is Mia. */
export const isNotUppercaseCode: MatchCondition = (text, start, end) => !/^[A-Z]+$/.test(text.slice(start, end));

/** Whether the range follows a unit label, as "5B" does in "Apt 5B". */
export const isUnitNumber: MatchCondition = (text, start) =>
  /(?:\b(?:apt|apartment|suite|ste|unit|flat)\.? ?#?|, #)$/i.test(getPrefix(text, start));

/** Whether the range follows a label for the last four digits of a card, such as "ending in". */
export const isCardSuffix: MatchCondition = (text, start) =>
  /(?:ending|ends|last.?(?:4|four)|[*•]{2}|xx)[a-z _]{0,12}\W{0,6}$/i.test(getPrefix(text, start));

/**
 * Returns a condition that the value closely follows `key`, for a value too short or too common to replace everywhere.
 */
export function createKeyProximityCondition(key: string): MatchCondition {
  const lastKeyWord =
    key
      .slice(-20)
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      ?.at(-1) ?? '';
  // The value may also be a later one in the key's list.
  const pattern = new RegExp(`${lastKeyWord}(?:(?: is| was)?\\W{0,12}(?:value\\W{1,6})?|\\W{0,4}\\[[^\\]]*)$`, 'i');
  return (text, start, end) =>
    // A message that is only the value answers a question for it.
    (start === 0 && end >= text.length - 1) || pattern.test(text.slice(Math.max(0, start - 200), start));
}

/** Whether the range is a key, or a word of a key, in JSON or in a printed object. */
export const isKey: MatchCondition = (text, start, end) =>
  /^\w{0,40}["'] ?:/.test(text.slice(end, end + 43)) && /["']\w*$/.test(getPrefix(text, start));

const UNIT =
  /^(?:\.\d\d?)? ?(?:[$€£¥%元円]|(?:dollars?|euros?|pounds|cents|usd|eur|gbp|chf|items|units|pieces|points|miles|kg|km)\b)/i;

/** Whether the number in the range has a currency or a unit, or follows a key such as `amount` or `order_id`. */
export const isQuantity: MatchCondition = (text, start, end) => {
  if (!/^\d{1,6}$/.test(text.slice(start, end))) return false;
  const prefix = getPrefix(text, start);
  if (/(?:[$€£¥]|\b(?:USD|EUR|GBP|CHF)) ?$/.test(prefix) || UNIT.test(text.slice(end, end + 12))) return true;
  return isPreservedKey(/([A-Za-z_]+)(?: is| of)?["':=# ]{1,5}$/.exec(prefix)?.[1] ?? '');
};
