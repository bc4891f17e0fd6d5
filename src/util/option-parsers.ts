// Parsers shared by CLI flags and Action inputs. Each error states the expected format. The caller adds the option's
// name and the rejected value.

export function parsePositiveInteger(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new Error('Give a whole number of 1 or more.');
  return Number(value);
}

/** Parses `I/N` into the 1-based shard `index` and the shard count `of`. */
export function parseShard(value: string): { index: number; of: number } {
  const [index = 0, of = 0] = /^(\d{1,3})\/(\d{1,3})$/.exec(value)?.slice(1).map(Number) ?? [];
  if (index < 1 || index > of) throw new Error('Give I/N with I from 1 to N, such as 2/4.');
  return { index, of };
}

const MILLISECONDS_BY_UNIT: Record<string, number> = { h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** Parses a past time: a duration before now such as `7d`, or an ISO 8601 date or time, which is UTC without an offset. */
export function parsePastTime(value: string): Date {
  const [, amount, unit = ''] = /^(\d{1,4})([hdw])$/.exec(value) ?? [];
  const [, day, time = '00:00', offset = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(value) ?? [];
  const timeMs = day
    ? Date.parse(`${day}T${time}${offset}`)
    : Date.now() - Number(amount) * Number(MILLISECONDS_BY_UNIT[unit]);
  if (!(timeMs < Date.now()))
    throw new Error('Give a duration such as 12h, 7d or 4w, or a past date such as 2026-10-05.');
  return new Date(timeMs);
}
