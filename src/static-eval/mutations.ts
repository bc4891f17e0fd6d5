import { type CodeExpression, createAppendStatement, type Statement } from './syntax.ts';
import { createRuntimeValue, ObjectValue, RuntimeValue, type StaticValue } from './values.ts';

// The evaluator does not execute mutations. It invalidates their targets, so that a stale value is never replayed.

const LIST_MUTATORS =
  /^(append|extend|push|insert|pop|remove|sort|reverse|clear|shift|unshift|splice|fill|copyWithin)$/;

/** Invalidates the variable or member `target`, as in `count -= 1` or `settings["limit"] = 40`. */
export function createMutation(target: CodeExpression, path: string[] = []): Statement[] {
  if (target.kind === 'member') return createMutation(target.owner, [target.key, ...path]);
  return target.kind === 'name' ? [{ kind: 'mutate', variable: target.name, path }] : [];
}

function getKeys(code: CodeExpression): string[] {
  return code.kind === 'object' ? code.entries.flatMap(([key]) => key ?? []) : [];
}

/** Returns the mutations of a call such as `rules.sort()`, `limits.update(fine=40)` or `Object.assign(...)`. */
function findCallMutations({ callee, args, named }: CodeExpression & { kind: 'call' }): Statement[] {
  if (callee.kind !== 'member') return [];
  const [first] = args;
  const isAssign = callee.source === 'Object.assign';
  if (isAssign || callee.key === 'update') {
    const keys = [...args.flatMap(getKeys), ...named.map(([key]) => key)];
    return keys.flatMap((key) => createMutation((isAssign && first) || callee.owner, [key]));
  }
  // An index stands for the whole list, and matches no entry of an object that has a method of the same name.
  return LIST_MUTATORS.test(callee.key) ? createMutation(callee.owner, ['0']) : [];
}

/**
 * Returns a copy of `value` in which the member at the given path is a run-time value. A list is invalidated entirely,
 * because its indexes may shift.
 */
export function invalidateMember(value: StaticValue, [key, ...rest]: string[], name: string): StaticValue {
  if (key === undefined || Array.isArray(value))
    return value instanceof RuntimeValue ? value : createRuntimeValue(name);
  if (value instanceof RuntimeValue && value.members)
    return new RuntimeValue(
      value.expression,
      value.digest,
      invalidateMember(value.members, [key, ...rest], name) as ObjectValue,
    );
  const member = value instanceof ObjectValue && value.entries.get(key);
  if (!member) return value;
  return new ObjectValue(new Map(value.entries).set(key, () => invalidateMember(member(), rest, `${name}.${key}`)));
}

/**
 * Returns the statements equivalent to the call `code`: an append for `append`, `push` or `extend`, otherwise its
 * mutations.
 */
export function extractSideEffects(code: CodeExpression): Statement[] {
  if (code.kind !== 'call' || code.callee.kind !== 'member') return [];
  const { key, owner } = code.callee;
  if (owner.kind !== 'name') return findCallMutations(code);
  if (key === 'extend') return code.args.map((list) => createAppendStatement(owner.name, list));
  const items: CodeExpression = { kind: 'list', items: code.args, source: code.source };
  return key === 'append' || key === 'push' ? [createAppendStatement(owner.name, items)] : findCallMutations(code);
}
