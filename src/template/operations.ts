import { isObject, type Json, stringifyCanonicalJson } from '../util/json.ts';
import { checkLength } from './limits.ts';

/** Returns undefined if the result is not certain. Only a trace can then provide the expression's value. */
type TemplateOperation = (...args: Json[]) => Json | undefined;

/** Returns the text of a string or number. Other values give undefined, because languages print them differently. */
export function formatTemplateValue(value: Json | undefined): string | undefined {
  return ['string', 'number', 'bigint'].includes(typeof value) ? String(value) : undefined;
}

export function isTruthy(value: Json): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

function createTextOperation(operation: (...texts: string[]) => Json): TemplateOperation {
  return (...args) => {
    const texts = args.flatMap((arg) => formatTemplateValue(arg) ?? []);
    return texts.length === args.length && args.length === operation.length ? operation(...texts) : undefined;
  };
}

function createNumberOperation(operation: (a: number, b: number) => Json): TemplateOperation {
  return (a, b) => (typeof a === 'number' && typeof b === 'number' ? operation(a, b) : undefined);
}

/** Restricts `operation` to integers, because Python prints `2.0` where JavaScript prints `2`. */
function createIntegerOperation(operation: (a: number, b: number) => number): TemplateOperation {
  return (a, b) => (Number.isInteger(a) && Number.isInteger(b) ? createNumberOperation(operation)(a, b) : undefined);
}

export function joinTexts(pieces: string[], separator = ''): string {
  checkLength(pieces.reduce((length, piece) => length + piece.length + separator.length, 0));
  return pieces.join(separator);
}

function getMember(owner: Json, key: Json): Json | undefined {
  if (Array.isArray(owner)) return typeof key === 'number' ? owner.at(key) : undefined;
  if (!isObject(owner)) return undefined;
  return Object.hasOwn(owner, String(key)) ? owner[String(key)] : null;
}

function isEqual(a: Json, b: Json): boolean | undefined {
  return typeof a === typeof b || a === null || b === null
    ? stringifyCanonicalJson(a) === stringifyCanonicalJson(b)
    : undefined;
}

function containsItem(item: Json, owner: Json): boolean | undefined {
  if (Array.isArray(owner)) return owner.some((other) => isEqual(item, other));
  if (typeof item !== 'string') return undefined;
  return typeof owner === 'string' ? owner.includes(item) : isObject(owner) && Object.hasOwn(owner, item);
}

export function repeatText(text: string, repeatCount: number): string {
  checkLength(text.length * repeatCount);
  return text.repeat(Math.max(repeatCount, 0));
}

const concatenate = createTextOperation((a, b) => joinTexts([a, b]));
const trim = createTextOperation((text) => text.trim());

export const OPERATIONS = new Map<string, TemplateOperation>(
  Object.entries({
    get: getMember,
    list: (...items) => items,
    '==': isEqual,
    in: containsItem,
    '<': createNumberOperation((a, b) => a < b),
    '<=': createNumberOperation((a, b) => a <= b),
    '>': createNumberOperation((a, b) => a > b),
    '>=': createNumberOperation((a, b) => a >= b),
    '~': concatenate,
    '+': (a, b) =>
      (typeof a === 'string' && typeof b === 'string' ? concatenate : createIntegerOperation((x, y) => x + y))(a, b),
    '-': createIntegerOperation((a, b) => a - b),
    '*': (a, b) =>
      typeof a === 'string' && typeof b === 'number' ? repeatText(a, b) : createIntegerOperation((x, y) => x * y)(a, b),
    upper: createTextOperation((text) => text.toUpperCase()),
    lower: createTextOperation((text) => text.toLowerCase()),
    capitalize: createTextOperation((text) => text.charAt(0).toUpperCase() + text.slice(1).toLowerCase()),
    trim,
    strip: trim,
    string: createTextOperation((text) => text),
    replace: createTextOperation((text, from, to) => joinTexts(text.split(from), to)),
    startswith: createTextOperation((text, start) => text.startsWith(start)),
    endswith: createTextOperation((text, end) => text.endsWith(end)),
    length: (value) => (typeof value === 'string' ? [...value].length : countEntries(value)),
    first: (list) => getMember(list, 0),
    last: (list) => getMember(list, -1),
    items: (value) => (isObject(value) ? Object.entries(value) : undefined),
    keys: (value) => (isObject(value) ? Object.keys(value) : undefined),
    values: (value) => (isObject(value) ? Object.values(value) : undefined),
    default: (value, fallback = '', shouldReplaceFalsy = false) =>
      (shouldReplaceFalsy ? isTruthy(value) : value !== null) ? value : fallback,
    'is defined': (value) => value !== null,
    'is none': (value) => value === null,
    join(list, separator = '') {
      const texts = Array.isArray(list) ? list.flatMap((item) => formatTemplateValue(item) ?? []) : undefined;
      return texts?.length === countEntries(list) ? texts && joinTexts(texts, String(separator)) : undefined;
    },
  } satisfies Record<string, TemplateOperation>),
);

function countEntries(value: Json): number | undefined {
  return typeof value === 'object' && value !== null ? Object.keys(value).length : undefined;
}
