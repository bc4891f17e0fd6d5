import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { getSampleOutcome, runConcurrently, startProvider } from '../support/providers/index.ts';

const createErrorResponse = (status, error, headers) => ({ status, body: { error }, headers });
const createUserInput = (content) => ({ messages: [{ role: 'user', content }] });

/** Runs `start` with a fast fake clock and real sockets. Returns its result and the simulated seconds. */
async function runWithFakeClock(start) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  let elapsedMs = 0;
  let isDone = false;
  const result = start().finally(() => {
    isDone = true;
  });
  while (!isDone) {
    for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate);
    if (!vi.getTimerCount()) continue;
    vi.advanceTimersByTime(100);
    elapsedMs += 100;
  }
  return { result: await result, seconds: elapsedMs / 1000 };
}

/** Loads the SDK first, which takes real time. */
async function startWarmProvider(target, answer) {
  const provider = await startProvider(target);
  await provider.drawSample({}, provider.createOtherSampler());
  provider.requests.length = 0;
  return Object.assign(provider, { answer });
}

const resolveAfter = (seconds, answer) => new Promise((resolve) => setTimeout(resolve, seconds * 1000, answer));

describe('an error that ends the run', () => {
  it.each([
    ['key', createErrorResponse(401, { message: 'Incorrect API key' })],
    ['key', createErrorResponse(400, { message: 'API key not valid.', details: [{ reason: 'API_KEY_INVALID' }] })],
    ['key', createErrorResponse(403, { message: 'The security token included in the request is invalid.' })],
    ['quota', createErrorResponse(429, { code: 'insufficient_quota', message: 'You exceeded your current quota' })],
    ['quota', createErrorResponse(429, { details: { error_code: 'enforced_spend_limit_reached' } })],
    ['quota', createErrorResponse(400, { message: 'You have reached your specified API usage limits.' })],
    ['quota', createErrorResponse(402, { message: 'Payment required' })],
    [
      'quota',
      createErrorResponse(429, {
        details: [{ violations: [{ quotaId: 'GenerateRequestsPerDayPerProjectPerModel' }] }],
      }),
    ],
    ['quota', createErrorResponse(429, { message: 'Slow down' }, { 'retry-after': '3600' })],
  ])('%s (%#) fails every later call without a request', async (failure, answer) => {
    const provider = await startProvider({}, () => answer);
    expect(new Set(await runConcurrently(50, () => getSampleOutcome(provider.drawSample())))).toEqual(
      new Set([failure]),
    );
    expect(provider.requests.length).toBeLessThanOrEqual(4);
  });
});

describe('an error of one request', () => {
  it.each([
    ['rejected', createErrorResponse(400, { message: 'prompt is too long: 3333404 tokens > 200000 maximum' })],
    ['rejected', createErrorResponse(413, { message: 'Too large' })],
    ['rejected', createErrorResponse(429, { message: 'Request too large for gpt-4o on tokens per min' })],
    [
      'rejected',
      createErrorResponse(400, { message: "Unsupported parameter: 'stop' is not supported with this model." }),
    ],
    ['no-model', createErrorResponse(404, { message: 'model: claude-2' })],
    [
      'no-model',
      createErrorResponse(404, { code: 'DeploymentNotFound', message: 'The API deployment does not exist.' }),
    ],
    ['no-model', createErrorResponse(403, { code: 'model_not_found', message: 'No access' })],
    ['no-model', createErrorResponse(400, { message: 'The provided model identifier is invalid.' })],
  ])('%s (%#) is not retried, and does not affect other requests', async (failure, answer) => {
    const provider = await startProvider({}, (_, { body }) => (body.model === 'bad' ? answer : { text: 'Yes' }));
    expect(await runConcurrently(5, () => getSampleOutcome(provider.drawSample({ model: 'bad' })))).toEqual(
      Array(5).fill(failure),
    );
    expect(await getSampleOutcome(provider.drawSample())).toBe('ok');
    expect(provider.requests).toHaveLength(6);
  });

  it('a request that always gets a 500 fails alone', async () => {
    const provider = await startWarmProvider({}, ({ turns }) =>
      turns[0].user === 'bad' ? createErrorResponse(500, 'Oops') : { text: 'Yes' },
    );
    const { result } = await runWithFakeClock(async () => [
      await getSampleOutcome(provider.drawSample(createUserInput('bad'))),
      await getSampleOutcome(provider.drawSample()),
    ]);
    expect(result).toEqual(['outage', 'ok']);
  });

  it('a wrong path is not taken for a retired model', async () => {
    const provider = await startProvider();
    const endpoint = { ...provider.endpoint, baseUrl: `${provider.url}/wrong` };
    await expect(provider.drawSample({ endpoint })).rejects.toMatchObject({
      kind: 'outage',
      message: expect.stringContaining('base-url'),
    });
  });
});

describe('an outage', () => {
  it.each([
    ['5xx', () => createErrorResponse(500, 'Oops')],
    ['529', () => createErrorResponse(529, 'Overloaded')],
    ['resets', (_, { response }) => void response.destroy()],
    ['pages of HTML', () => ({ status: 200, body: '<html>' })],
    ['hangs', () => {}],
    ['bodies that never end', (_, { response }) => void response.write('{')],
  ])('of %s ends all calls within a minute', async (_, answer) => {
    const provider = await startWarmProvider({}, answer);
    const { result, seconds } = await runWithFakeClock(() =>
      runConcurrently(200, () => getSampleOutcome(provider.drawSample())),
    );
    expect(new Set(result)).toEqual(new Set(['outage']));
    expect(seconds).toBeLessThan(50);
  });

  it('of a closed port does not affect other endpoints', async () => {
    const [closedProvider, openProvider] = await Promise.all([startProvider(), startProvider()]);
    closedProvider.close();
    await expect(openProvider.drawSample({ endpoint: closedProvider.endpoint })).rejects.toThrow(
      /ECONNREFUSED.*base-url/,
    );
    expect(await getSampleOutcome(openProvider.drawSample())).toBe('ok');
  });

  it('of endless 429s ends with a quota error', async () => {
    const provider = await startWarmProvider({}, () => createErrorResponse(429, 'Slow down'));
    const { result, seconds } = await runWithFakeClock(() =>
      runConcurrently(20, () => getSampleOutcome(provider.drawSample())),
    );
    expect(new Set(result)).toEqual(new Set(['quota']));
    expect(seconds).toBeLessThan(80);
  });
});

describe('a responsive provider', () => {
  it('completes a run with one request in ten failing, in every way', async () => {
    const faults = [
      () => createErrorResponse(429, 'Slow down', { 'retry-after': '1' }),
      () => createErrorResponse(500, 'Oops'),
      () => createErrorResponse(529, 'Overloaded'),
      () => ({ status: 200, body: '{"choices":[' }),
      () => ({ finish: 'error' }),
      (response) => void response.destroy(),
      (response) => void response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy()),
      () => {},
    ];
    let requestCount = 0;
    const provider = await startWarmProvider({}, ({ turns }, { response }) =>
      ++requestCount % 10 ? { text: turns[0].user } : faults[(requestCount / 10) % faults.length](response),
    );
    const { result } = await runWithFakeClock(() =>
      runConcurrently(200, (index) => provider.drawSample(createUserInput(`${index}`))),
    );
    expect(result.map(({ decision }) => decision)).toEqual(result.map((_, index) => ({ text: `${index}`, calls: [] })));
    expect(provider.sampler.getSpending().agentCalls).toBe(200);
  });

  it('may take five minutes to respond', async () => {
    const provider = await startWarmProvider({ provider: 'anthropic' }, ({ turns }) =>
      turns[0].user === 'Hi' ? { text: 'Hi' } : resolveAfter(300, { text: 'At last' }),
    );
    const { result, seconds } = await runWithFakeClock(() => provider.drawSample());
    expect(result.decision.text).toBe('At last');
    expect(seconds).toBeLessThan(330);
  });

  it('may respond only to GET /models, until the stall timeout', async () => {
    const provider = await startWarmProvider({}, ({ turns }) =>
      turns[0].user === 'slow' ? resolveAfter(100, {}) : undefined,
    );
    provider.listsModels = true;
    const { result, seconds } = await runWithFakeClock(async () => [
      await getSampleOutcome(provider.drawSample(createUserInput('slow'))),
      await getSampleOutcome(provider.drawSample()),
    ]);
    expect(result).toEqual(['ok', 'outage']);
    expect(seconds).toBeLessThan(100 + 620);
  });

  it('may request a retry delay of a minute', async () => {
    const body = { details: [{ retryDelay: '59s' }], message: 'You exceeded your current quota' };
    const provider = await startWarmProvider({ provider: 'gemini' }, () =>
      provider.requests.length > 1 ? {} : createErrorResponse(429, body),
    );
    const { result, seconds } = await runWithFakeClock(() => getSampleOutcome(provider.drawSample()));
    expect([result, provider.requests.length]).toEqual(['ok', 2]);
    expect(seconds).toBeGreaterThan(59);
  });
});

it('fails in-flight requests when it is closed', async () => {
  const provider = await startProvider({}, () => void provider.sampler.close());
  expect(await getSampleOutcome(provider.drawSample())).toBe('outage');
});
