import { getOwnEntry } from '../../util/json-access.ts';

/** The operators whose result on non-negative safe integers is the same integer in Python and JavaScript. */
const OPERATIONS: Record<string, (left: number, right: number) => number> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '**': (left, right) => left ** right,
};

/** A syntax node as a number literal or a binary operation, or undefined if it is neither. */
export type ArithmeticNode<Node> = number | { operator: string; left: Node; right: Node } | undefined;

/**
 * Returns the value of `node` if it is arithmetic on integer literals, so that `2 ** 10` and `1024` get the same token.
 * Returns undefined if any operand or result is negative, fractional or too large to be exact.
 */
export function evaluateInteger<Node>(node: Node, readNode: (node: Node) => ArithmeticNode<Node>): number | undefined {
  let value = readNode(node);
  if (typeof value === 'object') {
    const operation = getOwnEntry(OPERATIONS, value.operator);
    // The right operand goes first: in a long concatenation, it ends the evaluation without a recursion.
    const right = operation && evaluateInteger(value.right, readNode);
    const left = right === undefined ? undefined : evaluateInteger(value.left, readNode);
    value = left === undefined || right === undefined ? undefined : operation?.(left, right);
  }
  return value !== undefined && value >= 0 && Number.isSafeInteger(value) ? value : undefined;
}
