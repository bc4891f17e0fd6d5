import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { startProxy } from '../../src/capture/recorder/proxy.ts';
import { resolveUpstreamPath, resolveUpstreams } from '../../src/capture/recorder/upstreams.ts';
import { createProviderEnv, startLoopbackServer, startRefundModel } from '../clients/model.ts';
import { createRepository, startProgram } from '../support/repository.ts';

/** Helpers for every agent script. `sendChat` makes one model call, and `runRefund` a whole run. */
const PRELUDE = `
const { OPENAI_BASE_URL: base, OPENAI_API_KEY: key } = process.env;
const post = (url, body) => fetch(url, { method: 'POST', headers: { authorization: key }, body: JSON.stringify(body) });
const createMessages = (content) => [{ role: 'system', content: 'Refund.' }, { role: 'user', content }];
const sendChat = (messages, more) => post(base + '/chat/completions?key=' + key, { model: 'm', messages, ...more });
async function runRefund(question) {
  for (const messages = createMessages(question); ; ) {
    const { message } = (await (await sendChat(messages)).json()).choices[0];
    if (!message.tool_calls) return message.content;
    messages.push(message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'ada.lovelace@mail.org' });
  }
}
`;

function createAgent(script, env, flags = []) {
  const agents = { shop: { provider: 'openai-compatible', prompt: 'file://prompt.md' } };
  const repository = createRepository({
    'replaygate.yml': stringify({ agents }),
    'prompt.md': 'Refund.',
    'agent.mjs': PRELUDE + script,
  });
  const command = [process.execPath, join(repository.dir, 'agent.mjs'), '--password', 'argument-only'];
  const listTraces = async () => JSON.parse((await repository.cli(['suite', 'list', '--json'])).stdout).traces;
  return {
    repository,
    listTraces,
    ...startProgram('cli.js', ['record', ...flags, '--', ...command], { cwd: repository.dir, env }),
  };
}

const COMPLETION_BODY = JSON.stringify({
  choices: [{ message: { role: 'assistant', content: 'Hi' }, finish_reason: 'stop' }],
});
const formatEvent = (delta, finish_reason) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

test('interleaved conversations become separate traces, redacted, with no header, query or argument', async () => {
  const model = await startRefundModel();
  const script = `console.log(await Promise.all(['A1', 'A2', 'A3'].map((id) => runRefund('Refund order ' + id))).then(String));`;
  const { repository, done, listTraces } = createAgent(script, model.env, ['--tag', 'smoke']);
  const { code, stdout, stderr } = await done;
  expect(stderr).toContain('Recorded 3 traces with 9 decisions into baseline-traces.');
  expect([code, stdout]).toEqual([0, 'Order A1 is refunded.,Order A2 is refunded.,Order A3 is refunded.\n']);
  expect(model.requests[0].headers).toMatchObject({
    authorization: 'header-only-key',
    host: new URL(model.origin).host,
  });
  const trace = { decisions: 3, tools: ['get_order', 'refund'], tags: ['smoke'], captured: { from: 'node agent.mjs' } };
  expect(await listTraces()).toMatchObject([trace, trace, trace]);
  const files = readdirSync(join(repository.dir, 'baseline-traces'), { recursive: true }).filter((path) =>
    /json$/.test(path),
  );
  const written = files.map((path) => repository.read(`baseline-traces/${path}`)).join('');
  expect(written + stderr).not.toMatch(/header-only|argument-only|lovelace/);
});

test("each provider's API is recorded through its own variable, streamed", async () => {
  const model = await startRefundModel();
  const script = `
    const { ANTHROPIC_BASE_URL, GOOGLE_GEMINI_BASE_URL } = process.env;
    const messages = (id) => [{ role: 'user', content: 'Refund order ' + id }];
    const read = async (url, body) => (await post(url, body)).text();
    await (await sendChat(createMessages('Refund order A1'), { stream: true })).text();
    await read(ANTHROPIC_BASE_URL + '/v1/messages', { model: 'm', stream: true, system: 'Refund.', messages: messages('A2') });
    await read(GOOGLE_GEMINI_BASE_URL + '/v1beta/models/m:streamGenerateContent?alt=sse', {
      systemInstruction: { parts: [{ text: 'Refund.' }] },
      contents: [{ role: 'user', parts: [{ text: 'Refund order A3' }] }],
    });
    const setup = { model: 'm', stream: true, instructions: 'Refund.' };
    await read(base + '/responses', { ...setup, input: messages('A4') });
    const input = [{ type: 'function_call_output', call_id: 'call_r4', output: 'ok' }];
    await read(base + '/responses', { ...setup, previous_response_id: 'r4', input });`;
  const { done, listTraces } = createAgent(script, model.env);
  expect((await done).stderr).toContain('Recorded 4 traces with 5 decisions');
  expect((await listTraces()).map(({ tools }) => tools[0])).toEqual(Array(4).fill('get_order'));
});

test('a stream is forwarded unbuffered, and recorded if the agent disconnects at its last event', async () => {
  let stream = null;
  const origin = await startLoopbackServer((request, response) => {
    if (request.method === 'POST') stream = response.writeHead(200, { 'content-type': 'text/event-stream' });
    // The rest is sent only once the agent has reported the first token, and the response is never ended.
    else response.end();
    stream.write(
      request.method === 'POST'
        ? formatEvent({ content: 'H' })
        : `${formatEvent({ content: 'i' }, 'stop')}data: [DONE]\n\n`,
    );
  });
  const script = `
    const reader = (await sendChat(createMessages('Hello'), { stream: true })).body.getReader();
    await reader.read();
    await fetch(base + '/got-it');
    await reader.read();
    await reader.cancel();`;
  const { done } = createAgent(script, createProviderEnv(origin));
  expect(await done).toMatchObject({ code: 0, stderr: expect.stringContaining('Recorded 1 trace with 1 decision') });
});

test('errors, redirects and other endpoints reach the agent as they are, and are not decisions', async () => {
  const replies = [
    (response) => response.writeHead(429, { 'retry-after': '7' }).end('slow down'),
    (response) => response.writeHead(200).write(formatEvent({ content: 'H' }), () => response.destroy()),
    (response) => response.destroy(),
    (response) => response.writeHead(307, { location: '/v1/moved' }).end(),
    async (response, request) => response.end(`${request.url} ${await text(request)}`),
    (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(COMPLETION_BODY)),
  ];
  const origin = await startLoopbackServer((request, response) => replies.shift()(response, request));
  const script = `
    const limited = await sendChat(createMessages('Hello'));
    console.log(limited.status, limited.headers.get('retry-after'), await limited.text());
    console.log(await sendChat(createMessages('Hello')).then((cut) => cut.text()).catch(() => 'cut off'));
    console.log((await sendChat(createMessages('Hello'))).status);
    console.log((await fetch(base + '/models', { redirect: 'manual' })).status);
    console.log(await (await post(base + '/embeddings?a=1', { input: 'x' })).text());
    console.log(await (await sendChat(createMessages('Hello'))).text());`;
  const { code, stdout, stderr } = await createAgent(script, createProviderEnv(origin)).done;
  expect(stdout).toBe(`429 7 slow down\ncut off\n502\n307\n/v1/embeddings?a=1 {"input":"x"}\n${COMPLETION_BODY}\n`);
  expect(stderr).toMatch(/^Recorded 1 trace with 1 decision.*HTTP 429.*stream ended.*could not be reached/s);
  expect(code).toBe(0);
});

test.each(['SIGINT', 'SIGTERM'])('%s keeps the completed runs while a call is in flight', async (signal) => {
  let callCount = 0;
  const callEvents = new EventTarget();
  const origin = await startLoopbackServer((_, response) =>
    callCount++ ? callEvents.dispatchEvent(new Event('call')) : response.end(COMPLETION_BODY),
  );
  const { child, done, listTraces } = createAgent(
    `await runRefund('One'); await runRefund('Two');`,
    createProviderEnv(origin),
  );
  await once(callEvents, 'call');
  child.kill(signal);
  expect((await done).code).toBe(0);
  expect(await listTraces()).toMatchObject([{ opening: 'One' }]);
});

test('a second signal ends an agent that ignores the first', async () => {
  const script = `process.on('SIGINT', () => console.log('no')); await runRefund('One'); console.log('ready'); setInterval(Date, 99);`;
  const { child, done, listTraces } = createAgent(
    script,
    createProviderEnv(await startLoopbackServer((_, response) => response.end(COMPLETION_BODY))),
  );
  child.stdout.on('data', () => child.kill('SIGINT'));
  expect((await done).stdout).toBe('ready\nno\n');
  expect(await listTraces()).toHaveLength(1);
});

test('a crash keeps the finished runs, and is reported', async () => {
  const model = await startRefundModel();
  const { done, listTraces } = createAgent(
    `await runRefund('Refund order A1'); process.kill(process.pid, 'SIGKILL');`,
    model.env,
  );
  expect(await done).toMatchObject({ code: 2, stderr: expect.stringContaining('the command was ended by SIGKILL') });
  expect(await listTraces()).toMatchObject([{ decisions: 3 }]);
});

test('a command that makes no model call, or does not exist, is an error', async () => {
  const { env } = await startRefundModel();
  const { repository, done } = createAgent('', env);
  expect(await done).toMatchObject({ code: 2, stderr: expect.stringMatching(/no model call.*OPENAI_BASE_URL/) });
  const missing = await repository.cli(['record', '--', 'no-such-program'], { env });
  expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining('could not be started (ENOENT)') });
  expect(existsSync(join(repository.dir, 'baseline-traces'))).toBe(false);
});

test('the proxy rejects a request with an Origin header, another Host or an absolute URL', async () => {
  const model = await startRefundModel();
  const script = `
    const { request } = await import('node:http');
    const status = (options) => new Promise((resolve) => request(base, options, (response) => resolve(response.resume().statusCode)).end());
    console.log(await status({ headers: { origin: 'null' } }), await status({ headers: { host: 'localhost' } }));
    console.log(await status({ path: '${model.origin}/v1/models' }));`;
  expect((await createAgent(script, model.env).done).stdout).toBe('403 403\n403\n');
});

test('an upstream is the value of its variable, or else the default URL of the provider', () => {
  const resolveUrls = (env) =>
    Object.fromEntries(resolveUpstreams(env, []).map(({ variable, url }) => [variable, url.href]));
  expect(
    resolveUrls({ OPENAI_API_BASE: 'http://127.0.0.1:1/v1', AZURE_OPENAI_ENDPOINT: 'http://127.0.0.1:2' }),
  ).toEqual({
    OPENAI_API_BASE: 'http://127.0.0.1:1/v1',
    ANTHROPIC_BASE_URL: 'https://api.anthropic.com/',
    GOOGLE_GEMINI_BASE_URL: 'https://generativelanguage.googleapis.com/',
    AZURE_OPENAI_ENDPOINT: 'http://127.0.0.1:2/',
  });
  expect(() => resolveUrls({ OPENAI_BASE_URL: 'localhost:80' })).toThrow(
    'OPENAI_BASE_URL: the value is not an http or https URL',
  );
  expect(resolveUpstreamPath(resolveUpstreams({}, [])[1], '/messages')).toBe('/v1/messages');
});

test('no request is forwarded if the config or a .env file sets a base URL that the environment lacks', async () => {
  const listConflictSources = (agents, dir) =>
    resolveUpstreams({}, agents, dir).map(({ refusalReason }) => refusalReason?.match(/but (.*) sets/)[1]);
  const { dir } = createRepository({ '.env': '\ufeffANTHROPIC_BASE_URL=http://127.0.0.1:1\r\n' });
  const local = { provider: 'openai-compatible', baseUrl: 'http://127.0.0.1:1/v1' };
  expect(listConflictSources([local], dir)).toEqual(['the config', '.env', undefined]);

  const model = await startRefundModel();
  const reportedCalls = [];
  const upstream = { variable: 'OPENAI_BASE_URL', url: new URL(model.origin), refusalReason: 'ambiguous URL' };
  const proxy = await startProxy(upstream, (call) => reportedCalls.push(call));
  const { status } = await fetch(`${proxy.url}/chat/completions`, { method: 'POST', body: '{}' });
  await proxy.close();
  expect([status, reportedCalls, model.requests]).toEqual([400, [{ skipped: 'ambiguous URL' }], []]);
});
