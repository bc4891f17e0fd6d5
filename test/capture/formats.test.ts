import { describe, expect, it } from 'vitest';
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
const [system, question, toolCall, toolResult, answer] = createChatMessages();
const START = 1_800_000_000;

async function importRun(content) {
  const { runs, skips } = await importContent(content);
  expect(skips).toEqual([]);
  expect(runs.map((run) => run.conversations.length)).toEqual([1]);
  const [messages] = runs[0].conversations;
  return { lines: formatTranscript(messages), setup: messages.findLast((message) => message.by).by.setup };
}

describe('Braintrust', () => {
  const createRow = (index, fields, attributes = {}) => ({
    span_id: `s${index}`,
    root_span_id: 'root',
    span_parents: ['root'],
    span_attributes: { type: 'llm', ...attributes },
    metrics: { start: START + index },
    ...fields,
  });
  const metadata = { model: 'small', temperature: 0.5, tools: [tool] };
  const chatRows = [
    createRow(2, {
      input: [system, question, toolCall, toolResult],
      output: [{ index: 0, message: answer }],
      metadata,
    }),
    createRow(1, { input: [system, question], output: [{ index: 0, message: toolCall }], metadata }),
  ];

  it.each([
    ['a list', chatRows],
    ['JSONL', toJsonl(chatRows)],
    ['the fetch API', { events: chatRows, cursor: 'next' }],
    ['a query result', { data: chatRows }],
  ])('reads chat completions from %s', async (_name, content) => {
    const { lines, setup } = await importRun(content);
    expect(lines).toEqual(EXPECTED_TRANSCRIPT);
    expect(setup).toMatchObject({ system: PROMPT, params: { temperature: 0.5 }, tools: [{ name: 'get_order' }] });
  });

  it('ignores every descendant of a scorer', async () => {
    const scorer = createRow(3, {}, { type: 'score' });
    const task = createRow(4, { span_parents: ['s3'] }, { type: 'task' });
    const grader = createRow(5, { span_parents: ['s4'], input: [{ role: 'user', content: 'Grade.' }], output: 'B' });
    expect((await importRun([grader, task, scorer, ...chatRows])).lines).toEqual(EXPECTED_TRANSCRIPT);
  });

  it("moves the Anthropic wrapper's trailing system message to the prompt", async () => {
    const row = createRow(1, { input: [question, system], output: answer, metadata: { provider: 'anthropic' } });
    expect(await importRun([row])).toMatchObject({
      lines: [EXPECTED_TRANSCRIPT[0], EXPECTED_TRANSCRIPT[2]],
      setup: { system: PROMPT },
    });
  });

  it.each([
    [{ text: answer.content }],
    [{ text: answer.content, files: [] }],
    [[{ choices: [{ message: answer }] }]],
    [{ content: { role: 'model', parts: [{ text: answer.content }] }, usageMetadata: {}, finishReason: 'STOP' }],
    [{ text: '', response: { modelId: 'small', messages: [answer] } }],
  ])('reads the reply in %j', async (output) => {
    expect((await importRun([createRow(1, { input: [question], output })])).lines).toEqual([
      EXPECTED_TRANSCRIPT[0],
      EXPECTED_TRANSCRIPT[2],
    ]);
  });

  it('keeps a Responses input that is a JSON string', async () => {
    const { lines } = await importRun([createRow(1, { input: '{"order": 7}', output: [answer] })]);
    expect(lines[0]).toBe('user: {"order": 7}');
  });

  it("reads the OpenAI Agents SDK's function_call_result", async () => {
    const call = { type: 'function_call', callId: 'c', name: 'get_order', arguments: '{"id":7}' };
    const result = { type: 'function_call_result', callId: 'c', output: { type: 'text', text: 'shipped' } };
    const rows = [
      createRow(1, { input: [question], output: [call] }),
      createRow(2, { input: [question, call, result], output: [answer] }),
    ];
    expect((await importRun(rows)).lines).toEqual(EXPECTED_TRANSCRIPT);
  });

  describe('with the Vercel AI SDK', () => {
    const call = { type: 'tool-call', toolCallId: 'c', toolName: 'get_order', input: { id: 7 } };
    const result = { ...call, type: 'tool-result', output: 'shipped' };
    const steps = [
      { finishReason: 'tool-calls', content: [call, result] },
      { finishReason: 'stop', content: [{ type: 'text', text: answer.content }] },
    ];
    const input = {
      model: { modelId: 'small' },
      system: PROMPT,
      prompt: question.content,
      tools: { get_order: { inputSchema: schema } },
    };
    const createLoop = (loggedSteps) => createRow(0, { input, output: { finishReason: 'stop', steps: loggedSteps } });

    it('reads each step as a model call', async () => {
      expect(await importRun([createLoop(steps)])).toMatchObject({
        lines: EXPECTED_TRANSCRIPT,
        setup: { model: 'small', system: PROMPT, tools: [{ name: 'get_order', parameters: schema }] },
      });
    });

    it('reads version 4 steps, and the tool result of the last step', async () => {
      const invocation = { toolCallId: 'c', toolName: 'get_order', args: { id: 7 } };
      const step = {
        finishReason: 'tool-calls',
        text: '',
        toolCalls: [invocation],
        toolResults: [{ ...invocation, result: 'shipped' }],
      };
      expect((await importRun([createLoop([step])])).lines).toEqual(EXPECTED_TRANSCRIPT.slice(0, 2));
    });

    it('counts a step once if it has a child span', async () => {
      const children = [
        {
          input: { prompt: [system, question] },
          output: { finishReason: { unified: 'tool-calls' }, text: '', toolCalls: [call] },
        },
        { input: { prompt: [system, question, toolCall, toolResult] }, output: steps[1] },
      ].map((fields, index) => createRow(index + 1, { ...fields, span_parents: ['s0'] }));
      expect((await importRun([createLoop(steps), ...children])).lines).toEqual(EXPECTED_TRANSCRIPT);
    });
  });
});

const createObservations = (...observations) =>
  observations.map((fields, index) => ({
    id: `o${index}`,
    traceId: 't',
    type: 'GENERATION',
    startTime: new Date((START + index) * 1000).toISOString(),
    ...fields,
  }));

describe("Langfuse's LangChain handler", () => {
  it('pairs parallel results whose role is a tool name or absent', async () => {
    const calls = { role: 'assistant', content: '', tool_calls: ['a', 'b', 'c'].map((name) => ({ name, args: {} })) };
    const results = [{ role: 'b', content: '2' }, { content: '3' }, { role: 'a', content: '1' }];
    const { lines } = await importRun(createObservations({ input: [question, calls, ...results], output: answer }));
    expect(lines[1]).toBe('history: a({}) -> 1 b({}) -> 2 c({}) -> 3');
  });

  it('skips a role that names no pending tool call', async () => {
    const input = [question, toolCall, { role: 'critic', content: 'No.' }];
    expect(await importContent(createObservations({ input, output: answer }))).toEqual({
      runs: [],
      skips: ['a message has an unknown "role"'],
    });
  });
});

describe('OpenLIT', () => {
  const prompt = `developer: ${PROMPT}\nuser: ${question.content}`;

  it('splits the transcript and removes unset parameters', async () => {
    const modelParameters = { is_stream: false, max_tokens: -1, top_p: 1, temperature: 0, seed: '' };
    const input = `${prompt}\nassistant: Which 7?\nuser: The order.\nnote: urgent`;
    const { lines, setup } = await importRun(createObservations({ input, output: 'Shipped.', modelParameters }));
    expect(lines).toEqual([
      EXPECTED_TRANSCRIPT[0],
      'history: Which 7?',
      'user: The order.\nnote: urgent',
      'model: Shipped.',
    ]);
    expect([setup.system, setup.params]).toEqual([PROMPT, { temperature: 0 }]);
  });

  it.each([
    [prompt, 'None', 'tool calls'],
    [`${prompt}\nassistant: [2 tool call(s)]\ntool: a\ntool: b`, 'Done.', 'tool calls'],
    ['user: text: What is this?, image_url: https://example.com/a.png', 'A box.', 'images'],
    [`${prompt}\nuser: a quoted line`, 'Done.', 'ambiguous'],
  ])('skips %j', async (input, output, reason) => {
    expect(await importContent(createObservations({ input, output }))).toEqual({
      runs: [],
      skips: [expect.stringContaining(reason)],
    });
  });

  it('does not store the text beside a lost tool call as a reply', async () => {
    const next = { input: `${prompt}\nassistant: Checking.\ntool: shipped`, output: 'Done.' };
    expect((await importContent(createObservations({ input: prompt, output: 'Checking.' }, next))).runs).toEqual([]);
  });

  it("uses the wrapper span's Python reprs, with the inner span's parameters", async () => {
    const messages = [`role='user' content="Where's 7?\\n" timer=<a.Timer object at 0x1f> metrics=Metrics(time=1e-05)`];
    const inner = { parentObservationId: 'o0', input: prompt, output: 'None', modelParameters: { seed: 4 } };
    const { lines, setup } = await importRun(createObservations({ input: { messages }, output: toolCall }, inner));
    expect(lines).toEqual(["user: Where's 7?\n", 'model: get_order({"id":7}) -> undefined']);
    expect(setup.params).toEqual({ seed: 4 });
  });
});

describe('the Claude Agent SDK', () => {
  const root = { type: 'SPAN', name: 'claude.conversation', input: { prompt: question.content, system: PROMPT } };
  const createTurn = (block) => ({
    name: 'claude.assistant.turn',
    parentObservationId: 'o0',
    input: { content: 'role' },
    output: { role: 'assistant', content: [block] },
  });
  const createText = (text) => createTurn({ type: 'text', text });
  const createCall = (id) => createTurn({ type: 'tool_use', id: `t${id}`, name: 'get_order', input: { id } });
  const createTool = (id, text) => ({
    type: 'TOOL',
    name: 'get_order',
    input: { input: { id } },
    output: { content: [{ type: 'text', text }] },
  });

  it('separates parallel from sequential and repeated calls', async () => {
    const parallel = [
      createText('Checking.'),
      createCall(7),
      createCall(8),
      createTool(8, 'lost'),
      createTool(7, 'packed'),
    ];
    const { lines, setup } = await importRun(
      createObservations(root, ...parallel, createCall(7), createTool(7, 'shipped'), createText(answer.content)),
    );
    expect(lines).toEqual([
      EXPECTED_TRANSCRIPT[0],
      'model: Checking. get_order({"id":7}) -> packed get_order({"id":8}) -> lost',
      ...EXPECTED_TRANSCRIPT.slice(1),
    ]);
    expect(setup.system).toBe(PROMPT);
  });

  it('skips the run if a tool span is missing', async () => {
    expect(await importContent(createObservations(root, createCall(7), createText('Done.')))).toEqual({
      runs: [],
      skips: [expect.stringContaining('"get_order"')],
    });
  });

  it('keeps a logged history that has tool results', async () => {
    const last = { ...createText(answer.content), input: { messages: [question, toolCall, toolResult] } };
    const { lines, setup } = await importRun(createObservations(root, { ...createCall(7), input: [question] }, last));
    expect([lines, setup.system]).toEqual([EXPECTED_TRANSCRIPT, PROMPT]);
  });
});

const createSpans = (...spans) =>
  spans.map((attributes, index) => ({ trace_id: 't', span_id: `s${index}`, start_time: START + index, attributes }));

describe("OpenTelemetry's instrumentation of the OpenAI Agents SDK", () => {
  const createMessage = (role, ...texts) => ({ role, parts: texts.map((content) => ({ type: 'text', content })) });
  const user = createMessage('user', question.content);
  const createChat = (input, ...output) => ({
    'gen_ai.input.messages': json(input),
    'gen_ai.output.messages': json([createMessage('assistant', ...output)]),
  });
  const createRepr = (id) =>
    `ResponseFunctionToolCall(arguments='{"id":${id}}', call_id='c${id}', name='get_order', type='function_call', id=None)`;
  const createTool = (id, result) => ({
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'get_order',
    'gen_ai.tool.call.arguments': json({ id }),
    'gen_ai.tool.call.result': result,
  });

  it('rebuilds the history over several steps and user turns', async () => {
    const reasoning = "ResponseReasoningItem(id='rs_1', summary=[], type='reasoning')";
    const echo = createMessage('assistant', "{'annotations': [], 'text': 'It has shipped.', 'type': 'output_text'}");
    const spans = createSpans(
      createChat([user], reasoning, createRepr(5), createRepr(6)),
      createTool(6, 'b'),
      createTool(5, 'a'),
      createChat([user], createRepr(7)),
      createTool(7, 'shipped'),
      createChat([user], answer.content),
      createChat([user, echo, createMessage('user', 'Thanks.')], 'Welcome.'),
    );
    expect((await importRun(spans)).lines).toEqual([
      EXPECTED_TRANSCRIPT[0],
      'model: get_order({"id":5}) -> a get_order({"id":6}) -> b',
      ...EXPECTED_TRANSCRIPT.slice(1),
      'user: Thanks.',
      'model: Welcome.',
    ]);
  });

  it('takes a tool call beside text from its tool span', async () => {
    const spans = createSpans(
      createChat([user], 'Checking.'),
      createTool(7, 'shipped'),
      createChat([user, createMessage('assistant', 'Checking.')], answer.content),
    );
    expect((await importRun(spans)).lines[1]).toBe('model: Checking. get_order({"id":7}) -> shipped');
  });

  it('skips a call that follows a tool call without a span', async () => {
    const { runs, skips } = await importContent(
      createSpans(createChat([user], createRepr(7)), createChat([user], 'Done.')),
    );
    expect(skips).toEqual([expect.stringContaining('"get_order"')]);
    expect(json(runs)).not.toContain('Done.');
  });

  it('skips a truncated repr', async () => {
    expect(await importContent(createSpans(createChat([user], createRepr(7).slice(0, 50))))).toEqual({
      runs: [],
      skips: [expect.stringContaining('python-repr')],
    });
  });
});

describe('OpenInference', () => {
  const createSpan = (request, content) => ({
    'openinference.span.kind': 'LLM',
    'input.value': json(request),
    'llm.input_messages.0.message.role': 'user',
    'llm.input_messages.0.message.content': content,
    'output.value': answer.content,
  });

  it.each([{ messages: '...' }, { input: 'see attributes' }, { messages: ['<omitted>'] }])(
    'ignores the placeholder request %j',
    async (request) => {
      expect((await importRun(createSpans(createSpan(request, question.content)))).lines).toEqual([
        EXPECTED_TRANSCRIPT[0],
        EXPECTED_TRANSCRIPT[2],
      ]);
    },
  );

  it('skips hidden text', async () => {
    expect((await importContent(createSpans(createSpan('__REDACTED__', '__REDACTED__')))).skips).toEqual([
      expect.stringContaining('content capture'),
    ]);
  });
});

describe('incomplete spans', () => {
  it('restores tool calls that only the next history has', async () => {
    const next = { input: [question, { ...toolCall, content: 'Checking.' }, toolResult], output: answer };
    const { lines } = await importRun(createObservations({ input: [question], output: 'Checking.' }, next));
    expect(lines).toEqual([
      EXPECTED_TRANSCRIPT[0],
      'model: Checking. get_order({"id":7}) -> shipped',
      EXPECTED_TRANSCRIPT[2],
    ]);
  });

  it('continues an incremental input that repeats the previous output', async () => {
    const next = { input: [toolCall, toolResult], output: answer };
    expect((await importRun(createObservations({ input: [question], output: toolCall }, next))).lines).toEqual(
      EXPECTED_TRANSCRIPT,
    );
  });
});
