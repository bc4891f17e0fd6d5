import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { createCallOrigin, RunAssembler } from '../../src/wire/assemble-runs.ts';
import { readExchange } from '../../src/wire/exchange.ts';
import {
  createChatMessages,
  EXPECTED_TRANSCRIPT,
  formatTranscript,
  importContent,
  PROMPT,
  schema,
  tool,
} from '../fixtures/import/runs.ts';
import { createCall, createReply } from '../support/model.ts';

const json = JSON.stringify;
const encodeServerSentEvents = (events) => events.map((event) => `event: e\r\ndata: ${json(event)}\r\n\r\n`).join('');

function encodeAwsEvents(events) {
  const encodeFrame = (event) => {
    const [[type, payload]] = Object.entries(event);
    const header = Buffer.from(`\x0b:event-type\x07\0${String.fromCharCode(type.length)}${type}`);
    const bytes = Buffer.concat([Buffer.alloc(12), header, Buffer.from(json(payload)), Buffer.alloc(4)]);
    bytes.writeUInt32BE(bytes.length);
    bytes.writeUInt32BE(header.length, 4);
    return bytes;
  };
  return Buffer.concat(events.map(encodeFrame));
}

const [, question] = createChatMessages();
const item = { type: 'function_call', id: 'fc_1', call_id: 'c', name: 'get_order', arguments: '{"id":7}' };
const use = { id: 'c', name: 'get_order', input: { id: 7 } };
const completed = { model: 'm-1', status: 'completed', output: [{ type: 'reasoning', summary: [] }, item] };
const createGeminiBody = (parts, finishReason) => ({
  candidates: [{ content: { role: 'model', parts }, finishReason }],
});
const createToolCallChunk = (functionDelta) => ({
  choices: [{ index: 0, delta: { tool_calls: [{ index: 0, function: functionDelta }] } }],
});
const HALVES = ['{"id"', ':7}'];

/** One call in each API: its request, its response, and that response as a stream. */
const APIS = {
  'openai-chat': {
    url: 'http://127.0.0.1/openai/deployments/m/chat/completions?api-key=secret',
    request: {
      messages: createChatMessages().slice(0, 2),
      tools: [tool],
      tool_choice: 'required',
      n: 1,
      user: 'u',
      top_k: 4,
    },
    params: { top_k: 4 },
    body: { choices: [{ message: createCall('get_order', { id: 7 }) }] },
    events: [
      { choices: [] },
      createToolCallChunk({ name: 'get_order' }),
      ...HALVES.map((half) => createToolCallChunk({ arguments: half })),
      { choices: [{ delta: {}, finish_reason: 'tool_calls' }] },
    ],
  },
  'openai-responses': {
    url: '/v1/responses',
    request: {
      model: 'm',
      instructions: PROMPT,
      input: question.content,
      tools: [{ type: 'function', ...tool.function }, { type: 'web_search' }, { type: 'mcp', server_label: 's' }],
      tool_choice: 'required',
      reasoning: { effort: 'low' },
      store: true,
      include: ['reasoning.encrypted_content'],
    },
    params: { reasoning: { effort: 'low' } },
    body: completed,
    events: [{ type: 'response.created' }, { type: 'response.completed', response: completed }],
  },
  anthropic: {
    url: '/v1/messages?beta=true',
    request: {
      model: 'm',
      system: PROMPT,
      messages: [question],
      tools: [{ name: 'get_order', input_schema: schema }],
      tool_choice: { type: 'any' },
      max_tokens: 9,
      metadata: { user_id: 'u' },
    },
    params: { max_tokens: 9 },
    body: { type: 'message', role: 'assistant', content: [{ type: 'tool_use', ...use }], stop_reason: 'tool_use' },
    events: [
      { type: 'content_block_start', index: 0, content_block: { type: 'thinking' } },
      { type: 'content_block_delta', index: 0, delta: { thinking: 'Hm' } },
      { type: 'content_block_start', index: 1, content_block: { type: 'tool_use', ...use, input: {} } },
      ...HALVES.map((partial_json) => ({ type: 'content_block_delta', index: 1, delta: { partial_json } })),
      { type: 'message_delta', delta: { stop_reason: 'tool_use' } },
    ],
  },
  gemini: {
    url: '/v1beta/models/m:streamGenerateContent?alt=sse',
    request: {
      systemInstruction: { parts: [{ text: PROMPT }] },
      contents: [{ parts: [{ text: question.content }] }],
      tools: [
        {
          functionDeclarations: [
            { name: 'get_order', parameters: { type: 'OBJECT', properties: { id: { type: 'INTEGER' } } } },
          ],
        },
        { googleSearch: {} },
      ],
      toolConfig: { functionCallingConfig: { mode: 'ANY' } },
      generationConfig: { topP: 0.5, candidateCount: 1 },
    },
    params: { topP: 0.5 },
    body: createGeminiBody([{ functionCall: { name: 'get_order', args: { id: 7 } }, thoughtSignature: 's' }], 'STOP'),
    events: [
      createGeminiBody([{ text: 'Hm', thought: true }]),
      createGeminiBody([{ functionCall: { name: 'get_order', args: { id: 7 } } }]),
      createGeminiBody([{ text: '' }], 'STOP'),
    ],
  },
  bedrock: {
    url: '/model/%6D/converse-stream',
    request: {
      system: [{ text: PROMPT }, { cachePoint: { type: 'default' } }],
      messages: [{ role: 'user', content: [{ text: question.content }] }],
      toolConfig: {
        tools: [{ toolSpec: { name: 'get_order', inputSchema: { json: schema } } }],
        toolChoice: { any: {} },
      },
      inferenceConfig: { maxTokens: 9 },
    },
    params: { maxTokens: 9 },
    body: { output: { message: { role: 'assistant', content: [{ toolUse: use }] } }, stopReason: 'tool_use' },
    events: [
      { contentBlockStart: { contentBlockIndex: 0, start: { toolUse: { toolUseId: 'c', name: 'get_order' } } } },
      ...HALVES.map((input) => ({ contentBlockDelta: { contentBlockIndex: 0, delta: { toolUse: { input } } } })),
      { messageStop: { stopReason: 'tool_use' } },
    ],
  },
};

const readJsonExchange = (url, request, body) =>
  readExchange({ url, request: json(request), status: 200, response: json(body) });

describe.each(Object.entries(APIS))('%s', (dialect, { url, request, params, body, events }) => {
  const readStream = (sent) => {
    const framing =
      dialect === 'bedrock'
        ? { contentType: 'application/vnd.amazon.eventstream', response: encodeAwsEvents(sent) }
        : { response: encodeServerSentEvents(sent) };
    return readExchange({ url, request: json(request), status: 200, ...framing });
  };

  it('gives the same call whole and streamed', () => {
    for (const { call: logged } of [readJsonExchange(url, request, body), readStream(events)]) {
      expect(logged.setup).toEqual({
        system: PROMPT,
        tools: [tool.function],
        toolChoice: 'required',
        model: 'm',
        params,
        dialect,
      });
      expect(logged.input).toEqual([question]);
      expect(logged.output).toMatchObject({ text: '', calls: [{ name: 'get_order', arguments: '{"id":7}' }] });
    }
  });

  it('takes no decision from an error or from an incomplete stream', () => {
    expect(readStream(events.slice(0, -1)).skipped).toContain('stream ended');
    expect(readStream([...events, { error: { message: 'quota' } }]).skipped).toContain('failed');
    expect(readExchange({ url, request: json(request), status: 429, response: '' }).skipped).toContain('HTTP 429');
  });
});

describe('exchanges', () => {
  it('ignores other endpoints', () => {
    for (const url of ['/v1/embeddings', '/v1/messages/count_tokens', '/v1/threads/t/messages']) {
      expect(readJsonExchange(url, {}, {})).toBeUndefined();
    }
  });

  it.each([
    ['openai-chat', { choices: [{ message: createReply('It'), finish_reason: 'length' }] }, 'cut-off'],
    ['openai-chat', { choices: [{ message: { role: 'assistant', refusal: 'No' } }] }, 'refusal'],
    [
      'openai-responses',
      { status: 'incomplete', incomplete_details: { reason: 'content_filter' }, output: [] },
      'refusal',
    ],
    ['anthropic', { role: 'assistant', content: [], stop_reason: 'refusal' }, 'refusal'],
    ['gemini', { promptFeedback: { blockReason: 'OTHER' } }, 'refusal'],
    ['gemini', { candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }] }, 'malformed'],
  ])('notes how a call of %s ended', (dialect, body, ending) => {
    expect(readJsonExchange(APIS[dialect].url, APIS[dialect].request, body).call.output.ending).toBe(ending);
  });

  it('separates streamed calls that a server gives one index', () => {
    const createCompleteCall = (name) => createToolCallChunk({ name, arguments: '{}' });
    const response = `${encodeServerSentEvents([createCompleteCall('a'), createCompleteCall('b')])}data: [DONE]\n\n`;
    const logged = readExchange({ url: '/chat/completions', request: json({ messages: [] }), status: 200, response });
    expect(logged.call.output.calls.map(({ name }) => name)).toEqual(['a', 'b']);
  });

  it('reads a cassette with a zipped body, and reports a damaged entry', async () => {
    const { url, request, body } = APIS['openai-chat'];
    const response = {
      status: { code: 200 },
      headers: { 'Content-Encoding': ['gzip'] },
      body: { string: gzipSync(json(body)) },
    };
    const interactions = [{ request: { uri: url, body: json(request) }, response }, { request: {} }];
    const { runs, skips } = await importContent(
      stringify({ interactions }, { customTags: ['binary'] }),
      'cassette.yaml',
    );
    expect(formatTranscript(runs[0].conversations[0])).toEqual([
      EXPECTED_TRANSCRIPT[0],
      'model: get_order({"id":7}) -> undefined',
    ]);
    expect(json(runs)).not.toContain('secret');
    expect(skips).toEqual([expect.stringContaining('has no "uri"')]);
  });
});

function assembleRuns(...calls) {
  const assembler = new RunAssembler();
  for (const logged of calls) assembler.add(logged.call, createCallOrigin('log'));
  return assembler.listRuns();
}
const describeRuns = (...calls) =>
  assembleRuns(...calls).map(({ run, skipped }) => skipped ?? run.conversations.map(formatTranscript));
const createChatCall = (messages, index) =>
  readJsonExchange(
    '/chat/completions',
    { messages: messages.slice(0, index) },
    { choices: [{ message: messages[index] }] },
  );

describe('assembling', () => {
  it('separates interleaved conversations, even those with a common prefix', () => {
    const conversations = fc.array(fc.array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 4 }), {
      maxLength: 5,
    });
    const property = fc.property(
      conversations,
      fc.array(fc.nat(), { minLength: 20, maxLength: 20 }),
      (scripts, choices) => {
        const logs = scripts.map((words) =>
          words.flatMap((content) => [{ role: 'user', content }, createReply(`${content}!`)]),
        );
        const pendingCalls = logs.map((log) =>
          log.flatMap((_, index) => (index % 2 ? createChatCall(log, index) : [])),
        );
        const order = [];
        for (let open = pendingCalls; open.length > 0; open = open.filter((calls) => calls.length > 0)) {
          order.push(open[choices[order.length] % open.length].shift());
        }
        const expected = scripts.map((words) => [words.flatMap((word) => [`user: ${word}`, `model: ${word}!`])]);
        expect(describeRuns(...order).sort()).toEqual(expected.sort());
      },
    );
    fc.assert(property, { seed: 3, numRuns: 200 });
  });

  it('follows an output that came back with other ids and spacing, and shares the setup', () => {
    const echoed = createChatMessages().with(2, createCall('get_order', '{ "id": 7 }'));
    const [{ run }] = assembleRuns(createChatCall(createChatMessages(), 2), createChatCall(echoed, 4));
    expect(run.conversations.map(formatTranscript)).toEqual([EXPECTED_TRANSCRIPT]);
    expect(run.conversations[0][1].by.setup).toBe(run.conversations[0][2].by.setup);
  });

  it('keeps a rewritten history as a further conversation of its run', () => {
    const rewritten = [
      ...createChatMessages().with(3, { role: 'tool', content: 'cut' }),
      question,
      createReply('Yes.'),
    ];
    const [run, ...others] = describeRuns(
      createChatCall(createChatMessages(), 2),
      createChatCall(createChatMessages(), 4),
      createChatCall(rewritten, 6),
    );
    expect([others, run[0], run[1].slice(1, 3)]).toEqual([
      [],
      EXPECTED_TRANSCRIPT,
      ['history: get_order({"id":7}) -> cut', 'history: It has shipped.'],
    ]);
  });

  const opening = readJsonExchange(
    '/responses',
    { input: createChatMessages().slice(0, 2) },
    { id: 'r1', output: [item] },
  );
  const output = { type: 'function_call_output', call_id: 'c', output: 'shipped' };
  const references = ['rs_1', 'fc_1'].map((id) => ({ type: 'item_reference', id }));
  it.each([
    ['previous_response_id', { previous_response_id: 'r1', input: [output] }],
    ['item references', { input: [...createChatMessages().slice(0, 2), ...references, output] }],
  ])('rebuilds a history from %s, or says that it is lost', (_name, request) => {
    const next = readJsonExchange('/responses', request, {
      id: 'r2',
      output: [{ type: 'message', ...createChatMessages()[4] }],
    });
    const [{ run }] = assembleRuns(opening, next);
    expect(run.conversations.map(formatTranscript)).toEqual([EXPECTED_TRANSCRIPT]);
    expect(run.conversations[0][2].by.setup.system).toBe(PROMPT);
    expect(describeRuns(next)).toEqual([expect.stringContaining('earlier response that is not in the log')]);
  });
});
