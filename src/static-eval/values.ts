import {
  createLiteral,
  createOperation,
  createVariable,
  type Expression,
  parseVariablePath,
} from '../template/expression.ts';
import { checkNesting } from '../template/limits.ts';
import { MarkTable } from '../template/nodes.ts';
import { joinTexts } from '../template/operations.ts';
import type { Json } from '../util/json.ts';
import { formatLiteral, IntegralFloat, isLiteral, type Literal } from './literals.ts';

export type LazyValue = () => StaticValue;

/** The result of static evaluation. A string may contain marks for the parts that are computed at run time. */
export type StaticValue =
  Literal | string | StaticValue[] | ObjectValue | RuntimeValue | FunctionValue | ConditionalItems;

/** An object, a class or a module. */
export class ObjectValue {
  readonly entries: Map<string, LazyValue>;

  constructor(entries: Map<string, LazyValue>) {
    this.entries = entries;
  }
}

/** Known only at run time, which makes it a variable of the prompt. */
export class RuntimeValue {
  readonly expression: Expression;
  /**
   * A hash of the prompt text that the value depends on, so that an edit to that text produces a different variable.
   */
  readonly digest: string;
  /** The arguments of the call that it comes from, as in `Agent(instructions=...)`. */
  readonly members?: ObjectValue;

  constructor(expression: Expression, digest = '', members?: ObjectValue) {
    this.expression = expression;
    this.digest = digest;
    this.members = members;
  }

  withName(source: string): RuntimeValue {
    const expression = parseVariablePath(source);
    return new RuntimeValue(
      this.digest ? createVariable(`${expression.key}@${this.digest}`) : expression,
      this.digest,
      this.members,
    );
  }
}

type FunctionCaller = (
  args: Map<string | number, StaticValue>,
  caller: string,
) => { result?: StaticValue; locals: ObjectValue };

export class FunctionValue {
  readonly call: FunctionCaller;

  /** Parameters that get no argument are variables. */
  constructor(call: FunctionCaller) {
    this.call = call;
  }
}

/** The items that an `if` statement appends to a list. */
export class ConditionalItems {
  readonly test: Expression;
  readonly body: StaticValue[];
  readonly otherwise: StaticValue[];

  constructor(test: Expression, body: StaticValue[], otherwise: StaticValue[]) {
    this.test = test;
    this.body = body;
    this.otherwise = otherwise;
  }
}

export function createRuntimeValue(source: string): RuntimeValue {
  return new RuntimeValue(parseVariablePath(source));
}

export function toTemplateExpression(value: StaticValue, source: string): Expression {
  if (value instanceof RuntimeValue) return value.expression;
  if (value instanceof IntegralFloat) return createLiteral(value.value);
  if (typeof value === 'string')
    return MarkTable.containsMark(value) ? parseVariablePath(source) : createLiteral(value);
  return typeof value === 'object' && value !== null ? parseVariablePath(source) : createLiteral(value);
}

export function getMemberValue(value: StaticValue, key: string): StaticValue | undefined {
  if (Array.isArray(value)) return /^\d+$/.test(key) ? value[Number(key)] : undefined;
  if (value instanceof FunctionValue) {
    const { result, locals } = value.call(new Map(), '');
    return (
      getMemberValue(locals, key) ??
      (result && !(result instanceof FunctionValue) ? getMemberValue(result, key) : undefined)
    );
  }
  const members = value instanceof RuntimeValue ? value.members : value;
  return members instanceof ObjectValue ? members.entries.get(key)?.() : undefined;
}

/** Converts values to text, with marks for run-time values. */
export class TextBuilder {
  readonly marks: MarkTable;
  readonly isPython: boolean;

  constructor(marks: MarkTable, isPython: boolean) {
    this.marks = marks;
    this.isPython = isPython;
  }

  formatValue(value: StaticValue, source: string): string {
    if (typeof value === 'string') return value;
    if (isLiteral(value)) return formatLiteral(value, this.isPython);
    const expression = value instanceof RuntimeValue ? value.expression : parseVariablePath(source);
    return this.marks.mark({ kind: 'print', value: expression });
  }

  /**
   * Returns the value that is `body` if `test` is true, else `otherwise`. `previous` is the value before the `if`,
   * usually a prefix of both.
   */
  mergeBranches(
    test: Expression,
    body: StaticValue,
    otherwise: StaticValue,
    source: string,
    previous?: StaticValue,
  ): StaticValue {
    if (body === otherwise) return body;
    if (Array.isArray(body) && Array.isArray(otherwise) && Array.isArray(previous)) {
      const hasSamePrefix = previous.every((item, index) => body[index] === item && otherwise[index] === item);
      if (hasSamePrefix)
        return [...previous, new ConditionalItems(test, body.slice(previous.length), otherwise.slice(previous.length))];
    }
    if (typeof body !== 'string' && typeof otherwise !== 'string') return createRuntimeValue(source);
    // A branch such as `None` may be tested later, so it stays a variable instead of becoming text.
    const format = (value: StaticValue) =>
      this.formatValue(isLiteral(value) && !Number.isInteger(value) ? createRuntimeValue(source) : value, source);
    const [bodyText, otherwiseText] = [format(body), format(otherwise)];
    const prefix =
      typeof previous === 'string' && bodyText.startsWith(previous) && otherwiseText.startsWith(previous)
        ? previous
        : '';
    return prefix + this.markCondition(test, bodyText.slice(prefix.length), otherwiseText.slice(prefix.length));
  }

  /** Returns `items` joined by `separator`, or undefined if an item is not text or the first item is conditional. */
  join(items: StaticValue[], separator: string): string | undefined {
    const joinItems = (list: StaticValue[]): string | undefined => {
      const texts = list.map((item) => {
        if (typeof item === 'string' || item instanceof RuntimeValue) return separator + this.formatValue(item, '');
        if (isLiteral(item) && !this.isPython) return separator + this.formatValue(item ?? '', '');
        if (!(item instanceof ConditionalItems)) return undefined;
        const [body, otherwise] = [joinItems(item.body), joinItems(item.otherwise)];
        return body === undefined || otherwise === undefined
          ? undefined
          : this.markCondition(item.test, body, otherwise);
      });
      return texts.includes(undefined) ? undefined : joinTexts(texts as string[]);
    };
    return items[0] instanceof ConditionalItems && separator ? undefined : joinItems(items)?.slice(separator.length);
  }

  private markCondition(test: Expression, body: string, otherwise: string): string {
    const { marks } = this;
    return marks.mark({ kind: 'if', test, body: marks.expand(body), otherwise: marks.expand(otherwise) });
  }

  /** Converts `value` to JSON. A function becomes its return value, and a run-time value becomes a mark. */
  toJson(value: StaticValue, countStep: () => void, depth = 0): Json {
    countStep();
    checkNesting(depth);
    const convertItem = (item: StaticValue) => this.toJson(item, countStep, depth + 1);
    if (Array.isArray(value)) return value.map(convertItem);
    if (value instanceof ObjectValue)
      return Object.fromEntries([...value.entries].map(([key, item]) => [key, convertItem(item())]));
    if (value instanceof FunctionValue) return convertItem(value.call(new Map(), '').result ?? null);
    if (value instanceof ConditionalItems)
      return this.marks.mark({ kind: 'print', value: createOperation('list', value.test) });
    if (value instanceof IntegralFloat) return value.value;
    return value instanceof RuntimeValue ? this.formatValue(value, '') : value;
  }
}

/** Implements Python's `textwrap.dedent`. Blank lines become empty, and do not affect the common indentation. */
export function dedentText(text: string): string {
  const lines = text.split('\n').map((line) => (line.trim() ? line : ''));
  const indent = lines.reduce((minimum, line) => (line ? Math.min(minimum, line.search(/\S/)) : minimum), text.length);
  return lines.map((line) => line.slice(indent)).join('\n');
}

/** Implements Python's `inspect.cleandoc` and npm's `dedent`. The first line does not affect the common indentation. */
export function cleanIndent(text: string): string {
  const [first, ...rest] = text.split('\n');
  return `${first}\n${dedentText(rest.join('\n'))}`.trim();
}
