import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { UserError } from '../../src/util/errors.ts';
import {
  createChatMessages,
  EXPECTED_TRANSCRIPT,
  formatTranscript,
  importContent,
  importPaths,
  PROMPT,
  toJsonl,
  tool,
} from '../fixtures/import/runs.ts';
import { createTempDirectory } from '../support/repository.ts';

const messages = createChatMessages();
/** Newest first, as most tools list them. */
const calls = [4, 2].map((index) => ({
  id: `call-${index}`,
  time: `2026-10-05T08:00:0${index}Z`,
  request: { model: 'small', messages: messages.slice(0, index), tools: [tool] },
  response: { choices: [{ message: messages[index] }] },
}));

const liteLlmRows = calls.map(({ time, request, response }) => ({
  call_type: 'acompletion',
  spend: 0,
  startTime: time,
  messages: {},
  proxy_server_request: request,
  response,
}));
const bedrockRows = calls.map(({ time, request, response }) => ({
  schemaType: 'ModelInvocationLog',
  timestamp: time,
  modelId: 'small',
  input: { inputBodyJson: request },
  output: { outputBodyJson: response },
}));
const weaveRows = calls.map(({ id, time, request, response }) => ({
  id,
  trace_id: 't',
  op_name: 'weave:///team/desk/op/openai.chat.completions.create:v1',
  started_at: time,
  inputs: { self: {}, ...request },
  output: response,
}));
const langfuseRows = calls.map(({ id, time, request, response }) => ({
  id,
  traceId: 't',
  type: 'GENERATION',
  startTime: time,
  input: request,
  output: response,
}));
const createHar = (encodeContent, headers = []) => ({
  log: {
    version: '1.2',
    entries: calls.map(({ time, request, response }) => ({
      startedDateTime: time,
      request: {
        method: 'POST',
        url: 'http://127.0.0.1/v1/chat/completions',
        postData: { text: JSON.stringify(request) },
      },
      response: { status: 200, headers, content: encodeContent(JSON.stringify(response)) },
    })),
  },
});
const plainHar = createHar((text) => ({ text }));

function formatCsv(rows, { delimiter = ',', encodeString = (text) => text } = {}) {
  const formatCell = (value) =>
    `"${(typeof value === 'string' ? encodeString(value) : JSON.stringify(value, null, 1)).replaceAll('"', '""')}"`;
  const lines = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(formatCell))];
  return lines.map((cells) => `${cells.join(delimiter)}\n`).join('');
}

async function expectRun(content, name, skips = []) {
  const result = await importContent(content, name);
  expect(result.skips).toEqual(skips.map((reason) => expect.stringContaining(reason)));
  expect(result.runs.map((run) => run.conversations.map(formatTranscript))).toEqual([[EXPECTED_TRANSCRIPT]]);
  expect(result.runs[0].conversations[0][1].by.setup).toMatchObject({
    system: PROMPT,
    model: 'small',
    tools: [{ name: 'get_order' }],
  });
}

it.each([
  ['LiteLLM spend logs', { data: liteLlmRows }],
  ['LiteLLM spend logs with equal times', liteLlmRows.map((row) => ({ ...row, startTime: calls[0].time }))],
  ['Bedrock logs', toJsonl(bedrockRows)],
  ['Bedrock logs from CloudWatch', { events: bedrockRows.map((row) => ({ message: JSON.stringify(row) })) }],
  ['Weave calls', toJsonl(weaveRows)],
  [
    'a call log with a type and a session id',
    toJsonl(calls.map((call) => ({ ...call, type: 'chat', sessionId: 's', timestamp: call.time }))),
  ],
  ['HAR', plainHar],
  [
    "Polly's compressed HAR",
    createHar(
      (text) => ({ encoding: 'base64', text: JSON.stringify([gzipSync(text).toString('base64')]) }),
      [{ name: 'Content-Encoding', value: 'gzip' }],
    ),
  ],
])('reads %s', (_name, content) => expectRun(content, 'log.json'));

describe('a row that cannot be read', () => {
  it.each([
    [liteLlmRows, { ...liteLlmRows[0], proxy_server_request: {} }, 'store_prompts_in_spend_logs'],
    [
      liteLlmRows,
      { ...liteLlmRows[0], response: 'a... (litellm_truncated skipped 9 chars) ...b' },
      'MAX_STRING_LENGTH',
    ],
    [liteLlmRows, { ...liteLlmRows[0], call_type: 'aembedding' }, '"aembedding" is not a chat'],
    [liteLlmRows, { ...liteLlmRows[0], status: 'failure' }, 'failed'],
    [bedrockRows, { ...bedrockRows[0], input: { inputBodyS3Path: 's3://logs/a' } }, 'in S3'],
    [bedrockRows, { ...bedrockRows[0], errorCode: 'ThrottlingException' }, 'failed'],
    [
      weaveRows,
      {
        ...weaveRows[0],
        id: 'x',
        inputs: { messages: [{ role: 'user', content: 'weave:///team/desk/object/Prompt:v1' }] },
      },
      'Weave object',
    ],
    [
      langfuseRows,
      { id: 't', timestamp: calls[0].time, bookmarked: false, input: messages.slice(0, 2), output: 'Shipped.' },
      'lacks its observations',
    ],
    [langfuseRows, { note: 'exported' }, 'has no "messages"'],
  ])('is skipped with its cause %#', (rows, row, reason) => expectRun(toJsonl([row, ...rows]), 'log.jsonl', [reason]));

  it('is skipped if it is truncated', () =>
    expectRun(`${toJsonl(langfuseRows)}{"id":"a`, 'log.jsonl', ['invalid JSON']));
});

describe('CSV', () => {
  const csv = formatCsv(langfuseRows);

  it.each([
    ['as exported', csv],
    ['with a BOM and CRLF', `\ufeff${csv.replaceAll('\n', '\r\n')}`],
    ['with semicolons', formatCsv(langfuseRows, { delimiter: ';' })],
    ['with tabs', formatCsv(langfuseRows, { delimiter: '\t' })],
    ['with title rows and empty rows', `Observations,,\n\n${csv},,,,,\n\n`],
    ['with a retyped header', csv.replace(/.*/, 'ID,Trace ID, Type ,Start Time,Input,Output')],
    ['with strings as JSON', formatCsv(langfuseRows, { encodeString: JSON.stringify })],
    ["of LiteLLM's table", formatCsv(liteLlmRows)],
  ])('is read %s', (_name, content) => expectRun(content, 'export.csv'));

  it('is detected without an extension', () => expectRun(csv, 'export'));

  it.each([
    ['a,b\n', 'number of cells'],
    ['a,t,GENERATION,10/5/2026 8:00,,\n', '"startTime" is not a time'],
    [`a,t,GENERATION,${calls[0].time},,${'x'.repeat(32_767)}\n`, 'spreadsheet truncated'],
    ['a,t,GENERATION,"2026', 'invalid CSV'],
  ])('skips an invalid row %#', (row, reason) => expectRun(csv + row, 'export.csv', [reason]));

  it('skips unrelated tables in a directory', async () => {
    const directory = createTempDirectory();
    const files = { 'a.csv': Buffer.from('name\nZoë', 'latin1'), 'b.csv': 'input,score\nHi,1\n', 'c.csv': csv };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
    const { runs, skips } = await importPaths(directory);
    expect([runs.length, ...skips]).toEqual([1, 'this is not UTF-8 text', expect.stringContaining('known format')]);
  });

  it('rejects a table of other data', async () => {
    await expect(importContent('name,age\nAda,36\n', 'export.csv')).rejects.toThrow(/export\.csv:1: the CSV header/);
  });
});

describe('batches', () => {
  const requests = calls.map(({ id, request }) => ({ custom_id: id, url: '/v1/chat/completions', body: request }));
  const results = calls.map(({ id, response }) => ({
    custom_id: id,
    response: { status_code: 200, body: response },
    error: null,
  }));
  const importFiles = (...files) => {
    const directory = createTempDirectory();
    for (const [index, rows] of files.entries()) writeFileSync(join(directory, `${index}.jsonl`), toJsonl(rows));
    return importPaths(directory);
  };

  it('joins results to requests by custom_id, in any order', async () => {
    const { runs } = await importFiles(results.toReversed(), requests);
    expect(runs.map((run) => formatTranscript(run.conversations[0]).at(-1))).toEqual([
      'model: get_order({"id":7}) -> undefined',
      'model: It has shipped.',
    ]);
  });

  it("reads Anthropic's batches", async () => {
    const request = { custom_id: 'a', params: { model: 'small', system: PROMPT, messages: [messages[1]] } };
    const result = { custom_id: 'a', result: { type: 'succeeded', message: { role: 'assistant', content: 'Soon.' } } };
    const { runs } = await importFiles([request], [result]);
    expect(runs[0].conversations[0][1]).toMatchObject({
      text: 'Soon.',
      by: { setup: { system: PROMPT, dialect: 'anthropic' } },
    });
  });

  it.each([
    [[[results[0]]], 'lacks its request'],
    [[[requests[0]]], 'lacks its result'],
    [[[requests[0]], [{ ...results[0], response: null, error: { code: 'batch_expired' } }]], 'failed'],
    [[[requests[0]], [results[0]], [{ ...requests[1], custom_id: requests[0].custom_id }]], 'each batch separately'],
  ])('names what is missing %#', async (files, reason) => {
    expect(await importFiles(...files)).toEqual({ runs: [], skips: [expect.stringContaining(reason)] });
  });
});

it('never crashes, for any value of any field', async () => {
  const listPaths = (value) =>
    typeof value === 'object' && value
      ? Object.entries(value).flatMap(([key, member]) => [[key], ...listPaths(member).map((path) => [key, ...path])])
      : [];
  const exports = [liteLlmRows, bedrockRows, weaveRows, plainHar];
  const positions = exports.flatMap((content) => listPaths(content).map((path) => [content, path]));
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...positions), fc.jsonValue({ maxDepth: 2 }), async ([content, path], value) => {
      const copy = structuredClone(content);
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = value;
      await importContent(copy).catch((error) => expect(error).toBeInstanceOf(UserError));
    }),
    { seed: 15, numRuns: 300 },
  );
});
