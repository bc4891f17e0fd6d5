import { type Expression, listRootVariables } from '../../template/expression.ts';
import { runWithinLimits } from '../../template/limits.ts';
import type { PromptMessage, TemplateNode } from '../../template/nodes.ts';
import { renderTemplate, UnknownValueError } from '../../template/render.ts';
import { VariableStore } from '../../template/variable-store.ts';
import type { Binding, Message, Run } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { isObject, type Json, type JsonObject, stringifyCanonicalJson, stringifyJson } from '../../util/json.ts';
import { truncateText } from '../../util/text.ts';
import { normalizeLineEnds } from '../file-references.ts';
import type { Agent } from '../project.ts';
import type { Prompt, Template } from './compile-prompt.ts';
import { applyIdentifierRenames } from './identifiers.ts';

/** An agent's prompt, rendered for one trace. */
export interface RenderedPrompt {
  /** Absent where the prompt has only user and assistant messages. */
  system?: string;
  turns: PromptMessage[];
  /** Later user messages by their index. */
  later: Map<number, string>;
}

function toFactMap(vars: JsonObject = {}): VariableStore['facts'] {
  return new Map(Object.entries(vars).map(([key, fact]) => [key, typeof fact === 'boolean' ? fact : String(fact)]));
}

/** Returns the values of `vars:` for one trace. They can use its metadata, capture time and recorded variables. */
export function resolveConfiguredValues(
  { vars, location }: Agent,
  { metadata, captured }: Run,
  binding?: Binding,
): Map<string, Json> {
  const time = { at: captured.at, date: captured.at.slice(0, 10), time: captured.at.slice(11, 16) };
  const traceValues = Object.entries({ ...binding?.values, metadata, captured: time });
  const store = new VariableStore(new Map<string, Json>(traceValues), toFactMap(binding?.vars));
  const evaluate = (template: TemplateNode[]): Json | undefined => {
    const [firstNode] = template;
    if (template.length === 1 && firstNode?.kind === 'print')
      return store.listPossibleValues(firstNode.value)[0] ?? undefined;
    try {
      return renderTemplate(template, store)[0]?.text ?? '';
    } catch (error) {
      if (error instanceof UnknownValueError) return undefined;
      throw error;
    }
  };
  const values = new Map<string, Json>();
  for (const [name, variable] of vars) {
    const value = 'value' in variable ? variable.value : runWithinLimits(location, () => evaluate(variable.template));
    if (value !== undefined) values.set(name, value);
  }
  return values;
}

/**
 * Returns the template in the style that `binding` recorded. If that has no variables and a compatible style has known
 * ones, the edit changed the template language, and that style is returned.
 */
export function selectTemplate({ vars }: Agent, { templates }: Prompt, binding: Binding): Template {
  const recordedTemplate = templates.get(binding.style ?? '');
  if (recordedTemplate && recordedTemplate.variables.size > 0) return recordedTemplate;
  const words = (binding.style ?? '').split(' ');
  const scoreStyleName = (name: string) =>
    name.split(' ').reduce((sum, word, index) => sum + (words.includes(word) ? 1 : index && -1), 0);
  const isCompatible = ([name]: [string, Template]) =>
    name
      .split(' ')
      .slice(1)
      .every((word) => words.includes(word));
  const compatibleTemplates = [...templates]
    .filter(isCompatible)
    .sort(([a], [b]) => scoreStyleName(b) - scoreStyleName(a))
    .map(([, template]) => template);
  const keys = Object.keys({ ...binding.vars, ...binding.values });
  const known = new Set([...vars.keys(), ...keys, ...keys.flatMap((key) => key.split(/[^\p{L}\d_$]+/u))]);
  return (
    compatibleTemplates.find(({ variables }) => [...variables].some((name) => known.has(name))) ??
    recordedTemplate ??
    (compatibleTemplates[0] as Template)
  );
}

function createMissingValueError(
  expression: Expression,
  agent: Agent,
  prompt: Prompt,
  trace: Run & { id?: string },
  store: VariableStore,
): UserError {
  const roots = listRootVariables(expression);
  const isPath = expression.op === 'get' && !expression.key.includes('[');
  const name = isPath ? expression.key : (roots.find((root) => !store.values.has(root)) ?? expression.key);
  const [root = name] = roots;
  const example = Object.hasOwn(trace.metadata, root) ? `"{{ metadata.${isPath ? name : root} }}"` : 'VALUE';
  const isCode = /@[\da-f]{6}$/.test(name);
  const location = prompt.locateVariable(roots.find((rootName) => name.includes(rootName)) ?? root);
  const recordedKeys = [...store.facts.keys(), ...store.values.keys()].map((key) => key.replace(/^if /, ''));
  const known = truncateText([...new Set(recordedKeys)].map((key) => `\`${key}\``).join(', '), 300);
  return new UserError(
    agent.location,
    `the prompt needs \`${truncateText(expression.key, 200)}\`${location ? ` at ${location}` : ''}, which ${trace.id ? `trace ${trace.id}` : 'the run'} has no value for` +
      (isCode ? ' (code builds it from text that has changed, and no code is run here)' : ''),
    `${known ? `It has ${known}: if one of those is meant, correct the name. Otherwise add` : 'Add'} \`vars: {${/^[\w.]+$/.test(name) ? name : stringifyJson(name)}: ${example}}\` to the agent; a value may use ` +
      '{{ metadata.KEY }} and {{ captured.date }}. If the braces are plain text, add `template: none`.',
  );
}

/** Renders `prompt` from `storedBinding` and `vars:`. Adds each executed node to `reachedNodes`. */
export function renderPrompt(
  agent: Agent,
  prompt: Prompt,
  storedBinding: Binding,
  trace: Run,
  reachedNodes?: Set<TemplateNode>,
): RenderedPrompt {
  const binding = applyIdentifierRenames(prompt, storedBinding);
  const { nodes, lastTurnIndex: lastTurn } = selectTemplate(agent, prompt, binding);
  const recorded = Object.entries(isObject(binding.values) ? binding.values : {});
  const values = new Map([...resolveConfiguredValues(agent, trace, binding), ...recorded, ...prompt.constants]);
  const renderNodes = (template: TemplateNode[], vars?: JsonObject): PromptMessage[] => {
    const store = new VariableStore(values, toFactMap(vars));
    for (const name of prompt.constants.keys()) store.facts.delete(name);
    try {
      return runWithinLimits(agent.location, () => renderTemplate(template, store, reachedNodes));
    } catch (error) {
      throw error instanceof UnknownValueError
        ? createMissingValueError(error.expression, agent, prompt, trace, store)
        : error;
    }
  };
  const head = binding.afterHistory ? nodes.slice(0, lastTurn) : nodes;
  const turns = renderNodes(head, binding.vars);
  const alternative = binding.rivals?.find(
    (vars) => stringifyCanonicalJson(renderNodes(head, vars)) !== stringifyCanonicalJson(turns),
  );
  if (alternative) {
    const ambiguousKeys = Object.keys({ ...binding.vars, ...alternative }).filter(
      (key) => alternative[key] !== binding.vars?.[key],
    );
    throw new UserError(
      agent.location,
      `the edited prompt depends on \`${ambiguousKeys.join('`, `')}\`, which a recorded prompt does not show`,
      "Log those variables in the traces' metadata and import them again, or keep the conditions nested as they were.",
    );
  }
  const later = new Map<number, string>();
  for (const [index, vars] of Object.entries(lastTurn === undefined ? {} : (binding.later ?? {}))) {
    const [turn] = renderNodes(nodes.slice(lastTurn), { ...binding.vars, ...vars });
    if (turn) later.set(Number(index), turn.text);
  }
  const first = turns.findIndex(({ role }) => role !== 'system');
  const leading = turns.splice(0, first < 0 ? turns.length : first).map(({ text }) => text);
  return { system: leading.length > 0 ? leading.join('\n\n') : undefined, turns, later };
}

/** Converts `message` to the form that a template renders. Returns undefined for a message with tool calls. */
export function toPromptMessage(message: Message): PromptMessage | undefined {
  if (message.role === 'assistant' && message.calls.length > 0) return undefined;
  const content = message.role === 'assistant' ? message.text : message.content;
  const text =
    typeof content === 'string'
      ? content
      : content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
  return { role: message.role, text: normalizeLineEnds(text).trim() };
}
