import type { Json } from '../util/json.ts';
import { createOperation, type Expression } from './expression.ts';
import { createStepCounter, MAX_ALIGNMENT_STEPS } from './limits.ts';
import { formatTemplateValue, isTruthy, OPERATIONS } from './operations.ts';

/**
 * The values in a recorded prompt: each expression's text under its key, and each condition's result under `if KEY`.
 */
export type RecordedVariables = Record<string, string | boolean>;

const KEYWORDS = new Map<string, Json>([
  ['', null],
  ['none', null],
  ['null', null],
  ['undefined', null],
  ['true', true],
  ['false', false],
]);

/**
 * Returns the values that could print as `text`. Two different lists represent an arbitrary list, so that no result is
 * derived from its contents.
 */
function inferValues(text: string): Json[] {
  const keyword = text.length < 10 ? KEYWORDS.get(text.toLowerCase()) : undefined;
  if (keyword !== undefined) return [text, keyword];
  if (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text)) return [text, Number(text)];
  if (text === '[]' || text === '{}') return [text, []];
  return /^[[{]/.test(text) ? [text, [0], [1, 1]] : [text];
}

function getCommonResult<T>(results: T[]): T | undefined {
  return results.every((result) => result === results[0]) ? results[0] : undefined;
}

const MAX_COMBINATIONS = 27;

/** The known values of one run's variables. Each method returns a certain result or undefined, never a guess. */
export class VariableStore {
  /** Whole values, from the config or the trace's metadata. */
  readonly values: ReadonlyMap<string, Json>;
  readonly facts: Map<string, string | boolean>;
  private readonly countStep = createStepCounter(4 * MAX_ALIGNMENT_STEPS);

  constructor(values: ReadonlyMap<string, Json>, facts = new Map<string, string | boolean>()) {
    this.values = values;
    this.facts = facts;
  }

  getText(expression: Expression): string | undefined {
    const recorded = this.facts.get(expression.key);
    return typeof recorded === 'string'
      ? recorded
      : getCommonResult(this.listPossibleValues(expression).map(formatTemplateValue));
  }

  getTruth(expression: Expression): boolean | undefined {
    const recorded = this.facts.get(`if ${expression.key}`);
    return typeof recorded === 'boolean' ? recorded : this.deriveTruth(expression);
  }

  /** Returns the condition's result from the other facts, ignoring its own recorded result. */
  deriveTruth(expression: Expression): boolean | undefined {
    const { op, args } = expression;
    if (op === 'not' || op === 'and' || op === 'or') {
      const truths = args.map((arg) => this.getTruth(arg));
      if (op !== 'not' && truths.includes(op === 'or')) return op === 'or';
      return truths.includes(undefined) ? undefined : op === 'not' ? !truths[0] : op === 'and';
    }
    const length = this.facts.get(`length(${expression.key})`);
    return length === undefined ? getCommonResult(this.listPossibleValues(expression).map(isTruthy)) : length !== '0';
  }

  /** Returns the iteration count of a loop over `list`. */
  getIterationCount(list: Expression): number | undefined {
    const recorded = this.facts.get(createOperation('length', list).key);
    if (typeof recorded === 'string' && /^\d+$/.test(recorded)) return Number(recorded);
    if (this.getTruth(list) === false) return 0;
    return getCommonResult(
      this.listPossibleValues(list).map((value) => (Array.isArray(value) ? value.length : undefined)),
    );
  }

  /** Returns every value that `expression` may have, or an empty array if it is unknown. */
  listPossibleValues(expression: Expression): Json[] {
    const { op, args, key, value } = expression;
    if (value !== undefined) return [value];
    const recorded = this.facts.get(key);
    if (typeof recorded === 'string') return inferValues(recorded);
    const knownValue = this.values.get(key);
    if (knownValue !== undefined) return [knownValue];
    const [first, second, third] = args;
    if (first && (op === 'not' || op === 'and' || op === 'or' || op === 'choice')) {
      const isTrue = this.getTruth(first);
      if (isTrue === undefined) return [];
      if (!second) return [!isTrue];
      return this.listPossibleValues(third ? (isTrue ? second : third) : isTrue === (op === 'and') ? second : first);
    }
    const operation = OPERATIONS.get(op);
    if (!operation) return [];
    let combinations: Json[][] = [[]];
    for (const arg of args) {
      const options = this.listPossibleValues(arg);
      combinations = combinations.flatMap((prefix) => options.map((option) => [...prefix, option]));
      if (combinations.length > MAX_COMBINATIONS) return [];
    }
    const getSize = (operand: Json) => (typeof operand === 'string' || Array.isArray(operand) ? operand.length : 0);
    for (const operand of combinations.flat()) this.countStep(op === 'get' ? 1 : 1 + getSize(operand) / 50);
    return combinations.map((values) => operation(...values)).filter((result) => result !== undefined);
  }
}
