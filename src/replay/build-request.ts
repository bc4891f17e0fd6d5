import type { Agent } from '../config/project.ts';
import { type RenderedPrompt, renderPrompt, toPromptMessage } from '../config/prompt/render-prompt.ts';
import { renameCall, renameDefinition, renameTool } from '../config/renames.ts';
import { AS_RECORDED } from '../config/request-settings.ts';
import { getLoggedTools, getSentSettings } from '../model/sent-settings.ts';
import type { ModelRequest } from '../model/types.ts';
import type { PromptMessage } from '../template/nodes.ts';
import { type Binding, getDecisionId, type Message, type RecordedCall, type Run, type Tool } from '../trace/types.ts';
import { UserError } from '../util/errors.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { stringifyJson } from '../util/json.ts';

/** A recorded conversation with an agent's prompt and tool names. Recorded message indexes move by `indexOffset`. */
interface RenderedConversation {
  system?: string;
  messages: Message[];
  indexOffset: number;
  hasToolCalls: boolean;
}

interface RequestCache {
  /** Keyed by the serialized binding, so that traces with equal values share one copy of the prompt. */
  prompts: Map<string, RenderedPrompt>;
  conversations: WeakMap<Message[], Map<Binding | undefined, RenderedConversation>>;
  messages: WeakMap<Message, Message>;
  tools: WeakMap<Tool[], Tool[]>;
}

const NO_TOOLS: Tool[] = [];
const NO_PARAMS = {};
const MAX_CACHED_PROMPT_COUNT = 256;
const cachesByAgent = new WeakMap<Agent, RequestCache>();

function getRenderedPrompt(
  agent: Agent,
  cache: RequestCache,
  binding: Binding,
  trace: Run,
): RenderedPrompt | undefined {
  const { prompt } = agent;
  if (!prompt) return undefined;
  const renderWithBinding = (): RenderedPrompt => {
    const rendered = renderPrompt(agent, prompt, binding, trace);
    const { before = '', after = '' } = binding;
    const system = [binding.ownSystem, before + (rendered.system ?? '') + after].filter(Boolean).join('\n\n');
    return { ...rendered, system };
  };
  if ([...agent.vars.values()].some((variable) => 'template' in variable)) return renderWithBinding();
  if (cache.prompts.size >= MAX_CACHED_PROMPT_COUNT) cache.prompts.clear();
  return getOrCompute(cache.prompts, stringifyJson(binding), renderWithBinding);
}

/** Returns `recorded` itself if its role and text are unchanged. Otherwise a user message keeps its attached files. */
function buildPromptMessage({ role, text }: PromptMessage, recorded: Message | undefined): Message {
  const before = recorded && toPromptMessage(recorded);
  if (recorded && before?.role === role && before.text === text) return recorded;
  if (role === 'assistant') return { role, text, calls: [] };
  const parts = recorded?.role === role && Array.isArray(recorded.content) ? recorded.content : [];
  const files = parts.filter((part) => part.type === 'file');
  return { role, content: files.length > 0 ? [{ type: 'text', text }, ...files] : text };
}

function buildConversation(
  agent: Agent,
  cache: RequestCache,
  { messages, call, trace }: RecordedCall<Run>,
): RenderedConversation {
  const binding = call.binding ?? { agent: agent.name };
  const rendered = getRenderedPrompt(agent, cache, binding, trace);
  const replaced = rendered ? messages.slice(0, binding.turns ?? 0) : [];
  const turns = [...(rendered?.turns ?? [])];
  // If the template does not end with a user turn, the recorded user message stays in the conversation.
  const lastReplaced = replaced.at(-1);
  const retained = lastReplaced?.role === 'user' && turns.at(-1)?.role !== 'user' ? replaced.splice(-1) : [];
  const promptMessages = turns.map((turn, index) =>
    buildPromptMessage(turn, replaced[replaced.length - turns.length + index]),
  );
  const laterMessages = messages.slice(replaced.length + retained.length).map((message, index) => {
    const text = rendered?.later.get(index + replaced.length + retained.length);
    if (text !== undefined) return buildPromptMessage({ role: 'user', text }, message);
    return message.role === 'assistant' && message.calls.length > 0
      ? renameMessageCalls(agent, cache, message)
      : message;
  });
  return {
    system: rendered?.system,
    messages: [...promptMessages, ...retained, ...laterMessages],
    indexOffset: promptMessages.length - replaced.length,
    hasToolCalls: messages.some((message) => message.role === 'assistant' && message.calls.length > 0),
  };
}

function renameMessageCalls(
  { renames }: Agent,
  cache: RequestCache,
  message: Message & { role: 'assistant' },
): Message {
  const calls = message.calls.map((call) => renameCall(call, renames));
  if (calls.every((call, index) => call === message.calls[index])) return message;
  return getOrCompute(cache.messages, message, () => ({ ...message, calls }));
}

/** Returns the agent's tools, with the recorded schema for a tool that the config only names. */
function resolveTools(agent: Agent, recorded: Tool[]): Tool[] {
  const renamedTools = recorded.map((tool) => renameDefinition(tool, agent.renames));
  if (!agent.tools) return renamedTools.every((tool, index) => tool === recorded[index]) ? recorded : renamedTools;
  if (agent.tools.every((tool) => tool.parameters !== AS_RECORDED)) return agent.tools;
  return agent.tools.map((tool) => {
    const resolved = tool.parameters === AS_RECORDED ? renamedTools.find(({ name }) => name === tool.name) : tool;
    if (resolved) return resolved;
    throw new UserError(
      agent.location,
      `the tool "${tool.name}" is given only by name, and a recording has no schema for it`,
      'Add `tools:` to the agent, with its name, description and parameters.',
    );
  });
}

/** Returns the request that `agent` would send in place of `recordedCall`. */
export function buildRequest(agent: Agent, recordedCall: RecordedCall<Run>): ModelRequest {
  const request = buildUneditedRequest(agent, recordedCall);
  return agent.editInput ? { ...request, ...agent.editInput(request) } : request;
}

/** Returns the model that `agent`'s config or app names for `recordedCall`, or undefined for "as recorded". */
export function getAgentModel(agent: Agent, recordedCall: RecordedCall<Run>): string | undefined {
  return agent.getCapturedRequest ? buildRequest(agent, recordedCall).model : agent.model;
}

function buildUneditedRequest(agent: Agent, recordedCall: RecordedCall<Run>): ModelRequest {
  const captured =
    'id' in recordedCall.trace && agent.getCapturedRequest?.(getDecisionId(recordedCall as RecordedCall));
  if (!captured) return buildConfiguredRequest(agent, recordedCall);
  const {
    system,
    model,
    tools = NO_TOOLS,
    toolChoice,
    responseFormat,
    params = NO_PARAMS,
    dialect,
  } = captured.settings;
  return {
    endpoint: agent.endpoint,
    model: model ?? buildConfiguredRequest(agent, recordedCall).model,
    system: system || undefined,
    messages: captured.messages,
    tools,
    toolChoice,
    responseFormat,
    params,
    paramsFrom: dialect,
  };
}

/** Returns the recorded request, with each part that `agent`'s config supplies replaced. */
function buildConfiguredRequest(agent: Agent, recordedCall: RecordedCall<Run>): ModelRequest {
  const { setup, binding, servedModel } = recordedCall.call;
  const cache = getOrCompute<Agent, RequestCache>(
    cachesByAgent,
    agent,
    (): RequestCache => ({
      prompts: new Map(),
      conversations: new WeakMap(),
      messages: new WeakMap(),
      tools: new WeakMap(),
    }),
  );
  const conversationsByBinding = getOrCompute(
    cache.conversations,
    recordedCall.messages,
    () => new Map<Binding | undefined, RenderedConversation>(),
  );
  const {
    system = setup.system,
    messages,
    indexOffset,
    hasToolCalls,
  } = getOrCompute(conversationsByBinding, binding, () => buildConversation(agent, cache, recordedCall));
  const model = agent.model ?? setup.model ?? servedModel;
  if (!model) throw new UserError(agent.location, 'a recording does not name its model', 'Add `model:` to the agent.');
  const loggedTools = getLoggedTools(recordedCall);
  if (hasToolCalls && !agent.tools && !loggedTools) {
    throw new UserError(
      agent.location,
      'a recording calls tools but does not have their schemas, so a replay could not call them',
      'Add `tools:` to the agent, such as `tools: file://tools.json`.',
    );
  }
  const recorded = loggedTools ?? NO_TOOLS;
  const tools = getOrCompute(cache.tools, recorded, () => resolveTools(agent, recorded));
  const sent = getSentSettings(recordedCall.call);
  const recordedChoice = setup.toolChoice;
  return {
    endpoint: agent.endpoint,
    model,
    system: system || undefined,
    messages: messages.slice(0, recordedCall.messageIndex + indexOffset),
    tools,
    toolChoice:
      agent.toolChoice ??
      (typeof recordedChoice === 'object' ? { name: renameTool(recordedChoice.name, agent.renames) } : recordedChoice),
    responseFormat: agent.responseFormat === null ? undefined : (agent.responseFormat ?? setup.responseFormat),
    params: agent.params ?? sent.params ?? NO_PARAMS,
    paramsFrom: agent.params ? undefined : sent.dialect,
    recordedDialect: sent.dialect,
    underlyingModel: model === setup.model ? servedModel : undefined,
  };
}
