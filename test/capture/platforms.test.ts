import { describe, expect, it } from 'vitest';
import { pullRuns } from '../../src/capture/platforms/pull-runs.ts';
import { parsePastTime } from '../../src/util/option-parsers.ts';
import { createChatMessages, EXPECTED_TRANSCRIPT, formatTranscript, PROMPT, tool } from '../fixtures/import/runs.ts';
import { startLangfuse, startLangSmith, startPhoenix } from '../support/platforms/index.ts';

const DAY_MS = 86_400_000;
const tools = [{ ...tool, function: { ...tool.function, description: 'Returns an order. '.repeat(20) } }];
const createRuns = (count, fields = {}) =>
  Array.from({ length: count }, (_, index) => ({
    messages: createChatMessages(`Where is ${index}?`),
    tools,
    ...fields,
  }));

function pullOutcomes(name, { env }, query = {}) {
  const window = { startTime: new Date(Date.now() - 7 * DAY_MS).toISOString(), endTime: new Date().toISOString() };
  return Array.fromAsync(pullRuns(name, { ...window, maxTraceCount: 1000, ...query }, env));
}

describe.each([
  ['langfuse', startLangfuse, '[{"type":"string","column":"environment","operator":"=","value":"production"}]'],
  ['langsmith', startLangSmith, 'tags:production'],
  ['phoenix', startPhoenix, 'metadata.environment:production'],
])('%s', (name, startServer, filter) => {
  it('reads whole traces across pages', async () => {
    await using server = await startServer(createRuns(130), 47);
    const outcomes = await pullOutcomes(name, server);
    expect(outcomes.map(({ run }) => run.conversations.flat().length)).toEqual(Array(130).fill(3));
    const [messages] = outcomes.find(({ place }) => place === `${name}:trace-7`).run.conversations;
    expect(formatTranscript(messages)).toEqual(EXPECTED_TRANSCRIPT);
    expect(messages[1].by.setup).toMatchObject({
      system: PROMPT,
      model: 'm',
      params: { temperature: 0.5 },
      tools: [tools[0].function],
    });
  });

  it('applies the time bound and the filter', async () => {
    const runs = [
      ...createRuns(2, { environment: 'staging' }),
      ...createRuns(3, { ageMs: 3 * DAY_MS }),
      ...createRuns(4, { ageMs: 9 * DAY_MS }),
    ];
    await using server = await startServer(runs);
    expect(await pullOutcomes(name, server)).toHaveLength(5);
    const outcomes = await pullOutcomes(name, server, { filter });
    expect(outcomes.map(({ run }) => formatTranscript(run.conversations[0]).length)).toEqual([3, 3, 3]);
  });

  it('stops after the newest maxTraceCount traces', async () => {
    await using server = await startServer(createRuns(200), 4);
    const outcomes = await pullOutcomes(name, server, { maxTraceCount: 3 });
    expect(outcomes.map(({ run }) => [run.metadata.trace_id, run.conversations[0].length])).toEqual(
      [0, 1, 2].map((index) => [`trace-${index}`, 3]),
    );
    expect(server.requests.length).toBeLessThan(7);
  });

  it('names the variables of a refused key without showing it', async () => {
    await using server = await startServer(createRuns(1));
    const env = Object.fromEntries(
      Object.entries(server.env).map(([key, value]) => [key, value.replace('secret', 'wrong')]),
    );
    const error = await pullOutcomes(name, { env }).catch((reason) => reason);
    expect(error.message).toMatch(/access was refused .*_KEY/);
    expect(error.message).not.toContain('wrong');
    expect(server.requests).toHaveLength(1);
  });
});

describe('the API client', () => {
  it('waits for Retry-After, retries an outage, and continues after an empty page', async () => {
    await using server = await startLangfuse(createRuns(3));
    server.faults.push(
      { status: 429, headers: { 'retry-after': '0.3' } },
      { status: 503, headers: { 'retry-after': '0' } },
      { body: { data: [], meta: { cursor: btoa('0') } } },
    );
    expect(await pullOutcomes('langfuse', server)).toHaveLength(3);
    expect(server.requests[1].timeMs - server.requests[0].timeMs).toBeGreaterThan(290);
  });

  it('halves the page size after a response that is too large', async () => {
    await using server = await startLangfuse(createRuns(3));
    server.faults.push(null, { body: 'x'.repeat(33 * 2 ** 20) });
    expect(await pullOutcomes('langfuse', server)).toHaveLength(3);
    expect(server.requests.map(({ url }) => url.searchParams.get('limit'))).toEqual(['500', '500', '250']);
  });

  const repeatedPage = { body: { data: [], meta: { cursor: 'a' } } };
  it.each([
    ['a long rate limit', [{ status: 429, headers: { 'retry-after': '3600' } }], /rate limit is exhausted/],
    ['a lasting outage', Array(6).fill({ status: 500, headers: { 'retry-after': '0' } }), /HTTP 500.*Run again later/],
    ['a redirect', [{ status: 302, headers: { location: '/login' } }], /HTTP 302.*LANGFUSE_BASE_URL/],
    ['an echoed key', [{ status: 400, body: 'bad sk-lf-secret' }], /bad \[key\].*--filter/],
    ['another API', [{ body: { ok: true } }], /no list "data"/],
    ['a repeated cursor', [repeatedPage, repeatedPage], /repeats a page/],
  ])('reports %s', async (_name, faults, message) => {
    await using server = await startLangfuse(createRuns(1));
    server.faults.push(...faults);
    await expect(pullOutcomes('langfuse', server)).rejects.toThrow(message);
    expect(server.requests).toHaveLength(faults.length);
  });

  it('reports an unknown project, an invalid filter and a missing variable', async () => {
    await using langSmith = await startLangSmith([]);
    await expect(pullOutcomes('langsmith', langSmith, { project: 'other' })).rejects.toThrow('no project "other"');
    await using langfuse = await startLangfuse([]);
    await expect(pullOutcomes('langfuse', langfuse, { filter: 'a=b' })).rejects.toThrow('JSON list');
    const env = { ...langfuse.env, LANGFUSE_PUBLIC_KEY: '' };
    await expect(pullOutcomes('langfuse', { env })).rejects.toThrow('LANGFUSE_PUBLIC_KEY is not set');
  });
});

it('parses --since', () => {
  expect(Math.round((Date.now() - parsePastTime('2w')) / DAY_MS)).toBe(14);
  expect(parsePastTime('2025-10-05').toISOString()).toBe('2025-10-05T00:00:00.000Z');
  expect(parsePastTime('2025-10-05T08:00+02:00').toISOString()).toBe('2025-10-05T06:00:00.000Z');
  for (const value of ['7', '3m', '01/02/2025', '2999-01-01', '2025-13-01', ''])
    expect(() => parsePastTime(value)).toThrow('7d');
});
