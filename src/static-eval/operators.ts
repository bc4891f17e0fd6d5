import { createOperation } from '../template/expression.ts';
import { joinTexts, repeatText } from '../template/operations.ts';
import { formatPercent } from './builtins.ts';
import { negateLiteral } from './literals.ts';
import type { CodeExpression } from './syntax.ts';
import { RuntimeValue, type StaticValue, type TextBuilder, toTemplateExpression } from './values.ts';

/** Returns the result of the operator `code.op` on `operands`, or undefined if it is not supported for them. */
export function applyOperator(
  code: CodeExpression & { kind: 'operator' },
  operands: StaticValue[],
  textBuilder: TextBuilder,
  countStep: (cost: number) => void,
): StaticValue | undefined {
  const { op } = code;
  const [left = null, right = null] = operands;
  if (op === '+' && Array.isArray(left) && Array.isArray(right)) {
    countStep(left.length / 100 + right.length);
    return [...left, ...right];
  }
  if (op === '+' && (typeof left === 'string' || typeof right === 'string')) {
    return joinTexts(operands.map((value, index) => textBuilder.formatValue(value, code.args[index]?.source ?? '')));
  }
  const { isPython } = textBuilder;
  if (op === '*' && isPython && typeof left === 'string' && typeof right === 'number') return repeatText(left, right);
  const negated = op === '-' && operands.length === 1 ? negateLiteral(left) : undefined;
  if (negated !== undefined) return negated;
  if (op === '%' && isPython && typeof left === 'string') return formatPercent(left, right, textBuilder);
  if (!['==', '!=', 'not', 'and', 'or'].includes(op)) return undefined;
  const test = createOperation(
    op === '!=' ? '==' : op,
    ...code.args.map((arg, index) => toTemplateExpression(operands[index] ?? null, arg.source)),
  );
  return new RuntimeValue(op === '!=' ? createOperation('not', test) : test);
}
