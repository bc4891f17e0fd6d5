import {
  createLiteral,
  createMemberAccess,
  createOperation,
  type Expression,
  listRootVariables,
  type TemplateScope,
} from './expression.ts';
import { checkLength, checkNesting, createStepCounter } from './limits.ts';

export type Role = 'system' | 'user' | 'assistant';

/** Every template language compiles to these, so one bounded interpreter renders and aligns them all. */
export type TemplateNode =
  | { kind: 'text'; text: string }
  | { kind: 'print'; value: Expression }
  | { kind: 'role'; role: Role }
  | { kind: 'set'; name: string; value: Expression }
  | { kind: 'if'; test: Expression; body: TemplateNode[]; otherwise: TemplateNode[] }
  | { kind: 'scope'; names: [string, Expression][]; body: TemplateNode[] }
  | LoopNode;

export interface LoopNode {
  kind: 'loop';
  /** The loop variables. With more than one, each item is destructured. */
  names: string[];
  list: Expression;
  body: TemplateNode[];
  otherwise: TemplateNode[];
}

/** One message of a prompt. */
export interface PromptMessage {
  role: Role;
  text: string;
}

const ROLES = new Map<unknown, Role>([
  ['system', 'system'],
  ['developer', 'system'],
  ['user', 'user'],
  ['human', 'user'],
  ['assistant', 'assistant'],
  ['model', 'assistant'],
  ['ai', 'assistant'],
]);

export function parseRole(name: unknown): Role | undefined {
  return ROLES.get(name);
}

/** Returns the scope of iteration `index`. `list` is the loop's list, with the names in `outer` substituted. */
export function createIterationScope(
  loop: LoopNode,
  list: Expression,
  index: number,
  isLast: boolean,
  outer: TemplateScope,
): TemplateScope {
  const item = createMemberAccess(list, index);
  return new Map([
    ...outer,
    ...loop.names.map(
      (name, position) => [name, loop.names.length > 1 ? createMemberAccess(item, position) : item] as const,
    ),
    ['loop.index', createLiteral(index + 1)],
    ['loop.index0', createLiteral(index)],
    ['loop.first', createLiteral(index === 0)],
    ['loop.last', createLiteral(isLast)],
    ['loop.length', createOperation('length', list)],
  ]);
}

function listNodeExpressions(node: TemplateNode): Expression[] {
  if (node.kind === 'scope') return node.names.map(([, value]) => value);
  return 'value' in node ? [node.value] : 'test' in node ? [node.test] : 'list' in node ? [node.list] : [];
}

export function getExpressionLength(node: TemplateNode): number {
  return listNodeExpressions(node).reduce((length, { key }) => length + key.length, 0);
}

/**
 * Calls `visit` with each node and its enclosing conditions and loops. Nodes may be shared, so the traversal has a step
 * limit.
 */
export function walkNodes(template: TemplateNode[], visit: (node: TemplateNode, conditions: string[]) => void): void {
  const countStep = createStepCounter();
  let length = 0;
  const visitNodes = (nodes: TemplateNode[], conditions: string[]): void => {
    checkNesting(conditions.length);
    for (const node of nodes) {
      countStep();
      length += node.kind === 'text' ? node.text.length : getExpressionLength(node);
      checkLength(length);
      visit(node, conditions);
      const label = node.kind === 'if' ? node.test.key : node.kind === 'loop' ? node.list.key : '';
      if ('body' in node) visitNodes(node.body, [...conditions, label]);
      if ('otherwise' in node) visitNodes(node.otherwise, [...conditions, `not ${label}`]);
    }
  };
  visitNodes(template, []);
}

/** Returns a copy of `nodes` with `replace` applied bottom-up, and adjacent text nodes merged. */
export function rewriteNodes(nodes: TemplateNode[], replace: (node: TemplateNode) => TemplateNode[]): TemplateNode[] {
  const result: TemplateNode[] = [];
  for (const node of nodes) {
    const copy = { ...node };
    if ('body' in copy) copy.body = rewriteNodes(copy.body, replace);
    if ('otherwise' in copy) copy.otherwise = rewriteNodes(copy.otherwise, replace);
    for (const next of replace(copy)) {
      const last = result.at(-1);
      if (next.kind === 'text' && last?.kind === 'text') result.splice(-1, 1, { ...last, text: last.text + next.text });
      else if (next.kind !== 'text' || next.text) result.push(next);
    }
  }
  return result;
}

/** Returns the free variables of `template`. */
export function listVariables(template: TemplateNode[]): Set<string> {
  const freeNames = new Set<string>();
  const boundNames = new Set<string>();
  walkNodes(template, (node) => {
    for (const name of listNodeExpressions(node).flatMap(listRootVariables))
      if (!boundNames.has(name)) freeNames.add(name);
    if (node.kind === 'set') boundNames.add(node.name);
    if (node.kind === 'scope') for (const [name] of node.names) boundNames.add(name);
    if (node.kind === 'loop') for (const name of [...node.names, 'loop']) boundNames.add(name);
  });
  return freeNames;
}

/**
 * Embeds nodes in plain text as marks (an index between two Unicode noncharacters), so that an f-string can be joined,
 * dedented and then compiled like any other text.
 */
export class MarkTable {
  private readonly marked: TemplateNode[][] = [];

  static containsMark(text: string): boolean {
    return text.includes('\ufdd0');
  }

  mark(...nodes: TemplateNode[]): string {
    return `\ufdd0${this.marked.push(nodes) - 1}\ufdd1`;
  }

  expand(text: string): TemplateNode[] {
    return text
      .split(/\ufdd0(\d+)\ufdd1/)
      .flatMap((piece, position): TemplateNode[] =>
        position % 2 ? (this.marked[Number(piece)] ?? []) : [{ kind: 'text', text: piece }],
      );
  }
}
