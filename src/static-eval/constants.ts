import type { MarkTable } from '../template/nodes.ts';
import { ignoreUserError } from '../util/errors.ts';
import type { Json } from '../util/json.ts';
import { Evaluator } from './evaluator.ts';
import { FunctionValue, getMemberValue, ObjectValue, RuntimeValue, type StaticValue, TextBuilder } from './values.ts';

export async function createEvaluator(
  isPython: boolean,
  readFile: (path: string) => string | undefined,
  marks: MarkTable,
): Promise<Evaluator> {
  const parse = isPython
    ? (await import('./python.ts')).parsePython
    : (await import('./javascript.ts')).parseJavaScript;
  // An unreadable module, such as a git-ignored settings file, is treated like an installed package.
  const readImport = (path: string) => ignoreUserError(() => readFile(path));
  return new Evaluator(parse, readImport, new TextBuilder(marks, isPython));
}

/**
 * Returns the value at `key`, or undefined if there is none. `key` is a dotted path from a module-level name through
 * classes, functions, objects, lists and a call's named arguments.
 */
export function readConstant(evaluator: Evaluator, file: string, text: string, key: string): Json | undefined {
  const module = evaluator.loadModule(file, text);
  const value = key
    .split('.')
    .reduce<StaticValue | undefined>(
      (owner, memberName) => (owner === undefined ? undefined : getMemberValue(owner, memberName)),
      module,
    );
  return value === undefined ? undefined : evaluator.textBuilder.toJson(value, evaluator.countStep);
}

const MAX_KEY_DEPTH = 4;
const MAX_KEY_COUNT = 1000;

/** Returns the keys that `readConstant` accepts for this module, outermost first. */
export function listConstantKeys(evaluator: Evaluator, file: string, text: string): string[] {
  const listMemberNames = (value: StaticValue | undefined): string[] => {
    const members = value instanceof RuntimeValue ? value.members : value;
    if (value instanceof FunctionValue) {
      const { locals, result = null } = value.call(new Map(), '');
      return [...locals.entries.keys(), ...(result instanceof FunctionValue ? [] : listMemberNames(result))];
    }
    const entries = members instanceof ObjectValue ? [...members.entries] : [];
    return entries.flatMap(([name, member]) => (evaluator.imports.has(member) ? [] : name));
  };
  const queue: [string[], StaticValue][] = [[[], evaluator.loadModule(file, text)]];
  for (const [path, value] of queue) {
    for (const memberName of path.length < MAX_KEY_DEPTH
      ? (ignoreUserError(() => listMemberNames(value)) ?? []).filter((name) => /^[\w$-]+$/.test(name))
      : []) {
      if (queue.length <= MAX_KEY_COUNT)
        queue.push([[...path, memberName], ignoreUserError(() => getMemberValue(value, memberName)) ?? null]);
    }
  }
  return queue.slice(1).map(([path]) => path.join('.'));
}
