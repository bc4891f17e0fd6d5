import type { JsonObject } from '../util/json.ts';

/** A file carries either its bytes in base64 or a URL. */
export type ContentPart =
  { type: 'text'; text: string } | { type: 'file'; mediaType: string; data?: string; url?: string; filename?: string };

export type Content = string | ContentPart[];

/**
 * A tool call with its response. Tool-call ids are not unique in real data, so they are used only at capture, to pair
 * the two. Replay generates new ids.
 */
export interface ToolCall {
  name: string;
  /** JSON text as the model wrote it: it may be malformed, or hold numbers that a double would round. */
  arguments: string;
  /** Absent only where the recording ends before the tool answered, and in samples. */
  response?: Content;
  isError?: boolean;
}

/** How a model call ended, when it did not end normally. */
export type Ending = 'cut-off' | 'refusal' | 'malformed';

/** The output of one model call: tool calls, or a reply. Text that accompanies tool calls is a remark. */
export interface Decision {
  text: string;
  calls: ToolCall[];
  ending?: Ending;
}

export interface Tool {
  name: string;
  description?: string;
  /** JSON Schema. */
  parameters: JsonObject;
  strict?: boolean;
  /** MCP's annotations, such as `readOnlyHint`. They are never sent to a model. */
  annotations?: JsonObject;
  /** For a tool that Anthropic defines and the application runs: its definition, without `name`. */
  anthropic?: JsonObject;
  /** The namespace that holds the tool in OpenAI's Responses API. */
  namespace?: { name: string; description?: string };
}

export type ToolChoice = 'auto' | 'none' | 'required' | { name: string };

/** JSON output, with or without a schema. */
export interface ResponseFormat {
  name?: string;
  schema?: JsonObject;
  strict?: boolean;
}

/** The API whose parameter names a set of parameters uses. */
export type Dialect = 'openai-chat' | 'openai-responses' | 'anthropic' | 'gemini' | 'bedrock';

/** What a model call was sent, apart from the conversation. An absent field was not logged. */
export interface RequestSettings {
  /** The leading system or developer messages, joined by a blank line. */
  system?: string;
  tools?: Tool[];
  toolChoice?: ToolChoice;
  responseFormat?: ResponseFormat;
  model?: string;
  /** Generation parameters under their own API's names, with `generationConfig` and `inferenceConfig` unwrapped. */
  params?: JsonObject;
  dialect?: Dialect;
}

/** Associates a recorded call with an agent of the config, and has the values to render that agent's prompt for it. */
export interface Binding {
  agent: string;
  /** The output of each template expression, and `if KEY` for conditions. Verified by rendering the template again. */
  vars?: JsonObject;
  /** Other `vars` that give the same text. They differ in conditions that printed nothing. */
  rivals?: JsonObject[];
  /** Complete values from the trace's metadata, verified in the same way. */
  values?: JsonObject;
  /** For each identifier in `vars` that is declared in code, digests of its definition. They identify it after a rename. */
  definitions?: Record<string, string[]>;
  /** The template style that matched the recording, such as `jinja trim`. */
  style?: string;
  /** How many of the conversation's first messages came from the template. */
  turns?: number;
  /** `vars` for later user messages that came from the template's last message, by their index. */
  later?: Record<string, JsonObject>;
  /** The template's last message follows the conversation's history, so only `later` has it. */
  afterHistory?: boolean;
  /** The system prompt's text before and after the template's: whitespace, or text that code added. */
  before?: string;
  after?: string;
  /** The recorded system prompt, if the template produces only other messages. */
  ownSystem?: string;
}

export interface ModelCall {
  setup: RequestSettings;
  servedModel?: string;
  /** Absent where the call belongs to no configured agent. Such a call is history, and is never replayed. */
  binding?: Binding;
  /** The key of the request that the config built for this call at import, if that request matched the recording. */
  madeFor?: string;
}

export interface AssistantMessage extends Decision {
  role: 'assistant';
  /** The model call that gave this message, from all the messages before it. Absent in few-shot turns. */
  by?: ModelCall;
}

/** A `system` message is one in mid-conversation; the leading ones are in `RequestSettings.system`. */
export type Message = { role: 'user' | 'system'; content: Content } | AssistantMessage;

export interface CaptureInfo {
  /** The export's file name and line, or the recorded command. Never a path outside the repository. */
  from: string;
  /** When the run happened if the export says so, else when it was imported. ISO 8601. */
  at: string;
  commit?: string;
  /** The run was recorded from `app.run`, which is expected to reproduce it. */
  app?: boolean;
}

/** One agent run. A sub-agent, or a history that was rewritten mid-run, makes a further conversation. */
export interface Run {
  captured: CaptureInfo;
  metadata: JsonObject;
  conversations: Message[][];
}

/** A run in the suite. Its `id` is a hash of its content. */
export interface Trace extends Run {
  id: string;
}

/** One model call and its position in a trace. */
export interface RecordedCall<R extends Run = Trace> {
  trace: R;
  conversationIndex: number;
  messages: Message[];
  /** `messages[messageIndex]` is the recorded decision; the messages before it are its history. */
  messageIndex: number;
  recorded: AssistantMessage;
  call: ModelCall;
}

export function listRecordedCalls<R extends Run>(trace: R): RecordedCall<R>[] {
  return trace.conversations.flatMap((messages, conversationIndex) =>
    messages.flatMap((recorded, messageIndex) =>
      recorded.role === 'assistant' && recorded.by
        ? [{ trace, conversationIndex, messages, messageIndex, recorded, call: recorded.by }]
        : [],
    ),
  );
}

/** Returns the stable id that acceptances and users refer to: `TRACE:MESSAGE` or `TRACE:CONVERSATION.MESSAGE`. */
export function getDecisionId({ trace, conversationIndex, messageIndex }: RecordedCall): string {
  return `${trace.id}:${conversationIndex > 0 ? `${conversationIndex}.` : ''}${messageIndex}`;
}

/** Returns the trace id and the `MESSAGE` or `CONVERSATION.MESSAGE` part of a result of `getDecisionId`. */
export function splitDecisionId(id: string): [traceId: string, position: string] {
  const colonIndex = id.lastIndexOf(':');
  return [id.slice(0, colonIndex), id.slice(colonIndex + 1)];
}

export function getContentText(content: Content): string {
  if (typeof content === 'string') return content;
  return content.map((part) => (part.type === 'text' ? part.text : `[${part.mediaType}]`)).join('\n');
}

/** Returns the decision without its tool responses and its model call. */
export function extractDecision({ text, calls, ending }: Decision): Decision {
  return {
    text,
    calls: calls.map((call) => ({ name: call.name, arguments: call.arguments })),
    ...(ending && { ending }),
  };
}
