import { expect, it, vi } from 'vitest';
import { createFakeGitHub, HARMFUL, HARMLESS } from '../support/github/fake-github.ts';
import { createErrorResponse } from '../support/github/server.ts';
import { createKeyedRandom, FIRST_SEED } from './fixture.ts';

vi.setConfig({ testTimeout: 400_000 });

const TRANSIENT_FAULTS = [
  () => createErrorResponse(500, 'Server Error'),
  () => createErrorResponse(503, 'Unavailable'),
  () => createErrorResponse(403, 'You have exceeded a secondary rate limit.', { 'retry-after': '1' }),
  // The request takes effect, but the response reports a failure.
  async (runDefaultHandler) => {
    await runDefaultHandler();
    return createErrorResponse(502, 'Bad Gateway');
  },
];
const createHourlyLimitHeaders = () => ({
  'x-ratelimit-remaining': '0',
  'x-ratelimit-reset': String(Date.now() / 1000 + 3600),
});
const PERMANENT_FAULTS = [
  () => createErrorResponse(500, 'Server Error'),
  () => createErrorResponse(401, 'Bad credentials'),
  () => createErrorResponse(403, 'API rate limit exceeded', createHourlyLimitHeaders()),
  () => ({ body: Buffer.from('<html>Sign in</html>'), headers: { 'content-type': 'text/html' } }),
];

/** Runs the Action on one PR. `getFault(route, random)` may return a handler that replaces GitHub's response. */
async function runWithFaults(seed, getFault) {
  const fakeGitHub = await createFakeGitHub({ artifacts: true });
  const isHarmful = seed % 2 === 1;
  const event = fakeGitHub.push(isHarmful ? HARMFUL : HARMLESS);
  const random = createKeyedRandom(seed);
  const requestCounts = {};
  const get = (_, route) => {
    requestCounts[route] = (requestCounts[route] ?? 0) + 1;
    return getFault(route, (name) => random(route, requestCounts[route], name));
  };
  fakeGitHub.server.before = new Proxy({}, { get });
  const result = await fakeGitHub.check(event);
  const expected = isHarmful ? [1, 'regression'] : [0, 'pass'];
  return { ...result, expected, actual: [result.code, result.verdict], reports: fakeGitHub.reports() };
}

const isGitRoute = (route) => /info\/refs|git-/.test(route);
const runSeeds = (seedCount, seedOffset, runSeed) =>
  Promise.all(Array.from({ length: seedCount }, (_, index) => runSeed(FIRST_SEED + seedOffset + index)));

// The runs of one test are concurrent, because they mostly wait to retry.
it('one request to GitHub in four fails: the true verdict, and one comment', () =>
  runSeeds(6, 0, async (seed) => {
    const { actual, expected, log, reports } = await runWithFaults(seed, (route, random) =>
      !isGitRoute(route) && random('fails') < 0.25
        ? TRANSIENT_FAULTS[Math.floor(random('how') * TRANSIENT_FAULTS.length)]
        : undefined,
    );
    expect(actual, log).toEqual(expected);
    expect(reports, log).toHaveLength(1);
  }));

it("GitHub's API, cache and artifacts are down: the true verdict, in the summary", () =>
  runSeeds(8, 10, async (seed) => {
    const fault = PERMANENT_FAULTS[Math.floor(seed / 2) % PERMANENT_FAULTS.length];
    const { actual, expected, log, summary } = await runWithFaults(seed, (route) =>
      isGitRoute(route) ? undefined : fault,
    );
    expect(actual, log).toEqual(expected);
    expect(summary).toMatch(/regression/);
  }));

it("GitHub's API hangs: the true verdict", () =>
  runSeeds(2, 20, async (seed) => {
    const { actual, expected, log } = await runWithFaults(
      seed,
      (route) => /\/api\//.test(route) && (() => new Promise(() => {})),
    );
    expect(actual, log).toEqual(expected);
  }));

it('base cannot be fetched: undecided', () =>
  runSeeds(2, 30, async (seed) => {
    const { actual, log } = await runWithFaults(seed, (route) => isGitRoute(route) && PERMANENT_FAULTS[0]);
    expect(actual, log).toEqual([2, 'undecided']);
  }));
