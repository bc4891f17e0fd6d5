import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { UserError } from '../../src/util/errors.ts';
import {
  createChatMessages,
  EXPECTED_TRANSCRIPT,
  formatTranscript,
  importContent,
  PROMPT,
  schema,
  toJsonl,
  tool,
} from '../fixtures/import/runs.ts';

const json = JSON.stringify;
const messages = createChatMessages();
/** The run's two model calls. */
const CALLS = [2, 4].map((index) => ({ index, input: messages.slice(0, index), output: messages[index] }));

const flattenAttributes = (value, prefix) =>
  typeof value === 'object'
    ? Object.assign(
        {},
        ...Object.entries(value ?? {}).map(([key, member]) => flattenAttributes(member, `${prefix}.${key}`)),
      )
    : { [prefix]: value };

const toGenAiMessage = ({ role, content, tool_calls = [], tool_call_id }) => ({
  role,
  parts: tool_call_id
    ? [{ type: 'tool_call_response', id: tool_call_id, response: content }]
    : [
        ...(content ? [{ type: 'text', content }] : []),
        ...tool_calls.map(({ id, function: call }) => ({ type: 'tool_call', id, ...call })),
      ],
});

const toOpenInferenceMessage = ({ tool_calls = [], ...rest }) => ({
  message: { ...rest, tool_calls: tool_calls.map((tool_call) => ({ tool_call })) },
});

const vercelCall = { toolCallId: 'c', toolName: 'get_order', input: { id: 7 } };
const vercelMessages = [
  ...messages.slice(0, 2),
  { role: 'assistant', content: [{ type: 'tool-call', ...vercelCall }] },
  { role: 'tool', content: [{ type: 'tool-result', toolCallId: 'c', output: { type: 'text', value: 'shipped' } }] },
];

/** For each convention, a function that returns a call's attributes. */
const CONVENTIONS = {
  'GenAI messages': ({ input, output }) => ({
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.temperature': 0.5,
    'gen_ai.system_instructions': json([{ type: 'text', content: PROMPT }]),
    'gen_ai.input.messages': json(input.slice(1).map(toGenAiMessage)),
    'gen_ai.output.messages': json([toGenAiMessage(output)]),
    'gen_ai.tool.definitions': json([tool]),
  }),
  'GenAI numbered': ({ input, output }) => ({
    'gen_ai.request.temperature': 0.5,
    ...flattenAttributes(input, 'gen_ai.prompt'),
    ...flattenAttributes([output], 'gen_ai.completion'),
    ...flattenAttributes([{ name: 'get_order', parameters: json(schema) }], 'llm.request.functions'),
  }),
  OpenInference: ({ input, output }) => ({
    'openinference.span.kind': 'LLM',
    'llm.invocation_parameters': json({ temperature: 0.5, stream: true, id: 'resp_1', billing: {} }),
    'llm.tools.0.tool.json_schema': json(tool),
    ...flattenAttributes(input.map(toOpenInferenceMessage), 'llm.input_messages'),
    ...flattenAttributes([toOpenInferenceMessage(output)], 'llm.output_messages'),
  }),
  'the Vercel AI SDK': ({ index, output }) => ({
    'ai.operationId': 'ai.streamText.doStream',
    'gen_ai.request.temperature': 0.5,
    'ai.prompt.messages': json(vercelMessages.slice(0, index)),
    'ai.prompt.tools': json([json({ type: 'function', name: 'get_order', inputSchema: schema })]),
    ...(output.content ? { 'ai.response.text': output.content } : { 'ai.response.toolCalls': json([vercelCall]) }),
  }),
  MLflow: ({ input, output }) => ({
    'mlflow.spanType': json('CHAT_MODEL'),
    'mlflow.spanInputs': json({ messages: input, temperature: 0.5, tools: [tool] }),
    'mlflow.spanOutputs': json({ choices: [{ message: output }] }),
  }),
};

const toNanoseconds = (index) => 1760000000000000000n + BigInt(index) * 1000000n;
const createSpan = (index, attributes, rest) => ({
  trace_id: 't',
  span_id: `s${index}`,
  start_time: toNanoseconds(index),
  attributes,
  ...rest,
});
const toKeyValueList = (attributes, wrap) =>
  Object.entries(attributes).map(([key, value]) => ({ key, value: wrap(value) }));
const toOtlpValue = (value) => (typeof value === 'string' ? { stringValue: value } : { doubleValue: value });

/** For each envelope, a function that returns the records of a file from the calls' attributes. */
const ENVELOPES = {
  OTLP: (calls) =>
    calls.map(([index, attributes]) => {
      const span = { traceId: 't', spanId: `s${index}`, startTimeUnixNano: `${toNanoseconds(index)}` };
      return {
        resourceSpans: [
          { scopeSpans: [{ spans: [{ ...span, attributes: toKeyValueList(attributes, toOtlpValue) }] }] },
        ],
      };
    }),
  Jaeger: (calls) => {
    const span = ([index, tags]) => ({
      traceID: 't',
      spanID: `s${index}`,
      startTime: toNanoseconds(index) / 1000n,
      tags: toKeyValueList(tags, (v) => v),
    });
    return [{ data: [{ traceID: 't', spans: calls.map(span) }] }];
  },
  'a dump': (calls) => [calls.map(([index, attributes]) => createSpan(index, attributes))],
};

async function expectImportedRun(content) {
  const { runs, skips } = await importContent(content);
  expect(skips).toEqual([]);
  expect(runs.map((run) => run.conversations.map(formatTranscript))).toEqual([[EXPECTED_TRANSCRIPT]]);
  const { setup } = runs[0].conversations[0][2].by;
  expect([setup.system, setup.tools, setup.params]).toEqual([PROMPT, [tool.function], { temperature: 0.5 }]);
  return runs[0];
}

const genAi = CONVENTIONS['GenAI messages'];
const langfuse = CALLS.map(({ index, input, output }) => ({
  id: `o${index}`,
  traceId: 't',
  type: 'GENERATION',
  startTime: `2026-01-01T00:00:0${index}Z`,
  modelParameters: { temperature: '0.5', system: 'openai.chat', max_tokens: 'None' },
  input: json([...input, { role: 'tool', content: tool }]),
  output: output.content ?? [{ type: 'tool_use', id: 'c', name: 'get_order', input: { id: 7 } }],
}));
const langsmith = CALLS.flatMap(({ index, input, output }) => [
  { operation: 'patch', id: `r${index}`, trace_id: 't', outputs: { generations: [[{ message: output }]] } },
  {
    id: `r${index}`,
    trace_id: 't',
    run_type: 'llm',
    start_time: `2026-01-01T00:00:00.00000${index}`,
    inputs: { messages: [input] },
    extra: { invocation_params: { temperature: 0.5, tools: [tool], _type: 'openai-chat' } },
  },
]);

describe('trace exports', () => {
  describe.each(Object.entries(ENVELOPES))('in %s', (_envelope, wrap) => {
    it.each(Object.entries(CONVENTIONS))('reads %s, out of order', async (_convention, getAttributes) => {
      const run = await expectImportedRun(
        toJsonl(wrap(CALLS.map((call) => [call.index, getAttributes(call)]).reverse())),
      );
      expect(run.captured.at).toBe('2025-10-09T08:53:20.002Z');
    });
  });

  it('reads Langfuse', () =>
    expectImportedRun({ trace: { input: messages.slice(0, 2), output: 'Done' }, observations: langfuse }));
  it("reads LangSmith's posts and patches", () => expectImportedRun(toJsonl(langsmith.toReversed())));

  it('joins log records to their spans', async () => {
    const records = CALLS.flatMap(({ index, input, output }) =>
      [
        ...input.map(({ role, ...body }) => ({ eventName: `gen_ai.${role}.message`, body })),
        { eventName: 'gen_ai.choice', body: { index: 0, message: output } },
        { body: 'Request done' },
      ].map((record) => ({ traceId: 't', spanId: `s${index}`, ...record })),
    );
    const attributes = { 'gen_ai.request.temperature': 0.5, 'gen_ai.tool.definitions': json([tool]) };
    const logs = { resourceLogs: [{ scopeLogs: [{ logRecords: records }] }] };
    await expectImportedRun(
      toJsonl([logs, { resourceMetrics: [] }, ...CALLS.map(({ index }) => createSpan(index, attributes))]),
    );
  });

  it('counts a call once, whether it is wrapped or repeated', async () => {
    const spans = CALLS.flatMap((call) => {
      const attributes = { ...genAi(call), 'gen_ai.response.id': `id${call.index}` };
      return [
        createSpan(call.index, CONVENTIONS.MLflow(call), { span_id: `outer${call.index}` }),
        createSpan(call.index, attributes, { parent_span_id: `outer${call.index}` }),
        createSpan(call.index, attributes, { span_id: `duplicate${call.index}` }),
        createSpan(
          call.index,
          { 'gen_ai.operation.name': 'chat' },
          { span_id: `inner${call.index}`, parent_span_id: `s${call.index}` },
        ),
      ];
    });
    await expectImportedRun([...spans, ...spans]);
  });

  it("keeps a sub-agent as a further conversation, and takes a last result from its tool's span", async () => {
    const toolAttributes = { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': 'get_order' };
    const { runs } = await importContent([
      createSpan(2, genAi(CALLS[0])),
      createSpan(
        3,
        { ...toolAttributes, 'gen_ai.tool.call.arguments': '{"id": 7}', 'gen_ai.tool.call.result': 'shipped' },
        { parent_span_id: 's2' },
      ),
      createSpan(4, genAi({ input: createChatMessages('Status?').slice(0, 2), output: messages[4] }), {
        parent_span_id: 's3',
      }),
    ]);
    expect(runs[0].conversations.map(formatTranscript)).toEqual([
      EXPECTED_TRANSCRIPT.slice(0, 2),
      ['user: Status?', EXPECTED_TRANSCRIPT[2]],
    ]);
  });

  it('continues a history if each span has only the new messages', async () => {
    const delta = { ...CALLS[1], input: [messages[0], messages[3]] };
    await expectImportedRun([createSpan(2, genAi(CALLS[0])), createSpan(4, genAi(delta))]);
  });

  const first = genAi(CALLS[0]);
  it.each([
    ['failed', createSpan(2, first, { status: { code: 2 } }), 'failed'],
    ['has no content', createSpan(2, { 'gen_ai.operation.name': 'chat' }), 'content capture'],
    ['is truncated', createSpan(2, { ...first, 'gen_ai.input.messages': '[{"role": "user", "par' }), 'not whole JSON'],
    [
      'lost attributes',
      createSpan(
        2,
        { 'gen_ai.operation.name': 'chat', ...CONVENTIONS['GenAI numbered'](CALLS[1]) },
        { dropped_attributes_count: 3 },
      ),
      'dropped',
    ],
    [
      'has no known convention',
      createSpan(2, { 'http.method': 'GET', '__proto__.x': 1, 'constructor.prototype.x': 1 }),
      'no model call',
    ],
  ])('gives the skip reason for a span that %s', async (_name, span, reason) => {
    expect(await importContent([span])).toEqual({ runs: [], skips: [expect.stringContaining(reason)] });
    expect({}.x).toBeUndefined();
  });

  it('never crashes, for any value of any field', async () => {
    const samples = [
      langfuse,
      langsmith,
      [{ messages, tools: [tool], tool_choice: 'auto', response_format: { type: 'json_object' } }],
      ...Object.values(CONVENTIONS).map((getAttributes) => ENVELOPES.OTLP([[4, getAttributes(CALLS[1])]])),
    ].map(toJsonl);
    const unexpectedValues = fc.constantFrom(
      'null',
      '0',
      '-1e400',
      'true',
      '""',
      '"constructor"',
      '[]',
      '[null]',
      '[[]]',
      '{}',
      '{"toString":1}',
    );
    const property = fc.asyncProperty(
      fc.constantFrom(...samples),
      fc.nat(),
      unexpectedValues,
      async (sample, choice, value) => {
        const keys = [...sample.matchAll(/(?<!\\)"[\w.]+":/g)];
        const { 0: key, index } = keys[choice % keys.length];
        const outcome = await importContent(
          `${sample.slice(0, index)}${key}${value},"was":${sample.slice(index + key.length)}`,
        ).catch((error) => error);
        if (outcome instanceof Error) expect(outcome).toBeInstanceOf(UserError);
        else expect(outcome.runs.length + outcome.skips.length).toBeGreaterThan(0);
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 200 });
  });
});
