import type { Agent } from '../config/project.ts';
import { renderPrompt, selectTemplate } from '../config/prompt/render-prompt.ts';
import { type Expression, listRootVariables } from '../template/expression.ts';
import { runWithinLimits } from '../template/limits.ts';
import { type TemplateNode, walkNodes } from '../template/nodes.ts';
import { VariableStore } from '../template/variable-store.ts';
import type { Binding, RecordedCall, Run } from '../trace/types.ts';
import { stringifyCanonicalJson, stringifyJson } from '../util/json.ts';
import { computeHash } from '../util/text.ts';

/** A line, placeholder or assignment of a prompt template. */
interface PromptFragment {
  text: string;
  /** How often it occurs in the template under the same conditions. */
  occurrenceCount: number;
  /** The prompt of at least one trace renders it. */
  isReached: boolean;
}

interface RenderInput {
  binding: Binding;
  trace: Run;
}

function listNodeTexts(node: TemplateNode): string[] {
  if (node.kind === 'text') return node.text.split('\n');
  if (node.kind === 'set') return [`{% set ${node.name} = ${node.value.key} %}`];
  return node.kind === 'print' ? [`{{ ${node.value.key} }}`] : [];
}

/**
 * Returns a function that takes a template's nodes in order, and returns for each placeholder a hash of the
 * definitions that it depends on. An edit elsewhere in the template can change what a placeholder prints.
 */
function createPlaceholderHasher(constants: VariableStore): (node: TemplateNode) => string | undefined {
  const variableHashes = new Map<string, string>();
  const hashExpression = (expression: Expression): string =>
    computeHash(
      stringifyCanonicalJson([
        expression.key,
        constants.listPossibleValues(expression),
        listRootVariables(expression).map((name) => variableHashes.get(name) ?? ''),
      ]),
    );
  return (node) => {
    if (node.kind === 'set')
      variableHashes.set(node.name, computeHash(variableHashes.get(node.name) ?? '', hashExpression(node.value)));
    if (node.kind === 'scope') for (const [name, value] of node.names) variableHashes.set(name, hashExpression(value));
    if (node.kind === 'loop') for (const name of node.names) variableHashes.set(name, hashExpression(node.list));
    return node.kind === 'print' ? hashExpression(node.value) : undefined;
  };
}

/** Returns the fragments of the agent's prompt, keyed by their text and enclosing conditions. */
function collectFragments(agent: Agent, inputs: RenderInput[]): Map<string, PromptFragment> {
  const fragments = new Map<string, PromptFragment>();
  const { prompt } = agent;
  if (!prompt) return fragments;
  const reachedNodes = new Set<TemplateNode>();
  for (const { binding, trace } of inputs) renderPrompt(agent, prompt, binding, trace, reachedNodes);
  const bindings = inputs.length > 0 ? inputs.map(({ binding }) => binding) : [{ agent: agent.name }];
  for (const template of new Set(bindings.map((binding) => selectTemplate(agent, prompt, binding)))) {
    const occurrenceCounts = new Map<string, number>();
    const hashPlaceholder = createPlaceholderHasher(new VariableStore(prompt.constants));
    walkNodes(template.nodes, (node, conditions) => {
      const placeholderHash = runWithinLimits(agent.location, () => hashPlaceholder(node));
      const texts = listNodeTexts(node).map((line) => line.trim());
      for (const text of texts.filter(Boolean)) {
        const key = stringifyJson([conditions, text, placeholderHash ?? '']);
        const occurrenceCount = (occurrenceCounts.get(key) ?? 0) + 1;
        occurrenceCounts.set(key, occurrenceCount);
        const isReached = reachedNodes.has(node) || fragments.get(key)?.isReached === true;
        fragments.set(key, { text, occurrenceCount, isReached });
      }
    });
  }
  return fragments;
}

/** Returns the edited `vars:` entries that change no rendered prompt, because every trace has its own value. */
function findOverriddenVariables(base: Agent, candidate: Agent, inputs: RenderInput[]): string[] {
  const { prompt } = candidate;
  if (!prompt) return [];
  const serializePrompt = (agent: Agent, { binding, trace }: RenderInput): string => {
    const rendered = renderPrompt(agent, prompt, binding, trace);
    return stringifyCanonicalJson([rendered, [...rendered.later]]);
  };
  return [...base.vars].flatMap(([name, before]) => {
    const after = candidate.vars.get(name);
    if (!after || prompt.constants.has(name) || stringifyCanonicalJson(after) === stringifyCanonicalJson(before))
      return [];
    const reverted = { ...candidate, vars: new Map(candidate.vars).set(name, before) };
    const isReached = inputs.some((input) => serializePrompt(reverted, input) !== serializePrompt(candidate, input));
    return isReached ? [] : [`vars.${name}`];
  });
}

/** Returns the fragments that occur more often in `fragments` than in `others`. */
function findExtraFragments(
  fragments: Map<string, PromptFragment>,
  others: Map<string, PromptFragment>,
): PromptFragment[] {
  return [...fragments].flatMap(([key, fragment]) =>
    fragment.occurrenceCount > (others.get(key)?.occurrenceCount ?? 0) ? fragment : [],
  );
}

/** Returns the added, changed or removed prompt fragments that no prompt rendered for `recordedCalls` contains. */
export function findUnreachedEdits(base: Agent, candidate: Agent, recordedCalls: RecordedCall[]): string[] {
  const isTraceDependent = base.vars.size + candidate.vars.size > 0;
  const distinctInputs = new Map<unknown, RenderInput>();
  const visitedBindings = new Set<Binding>();
  for (const { call, trace } of recordedCalls) {
    const { binding = { agent: base.name } } = call;
    if (visitedBindings.has(binding)) continue;
    visitedBindings.add(binding);
    distinctInputs.set(isTraceDependent ? binding : stringifyJson(binding), { binding, trace });
  }
  const inputs = [...distinctInputs.values()];
  const [before, after] = [collectFragments(base, inputs), collectFragments(candidate, inputs)];
  const edited = [...findExtraFragments(after, before), ...findExtraFragments(before, after)];
  // Text that only moved under another condition is tested if either arm renders it.
  const reachedTexts = new Set(edited.flatMap(({ text, isReached }) => (isReached ? text : [])));
  const unreachedTexts = edited.flatMap(({ text }) => (reachedTexts.has(text) ? [] : text));
  return [...new Set(unreachedTexts), ...findOverriddenVariables(base, candidate, inputs)];
}
