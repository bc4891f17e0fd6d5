import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { createRetryableError } from '../../src/model/errors.ts';
import { ConcurrencyLimiter } from '../../src/model/transport/concurrency-limiter.ts';
import { EndpointClient } from '../../src/model/transport/endpoint-client.ts';

// Rates need minutes to show, so these tests run the scheduler against simulated providers, on a simulated clock.
beforeEach(() => vi.useFakeTimers({ now: 0, loopLimit: 1e6 }));
afterEach(() => vi.useRealTimers());

const waitMs = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
/** Returns a factor between 0.5 and 1.5, evenly distributed over `index`. */
const getJitterFactor = (index) => 0.5 + ((index * 0.618034) % 1);

async function simulateRequests(callCount, serve, initialLimit) {
  const client = new EndpointClient('host', new ConcurrencyLimiter(64, initialLimit));
  const statistics = { requestCount: 0, maxLatencyMs: 0, maxInFlightCount: 0, seconds: 0 };
  let inFlightCount = 0;
  const send = (index) =>
    client.send({
      probe: async () => {},
      async attempt() {
        const start = Date.now();
        statistics.requestCount++;
        statistics.maxInFlightCount = Math.max(statistics.maxInFlightCount, ++inFlightCount);
        await serve(index).finally(() => inFlightCount--);
        statistics.maxLatencyMs = Math.max(statistics.maxLatencyMs, Date.now() - start);
        statistics.seconds = Date.now() / 1000;
        return { ms: Date.now() - start };
      },
    });
  const allRequests = Promise.all(
    Array.from({ length: callCount }, (_, index) => client.limiter.runWithinLimit(() => send(index))),
  );
  await Promise.all([allRequests.finally(() => client.failAllRequests(new Error())), vi.runAllTimersAsync()]);
  return statistics;
}

/**
 * Each factory returns a function that consumes `cost` tokens, or returns the milliseconds until they are available.
 */
const RATE_LIMITERS = {
  bucket(perSecond, seconds) {
    let level = perSecond * seconds;
    let lastRefillMs = 0;
    return (cost) => {
      level = Math.min(perSecond * seconds, level + ((Date.now() - lastRefillMs) / 1000) * perSecond);
      lastRefillMs = Date.now();
      if (level < cost) return ((cost - level) / perSecond) * 1000;
      level -= cost;
    };
  },
  window(perSecond, seconds) {
    const used = [];
    return (cost) => {
      const window = Math.floor(Date.now() / 1000 / seconds);
      if ((used[window] ?? 0) + cost > perSecond * seconds) return (window + 1) * seconds * 1000 - Date.now();
      used[window] = (used[window] ?? 0) + cost;
    };
  },
};
const RETRY_AFTER_FORMATS = {
  milliseconds: Math.ceil,
  seconds: (ms) => Math.ceil(ms / 1000) * 1000,
  none: () => undefined,
};

const cases = Object.keys(RETRY_AFTER_FORMATS).flatMap((hint) =>
  [
    ['bucket', 50, 1, 500],
    ['bucket', 10, 1, 20],
    ['bucket', 8, 60, 3000],
    ['window', 50, 1, 200],
    ['window', 8, 60, 2000],
  ].map((limit) => [...limit, hint]),
);

it.each(cases)(
  'nears the limit of a %s of %d/s over %d s, at %d ms, with hint: %s',
  async (kind, rate, periodSeconds, ms, hint) => {
    const consumeTokens = RATE_LIMITERS[kind](rate, periodSeconds);
    const callCount = 1500;
    const { seconds, requestCount } = await simulateRequests(callCount, async (index) => {
      const retryAfterMs = consumeTokens(getJitterFactor(index));
      await waitMs(retryAfterMs ? 10 : ms * getJitterFactor(index * 7));
      if (retryAfterMs)
        throw createRetryableError('throttled', 'HTTP 429', { retryAfterMs: RETRY_AFTER_FORMATS[hint](retryAfterMs) });
    });
    expect(callCount / seconds / rate).toBeGreaterThan(0.9);
    expect(requestCount).toBeLessThan(2.2 * callCount);
  },
);

it.each([300, 5000, 60_000])('keeps a one-slot server of %d ms busy, and its queue short', async (ms) => {
  let queue = Promise.resolve();
  const statistics = await simulateRequests(200, (index) => {
    queue = queue.then(() => waitMs(ms * getJitterFactor(index)));
    return queue;
  });
  expect(statistics.maxInFlightCount).toBeLessThanOrEqual(16);
  expect(statistics.seconds).toBeLessThan((1.1 * 200 * ms) / 1000);
});

it('completes against a one-slot server that rejects concurrent requests', async () => {
  let isBusy = false;
  const { seconds } = await simulateRequests(200, async () => {
    if (isBusy) throw createRetryableError('overloaded', 'HTTP 503');
    isBusy = true;
    await waitMs(2000);
    isBusy = false;
  });
  expect(seconds).toBeLessThan(1.5 * 400);
});

it('rises to the ceiling at a slow model that serves requests in parallel', async () => {
  const { maxInFlightCount, seconds } = await simulateRequests(2000, (index) => waitMs(8000 * getJitterFactor(index)));
  expect(maxInFlightCount).toBe(64);
  expect(seconds).toBeLessThan((1.2 * 2000 * 8) / 64);
});

it('starts at an explicit concurrency', async () => {
  expect(await simulateRequests(64, () => waitMs(500), 64)).toMatchObject({ maxInFlightCount: 64, seconds: 0.5 });
});
