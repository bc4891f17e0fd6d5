import type {
  LanguageModelV4CallOptions,
  LanguageModelV4FilePart,
  LanguageModelV4FunctionTool,
  LanguageModelV4Message,
  LanguageModelV4ToolResultOutput,
} from '@ai-sdk/provider';
import {
  type AssistantMessage,
  type Content,
  type ContentPart,
  getContentText,
  type Message,
  type Tool,
  type ToolCall,
} from '../../trace/types.ts';
import { isObject, stringifyJson, tryParseJson } from '../../util/json.ts';
import type { ModelRequest } from '../types.ts';
import { maskLongIntegers } from './long-integers.ts';

/** An API's constraints on the message history. */
export interface HistoryRules {
  /**
   * The history has only user and assistant messages, starts with a user message, ends with one (except for a prefill)
   * and has no blank text. Tool arguments are an object.
   */
  hasStrictTurns?: boolean;
  /** A tool response can contain only text, so its files follow in a user message. */
  hasTextOnlyResponses?: boolean;
  /** The history cannot contain tool calls, so they are converted to text. */
  hasTextOnlyCalls?: boolean;
  /** Replaces a blank tool response. */
  blankResponsePlaceholder?: string;
}

type FilePart = Extract<ContentPart, { type: 'file' }>;

const toContentParts = (content: Content): ContentPart[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;
const listFileParts = (content: Content = ''): FilePart[] =>
  toContentParts(content).filter((part) => part.type === 'file');
const isBlank = (part: ContentPart): boolean => part.type === 'text' && !/\S/.test(part.text);

function buildUserMessage(content: Content, { hasStrictTurns }: HistoryRules): LanguageModelV4Message {
  const parts = toContentParts(content).filter((part) => !(hasStrictTurns && isBlank(part)));
  if (parts.length === 0) parts.push({ type: 'text', text: '(empty)' });
  return {
    role: 'user',
    content: parts.map((part) => (part.type === 'text' ? part : toSdkFile(part))),
  };
}

function buildToolInput(call: ToolCall, { hasStrictTurns }: HistoryRules): unknown {
  const value = tryParseJson(call.arguments);
  if (hasStrictTurns) return isObject(value) ? JSON.parse(maskLongIntegers(call.arguments)) : {};
  if (value === null) return '{}';
  return value === undefined ? call.arguments.trim() || '{}' : maskLongIntegers(call.arguments);
}

/** Converts a file part. A URL is not downloaded: the provider fetches it, or rejects the request. */
function toSdkFile({ mediaType, data, url = '', filename }: FilePart): LanguageModelV4FilePart {
  return {
    type: 'file',
    mediaType,
    filename,
    data: data === undefined ? { type: 'url', url: new URL(url) } : { type: 'data', data },
  };
}

function buildToolOutput({ response = '', isError }: ToolCall, rules: HistoryRules): LanguageModelV4ToolResultOutput {
  const files = listFileParts(response);
  const text = getContentText(response);
  if (files.length === 0 || rules.hasTextOnlyResponses) {
    return {
      type: isError ? 'error-text' : 'text',
      value: /\S/.test(text) ? text : (rules.blankResponsePlaceholder ?? text),
    };
  }
  const textOnly = getContentText(toContentParts(response).filter((part) => part.type === 'text')) || text;
  return { type: 'content', value: [{ type: 'text', text: textOnly }, ...files.map(toSdkFile)] };
}

function convertCallsToText({ text, calls }: AssistantMessage, rules: HistoryRules): LanguageModelV4Message[] {
  const textContent = [text, ...calls.map((call) => `[Called ${call.name} with ${call.arguments}]`)].join('\n').trim();
  const responseParts = calls.flatMap(({ name, response = '' }) => [
    ...toContentParts(`[${name} returned:]`),
    ...toContentParts(response),
  ]);
  return [
    { role: 'assistant', content: [{ type: 'text', text: textContent }] },
    buildUserMessage(responseParts, rules),
  ];
}

function convertAssistantMessage(
  message: AssistantMessage,
  rules: HistoryRules,
  previousCallCount: number,
): LanguageModelV4Message[] {
  const textPart = { type: 'text' as const, text: message.text };
  const textContent = rules.hasStrictTurns && isBlank(textPart) ? [] : [textPart];
  if (message.calls.length === 0) return textContent.length > 0 ? [{ role: 'assistant', content: textContent }] : [];
  if (rules.hasTextOnlyCalls) return convertCallsToText(message, rules);

  // Every provider accepts an id of 9 letters and digits. Sequential ids keep the cached prefix stable across steps.
  const identifyCall = (call: ToolCall, index: number) => ({
    toolCallId: `call${String(previousCallCount + index + 1).padStart(5, '0')}`,
    toolName: call.name,
  });
  const { calls } = message;
  const files = rules.hasTextOnlyResponses ? calls.flatMap((call) => listFileParts(call.response)) : [];
  return [
    {
      role: 'assistant',
      content: [
        ...(message.text ? textContent : []),
        ...calls.map((call, index) => ({
          type: 'tool-call' as const,
          ...identifyCall(call, index),
          input: buildToolInput(call, rules),
        })),
      ],
    },
    {
      role: 'tool',
      content: calls.map((call, index) => ({
        type: 'tool-result',
        ...identifyCall(call, index),
        output: buildToolOutput(call, rules),
      })),
    },
    ...(files.length > 0 ? [buildUserMessage(files, rules)] : []),
  ];
}

/** Whether the model is to continue `message`: text that the application wrote, or a reply that was cut off. */
export function isPrefill(message: Message | undefined): message is AssistantMessage {
  return message?.role === 'assistant' && /\S/.test(message.text) && (!message.by || message.ending === 'cut-off');
}

function buildPrompt({ system = '', messages }: ModelRequest, rules: HistoryRules): LanguageModelV4Message[] {
  const prompt: LanguageModelV4Message[] = [];
  let callCount = 0;
  for (const message of messages) {
    if (message.role === 'assistant') {
      prompt.push(...convertAssistantMessage(message, rules, callCount));
      callCount += message.calls.length;
    } else if (message.role === 'system' && !rules.hasStrictTurns) {
      prompt.push({ role: 'system', content: getContentText(message.content) });
    } else {
      prompt.push(buildUserMessage(message.content, rules));
    }
  }
  if (rules.hasStrictTurns && prompt[0]?.role !== 'user') prompt.unshift(buildUserMessage('(start)', rules));
  if (rules.hasStrictTurns && prompt.at(-1)?.role === 'assistant' && !isPrefill(messages.at(-1))) {
    prompt.push(buildUserMessage('(continue)', rules));
  }
  return /\S/.test(system) ? [{ role: 'system', content: system }, ...prompt] : prompt;
}

const maskSchema = (schema: object) => JSON.parse(maskLongIntegers(stringifyJson(schema)));
const declarationsByTools = new WeakMap<Tool[], LanguageModelV4FunctionTool[]>();

function buildToolDeclarations(tools: Tool[]): LanguageModelV4FunctionTool[] {
  const declarations =
    declarationsByTools.get(tools) ??
    tools.map(({ name, description, parameters, strict }) => ({
      type: 'function' as const,
      name,
      description,
      inputSchema: maskSchema(parameters),
      strict,
    }));
  declarationsByTools.set(tools, declarations);
  return declarations;
}

/** Converts `request` to the SDK's options, without `params`: the SDK would drop or adjust some of them. */
export function buildCallOptions(request: ModelRequest, rules: HistoryRules): LanguageModelV4CallOptions {
  const { tools, toolChoice, responseFormat: format } = request;
  return {
    prompt: buildPrompt(request, rules),
    tools: buildToolDeclarations(tools),
    toolChoice:
      typeof toolChoice === 'object' ? { type: 'tool', toolName: toolChoice.name } : toolChoice && { type: toolChoice },
    responseFormat: format && { type: 'json', name: format.name, schema: format.schema && maskSchema(format.schema) },
  };
}
