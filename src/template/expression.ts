import { type Json, stringifyJson } from '../util/json.ts';
import { LimitError, MAX_EXPRESSION_LENGTH } from './limits.ts';

/** A value that a template prints or tests, in one representation for every template language. */
export interface Expression {
  op: string;
  args: Expression[];
  value?: Json;
  /** The canonical source text. Traces store the expression's recorded value under this key. */
  key: string;
}

/** The names that a loop, `set` or partial binds to expressions. */
export type TemplateScope = ReadonlyMap<string, Expression>;

export function createLiteral(value: Json): Expression {
  return { op: 'literal', args: [], value, key: stringifyJson(value) };
}

export function createVariable(name: string): Expression {
  return { op: 'variable', args: [], key: name };
}

export function createOperation(op: string, ...args: Expression[]): Expression {
  const key = op === 'get' ? formatMemberKey(args) : `${op}(${args.map((arg) => arg.key).join(', ')})`;
  if (key.length > MAX_EXPRESSION_LENGTH)
    throw new LimitError(`an expression grows past ${MAX_EXPRESSION_LENGTH} characters`);
  return { op, args, key };
}

function formatMemberKey([owner, name]: Expression[]): string {
  const isIdentifier = typeof name?.value === 'string' && /^[\p{L}_$][\p{L}\d_$]*$/u.test(name.value);
  return isIdentifier ? `${owner?.key}.${name.value}` : `${owner?.key}[${name?.key}]`;
}

export function createMemberAccess(owner: Expression, ...keys: (string | number)[]): Expression {
  return keys.reduce((inner, key) => createOperation('get', inner, createLiteral(key)), owner);
}

/**
 * Parses `user.name`, `user?.name` or `user["name"]` as a member access. Other code becomes a variable named by its
 * source text.
 */
export function parseVariablePath(source: string): Expression {
  const code = source.trim().replace(/\s+/g, ' ').replaceAll("'", '"');
  const dotted = code.replace(/\["(\w+)"\]|\[(\d+)\]/g, '.$1$2').replaceAll('?.', '.');
  const [name = '', ...keys] = dotted.split('.');
  if (![name, ...keys].every((key) => /^[\p{L}\d_$]+$/u.test(key))) return createVariable(code);
  return createMemberAccess(createVariable(name), ...keys.map((key) => (/^\d+$/.test(key) ? Number(key) : key)));
}

export function substituteNames(expression: Expression, scope: TemplateScope): Expression {
  if (scope.size === 0 || expression.op === 'literal') return expression;
  const boundExpression = scope.get(expression.key);
  if (boundExpression || expression.op === 'variable') return boundExpression ?? expression;
  return createOperation(expression.op, ...expression.args.map((arg) => substituteNames(arg, scope)));
}

/** Returns the names of the variables that `expression` reads. */
export function listRootVariables(expression: Expression): string[] {
  return expression.op === 'variable' ? [expression.key] : expression.args.flatMap(listRootVariables);
}
