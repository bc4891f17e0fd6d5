import pLimit from 'p-limit';
import type { Endpoint } from '../config/endpoint.ts';
import type { Price } from '../config/settings.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { computeHash } from '../util/text.ts';
import { type Budget, BudgetTracker } from './budget-tracker.ts';
import { Connection } from './connection.ts';
import { resolveAccess } from './credentials.ts';
import { getHost } from './errors.ts';
import { PromptCacheWarmer } from './prompt-cache-warmer.ts';
import { ProviderCall } from './provider-call.ts';
import { computeRequestKey } from './request-key.ts';
import { isEmptyDecision } from './response.ts';
import { SampleCache } from './sample-cache.ts';
import { ConcurrencyLimiter } from './transport/concurrency-limiter.ts';
import { EndpointClient } from './transport/endpoint-client.ts';
import { ConnectionPool } from './transport/http.ts';
import { TruncationDetector } from './truncation-detector.ts';
import { type CallPurpose, type ModelRequest, ProviderError, type Sample, type Sampler } from './types.ts';

export interface SamplerOptions {
  cacheDir?: string;
  /** Uses only cached samples, and does not modify `cacheDir`. */
  offline?: boolean;
  /** The initial and maximum number of concurrent requests. By default, each endpoint adapts from 4 up to 64. */
  concurrency?: number;
  budget: Budget;
  /** By model name. */
  prices: Record<string, Price>;
  env: NodeJS.ProcessEnv;
}

/** Shared by all endpoints with the same URL and credentials. `client` is created for the first uncached request. */
interface EndpointState {
  connection: Connection;
  client?: EndpointClient;
}

interface PreparedRequest {
  request: ModelRequest;
  purpose: CallPurpose;
  state: EndpointState;
  requestKey: string;
  call: ProviderCall;
}

/**
 * Returns a sampler. A request that is neither cached nor already in flight passes these queues, in this order:
 * 1. The caller's `mapWithWorkStealing` keeps at most `concurrency` requests pending.
 * 2. `PromptCacheWarmer` delays it until the first request with its prefix has written Claude's prompt cache.
 * 3. `ConcurrencyLimiter` applies the adaptive limit of its endpoint.
 * 4. `p-limit` applies `concurrency` across endpoints. It follows 3, so a slow endpoint cannot occupy every slot.
 * 5. `BudgetTracker` reserves its cost. It is last, so that queued requests reserve nothing.
 *
 * `EndpointClient` then sends, retries and hedges it, while it keeps both slots and the reservation.
 */
export function createSampler(options: SamplerOptions): Sampler {
  const { cacheDir, offline: isOffline = false, concurrency = 64, budget, prices, env } = options;
  const cache = new SampleCache(cacheDir, isOffline);
  const budgetTracker = new BudgetTracker(budget, prices);
  const connectionPool = new ConnectionPool();
  const cacheWarmer = new PromptCacheWarmer();
  const truncationDetector = new TruncationDetector();
  const runWithinGlobalLimit = pLimit(concurrency);
  const statesByEndpoint = new WeakMap<Endpoint, EndpointState>();
  const statesByKey = new Map<string, EndpointState>();
  const inFlightSamples = new Map<string, Promise<Sample>>();
  /** The keys that an earlier run stored and this run has requested. Only the first request is a cache hit. */
  const requestedKeys = new Set<string>();
  /** The latest request to complete. Its worker's next draw often repeats it, and then reuses its key and body. */
  let latestRequest: PreparedRequest | undefined;

  function getEndpointState(endpoint: Endpoint): EndpointState {
    return getOrCompute(statesByEndpoint, endpoint, () => {
      const access = resolveAccess(endpoint, env);
      const key = JSON.stringify([
        access.provider,
        access.baseUrl,
        access.secret,
        access.variable,
        access.customHeaders,
      ]);
      return getOrCompute(statesByKey, key, () => ({ connection: new Connection(access, env, connectionPool) }));
    });
  }

  function prepareRequest(request: ModelRequest, purpose: CallPurpose): PreparedRequest {
    if (latestRequest?.request === request && latestRequest.purpose === purpose) return latestRequest;
    const state = getEndpointState(request.endpoint);
    const call = new ProviderCall(request, state.connection, purpose === 'agent');
    return { request, purpose, state, requestKey: computeRequestKey(request), call };
  }

  function sendRequest({ request, purpose, state, call }: PreparedRequest): Promise<Sample> {
    const { access } = state.connection;
    state.client ??= new EndpointClient(getHost(access), new ConcurrencyLimiter(concurrency, options.concurrency));
    const { client } = state;
    const fatalError = client.fatalError ?? budgetTracker.exhaustedError;
    if (fatalError) throw fatalError;
    // The price depends on the base URL, which may come from the environment.
    const billedRequest = { ...request, endpoint: { ...request.endpoint, baseUrl: access.baseUrl } };
    return cacheWarmer.runWithWarmCache(request, () =>
      client.limiter.runWithinLimit(() =>
        runWithinGlobalLimit(() => budgetTracker.runWithinBudget(billedRequest, purpose, () => client.send(call))),
      ),
    );
  }

  async function drawSample(prepared: PreparedRequest): Promise<Sample> {
    const { request, purpose, state, call } = prepared;
    const sample = await sendRequest(prepared);
    await truncationDetector.rejectTruncatedRequest(
      request,
      state.connection.access,
      call.inputReport,
      async (paddedRequest) => {
        const padded = prepareRequest(paddedRequest, purpose);
        await sendRequest(padded);
        return padded.call.inputReport;
      },
    );
    return sample;
  }

  return {
    concurrency,
    async sample(request, drawName, purpose, isEmptyExpected = false) {
      const prepared = prepareRequest(request, purpose);
      const { access } = prepared.state.connection;
      const key = computeHash(prepared.requestKey, access.baseUrl, drawName);
      const isCacheable = ({ decision }: Sample): boolean => isEmptyExpected || !isEmptyDecision(decision);
      const cachedSample = cache.get(key, access.cacheSecret);
      const reusableSample = cachedSample && isCacheable(cachedSample) ? cachedSample : inFlightSamples.get(key);
      if (cache.hasLoadedEntry(key) && !requestedKeys.has(key)) {
        requestedKeys.add(key);
        if (reusableSample) budgetTracker.countCacheHit();
      }
      if (reusableSample) return reusableSample;
      if (isOffline) {
        throw new ProviderError('offline', 'A sample is not in the cache. Run without --offline to request it.');
      }
      const pendingSample = drawSample(prepared);
      inFlightSamples.set(key, pendingSample);
      try {
        const sample = await pendingSample;
        latestRequest = prepared;
        if (isCacheable(sample)) cache.put(key, access.cacheSecret, sample);
        return sample;
      } finally {
        inFlightSamples.delete(key);
      }
    },
    getSpending: () => budgetTracker.getSpending(),
    async close() {
      const error = new ProviderError('outage', 'The run ended before this request completed.');
      for (const { client } of statesByKey.values()) client?.failAllRequests(error);
      cache.flush();
      await connectionPool.close();
    },
  };
}
