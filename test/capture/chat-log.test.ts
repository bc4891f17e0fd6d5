import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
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
import { createCall, createReply } from '../support/model.ts';

const readTranscripts = async (...file) =>
  (await importContent(...file)).runs.map((run) => formatTranscript(run.conversations[0]));
const createUserMessage = (content) => ({ role: 'user', content });
const createToolMessage = (tool_call_id, content) => ({ role: 'tool', tool_call_id, content });
const log = { messages: createChatMessages() };
const indented = JSON.stringify(log, null, 2);

describe('chat logs', () => {
  it.each([
    ['JSONL', toJsonl([log, log])],
    [
      'a BOM, CRLF, blank lines and no final newline',
      `\ufeff\r\n${JSON.stringify(log)}\r\n \r\n${JSON.stringify(log)}`,
    ],
    ['a list', [log, log]],
    ['lists of messages', toJsonl([createChatMessages(), createChatMessages()])],
    ['a wrapper', { data: [log, log] }],
    ['indented values one after another', `${indented}\n${indented}`],
    ['gzip', gzipSync(toJsonl([log, log]))],
  ])('reads %s', async (_name, content) => {
    expect(await readTranscripts(content)).toEqual([EXPECTED_TRANSCRIPT, EXPECTED_TRANSCRIPT]);
  });

  it('reads a transcript with one message on each line', async () => {
    expect(await readTranscripts(toJsonl(createChatMessages()))).toEqual([EXPECTED_TRANSCRIPT]);
  });

  it("reads Anthropic's shape, without its thinking or its server tools", async () => {
    const { runs } = await importContent({
      system: [{ type: 'text', text: PROMPT }],
      model: 'claude',
      max_tokens: 50,
      reward: 1,
      tools: [
        { name: 'get_order', input_schema: schema },
        { type: 'web_search_20250305', name: 'web_search' },
      ],
      messages: [
        createUserMessage([{ type: 'text', text: 'Where is 7?' }]),
        createReply([
          { type: 'thinking', thinking: 'Hm', signature: 's' },
          { type: 'tool_use', id: 't', name: 'get_order', input: { id: 7 } },
        ]),
        createUserMessage([{ type: 'tool_result', tool_use_id: 't', content: [{ type: 'text', text: 'shipped' }] }]),
        createReply('It has shipped.'),
      ],
    });
    const [messages] = runs[0].conversations;
    expect(formatTranscript(messages)).toEqual(EXPECTED_TRANSCRIPT);
    expect(messages[1].by.setup).toBe(messages[2].by.setup);
    expect(messages[1].by.setup).toEqual({
      system: PROMPT,
      model: 'claude',
      params: { max_tokens: 50 },
      tools: [tool.function],
      dialect: 'anthropic',
    });
  });

  it('pairs results by id within their turn, else by position', async () => {
    const parallelCalls = createCall('a', {}, 'b', {});
    const messages = [
      createUserMessage('Go'),
      parallelCalls,
      createToolMessage('call_1', 'B'),
      createToolMessage('call_0', 'A'),
    ];
    messages.push(parallelCalls, createToolMessage('x', 'A2'), createToolMessage('y', 'B2'), createCall('c', {}));
    expect((await readTranscripts({ messages }))[0].slice(1)).toEqual([
      'model: a({}) -> A b({}) -> B',
      'model: a({}) -> A2 b({}) -> B2',
      'model: c({}) -> undefined',
    ]);
  });

  it.each([
    [
      'a result logged twice',
      [
        createCall('a', {}, 'b', {}),
        createToolMessage('call_0', 'A'),
        createToolMessage('call_0', 'A'),
        createReply('.'),
      ],
      '"b"',
    ],
    ['a result without its call', [createToolMessage('c', 'A'), createReply('.')], 'follows no tool call'],
    ['no model call', [], 'no assistant message'],
    ['content of an unknown kind', [createUserMessage([{ type: 'hologram' }]), createReply('.')], '"hologram"'],
  ])('skips a run with %s', async (_name, rest, reason) => {
    expect(await importContent({ messages: [createUserMessage('Go'), ...rest] })).toEqual({
      runs: [],
      skips: [expect.stringContaining(reason)],
    });
  });

  it('keeps examples as history, files as files, and data that looks like blocks as data', async () => {
    const rows = [{ type: 'file', name: 'a.txt' }];
    const image = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };
    const { runs } = await importContent([
      createUserMessage([image]),
      { ...createReply('Hi'), weight: 0 },
      createCall('ls', {}),
      createToolMessage('call_0', rows),
    ]);
    const [first, example, listing] = runs[0].conversations[0];
    expect(first.content).toEqual([{ type: 'file', mediaType: 'image/png', data: 'AAAA' }]);
    expect(example.by).toBeUndefined();
    expect(listing.calls[0].response).toBe(JSON.stringify(rows));
  });

  it('joins a log of requests and responses into runs', async () => {
    const createExchange = (messages, index) => ({
      request: { model: 'm', messages: messages.slice(0, index) },
      response: { choices: [{ message: messages[index] }] },
    });
    const [a, b] = [createChatMessages(), createChatMessages('And 7?')];
    expect(
      await readTranscripts(
        toJsonl([createExchange(a, 2), createExchange(b, 2), createExchange(b, 4), createExchange(a, 4)]),
      ),
    ).toEqual([EXPECTED_TRANSCRIPT, ['user: And 7?', ...EXPECTED_TRANSCRIPT.slice(1)]]);
  });

  it.each([
    [
      'a bad message in indented JSON',
      indented.replace('"role": "user"', '"rol": "user"'),
      /log\.jsonl:7: .*no "role"/,
    ],
    ['a truncated first line', `${JSON.stringify(log).slice(0, 30)}\n${toJsonl([log])}`, /log\.jsonl:1: invalid JSON/],
    ['UTF-16', Buffer.from(`\ufeff${indented}`, 'utf16le'), /log\.jsonl:1: .*not UTF-8/],
    ['truncated gzip', gzipSync(toJsonl([log])).subarray(0, 60), /log\.jsonl: the gzip data is corrupt/],
    ['CSV', 'role,content\n', /log\.jsonl:1: the file is neither JSON/],
  ])('reports the location of %s', async (_name, content, message) => {
    await expect(importContent(content, 'log.jsonl')).rejects.toThrow(message);
  });

  it('gives the same runs for any JSON indentation', async () => {
    const texts = fc.array(fc.string({ unit: fc.constantFrom(...'{}[],:"\\\n a\u2028é') }), {
      minLength: 1,
      maxLength: 4,
    });
    const property = fc.asyncProperty(texts, fc.constantFrom(0, 1, '\t'), async (questions, indent) => {
      const file = questions
        .map((text) => JSON.stringify({ messages: createChatMessages(text) }, null, indent))
        .join('\n');
      expect((await importContent(file)).runs.map((run) => run.conversations[0][0].content)).toEqual(questions);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });
});
