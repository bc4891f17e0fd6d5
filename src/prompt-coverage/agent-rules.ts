import type { Agent } from '../config/project.ts';
import { buildTemplate, type Prompt, type Template } from '../config/prompt/compile-prompt.ts';
import { applyIdentifierRenames } from '../config/prompt/identifiers.ts';
import { renderPrompt, selectTemplate } from '../config/prompt/render-prompt.ts';
import { buildRequest } from '../replay/build-request.ts';
import type { TemplateNode } from '../template/nodes.ts';
import { type Binding, getDecisionId, type RecordedCall, type Tool } from '../trace/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { computeHash } from '../util/text.ts';
import { normalizeRuleText } from './split-text.ts';
import { computeRuleKey, type PromptRule, TemplateRules } from './template-rules.ts';

const parseText = (text: string): TemplateRules => new TemplateRules([{ kind: 'text', text }]);

function createToolRule({ name, description = '' }: Tool): PromptRule | undefined {
  const text = normalizeRuleText(description);
  return text ? { key: computeRuleKey('tool', name, text), text, literal: text, tool: name } : undefined;
}

/**
 * The rules in an agent's requests for some recorded calls. They come from its template or, if the prompt is recorded or
 * an app builds it, from the system prompts' text.
 */
export class AgentRules {
  readonly agent: Agent;
  private readonly promptRules = new Map<string, PromptRule>();
  private readonly toolRules = new Map<string, PromptRule>();
  private readonly rulesByTemplate = new Map<Template, TemplateRules>();
  private readonly keysByBinding = new Map<Binding, string[]>();
  private readonly keysByTools = new Map<Tool[], string[]>();
  /** By the hash of a system prompt that has no template. */
  private readonly keysByText = new Map<string, string[]>();
  /** The entries of `keysByText` that come from the app's own traces. */
  private readonly appKeyLists = new Set<string[]>();
  private readonly templateKeys = new Set<string>();

  constructor(agent: Agent, recordedCalls: RecordedCall[]) {
    this.agent = agent;
    for (const recordedCall of recordedCalls) this.listKeys(recordedCall);
  }

  /**
   * Returns the rules in the prompt's order, then the tools'. Without a template, text that at most half of the prompts
   * contain counts as a run's data, unless it is in `knownKeys`. The app's prompts decide that, since they are current.
   */
  listRules(knownKeys = new Set<string>()): PromptRule[] {
    const keyLists = [...(this.appKeyLists.size > 0 ? this.appKeyLists : this.keysByText.values())];
    const promptCounts = new Map<string, number>();
    for (const key of keyLists.flat()) promptCounts.set(key, (promptCounts.get(key) ?? 0) + 1);
    const isRule = ({ key }: PromptRule): boolean =>
      this.templateKeys.has(key) || knownKeys.has(key) || 2 * (promptCounts.get(key) ?? 0) > keyLists.length;
    return [...this.promptRules.values().filter(isRule), ...this.toolRules.values()];
  }

  /** Returns whether a template or any request contains the rule. */
  hasKey(key: string): boolean {
    return this.promptRules.has(key) || this.toolRules.has(key);
  }

  /** Returns the keys of the rules in the request for `recordedCall`. */
  listKeys(recordedCall: RecordedCall): string[] {
    const { system = '', tools } = buildRequest(this.agent, recordedCall);
    const prompt = this.getPrompt(recordedCall);
    return [
      ...(prompt ? this.listTemplateKeys(prompt, recordedCall) : this.listTextKeys(system, recordedCall)),
      ...this.listToolKeys(tools),
    ];
  }

  /** Returns an agent whose request for `recordedCall` lacks the rules in `removedKeys`. */
  removeRules(recordedCall: RecordedCall, removedKeys: Set<string>): Agent {
    const prompt = this.getPrompt(recordedCall);
    const { system, tools } = buildRequest(this.agent, recordedCall);
    const editedTools = tools.map((tool) =>
      removedKeys.has(createToolRule(tool)?.key ?? '') ? { ...tool, description: undefined } : tool,
    );
    if (prompt) {
      const templates = new Map(
        Array.from(prompt.templates, ([style, template]) => [style, this.editTemplate(template, removedKeys)]),
      );
      return {
        ...this.agent,
        prompt: { ...prompt, templates },
        editInput: (input) => ({ system: input.system, tools: editedTools }),
      };
    }
    const [node] = parseText(system ?? '').buildNodes(removedKeys);
    const text = node?.kind === 'text' ? node.text : '';
    return { ...this.agent, editInput: () => ({ system: text.trim() ? text : undefined, tools: editedTools }) };
  }

  private getPrompt(recordedCall: RecordedCall): Prompt | undefined {
    return this.agent.getCapturedRequest?.(getDecisionId(recordedCall)) ? undefined : this.agent.prompt;
  }

  private editTemplate(template: Template, removedKeys: Set<string>): Template {
    const nodes = this.rulesByTemplate.get(template)?.buildNodes(removedKeys);
    if (!nodes) return template;
    // `variables` stay, because they select the template for a binding.
    return { ...template, nodes, lastTurnIndex: buildTemplate(nodes).lastTurnIndex };
  }

  private listTemplateKeys(prompt: Prompt, { call, trace }: RecordedCall): string[] {
    const { agent } = this;
    const binding = call.binding ?? { agent: agent.name };
    return getOrCompute(this.keysByBinding, binding, () => {
      const template = selectTemplate(agent, prompt, applyIdentifierRenames(prompt, binding));
      const { entries } = getOrCompute(this.rulesByTemplate, template, () => new TemplateRules(template.nodes));
      for (const { rule } of entries) {
        this.promptRules.set(rule.key, rule);
        this.templateKeys.add(rule.key);
      }
      const reachedNodes = new Set<TemplateNode>();
      renderPrompt(agent, prompt, binding, trace, reachedNodes);
      return entries.flatMap(({ rule, node }) => (reachedNodes.has(node) ? rule.key : []));
    });
  }

  private listTextKeys(system: string, { trace }: RecordedCall): string[] {
    const keys = getOrCompute(this.keysByText, computeHash(system), () =>
      parseText(system).entries.map(({ rule }) => getOrCompute(this.promptRules, rule.key, () => rule).key),
    );
    if (trace.captured.app) this.appKeyLists.add(keys);
    return keys;
  }

  private listToolKeys(tools: Tool[]): string[] {
    return getOrCompute(this.keysByTools, tools, () =>
      tools
        .flatMap((tool) => createToolRule(tool) ?? [])
        .map((rule) => getOrCompute(this.toolRules, rule.key, () => rule).key),
    );
  }
}
