export type ValueKind = 'link' | 'id' | 'date' | 'weekday' | 'month' | 'time' | 'amount' | 'number';

/** A value in prose, independent of its spelling. */
export interface ParsedValue {
  kind: ValueKind;
  /** The canonical forms. An ambiguous spelling, such as `05/06/2024` or `1.200`, has several. */
  readings: string[];
  /** A date's year or an amount's currency. It is compared only where both values have one. */
  qualifier?: string;
  /** A time's zone. Times in different zones are not comparable. */
  timeZone?: string;
}

type Groups = Record<string, string | undefined>;

const MONTHS = 'January February March April May June July August September October November December'.split(' ');
const MONTH = `(?<month>${MONTHS.map((name) => `${name.slice(0, 3)}(?:${name.slice(3)}|\\.)?`).join('|')}|Sept\\.?)(?![a-z])`;
const DAY = '(?<day>[0-3]?\\d)(?:st|nd|rd|th)?(?![\\w:]|[.,]\\d)';
const YEAR = '(?:,? (?<year>(?:19|20)\\d\\d)\\b)?';
const SMALL_NUMBERS = `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
  sixteen seventeen eighteen nineteen`.split(/\s+/);
const TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');
const SCALES: Record<string, number> = {
  hundred: 100,
  thousand: 1e3,
  k: 1e3,
  million: 1e6,
  m: 1e6,
  billion: 1e9,
  bn: 1e9,
  b: 1e9,
};
const NUMBER_WORD = `(?:${[...SMALL_NUMBERS, ...TENS].join('|')})\\b`;
const SCALE_WORD = '(?:hundred|thousand|million|billion)\\b';
const DIGITS = "\\d{1,3}(?:[ '’]\\d{3}(?!\\d))+(?:[.,]\\d+)?|\\d+(?:[.,]\\d+)*";
const NUMBER = `(?:(?<digits>${DIGITS})(?: ?(?<scale>${SCALE_WORD})|(?<suffix>k|m|bn?)\\b)?|\\b(?<words>(?:${NUMBER_WORD}|a(?= ${SCALE_WORD}))(?:[ -]${SCALE_WORD}(?: and(?= ${NUMBER_WORD}))?|[ -]${NUMBER_WORD}){0,12}))`;
const CURRENCIES: Record<string, string> = {
  $: 'usd',
  dollar: 'usd',
  '€': 'eur',
  euro: 'eur',
  '£': 'gbp',
  '₹': 'inr',
  rupee: 'inr',
};
const CURRENCY = '(?<currency>[$€£¥₹]|(?<![a-z])(?:usd|eur|gbp|inr|chf)(?![a-z]))';

function parseNumberWords(words: string): number {
  let [total, group] = [0, 0];
  for (const word of words.toLowerCase().split(/[ -]/)) {
    const scale = SCALES[word];
    if (scale === 100) group *= scale;
    else if (scale) [total, group] = [total + group * scale, 0];
    else if (TENS.includes(word)) group += 20 + 10 * TENS.indexOf(word);
    else group += word === 'a' ? 1 : Math.max(0, SMALL_NUMBERS.indexOf(word));
  }
  return total + group;
}

/** Returns the readings of a number, with either `.` or `,` as the decimal separator. */
function parseNumber({ digits = '', words, scale, suffix }: Groups, unitFactor = 1): string[] {
  const compact = digits.replace(/[ '’]/g, '');
  const numbers = words ? [parseNumberWords(words)] : [];
  if (/^(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d+)?$/.test(compact)) numbers.push(Number(compact.replaceAll(',', '')));
  if (/^(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$/.test(compact))
    numbers.push(Number(compact.replaceAll('.', '').replace(',', '.')));
  // A suffix such as `m` may be a unit instead of a scale.
  const factors = [SCALES[(scale ?? suffix ?? '').toLowerCase()] ?? 1, ...(suffix ? [1] : [])];
  const readings = numbers.flatMap((number) =>
    factors.map((factor) => String(Number((number * factor * unitFactor).toPrecision(15)))),
  );
  return readings.length > 0 ? readings : [compact];
}

function parseAmount(groups: Groups): ParsedValue {
  const currency = (groups.currency ?? groups.name ?? '').toLowerCase();
  const qualifier = groups.isCents ? undefined : (CURRENCIES[currency] ?? currency);
  return { kind: 'amount', readings: parseNumber(groups, groups.isCents ? 0.01 : 1), qualifier };
}

function parseDate({ year, month = '', day }: Groups, isOrderAmbiguous = false): ParsedValue {
  const monthNumber = Number(month) || MONTHS.findIndex((name) => name.startsWith(month.slice(0, 3))) + 1;
  const readings = [`${monthNumber}/${Number(day)}`, ...(isOrderAmbiguous ? [`${Number(day)}/${monthNumber}`] : [])];
  return { kind: 'date', readings, qualifier: year?.slice(-2) };
}

function parseTime({ hour, minute = '00', period, timeZone }: Groups): ParsedValue {
  const hour24 = period ? (Number(hour) % 12) + (/p/i.test(period) ? 12 : 0) : Number(hour);
  const isAmbiguous = !period && /^([1-9]|1[0-2])$/.test(hour ?? '');
  const hours = isAmbiguous ? [hour24, (hour24 + 12) % 24] : [hour24];
  return { kind: 'time', readings: hours.map((value) => `${value}:${minute}`), timeZone };
}

function parseLink(text: string): ParsedValue {
  const link = text.replace(/[.,;:!?*_]{1,8}$/, '').replace(/^(https?:\/\/)?(www\.)?/i, '');
  return { kind: 'link', readings: [link.replace(/^[^/]*/, (host) => host.toLowerCase()).replace(/\/$/, '')] };
}

const parseId = (text: string): ParsedValue => ({ kind: 'id', readings: [text.replace(/[#_-]/g, '').toLowerCase()] });

/** In order of precedence: a pattern sees only the text that no earlier pattern matched. */
export const VALUE_PATTERNS: [RegExp, (groups: Groups, text: string) => ParsedValue][] = [
  [/\b(?:https?:\/\/|www\.)[^\s<>()[\]"'`，。、）\0]+/gi, (_, text) => parseLink(text)],
  [/(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+/g, (_, text) => ({ kind: 'id', readings: [text.toLowerCase()] })],
  [/(?<![\w.-])(?:[a-z\d-]+\.)+(?:com|org|net|gov|edu|io)\b(?:\/[^\s<>()[\]"'`\0]*)?/gi, (_, text) => parseLink(text)],
  [/(?<![\w-])(?<year>\d{4})[-/年](?<month>[01]?\d)[-/月](?<day>[0-3]?\d)(?:[T日]|\b)/g, (groups) => parseDate(groups)],
  [
    /(?<![\w.])(?<month>[0-3]?\d)[/.-](?<day>[0-3]?\d)[/.-](?<year>\d{4}|(?<=\/)\d\d)\b/g,
    (groups) => parseDate(groups, true),
  ],
  [new RegExp(`\\b${MONTH} (?:the )?${DAY}${YEAR}`, 'g'), (groups) => parseDate(groups)],
  [new RegExp(`\\b${DAY}\\.? (?:of )?${MONTH}${YEAR}`, 'g'), (groups) => parseDate(groups)],
  [
    new RegExp(`\\b(?:${MONTHS.join('|')})\\b(?! (?:I|we)\\b)`, 'g'),
    (_, text) => ({ kind: 'month', readings: [text] }),
  ],
  [
    /\b(?:mon|tues|wednes|thurs|fri|satur|sun)day/gi,
    (_, text) => ({ kind: 'weekday', readings: [text.toLowerCase()] }),
  ],
  [
    /\b(?<hour>[01]?\d)(?:[:.](?<minute>[0-5]\d))? ?(?<period>[ap]\.?m\b|[AP]\.?M\b)\.?(?: (?<timeZone>[A-Z]{2,4})\b)?/g,
    parseTime,
  ],
  [/\b(?<hour>[0-2]?\d):(?<minute>[0-5]\d)(?::\d\d)?(?: (?<timeZone>[A-Z]{2,4})\b)?/g, parseTime],
  [new RegExp(`${CURRENCY} ?${NUMBER}`, 'gi'), parseAmount],
  [
    new RegExp(
      `(?<![\\w.,])${NUMBER}[ -]?(?:${CURRENCY}|(?:US )?(?<name>dollar|euro|rupee)s?\\b|(?<isCents>cents?)\\b)`,
      'gi',
    ),
    parseAmount,
  ],
  // A phone number, without its country code.
  [
    /(?<![\w-])(?:\+?\d{1,2}[ .-])?\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b/g,
    (_, text) => parseId(text.replace(/\D/g, '').slice(-10)),
  ],
  // Letters before digits, digits before capitals, or a long run of digits. `5th`, `10kg` and `24-hour` are numbers.
  [
    /#\w*\d[\w-]*|(?<![\w-])(?=[\w-]{0,40}?(?:[A-Z]-?\d|[a-z_]\d|\d[A-Z]+\d)|\d{1,40}[A-Z]{3})\w+(?:-[A-Z\d]\w*|-\w*\d\w*)*|(?<![\d.,])\d{5,}\b(?![.,]\d)/g,
    (_, text) => parseId(text),
  ],
  [
    new RegExp(`${NUMBER}(?:(?:st|nd|rd|th)\\b)?`, 'gi'),
    (groups) => ({ kind: 'number', readings: parseNumber(groups) }),
  ],
];
