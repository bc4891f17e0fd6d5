import { MarkTable } from '../template/nodes.ts';
import { joinTexts, repeatText } from '../template/operations.ts';
import { formatFields } from '../template/styles.ts';
import { IntegralFloat, isLiteral } from './literals.ts';
import {
  cleanIndent,
  createRuntimeValue,
  dedentText,
  FunctionValue,
  getMemberValue,
  ObjectValue,
  type StaticValue,
  type TextBuilder,
} from './values.ts';

/** A call's arguments by position, then by name. */
export type CallArguments = Map<string | number, StaticValue>;

/** Functions that return their text argument unchanged. */
const IDENTITY_FUNCTIONS = /^(str|String|freeze|Template|(from_?(template|messages))|SystemMessage|PromptTemplate)$/i;

export function getNamedArguments(args: CallArguments): ObjectValue {
  const entries = [...args].flatMap(([key, value]) =>
    typeof key === 'string' ? [[key, () => value] as const] : value instanceof ObjectValue ? [...value.entries] : [],
  );
  return new ObjectValue(new Map(entries));
}

/** Returns the result of a well-known function such as `dedent`, or undefined for any other function. */
export function callFunction(name: string, args: CallArguments, textBuilder: TextBuilder): StaticValue | undefined {
  const first = args.get(0) ?? args.get('content') ?? args.get('template');
  if (name === 'dict') return getNamedArguments(args);
  if (name === 'MessagesPlaceholder') return ['placeholder', ''];
  if (/^(str|String)$/.test(name) && args.has(0) && isLiteral(args.get(0)))
    return textBuilder.formatValue(args.get(0) ?? null, '');
  if (IDENTITY_FUNCTIONS.test(name)) return first;
  if (typeof first !== 'string') return undefined;
  if (name === 'dedent' && textBuilder.isPython) return dedentText(first);
  return /^(dedent|cleandoc|outdent|stripIndent|endent)$/.test(name) ? cleanIndent(first) : undefined;
}

/** Returns the result of a supported string or list method, or undefined for any other method. */
export function callMethod(
  owner: StaticValue,
  name: string,
  args: CallArguments,
  textBuilder: TextBuilder,
): StaticValue | undefined {
  const [first, second] = [args.get(0), args.get(1)];
  if (Array.isArray(owner)) {
    if (name === 'map' && first instanceof FunctionValue) {
      return owner.map((item) => first.call(new Map([[0, item]]), '').result ?? null);
    }
    const separator = first ?? ',';
    return name === 'join' && typeof separator === 'string' ? textBuilder.join(owner, separator) : undefined;
  }
  if (typeof owner !== 'string') return undefined;
  if (name === 'join') return Array.isArray(first) ? textBuilder.join(first, owner) : undefined;
  if (name === 'format') {
    // Positional fields are not evaluated, and must not be replayed as text.
    if (/\{\d*[!:}]/.test(owner.replaceAll('{{', ''))) return undefined;
    return formatFields(owner, (field) => textBuilder.formatValue(getFieldValue(field, args), field));
  }
  if (name === 'repeat' && typeof first === 'number') return repeatText(owner, first);
  if (
    /^replace(All)?$/.test(name) &&
    typeof first === 'string' &&
    second !== undefined &&
    !MarkTable.containsMark(first)
  ) {
    const count = textBuilder.isPython ? (args.get(2) ?? args.get('count') ?? -1) : name === 'replace' ? 1 : -1;
    const replacement = textBuilder.formatValue(second, first);
    const hasPattern = !textBuilder.isPython && /\$[$&`']/.test(replacement);
    return typeof count !== 'number' || !first || hasPattern
      ? undefined
      : replaceText(owner, first, replacement, count);
  }
  if (first !== undefined && first !== '\n') return undefined;
  const ends = { start: /^(strip|trim|lstrip|trimStart)$/.test(name), end: /^(strip|trim|rstrip|trimEnd)$/.test(name) };
  if (!ends.start && !ends.end) return undefined;
  const text = !ends.start ? owner : first ? owner.replace(/^\n+/, '') : owner.trimStart();
  if (!ends.end) return text;
  return first ? text.replace(/(?<!\n)\n+$/, '') : text.trimEnd();
}

/** Replaces the first `count` occurrences of `search`, or all of them if `count` is negative. */
function replaceText(text: string, search: string, replacement: string, count: number): string {
  const pieces = text.split(search);
  const remainder = count < 0 ? [] : pieces.splice(count + 1);
  return joinTexts([joinTexts(pieces, replacement), ...remainder], search);
}

/** Returns the literal argument for `field`, or else a variable named `field`. */
function getFieldValue(field: string, args: CallArguments): StaticValue {
  const value = getMemberValue(getNamedArguments(args), field);
  return typeof value === 'string' || isLiteral(value) ? value : createRuntimeValue(field);
}

/** Returns the result of Python's `text % values`. */
export function formatPercent(text: string, values: StaticValue, textBuilder: TextBuilder): string {
  const rest = Array.isArray(values) ? [...values] : [values];
  let fieldCount = 0;
  return text.replace(/%%|%(?:\((\w+)\))?([-+#0]?\d*(?:\.\d+)?[a-z])/gi, (field, name, conversion) => {
    if (field === '%%') return '%';
    fieldCount++;
    const value = name ? getMemberValue(values, name) : rest.shift();
    if (value === undefined) return textBuilder.formatValue(createRuntimeValue(name ?? field), field);
    if (conversion === 's') return textBuilder.formatValue(value, field);
    if (conversion === 'd') return textBuilder.formatValue(truncateNumber(value), field);
    return textBuilder.formatValue(createRuntimeValue(`${field} of argument ${fieldCount}`), field);
  });
}

/** Returns `value` as `%d` converts it. */
function truncateNumber(value: StaticValue): StaticValue {
  const number = value instanceof IntegralFloat ? value.value : value;
  return typeof number === 'number' || typeof number === 'boolean' ? BigInt(Math.trunc(Number(number))) : value;
}
