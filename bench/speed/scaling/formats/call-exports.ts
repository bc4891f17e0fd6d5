// Formats that log each request with its whole history.
import { stringify } from 'yaml';
import { formatJsonl } from '../workload.ts';
import {
  createCallWriter,
  type ExportWriter,
  formatTime,
  type GeneratedCall,
  type GeneratedRun,
  USED_TOOLS,
} from './run.ts';

const URL = 'http://127.0.0.1/v1/chat/completions';

const listCalls = (runs: GeneratedRun[]): GeneratedCall[] => runs.flatMap(({ calls }) => calls);

function createObservation(call: GeneratedCall, run: GeneratedRun) {
  return {
    id: call.id,
    traceId: run.id,
    type: 'GENERATION',
    startTime: formatTime(call),
    input: call.getRequest() as unknown,
    output: call.response as unknown,
  };
}

function writeCsv(runs: GeneratedRun[]): Record<string, string> {
  const rows = runs.flatMap((run) => run.calls.map((call) => createObservation(call, run)));
  const formatCell = (value: unknown) =>
    `"${(typeof value === 'string' ? value : JSON.stringify(value)).replaceAll('"', '""')}"`;
  const lines = [Object.keys(rows[0] ?? {}), ...rows.map((row) => Object.values(row).map(formatCell))];
  return { 'export.csv': lines.map((cells) => `${cells.join()}\n`).join('') };
}

function writeHar(runs: GeneratedRun[]): Record<string, string> {
  const entries = listCalls(runs).map((call) => ({
    startedDateTime: formatTime(call),
    request: { method: 'POST', url: URL, postData: { text: JSON.stringify(call.getRequest()) } },
    response: { status: 200, headers: [], content: { text: JSON.stringify(call.response) } },
  }));
  return { 'export.har': JSON.stringify({ log: { version: '1.2', entries } }) };
}

function formatCassette({ calls }: GeneratedRun): string {
  const interactions = calls.map((call) => ({
    request: { uri: URL, body: JSON.stringify(call.getRequest()) },
    response: { status: { code: 200 }, body: { string: JSON.stringify(call.response) } },
  }));
  return stringify({ interactions });
}

function writeBatch(runs: GeneratedRun[]): Record<string, string> {
  const calls = listCalls(runs);
  return {
    'input.jsonl': formatJsonl(
      calls.map((call) => ({ custom_id: call.id, url: '/v1/chat/completions', body: call.getRequest() })),
    ),
    'output.jsonl': formatJsonl(
      calls.map(({ id, response }) => ({ custom_id: id, response: { status_code: 200, body: response } })),
    ),
  };
}

function createOtlpRecord(call: GeneratedCall, run: GeneratedRun): object {
  const attributes = Object.entries({
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'm',
    'gen_ai.input.messages': JSON.stringify(call.getRequest().messages),
    'gen_ai.output.messages': JSON.stringify([call.output]),
    'gen_ai.tool.definitions': JSON.stringify(USED_TOOLS),
  }).map(([key, stringValue]) => ({ key, value: { stringValue } }));
  const span = { traceId: run.id, spanId: call.id, startTimeUnixNano: `${call.timeMs}000000`, attributes };
  return { resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] };
}

/** The handler logs a tool result with the tool's name as its role. */
function createLangChainObservation(call: GeneratedCall, run: GeneratedRun): object {
  const input = call.getRequest().messages.map((message, index, messages) => {
    const toolName = messages[index - 1]?.tool_calls?.[0]?.function.name;
    return toolName ? { role: toolName, content: message.content } : message;
  });
  return { ...createObservation(call, run), input, output: call.output };
}

/** OpenLIT's text format cannot hold tool calls, so each decision is a reply. */
function createOpenLitObservation(call: GeneratedCall, run: GeneratedRun): object {
  const getText = ({ content, tool_calls }: GeneratedCall['output']) => content ?? `Running ${tool_calls?.[0]?.id}.`;
  const lines = call
    .getRequest()
    .messages.map((message) => `${message.role === 'tool' ? 'user' : message.role}: ${getText(message)}`);
  return { ...createObservation(call, run), input: lines.join('\n'), output: getText(call.output) };
}

export const CALL_EXPORTS: Record<string, ExportWriter> = {
  'call log': createCallWriter((call) => ({ request: call.getRequest(), response: call.response })),
  batch: writeBatch,
  Bedrock: createCallWriter((call) => ({
    schemaType: 'ModelInvocationLog',
    timestamp: formatTime(call),
    modelId: 'm',
    input: { inputBodyJson: call.getRequest() },
    output: { outputBodyJson: call.response },
  })),
  Braintrust: createCallWriter((call, run) => ({
    span_id: call.id,
    root_span_id: run.id,
    span_attributes: { type: 'llm' },
    metrics: { start: call.timeMs / 1000 },
    input: call.getRequest().messages,
    output: [{ index: 0, message: call.output }],
    metadata: { model: 'm', tools: USED_TOOLS },
  })),
  cassettes: (runs) => Object.fromEntries(runs.map((run) => [`${run.id}.yaml`, formatCassette(run)])),
  HAR: writeHar,
  Langfuse: createCallWriter(createObservation),
  'Langfuse CSV': writeCsv,
  'Langfuse LangChain': createCallWriter(createLangChainObservation),
  LangSmith: createCallWriter((call, run) => ({
    id: call.id,
    trace_id: run.id,
    run_type: 'llm',
    start_time: formatTime(call),
    inputs: { messages: [call.getRequest().messages] },
    outputs: { generations: [[{ message: call.output }]] },
    extra: { invocation_params: { model: 'm', tools: USED_TOOLS } },
  })),
  LiteLLM: createCallWriter((call) => ({
    call_type: 'acompletion',
    spend: 0,
    startTime: formatTime(call),
    proxy_server_request: call.getRequest(),
    response: call.response,
  })),
  OpenLIT: createCallWriter(createOpenLitObservation),
  OpenTelemetry: createCallWriter(createOtlpRecord),
  Weave: createCallWriter((call, run) => ({
    id: call.id,
    trace_id: run.id,
    op_name: 'weave:///team/desk/op/openai.chat.completions.create:v1',
    started_at: formatTime(call),
    inputs: call.getRequest(),
    output: call.response,
  })),
};
