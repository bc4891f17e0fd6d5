import { normalizeLineEnds } from '../config/file-references.ts';
import type { Agent } from '../config/project.ts';
import type { Prompt, Template } from '../config/prompt/compile-prompt.ts';
import { selectDefinitions } from '../config/prompt/identifiers.ts';
import { resolveConfiguredValues, toPromptMessage } from '../config/prompt/render-prompt.ts';
import { type AlignmentMatch, alignTemplate } from '../template/align.ts';
import { createVariable } from '../template/expression.ts';
import type { PromptMessage, TemplateNode } from '../template/nodes.ts';
import { renderTemplate, UnknownValueError } from '../template/render.ts';
import { VariableStore } from '../template/variable-store.ts';
import type { Binding, Message, RecordedCall, Run } from '../trace/types.ts';
import type { Json, JsonObject } from '../util/json.ts';
import { toObject } from '../util/json-access.ts';

/** A recorded call's prompt, matched to a template. */
export interface TemplateFit {
  kind: 'fit';
  binding: Binding;
  /** The number of visible characters that the template accounts for. */
  score: number;
  template: Template;
}

/** The template fits, but with more than one value for each of `expressions`. */
interface AmbiguousFit {
  kind: 'ambiguous';
  expressions: string[];
}

export type FitResult = TemplateFit | AmbiguousFit | undefined;

/**
 * Returns the leading messages that may come from the template. Chat logs show few-shot answers as model calls, so the
 * first `turns` messages are included even if they are model calls.
 */
function getOpeningMessages(messages: Message[], { maxTurnCount }: Template): PromptMessage[] {
  const opening: PromptMessage[] = [];
  for (const message of maxTurnCount > 0 ? messages : []) {
    const turn = toPromptMessage(message);
    if (!turn || (opening.length >= maxTurnCount && message.role === 'assistant' && message.by)) break;
    opening.push(turn);
  }
  return opening;
}

function getLoggedValues({ metadata }: Run, { variables }: Template): Map<string, Json> {
  const { inputs, vars, variables: logged } = metadata;
  const allValues = { ...metadata, ...toObject(inputs), ...toObject(vars), ...toObject(logged) };
  return new Map(Object.entries(allValues).filter(([name]) => variables.has(name)));
}

function matchesRendering(
  nodes: TemplateNode[],
  turns: PromptMessage[],
  values: Map<string, Json>,
  reading: AlignmentMatch,
): boolean {
  try {
    const rendered = renderTemplate(nodes, new VariableStore(values, new Map(Object.entries(reading.facts))));
    return rendered.length === reading.messageCount && rendered.every(({ text }, index) => text === turns[index]?.text);
  } catch (error) {
    if (error instanceof UnknownValueError) return false;
    throw error;
  }
}

const omitIfEmpty = (entries: JsonObject) => (Object.keys(entries).length > 0 ? entries : undefined);

const PREFIX_VARIABLE = 'text before the prompt';
const SUFFIX_VARIABLE = 'text after the prompt';
/** A template with fewer visible characters could occur in any prompt by chance. */
const MIN_WRAPPED_SCORE = 20;

/**
 * Returns `nodes` with variables for the text that code adds before and after the system prompt, or undefined if there
 * is no system message. An edge that already has a variable gets none.
 */
function addWrapperVariables(nodes: TemplateNode[]): TemplateNode[] | undefined {
  const nextRoleIndex = nodes.findIndex(({ kind }, index) => index > 0 && kind === 'role');
  const end = nextRoleIndex < 0 ? nodes.length : nextRoleIndex;
  const [role, ...system] = nodes.slice(0, end);
  if (role?.kind !== 'role' || role.role !== 'system') return undefined;
  const createWrapperNodes = (name: string, edge?: TemplateNode): TemplateNode[] =>
    edge?.kind === 'print' ? [] : [{ kind: 'print', value: createVariable(name) }];
  return [
    role,
    ...createWrapperNodes(PREFIX_VARIABLE, system[0]),
    ...system,
    ...createWrapperNodes(SUFFIX_VARIABLE, system.at(-1)),
    ...nodes.slice(end),
  ];
}

/** Fits the prompts of one agent to one recorded call. */
export class TemplateFitter {
  private readonly agent: Agent;
  private readonly recordedCall: RecordedCall<Run>;
  private readonly system: string;

  constructor(agent: Agent, recordedCall: RecordedCall<Run>) {
    this.agent = agent;
    this.recordedCall = recordedCall;
    this.system = normalizeLineEnds(recordedCall.call.setup.system ?? '');
  }

  /** Fits `prompt` to the call. With `isWrapped`, the system prompt may have text around the template's. */
  fitPrompt(prompt: Prompt, isWrapped: boolean): FitResult {
    // Styles without variables come first: an unfilled placeholder is text, but would also fit as its own value.
    const styles = [...prompt.templates].sort(
      ([, a], [, b]) => Math.sign(a.variables.size) - Math.sign(b.variables.size),
    );
    for (const [style, template] of styles) {
      const { nodes, lastTurnIndex } = template;
      const variants = lastTurnIndex ? [nodes, nodes.slice(0, lastTurnIndex)] : [nodes];
      for (const variant of variants) {
        const nodesToFit = isWrapped ? addWrapperVariables(variant) : variant;
        const fit = nodesToFit && this.fitNodes(nodesToFit, template, prompt);
        if (!fit) continue;
        if (fit.kind === 'ambiguous') return fit;
        const { binding, score } = fit;
        const later = this.fitLaterTurns(template, binding.turns ?? 0, variant !== nodes, prompt);
        if (later?.kind === 'ambiguous') return later;
        if ((variant !== nodes && !later) || (isWrapped && score < MIN_WRAPPED_SCORE)) continue;
        const isPlain = prompt.templates.size === 1 && template.variables.size === 0;
        const templateFields = {
          style: isPlain ? undefined : style,
          definitions: selectDefinitions(prompt, template),
          later: later?.vars,
          afterHistory: variant !== nodes || undefined,
        };
        return { ...fit, binding: { ...binding, ...templateFields } };
      }
    }
    return undefined;
  }

  private fitNodes(nodes: TemplateNode[], template: Template, { constants }: Prompt): FitResult {
    const opening = getOpeningMessages(this.recordedCall.messages, template);
    const text = this.system.trim();
    const messageLists = text ? [[{ role: 'system', text } as const, ...opening], opening] : [opening];
    const noValues = new Map<string, Json>();
    const logged = getLoggedValues(this.recordedCall.trace, template);
    const configured = resolveConfiguredValues(this.agent, this.recordedCall.trace);
    // Known values resolve ambiguities, but may differ from this run's, so each source is also tried empty.
    const hints = [configured, ...(configured.size > 0 ? [noValues] : [])].flatMap((given) =>
      [logged, ...(logged.size > 0 ? [noValues] : [])].map((recorded) => ({ given, recorded })),
    );
    for (const turns of messageLists) {
      for (const { given, recorded } of hints) {
        const values = new Map([...given, ...recorded, ...constants]);
        const alignment = alignTemplate(nodes, turns, values);
        if (alignment?.kind === 'ambiguous') return alignment;
        if (!alignment || !matchesRendering(nodes, turns, values, alignment.matches[0])) continue;
        const hasSystem = turns !== opening;
        const [best, ...rivals] = alignment.matches.map(
          ({ facts: { [PREFIX_VARIABLE]: _, [SUFFIX_VARIABLE]: __, ...facts } }) => facts,
        );
        const { facts, messageCount, score } = alignment.matches[0];
        const start = this.system.indexOf(text);
        const wrapperTexts = hasSystem
          ? [
              this.system.slice(0, start) + (facts[PREFIX_VARIABLE] ?? ''),
              (facts[SUFFIX_VARIABLE] ?? '') + this.system.slice(start + text.length),
            ]
          : [];
        const binding: Binding = {
          agent: this.agent.name,
          vars: best && omitIfEmpty(best),
          rivals: rivals.length > 0 ? rivals : undefined,
          values: omitIfEmpty(Object.fromEntries(recorded)),
          turns: messageCount - Number(hasSystem) || undefined,
          before: wrapperTexts[0] || undefined,
          after: wrapperTexts[1] || undefined,
          ownSystem: hasSystem ? undefined : this.system || undefined,
        };
        return { kind: 'fit', binding, score, template };
      }
    }
    return undefined;
  }

  /** Fits the template's last message to the user messages from `startIndex` on, and returns their variables. */
  private fitLaterTurns(
    { nodes, lastTurnIndex }: Template,
    startIndex: number,
    isAfterHistory: boolean,
    { constants }: Prompt,
  ): { kind: 'fit'; vars: Record<string, JsonObject> } | AmbiguousFit | undefined {
    if (lastTurnIndex === undefined) return undefined;
    const wrapper = nodes.slice(lastTurnIndex);
    const vars: Record<string, JsonObject> = {};
    for (const [messageIndex, message] of this.recordedCall.messages.entries()) {
      const turn = messageIndex >= startIndex && message.role === 'user' && toPromptMessage(message);
      const alignment = turn ? alignTemplate(wrapper, [turn], constants) : undefined;
      if (alignment?.kind === 'ambiguous') return alignment;
      const reading = alignment?.matches[0];
      // A bare variable fits any message, so a score of 0 is no evidence.
      if (reading && (reading.score > 0 || isAfterHistory)) vars[messageIndex] = reading.facts;
    }
    return Object.keys(vars).length > 0 ? { kind: 'fit', vars } : undefined;
  }
}
