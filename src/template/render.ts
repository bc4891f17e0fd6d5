import { type Expression, substituteNames, type TemplateScope } from './expression.ts';
import { checkLength, createStepCounter, LimitError, MAX_NAMES } from './limits.ts';
import { createIterationScope, getExpressionLength, type PromptMessage, type TemplateNode } from './nodes.ts';
import type { VariableStore } from './variable-store.ts';

/** The template needs a value that the run does not provide. */
export class UnknownValueError extends Error {
  readonly expression: Expression;

  constructor(expression: Expression) {
    super(`no value for ${expression.key}`);
    this.expression = expression;
  }
}

function requireValue<T>(value: T | undefined, expression: Expression): T {
  if (value === undefined) throw new UnknownValueError(expression);
  return value;
}

/** Returns the rendered messages, trimmed, without empty ones. Adds each executed node to `reachedNodes`. */
export function renderTemplate(
  template: TemplateNode[],
  store: VariableStore,
  reachedNodes?: Set<TemplateNode>,
): PromptMessage[] {
  let message: PromptMessage = { role: 'system', text: '' };
  const messages = [message];
  const countStep = createStepCounter();
  let length = 0;
  const appendText = (text: string): void => {
    length += text.length;
    checkLength(length);
    message.text += text;
  };
  /** Renders `nodes`, and returns `outer` extended by their `set` statements. */
  const renderNodes = (nodes: TemplateNode[], outer: TemplateScope): TemplateScope => {
    let scope = outer;
    countStep();
    for (const node of nodes) {
      countStep(1 + getExpressionLength(node) / 100);
      reachedNodes?.add(node);
      if (node.kind === 'text') appendText(node.text);
      else if (node.kind === 'role') {
        message = { role: node.role, text: '' };
        messages.push(message);
      } else if (node.kind === 'print') {
        const value = substituteNames(node.value, scope);
        appendText(requireValue(store.getText(value), value));
      } else if (node.kind === 'set') scope = bindNames(scope, [[node.name, node.value]]);
      else if (node.kind === 'scope') renderNodes(node.body, bindNames(scope, node.names));
      else if (node.kind === 'if') {
        const test = substituteNames(node.test, scope);
        scope = renderNodes(requireValue(store.getTruth(test), test) ? node.body : node.otherwise, scope);
      } else {
        const list = substituteNames(node.list, scope);
        const iterationCount = requireValue(store.getIterationCount(list), list);
        if (iterationCount === 0) renderNodes(node.otherwise, scope);
        for (let index = 0; index < iterationCount; index++)
          renderNodes(node.body, createIterationScope(node, list, index, index === iterationCount - 1, scope));
      }
    }
    return scope;
  };
  renderNodes(template, new Map());
  return messages.map(({ role, text }) => ({ role, text: text.trim() })).filter(({ text }) => text);
}

export function bindNames(scope: TemplateScope, names: [string, Expression][]): TemplateScope {
  if (scope.size > MAX_NAMES) throw new LimitError(`the template sets more than ${MAX_NAMES} names`);
  return new Map([...scope, ...names.map(([name, value]) => [name, substituteNames(value, scope)] as const)]);
}
