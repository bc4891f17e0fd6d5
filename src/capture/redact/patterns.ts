import { getErrorMessage, UserError } from '../../util/errors.ts';
import { findIbans } from './iban.ts';
import { passesLuhn } from './luhn.ts';
import type { SensitiveValue } from './sensitive-value.ts';
import { expandToTokens } from './tokens.ts';

/** Matches from the `@`, and captures the local part with a lookbehind. */
const EMAIL =
  /@(?<=((?:\b[odOD]')?[\p{L}\p{N}._+-]{1,64})@)[\p{L}\p{N}-]{1,63}(?:\.[\p{L}\p{N}-]{1,63}){0,5}\.(\p{L}{2,24})/gu;
const INTRODUCTION = /\bI(?:['’]m| am) (\p{Lu}\p{Ll}{1,30} \p{Lu}\p{Ll}[\p{L}-]{0,30})(?=[,.!]| and )/gu;
const FILE_TYPE = /^(?:png|jpe?g|gif|svg|webp|js|css)$/;

/** A sequence of at least seven digits, with optional separators. */
export const NUMBER = /[+(]{0,2}\d(?:(?:[ ().-]{0,2}| ?\/ ?(?=\d{5}))\d){6,200}/g;

const CARD =
  /(?<![\d.-])(?:(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d\d([ .-]?)\d{4}\1\d{4}\1\d{4}|3[04678]\d\d([ -]?)\d{6}\2\d{4,5})(?!-?\d)/g;
const INTERNATIONAL = /^\(?\+[1-9](?!\d*\.\d+$)(?:[ ().-]{0,2}\d){7,14}(?!\d)/;
const NORTH_AMERICAN =
  /(?<![\d.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[ .-]\d{4}(?![.-]?\d)|^[2-9]\d\d \d{3} \d{4}$/g;
const SOCIAL_SECURITY = /(?<![\d.-])\d{3}-\d\d-\d{4}(?![.-]?\d)/g;
const DATE = /^\(?(?:\d{4}[-.]\d\d[-.]\d\d|\d\d?[-.]\d\d?[-.]\d{4})(?!\d)/;

const AFTER_ID =
  /(?:(?:\b|_)(?:\w{0,20}(?<!pa|val|sa|vo|d)id|order|sku|product|item|part|tracking|invoice|ref|reference|serial|ticket|imei|time|timestamp)s?)(?:[ _]?(?:number|no))?(?: is)?[\W_]{0,6}$|[#_/]$|[A-Za-z]-?$/i;
const AFTER_PHONE =
  /\b(?:phone|telephone|tel|mobile|cell|fax|whatsapp|(?:call|text|reach|ring) (?:me|us|him|her|them)|my number)\b[a-z ]{0,16}\W{0,5}$/i;
const AFTER_TRANSLATED_PHONE =
  /(?:telefo|tel[ée][fp]|rufnummer|handy|mobilnummer|m[óo]vil|celular|cellulare|portable|телефон|电话|電話|手机|전화)[\p{L} ]{0,20}[^\p{L}\d]{0,5}$/iu;
const AFTER_SOCIAL_SECURITY = /\b(?:ssn|ss ?#|social(?: security)?|i?tin|tax(?:payer)? id)[a-z ]{0,24}\W{0,5}$/i;
const AFTER_CARD = /\b(?:card|visa|mastercard|amex|cc|kreditkarte|karte|tarjeta|carte)\b[a-z ]{0,28}\W{0,5}$/i;

export function extractDigits(text: string): string {
  return text.replace(/\D/g, '');
}

/**
 * Appends phone, card and social security numbers to `findings`. Dates, order ids and amounts have similar digits, so a
 * number must have a known format or follow a label.
 */
function collectNumbers(text: string, findings: SensitiveValue[]): void {
  for (const { 0: number, index } of text.matchAll(NUMBER)) {
    if (number.length <= 10 && DATE.test(number)) continue;
    const prefix = text.slice(Math.max(0, index - 40), index);
    const hasPhoneLabel =
      (AFTER_PHONE.test(prefix) || (AFTER_TRANSLATED_PHONE.test(prefix) && !AFTER_ID.test(prefix))) &&
      !DATE.test(number);
    const socialSecurity = AFTER_SOCIAL_SECURITY.test(prefix) && /^\d{3}[ .-]?\d\d[ .-]?\d{4}(?!\d)/.exec(number);
    if (socialSecurity) findings.push({ kind: 'identity', value: socialSecurity[0] });
    const isId = number.startsWith('+') ? /\w$/.test(prefix) : !hasPhoneLabel && AFTER_ID.test(prefix);
    if (/^[A-Za-z_]{2}/.test(text.slice(index + number.length, index + number.length + 2))) continue;
    for (const [value] of number.matchAll(CARD)) {
      // An id is not written in groups with spaces.
      const isCard = !isId || value.includes(' ') || AFTER_CARD.test(prefix);
      if (isCard && passesLuhn(extractDigits(value))) findings.push({ kind: 'card', value });
    }
    if (isId) continue;
    const phones = [INTERNATIONAL.exec(number)?.[0] ?? [], number.match(NORTH_AMERICAN) ?? []].flat();
    if (hasPhoneLabel && phones.length === 0 && extractDigits(number).length <= 15) phones.push(number);
    for (const value of phones) findings.push({ kind: 'phone', value });
    for (const value of number.match(SOCIAL_SECURITY) ?? []) findings.push({ kind: 'identity', value });
  }
}

/** Appends the email addresses, self-introductions, and phone, card and account numbers in `text` to `findings`. */
export function collectBuiltInMatches(text: string, findings: SensitiveValue[]): void {
  for (const { 0: domain, 1: local, 2: topLevelDomain = '', index } of text.matchAll(EMAIL)) {
    const isLogin = /:\/\/\S*:[^\s/]*$/.test(text.slice(Math.max(0, index - 200), index));
    if (!isLogin && local !== 'git' && !FILE_TYPE.test(topLevelDomain))
      findings.push({ kind: 'email', value: local + domain });
  }
  for (const [, value = ''] of text.matchAll(INTRODUCTION)) findings.push({ kind: 'name', value });
  collectNumbers(text, findings);
  for (const value of findIbans(text)) findings.push({ kind: 'identity', value });
}

export function compilePattern(source: string): RegExp {
  try {
    return new RegExp(source.replace(/^\(\?i\)/, ''), source.startsWith('(?i)') ? 'gmi' : 'gm');
  } catch (error) {
    throw new UserError('redact.patterns', getErrorMessage(error), 'Write it as a JavaScript regular expression.');
  }
}

export function collectPatternMatches(pattern: RegExp, text: string, findings: SensitiveValue[]): void {
  for (const { 0: match, index } of text.matchAll(pattern)) {
    if (match) findings.push({ kind: 'pattern', value: expandToTokens(text, index, index + match.length) });
  }
}
