import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parsePythonRepr } from '../../src/capture/python-repr.ts';
import { createChatMessages, EXPECTED_TRANSCRIPT, formatTranscript, importContent } from '../fixtures/import/runs.ts';

const json = JSON.stringify;
const [, question, toolCall, toolResult, answer] = createChatMessages();

async function importLines(content) {
  const { runs, skips } = await importContent(content);
  return skips.length > 0
    ? { skips, runCount: runs.length }
    : runs.flatMap((run) => run.conversations.flatMap(formatTranscript));
}
const importCall = (input, output) => importLines([{ id: 'o', traceId: 't', type: 'GENERATION', input, output }]);
const expectSkip = (reason) => ({ skips: [expect.stringContaining(reason)], runCount: 0 });

describe('a logged output', () => {
  it.each([
    { label: 'refund', confidence: 0.9 },
    { question: 'Which?', choices: ['a', 'b'] },
    { choices: [{ text: 'a', isCorrect: true }] },
    { output: ['a', 'b'] },
    { output: { message: 'ok' } },
    { candidates: [{ name: 'Ada' }] },
    { reasoning: 'late', content: 'Sorry', error: 'none' },
    [{ id: 1 }, { id: 2 }],
  ])('is the reply if it is the structured output %j', async (output) => {
    expect(await importCall([question], json(output))).toEqual([EXPECTED_TRANSCRIPT[0], `model: ${json(output)}`]);
  });

  it.each(['Point(x=1)', "{'answer': 1}", 'None', '[1] See the policy.'])(
    'is the reply if it is %j',
    async (output) => {
      expect(await importCall([question], output)).toEqual([EXPECTED_TRANSCRIPT[0], `model: ${output}`]);
    },
  );

  it('is the reply if the response schema declares its fields', async () => {
    const output = { role: 'admin', stop_reason: 'fraud' };
    const response_format = { type: 'json_schema', schema: { properties: { role: {}, stop_reason: {} } } };
    expect(await importCall({ messages: [question], response_format }, output)).toEqual([
      EXPECTED_TRANSCRIPT[0],
      `model: ${json(output)}`,
    ]);
  });

  it.each([
    [{ result: { toolCalls: [{ tool: 'get_order' }] } }, '"toolCalls"'],
    [{ completion: 'Hi', usage: { output_tokens: 1 } }, '"output_tokens"'],
    [{ data: { reply: answer } }, '"role"'],
    [[{ object: 'chat.completion.chunk', choices: [{ delta: { content: 'Hi' } }] }], '"object"'],
    [{ choices: [{ message: answer, finish_reason: 'tool_calls' }] }, 'no tool call'],
    [{ messages: [question, toolCall, toolResult, answer] }, 'several model calls'],
    [[answer, question, answer], 'several model calls'],
    [{ role: 'assistant', text: 'Hi' }, '"text"'],
    ["ChatResponse(text='Hi', raw=None)", 'Python repr'],
    ['<openai.Stream object at 0x7f00>', 'content capture'],
    ['[output omitted]', 'content capture'],
  ])('is skipped if it is %j', async (output, reason) => {
    expect(await importCall([question], output)).toEqual(expectSkip(reason));
  });

  it('is parsed if it is the repr of a response', async () => {
    const input = "[HumanMessage(content='Where is 7?', additional_kwargs={})]";
    const output =
      "ChatCompletion(id='c', choices=[Choice(finish_reason='stop', message=ChatCompletionMessage(content='It has shipped.', role='assistant', tool_calls=None))])";
    expect(await importCall(input, output)).toEqual([EXPECTED_TRANSCRIPT[0], EXPECTED_TRANSCRIPT[2]]);
  });
});

describe('a logged input', () => {
  it.each([[[{ role: 'user', content: '{"order":7}' }]], [{ model: 'small', input: '{"order":7}' }]])(
    'keeps the JSON user message of %j',
    async (input) => {
      expect(await importCall(input, answer)).toEqual(['user: {"order":7}', EXPECTED_TRANSCRIPT[2]]);
    },
  );

  it.each([
    [{ messages: '3 messages' }, 'not a list'],
    ['[object Object],[object Object]', 'content capture'],
    [[{ role: 'user', content: 'redacted-by-litellm' }], 'content capture'],
    [{ kwargs: { query: 'Hi' } }, '"kwargs"'],
    ["[HumanMessage(content='Where is", 'not whole'],
    [[{ role: 'user', content: [{ type: 'image_url', image_url: { url: '@@@langfuseMedia:id=1@@@' } }] }], 'file'],
  ])('is skipped if it is %j', async (input, reason) => {
    expect(await importCall(input, answer)).toEqual(expectSkip(reason));
  });
});

describe('a chat log', () => {
  const remark = { role: 'assistant', content: 'Checking.' };
  const secondCall = { role: 'assistant', tool_calls: [{ id: 'b', function: { name: 'get_user', arguments: '{}' } }] };

  it('merges an output that is split into messages', async () => {
    const secondResult = { role: 'tool', tool_call_id: 'b', content: 'Ada' };
    expect(await importLines([question, remark, toolCall, secondCall, secondResult, toolResult, answer])).toEqual([
      EXPECTED_TRANSCRIPT[0],
      'model: Checking. get_order({"id":7}) -> shipped get_user({}) -> Ada',
      EXPECTED_TRANSCRIPT[2],
    ]);
  });

  it.each([[{ name: 'planner' }], [{ id: 'other' }], [{ weight: 0 }]])(
    'does not merge a message with %j',
    async (fields) => {
      expect(await importLines([question, { ...remark, ...fields }, toolCall, toolResult])).toHaveLength(3);
    },
  );

  it('splits a message that has text after a tool result', async () => {
    const content = [
      { type: 'tool_use', id: 'a', name: 'get_order', input: { id: 7 } },
      { type: 'tool_result', tool_use_id: 'a', content: 'shipped' },
      { type: 'text', text: answer.content },
    ];
    expect(await importLines([question, { role: 'assistant', content }])).toEqual(EXPECTED_TRANSCRIPT);
  });

  it.each([
    [[toolCall, answer], '"get_order"'],
    [[{ ...answer, functionCalls: [{ name: 'get_order' }] }], '"functionCalls"'],
    [[toolCall, { role: 'tool', result: 'shipped' }, answer], '"result"'],
    [[toolCall, toolResult, { ...toolResult, content: 'lost' }, answer], 'different responses'],
    [[{ role: 'user', content: [{ type: 'tool_use', name: 'get_order' }] }, answer], 'holds a tool call'],
    [[{ role: 'assistant', content: { reasoning: 'late', verdict: 'refund' } }], '"verdict"'],
  ])('is skipped if it continues with %j', async (messages, reason) => {
    expect(await importLines([question, ...messages])).toEqual(expectSkip(reason));
  });
});

describe("the Vercel AI SDK's UI messages", () => {
  const stepStart = { type: 'step-start' };
  const text = { type: 'text', text: answer.content };
  const createInvocation = (id, step) => ({
    state: 'result',
    step,
    toolCallId: `c${id}`,
    toolName: 'get_order',
    args: { id },
    result: 'shipped',
  });
  const part = {
    type: 'tool-get_order',
    toolCallId: 'c',
    state: 'output-available',
    input: { id: 7 },
    output: 'shipped',
  };
  const importMessage = (fields) => importLines([question, { role: 'assistant', ...fields }]);

  it.each([
    { content: answer.content, toolInvocations: [createInvocation(7)] },
    { parts: [{ type: 'tool-invocation', toolInvocation: createInvocation(7, 0) }, text] },
    { parts: [part, text] },
    { parts: [{ type: 'data-status', data: 1 }, stepStart, part, stepStart, { type: 'source-url' }, text, stepStart] },
    { parts: [stepStart, part, stepStart, { ...part, type: 'tool-search', providerExecuted: true }, text] },
  ])('reads %j', async (fields) => {
    expect(await importMessage(fields)).toEqual(EXPECTED_TRANSCRIPT);
  });

  it('groups toolInvocations by step', async () => {
    const toolInvocations = [createInvocation(5, 0), createInvocation(6, 0), createInvocation(7, 1)];
    expect(await importMessage({ content: '', toolInvocations })).toEqual([
      EXPECTED_TRANSCRIPT[0],
      'model: get_order({"id":5}) -> shipped get_order({"id":6}) -> shipped',
      EXPECTED_TRANSCRIPT[1],
    ]);
  });

  it('keeps text in the step of its tool call, and a denial as the result', async () => {
    const denied = { ...part, state: 'output-denied', approval: { reason: 'Not now' } };
    expect((await importMessage({ parts: [stepStart, denied, text] })).slice(1)).toEqual([
      'model: It has shipped. get_order({"id":7}) -> Not now',
    ]);
  });

  it.each([
    [[{ ...part, state: 'input-streaming' }], '"input-streaming"'],
    [[stepStart, { ...part, state: 'input-available' }, stepStart, text], '"get_order"'],
  ])('skips %j', async (parts, reason) => {
    expect(await importMessage({ parts })).toEqual(expectSkip(reason));
  });
});

describe('parsePythonRepr', () => {
  function formatRepr(value) {
    if (typeof value === 'string') return `'${value.replace(/[\\']/g, '\\$&').replaceAll('\n', '\\n')}'`;
    if (Array.isArray(value)) return `[${value.map(formatRepr).join(', ')}]`;
    if (value === null || typeof value === 'boolean') return { null: 'None', true: 'True', false: 'False' }[value];
    if (typeof value === 'number') return String(value);
    return `{${Object.entries(value).map((entry) => entry.map(formatRepr).join(': '))}}`;
  }

  it('round-trips JSON values', () => {
    const property = fc.property(fc.jsonValue(), (value) => {
      expect(
        json(parsePythonRepr(formatRepr(value)), (_key, item) => (typeof item === 'bigint' ? Number(item) : item)),
      ).toBe(json(value));
    });
    fc.assert(property, { seed: 11, numRuns: 200 });
  });

  it('reads escapes, enum members and long integers', () => {
    expect(parsePythonRepr("role=<Role.USER: 'user'> text='\\xe9\\U0001f600' id=12345678901234567890")).toEqual({
      role: 'user',
      text: 'é😀',
      id: 12345678901234567890n,
    });
  });

  it.each(["Call(name='a", '[1, 2', 'Call(a=1) rest', '['.repeat(1000)])(
    'returns undefined for malformed input %#',
    (text) => {
      expect(parsePythonRepr(text)).toBeUndefined();
    },
  );
});
