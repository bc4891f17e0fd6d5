import type { Phrase } from './phrases.ts';
import type { PseudonymGenerator } from './pseudonyms.ts';
import { foldToken, splitTokens } from './tokens.ts';
import { MONTHS } from './words.ts';

export interface CalendarDate {
  year: string;
  month: number;
  day: number;
}

const LOCALES = ['de', 'es', 'fr', 'it', 'pt', 'nl', 'pl', 'cs', 'sv', 'tr', 'ru', 'uk', 'el'];
let translatedMonths: string[][] | undefined;

/** Returns the twelve month names of each locale, in the grammatical case that a date uses. */
function getTranslatedMonths(): string[][] {
  translatedMonths ??= LOCALES.map((locale) => {
    const format = new Intl.DateTimeFormat(locale, { day: 'numeric', month: 'long', timeZone: 'UTC' });
    return MONTHS.map((_, index) => {
      const parts = format.formatToParts(Date.UTC(2000, index));
      return parts.find(({ type }) => type === 'month')?.value.toLowerCase() ?? '';
    });
  });
  return translatedMonths;
}

function parseMonth(tokens: string[]): number {
  const words = tokens.filter((token) => /^\p{L}{3}/u.test(token)).map(foldToken);
  const findMonth = (months: string[]): number =>
    months.findIndex((month) => words.some((word) => foldToken(month).startsWith(word))) + 1;
  if (words.length === 0) return 0;
  return findMonth(MONTHS) || (getTranslatedMonths().map(findMonth).find(Boolean) ?? 0);
}

/** Returns a function that lists the month tables in which `text` names a given month. */
export function createMonthFinder(text: string): (month: number) => string[][] {
  let words: Set<string> | undefined;
  return (month) => {
    // Only a word between a day and a year can be a month name.
    words ??= new Set(
      Array.from(text.matchAll(/\d(?:\.|er|º)? ?(?:de )?(\p{L}{3,12}),? (?:del? )?\d{4}/gu), ([, word = '']) =>
        foldToken(word),
      ),
    );
    if (words.size <= MONTHS.length && [...words].every((word) => MONTHS.includes(word))) return [];
    return getTranslatedMonths().filter((months) => words?.has(foldToken(months[month - 1] as string)));
  };
}

/** Returns the date in `value`, or undefined. If the order of day and month is ambiguous, the month is first. */
export function parseCalendarDate(value: string): CalendarDate | undefined {
  const tokens = splitTokens(value.toLowerCase().replace(/^(\d{4})(\d\d)(\d\d)$/, '$1-$2-$3'));
  const year = tokens.find((token) => /^\d{4}$/.test(token));
  const namedMonth = parseMonth(tokens);
  const [first = 0, second = 0] = tokens.filter((token) => /^\d\d?$/.test(token)).map(Number);
  const [month, day] = namedMonth ? [namedMonth, first] : first > 12 ? [second, first] : [first, second];
  return year && month >= 1 && month <= 12 && day >= 1 && day <= 31 ? { year, month, day } : undefined;
}

/** Returns the tokens of the date in each supported format. The results for two dates correspond token by token. */
function listDateFormats({ year, month, day }: CalendarDate, monthTables: string[][]): string[][] {
  const padNumber = (index: number): string => String(index).padStart(2, '0');
  const name = MONTHS[month - 1] as string;
  const ordinal = [`${day}`, (day > 10 && day < 14 ? undefined : ['th', 'st', 'nd', 'rd'][day % 10]) ?? 'th'];
  const numericFormats = [padNumber, String].flatMap((formatNumber) => [
    [year, formatNumber(month), formatNumber(day)],
    [formatNumber(month), formatNumber(day), year],
    [formatNumber(day), formatNumber(month), year],
    [formatNumber(month), formatNumber(day), year.slice(2)],
    [formatNumber(day), formatNumber(month), year.slice(2)],
    [year, '年', formatNumber(month), '月', formatNumber(day)],
    [year, '년', formatNumber(month), '월', formatNumber(day)],
  ]);
  const englishFormats = [name, name.slice(0, 3)].flatMap((word) => [
    ...[[`${day}`], [padNumber(day)], ordinal].flatMap((number) => [
      [word, ...number, year],
      [...number, word, year],
    ]),
    [...ordinal, 'of', word, year],
    [`${day}`, word, year.slice(2)],
    [padNumber(day), word, year.slice(2)],
  ]);
  const translatedFormats = monthTables.flatMap((months) =>
    [`${day}`, padNumber(day)].flatMap((number) => [
      [number, months[month - 1] as string, year],
      [number, 'de', months[month - 1] as string, 'de', year],
    ]),
  );
  return [...numericFormats, ...englishFormats, ...translatedFormats, [`${year}${padNumber(month)}${padNumber(day)}`]];
}

/** Whether the range is a date. Comma-separated digits are a list, in which a leading zero would be invalid JSON. */
function isDate(text: string, start: number, end: number): boolean {
  // With a two-digit year, only the separators distinguish a date from a time or a list.
  if (!/\d{4}/.test(text.slice(start, end)))
    return /^\d+(?:([/.-])\d+\1|[ -][a-z]+[ -])\d+$/i.test(text.slice(start, end));
  return !/^\d+\s*,\s*\d|^\d+\D\d+\s*,/.test(text.slice(start, end));
}

/**
 * Returns phrases that replace `original` with another day of the same year, which preserves the person's age. A day
 * above 12 stays above 12, so the order of day and month stays unambiguous.
 */
export function buildBirthDatePhrases(
  original: CalendarDate,
  generator: PseudonymGenerator,
  monthTables: string[][],
): Phrase[] {
  const month = generator.drawInteger(1, 12, original.month);
  const day =
    original.day > 12 ? generator.drawInteger(13, 28, original.day) : generator.drawInteger(1, 12, original.day);
  const replaced = listDateFormats({ year: original.year, month, day }, monthTables);
  return listDateFormats(original, monthTables).map((tokens, index) => ({
    tokens,
    pseudonyms: replaced[index] ?? [],
    maxLength: 26,
    condition: isDate,
  }));
}
