import type { PseudonymGenerator } from './pseudonyms.ts';
import { splitTokens } from './tokens.ts';

const IBAN_START = /\b[A-Z]{2} ?\d\d(?=((?:[ .-]?[A-Z\d]){11,31}))/gi;
const GROUPED = /^\w{4}(?:[ .-]?\w{4})+(?:[ .-]?\w{1,3})?$/;
/** The fixed length of each country's IBAN, which separates it from a BIC or a currency after it. */
const LENGTHS = new Map(
  Object.entries({
    15: 'NO',
    16: 'BE',
    18: 'DK FI FO GL NL SD',
    19: 'MK SI',
    20: 'AT BA EE KZ LT LU MN XK',
    21: 'CH HR LI LV',
    22: 'BG BH CR DE GB GE IE ME RS VA',
    23: 'AE GI IL IQ OM SO TL',
    24: 'AD CZ ES MD PK RO SA SE SK TN VG',
    25: 'LY PT ST',
    26: 'IS TR',
    27: 'BI DJ FR GR IT MC MR SM',
    28: 'AL AZ BY CY DO GT HU LB NI PL SV',
    29: 'BR EG PS QA UA',
    30: 'JO KW MU YE',
    31: 'MT SC',
    32: 'LC',
    33: 'RU',
  }).flatMap(([length, countries]) => countries.split(' ').map((country) => [country, Number(length)] as const)),
);

const removeSeparators = (text: string): string => text.replace(/[ .-]/g, '').toUpperCase();

function computeChecksum(iban: string): number {
  const digits = (iban.slice(4) + iban.slice(0, 4)).replace(/\D/g, (letter) => `${Number.parseInt(letter, 36)}`);
  return Number(BigInt(digits) % 97n);
}

/** Returns `text` without separators if it is an IBAN with a valid checksum. */
export function parseIban(text: string): string | undefined {
  const iban = removeSeparators(text);
  return /^[A-Z]{2}\d\d[A-Z\d]{11,30}$/.test(iban) && computeChecksum(iban) === 1 ? iban : undefined;
}

export function findIbans(text: string): string[] {
  return Array.from(text.matchAll(IBAN_START), ([start, rest = '']) => {
    const length = LENGTHS.get(start.slice(0, 2).toUpperCase());
    if (!length && /[a-z]/.test(start)) return [];
    const candidate = start + rest;
    const prefixes = Array.from(candidate.matchAll(/\w\b/g), ({ index }) => candidate.slice(0, index + 1));
    // One in 97 strings has a valid checksum, so prose after a short code must be excluded by its form.
    const hasIbanForm = (prefix: string): boolean =>
      length
        ? removeSeparators(prefix).length === length && (GROUPED.test(prefix) || !/[a-z]/.test(prefix))
        : GROUPED.test(prefix) && !/[a-z.-]/.test(prefix);
    return prefixes.find((prefix) => hasIbanForm(prefix) && parseIban(prefix)) ?? [];
  }).flat();
}

/** Returns an IBAN of the same country and shape as `iban`, with a valid checksum. */
export function generateIban(iban: string, generator: PseudonymGenerator): string {
  const country = iban.slice(0, 2);
  const account = splitTokens(iban.slice(4))
    .map((token) => generator.drawToken(token).toUpperCase())
    .join('');
  return country + String(98 - computeChecksum(`${country}00${account}`)).padStart(2, '0') + account;
}
