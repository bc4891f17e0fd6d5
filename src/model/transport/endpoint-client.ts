import { ProviderError, type Sample } from '../types.ts';
import type { ConcurrencyLimiter } from './concurrency-limiter.ts';

const MAX_ATTEMPT_COUNT = 7;
/** Applies until the first success: the base URL is then more likely wrong than temporarily down. */
const MAX_UNREACHABLE_ATTEMPT_COUNT = 3;
/** Consecutive requests that may exhaust their retries before the endpoint's circuit breaker opens. */
const MAX_EXHAUSTED_REQUEST_COUNT = 3;
/** Concurrent copies of one request, including the original. */
const MAX_COPY_COUNT = 4;

const SECONDS = {
  /** Without a success, before the first health probe. */
  probeDelay: 15,
  /** Without a success or a successful probe, before the circuit breaker opens. */
  unresponsiveTimeout: 44,
  /** Without a success, before the circuit breaker opens although probes succeed. */
  stalledTimeout: 600,
  /** Of HTTP 429 responses, if no request has succeeded yet. */
  initialThrottleTimeout: 50,
  /** Of HTTP 429 responses otherwise. This run may have exhausted a per-minute limit, which needs time to reset. */
  throttleTimeout: 60,
  maxRetryAfter: 120,
  /** Before a request is hedged, while no latency has been measured. */
  initialHedgeDelay: 120,
  minHedgeDelay: 20,
};

export interface RetryableCall {
  /** Sends the request once. Rejects with a retryable error if another attempt may succeed. */
  attempt(signal: AbortSignal): Promise<Sample>;
  /** Sends a health probe, to which a working provider responds at once. */
  probe(signal: AbortSignal): Promise<unknown>;
}

interface InFlightRequest {
  call: RetryableCall;
  /** Since its latest attempt started. Undefined between attempts. */
  elapsedSeconds?: number;
  copyCount: number;
  signal: AbortSignal;
  resolve(sample: Sample): void;
  reject(error: unknown): void;
}

/** The endpoint's failures since its latest success. */
interface FailureState {
  elapsedSeconds: number;
  /** Since the latest successful probe or HTTP 429. Negative during a Retry-After delay. */
  unresponsiveSeconds: number;
  /** Since the first HTTP 429. */
  throttledSeconds?: number;
  exhaustedRequestCount: number;
  lastError?: ProviderError;
}

function createFailureState(): FailureState {
  return { elapsedSeconds: 0, unresponsiveSeconds: 0, exhaustedRequestCount: 0 };
}

/** Resolves after `delayMs`, or on abort. Fake timers cannot advance `node:timers/promises`, and tests need them to. */
function waitUnlessAborted(delayMs: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', finish);
      resolve();
    };
    const timer = setTimeout(finish, delayMs);
    signal.addEventListener('abort', finish);
  });
}

/**
 * Sends the requests to one endpoint, with retries and a circuit breaker. A request has no timeout, which would fail
 * slow models and bias the samples toward short outputs. Instead, an unresponsive endpoint is probed, and a slow request
 * is hedged: a copy is sent, and the first response is used.
 */
export class EndpointClient {
  readonly limiter: ConcurrencyLimiter;
  /** Set when the circuit breaker opens. Every further request fails with it. */
  fatalError?: ProviderError;
  private readonly host: string;
  /** Oldest first. A `Set` would keep completed requests reachable from its outgrown tables until a full collection. */
  private readonly inFlightRequests: InFlightRequest[] = [];
  private readonly watchdogTimer = setInterval(() => this.checkTimeouts(), 1000).unref();
  private successCount = 0;
  private maxLatencyMs = 0;
  private failureState = createFailureState();

  constructor(host: string, limiter: ConcurrencyLimiter) {
    this.host = host;
    this.limiter = limiter;
  }

  async send(call: RetryableCall): Promise<Sample> {
    if (this.fatalError) throw this.fatalError;
    const controller = new AbortController();
    const { promise, resolve, reject } = Promise.withResolvers<Sample>();
    const request = { call, copyCount: 0, signal: controller.signal, resolve, reject };
    this.inFlightRequests.push(request);
    try {
      this.sendCopy(request);
      return await promise;
    } finally {
      this.inFlightRequests.splice(this.inFlightRequests.indexOf(request), 1);
      controller.abort('settled');
    }
  }

  /** Opens the circuit breaker: in-flight and later requests fail with the first `error` that was passed. */
  failAllRequests(error: ProviderError): void {
    this.fatalError ??= error;
    clearInterval(this.watchdogTimer);
    for (const request of this.inFlightRequests) request.reject(this.fatalError);
  }

  private sendCopy(request: InFlightRequest): void {
    request.copyCount++;
    this.sendWithRetries(request).then(request.resolve, request.reject);
  }

  private async sendWithRetries(request: InFlightRequest): Promise<Sample> {
    let failureCount = 0;
    let previousSuccessCount = this.successCount;
    for (let attemptIndex = 0; ; attemptIndex++) {
      request.elapsedSeconds = 0;
      const result = await request.call.attempt(request.signal).catch((error) => this.requireRetryableError(error));
      if (!(result instanceof ProviderError)) {
        this.successCount++;
        this.maxLatencyMs = Math.max(this.maxLatencyMs, result.ms);
        this.failureState = createFailureState();
        return result;
      }
      request.signal.throwIfAborted();
      request.elapsedSeconds = undefined;
      const hasOtherSucceeded = this.successCount > previousSuccessCount;
      previousSuccessCount = this.successCount;
      this.recordFailure(result, attemptIndex === 0);
      const { retryReason, retryAfterMs } = result;
      // Backpressure from an endpoint that is serving other requests does not count as a failure.
      if (retryReason === 'throttled' || (retryReason === 'overloaded' && hasOtherSucceeded)) failureCount = 0;
      else if (++failureCount >= MAX_ATTEMPT_COUNT) throw this.recordExhaustedRequest(result);
      if (retryReason === 'unreachable' && this.successCount === 0 && failureCount >= MAX_UNREACHABLE_ATTEMPT_COUNT) {
        this.failAllRequests(this.createOutageError(result));
      }
      const backoffMs = 250 * 2 ** (failureCount > 0 ? failureCount - 1 : Math.min(attemptIndex, 3));
      const delayMs = retryAfterMs ? retryAfterMs + Math.random() * 50 : backoffMs * (1 - Math.random() / 4);
      await waitUnlessAborted(delayMs, request.signal);
      request.signal.throwIfAborted();
    }
  }

  /** Returns `error` if it is retryable, and throws it otherwise. A key or quota error fails all requests. */
  private requireRetryableError(error: unknown): ProviderError {
    if (!(error instanceof ProviderError)) throw error;
    if (error.isRetryable) return error;
    if (error.kind === 'key' || error.kind === 'quota') this.failAllRequests(error);
    throw error;
  }

  private recordFailure(error: ProviderError, isFirstAttempt: boolean): void {
    const { retryReason, message, statusCode, retryAfterMs = 0 } = error;
    const state = this.failureState;
    const isThrottled = retryReason === 'throttled';
    state.lastError = error;
    if (isThrottled || retryReason === 'overloaded') this.limiter.reduceLimit();
    if (isThrottled) {
      state.throttledSeconds ??= 0;
      state.unresponsiveSeconds = -Math.ceil(retryAfterMs / 1000);
    }
    const isDelayTooLong = retryAfterMs > SECONDS.maxRetryAfter * 1000;
    const { throttledSeconds = 0 } = state;
    // The Retry-After of a first attempt is always honored, even if it is a whole minute.
    const isThrottledFromStart =
      this.successCount === 0 &&
      !isFirstAttempt &&
      throttledSeconds + retryAfterMs / 1000 > SECONDS.initialThrottleTimeout;
    if (isThrottled && (isDelayTooLong || isThrottledFromStart || throttledSeconds > SECONDS.throttleTimeout)) {
      const problem = `The rate limit at ${this.host} rejects every request (${message}).`;
      const fix = 'Raise the limit or wait, then run again.';
      this.failAllRequests(new ProviderError('quota', `${problem} ${fix}`, { statusCode, cause: error }));
    } else if (isDelayTooLong) {
      this.failAllRequests(this.createOutageError(error));
    }
  }

  /** Counts a request that has no retries left, and returns its final error. */
  private recordExhaustedRequest(cause: ProviderError | string): ProviderError {
    const error = this.createOutageError(cause);
    if (++this.failureState.exhaustedRequestCount >= MAX_EXHAUSTED_REQUEST_COUNT) this.failAllRequests(error);
    return error;
  }

  /** `cause` is the last attempt's error, or the description of a timeout. */
  private createOutageError(cause: ProviderError | string): ProviderError {
    const [detail, options] =
      typeof cause === 'string' ? [cause, {}] : [cause.message, { cause, statusCode: cause.statusCode }];
    const fix = "Check base-url and the provider's status, then run again.";
    return new ProviderError('outage', `${this.host} returned no valid response (${detail}). ${fix}`, options);
  }

  /** Runs once a second. It counts its calls as time, so a blocked event loop or a suspended host causes no timeout. */
  private checkTimeouts(): void {
    const [oldestRequest] = this.inFlightRequests;
    if (!oldestRequest) return;
    const state = this.failureState;
    const hedgeDelaySeconds =
      this.successCount > 0
        ? Math.max(SECONDS.minHedgeDelay, (4 * this.maxLatencyMs) / 1000)
        : SECONDS.initialHedgeDelay;
    if (state.throttledSeconds !== undefined) state.throttledSeconds++;
    state.elapsedSeconds++;
    const isUnresponsive = ++state.unresponsiveSeconds >= SECONDS.unresponsiveTimeout;
    if (isUnresponsive || state.elapsedSeconds >= Math.max(SECONDS.stalledTimeout, hedgeDelaySeconds)) {
      const symptom = isUnresponsive ? 'no response' : 'the server is up, but completed no request';
      this.failAllRequests(this.createOutageError(state.lastError ?? `${symptom} for ${state.elapsedSeconds} s`));
      return;
    }
    if (state.unresponsiveSeconds >= SECONDS.probeDelay && state.unresponsiveSeconds % 5 === 0) {
      this.probeEndpoint(oldestRequest);
    }

    for (const request of this.inFlightRequests) {
      if (request.elapsedSeconds === undefined) continue;
      if (++request.elapsedSeconds < hedgeDelaySeconds * 2 ** (request.copyCount - 1)) continue;
      if (request.copyCount < MAX_COPY_COUNT) this.sendCopy(request);
      else request.reject(this.recordExhaustedRequest(`${MAX_COPY_COUNT} copies of a request got no response`));
    }
  }

  private async probeEndpoint({ call, signal }: InFlightRequest): Promise<void> {
    const isResponsive = await call.probe(signal).then(
      () => true,
      (error) => error instanceof ProviderError && (!error.isRetryable || error.retryReason === 'throttled'),
    );
    if (isResponsive) this.failureState.unresponsiveSeconds = Math.min(this.failureState.unresponsiveSeconds, 0);
  }
}
