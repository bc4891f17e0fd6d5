// Formats that log each message once.
import { PROMPT } from '../../agent.ts';
import { formatJsonl } from '../workload.ts';
import {
  createJsonlWriter,
  type ExportWriter,
  formatTime,
  type GeneratedCall,
  type GeneratedRun,
  SYSTEM_MESSAGE,
  USED_TOOLS,
} from './run.ts';

type GeneratedToolCall = NonNullable<GeneratedCall['toolCall']>;

/** Converts each kind of message to a format's records. */
interface MessageConverters<T> {
  convertQuestion(text: string, call: GeneratedCall): T;
  convertToolCall(toolCall: GeneratedToolCall, call: GeneratedCall): T[];
  convertReply(text: string, call: GeneratedCall): T;
}

function convertMessages<T = object>({ calls }: GeneratedRun, converters: MessageConverters<NoInfer<T>>): T[] {
  return calls.flatMap((call) => [
    ...(call.input.role === 'user' ? [converters.convertQuestion(call.input.content ?? '', call)] : []),
    ...(call.toolCall
      ? converters.convertToolCall(call.toolCall, call)
      : [converters.convertReply(call.output.content ?? '', call)]),
  ]);
}

function createSessionWriter(createRecords: (run: GeneratedRun) => object[]): ExportWriter {
  return (runs) => Object.fromEntries(runs.map((run) => [`${run.id}.jsonl`, formatJsonl(createRecords(run))]));
}

function createAdkSession(run: GeneratedRun): object {
  const createEvent = (author: string, part: object) => ({ invocationId: run.id, author, content: { parts: [part] } });
  const events = convertMessages(run, {
    convertQuestion: (text) => createEvent('user', { text }),
    convertToolCall: ({ name, args, result }) => [
      createEvent('desk', { functionCall: { name, args } }),
      createEvent('desk', { functionResponse: { name, response: result } }),
    ],
    convertReply: (text) => createEvent('desk', { text }),
  });
  return { id: run.id, events };
}

function createAtifTrajectory(run: GeneratedRun): object {
  const steps = convertMessages(run, {
    convertQuestion: (message) => ({ source: 'user', message }),
    convertToolCall: ({ id, name, args, result }) => [
      {
        source: 'agent',
        message: '',
        tool_calls: [{ tool_call_id: id, function_name: name, arguments: args }],
        observation: { results: [{ content: result }] },
      },
    ],
    convertReply: (message) => ({ source: 'agent', message }),
  });
  return {
    schema_version: 'ATIF-v1.7',
    agent: { name: 'desk', model_name: 'm', tool_definitions: USED_TOOLS },
    steps: [{ source: 'system', message: PROMPT }, ...steps],
  };
}

function createClaudeCodeEntries(run: GeneratedRun): object[] {
  const messages = convertMessages<{ role: string; content: unknown; id?: string }>(run, {
    convertQuestion: (content) => ({ role: 'user', content }),
    convertToolCall: ({ id, name, args, result }, call) => [
      { role: 'assistant', id: call.id, content: [{ type: 'tool_use', id, name, input: args }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: result }] },
    ],
    convertReply: (text, call) => ({ role: 'assistant', id: call.id, content: [{ type: 'text', text }] }),
  });
  return messages.map((message, index) => ({
    uuid: `${run.id}-${index}`,
    parentUuid: index > 0 ? `${run.id}-${index - 1}` : null,
    sessionId: run.id,
    type: message.role,
    message,
  }));
}

function createCodexLines(run: GeneratedRun): object[] {
  const createLine = (type: string, payload: object) => ({ timestamp: '2026-01-01T00:00:00Z', type, payload });
  const createMessage = (role: string, text: string) => ({
    type: 'message',
    role,
    content: [{ type: 'input_text', text }],
  });
  const items = convertMessages(run, {
    convertQuestion: (text) => createMessage('user', text),
    convertToolCall: ({ id, name, args, result }) => [
      { type: 'function_call', call_id: id, name, arguments: JSON.stringify(args) },
      { type: 'function_call_output', call_id: id, output: result },
    ],
    convertReply: (text) => createMessage('assistant', text),
  });
  return [
    createLine('session_meta', { id: run.id, base_instructions: { text: PROMPT } }),
    createLine('turn_context', { model: 'm' }),
    ...items.map((item) => createLine('response_item', item)),
  ];
}

function createInspectSample(run: GeneratedRun): object {
  const conversation = convertMessages<{ role: string; [field: string]: unknown }>(run, {
    convertQuestion: (content) => ({ role: 'user', content }),
    convertToolCall: ({ id, name, args, result }) => [
      { role: 'assistant', content: '', tool_calls: [{ id, function: name, arguments: args }] },
      { role: 'tool', tool_call_id: id, content: result },
    ],
    convertReply: (content) => ({ role: 'assistant', content }),
  });
  const messages = [SYSTEM_MESSAGE, ...conversation];
  const events = messages.flatMap((message, index) =>
    message.role === 'assistant'
      ? { event: 'model', model: 'openai/m', input: [], input_refs: [[0, index]], output: { choices: [{ message }] } }
      : [],
  );
  return { id: run.id, epoch: 1, events_data: { messages }, events };
}

function createPydanticAiRow(run: GeneratedRun): object {
  const createRequest = (part: object) => ({ kind: 'request', instructions: PROMPT, parts: [part] });
  const createResponse = (part: object) => ({ kind: 'response', model_name: 'm', parts: [part] });
  const messages = convertMessages(run, {
    convertQuestion: (content) => createRequest({ part_kind: 'user-prompt', content }),
    convertToolCall: ({ name, args, result }) => [
      createResponse({ part_kind: 'tool-call', tool_name: name, args }),
      createRequest({ part_kind: 'tool-return', tool_name: name, content: result }),
    ],
    convertReply: (content) => createResponse({ part_kind: 'text', content }),
  });
  return { id: run.id, messages };
}

/** Returns `run` as one user turn: tool calls, and a final reply. An SDK's agent loop logs only one turn. */
function mergeTurns(run: GeneratedRun): GeneratedRun {
  const calls = run.calls.map((call, index): GeneratedCall => {
    const toolCall = { id: call.id, name: 'get_record_0', args: { record_id: call.id }, result: `${call.id} exists.` };
    return {
      ...call,
      input: index === 0 ? call.input : { role: 'tool', content: null },
      toolCall: index === run.calls.length - 1 ? undefined : (call.toolCall ?? toolCall),
    };
  });
  return { ...run, calls };
}

function createAiSdkSpan(run: GeneratedRun): object {
  const steps = mergeTurns(run).calls.map(({ toolCall, output }) => {
    if (!toolCall) return { finishReason: 'stop', content: [{ type: 'text', text: output.content }] };
    const part = { type: 'tool-call', toolCallId: toolCall.id, toolName: toolCall.name, input: toolCall.args };
    return { finishReason: 'tool-calls', content: [part, { ...part, type: 'tool-result', output: toolCall.result }] };
  });
  return {
    span_id: run.id,
    root_span_id: run.id,
    span_attributes: { type: 'llm' },
    input: { model: { modelId: 'm' }, system: PROMPT, prompt: run.messages[1]?.content },
    output: { finishReason: 'stop', steps },
  };
}

function createClaudeAgentSdkSpans(run: GeneratedRun): object[] {
  const createTurn = (block: object) => ({
    type: 'GENERATION',
    name: 'claude.assistant.turn',
    parentObservationId: `${run.id}-0`,
    input: { content: 'role' },
    output: { role: 'assistant', content: [block] },
  });
  const spans = convertMessages(mergeTurns(run), {
    convertQuestion: (prompt) => ({ type: 'SPAN', name: 'claude.conversation', input: { prompt, system: PROMPT } }),
    convertToolCall: ({ id, name, args, result }) => [
      createTurn({ type: 'tool_use', id, name, input: args }),
      { type: 'TOOL', name, input: { input: args }, output: { content: [{ type: 'text', text: result }] } },
    ],
    convertReply: (text) => createTurn({ type: 'text', text }),
  });
  return spans.map((span, index) => ({
    ...span,
    id: `${run.id}-${index}`,
    traceId: run.id,
    startTime: formatTime({ timeMs: (run.calls[0]?.timeMs ?? 0) + index }),
  }));
}

function createOpenAiAgentsSpans(run: GeneratedRun): object[] {
  const formatMessages = (role: string, content: unknown) =>
    JSON.stringify([{ role, parts: [{ type: 'text', content }] }]);
  const createChat = (output: string) => ({
    'gen_ai.input.messages': formatMessages('user', run.messages[1]?.content),
    'gen_ai.output.messages': formatMessages('assistant', output),
  });
  const attributeSets = convertMessages(mergeTurns(run), {
    convertQuestion: () => ({ 'gen_ai.operation.name': 'invoke_agent' }),
    convertToolCall: ({ id, name, args, result }) => [
      createChat(
        `ResponseFunctionToolCall(arguments='${JSON.stringify(args)}', call_id='${id}', name='${name}', type='function_call', id=None)`,
      ),
      {
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': name,
        'gen_ai.tool.call.arguments': JSON.stringify(args),
        'gen_ai.tool.call.result': result,
      },
    ],
    convertReply: createChat,
  });
  return attributeSets.map((attributes, index) => ({
    trace_id: run.id,
    span_id: `${run.id}-${index}`,
    start_time: 1_800_000_000 + index,
    attributes,
  }));
}

export const SESSION_EXPORTS: Record<string, ExportWriter> = {
  'chat log': createJsonlWriter(({ messages }) => ({ model: 'm', messages, tools: USED_TOOLS })),
  ADK: createJsonlWriter(createAdkSession),
  'AI SDK steps': createJsonlWriter(createAiSdkSpan),
  ATIF: createJsonlWriter(createAtifTrajectory),
  'Claude Agent SDK': createJsonlWriter(createClaudeAgentSdkSpans),
  'Claude Code': createSessionWriter(createClaudeCodeEntries),
  Codex: createSessionWriter(createCodexLines),
  Inspect: (runs) => ({
    'log.json': JSON.stringify({ eval: { task: 'desk', model: 'openai/m' }, samples: runs.map(createInspectSample) }),
  }),
  'OpenAI Agents SDK': createJsonlWriter(createOpenAiAgentsSpans),
  'Pydantic AI': createJsonlWriter(createPydanticAiRow),
};
