import type { Endpoint } from '../config/endpoint.ts';
import type { Decision, Dialect, Message, ResponseFormat, Tool, ToolChoice } from '../trace/types.ts';
import type { JsonObject } from '../util/json.ts';

/** The input of one model call. Its fields are shared between requests, and never mutated. */
export interface ModelRequest {
  endpoint: Endpoint;
  model: string;
  system?: string;
  messages: Message[];
  tools: Tool[];
  toolChoice?: ToolChoice;
  responseFormat?: ResponseFormat;
  params: JsonObject;
  /** The API for which recorded `params` were written. If undefined, `params` were written for `endpoint`. */
  paramsFrom?: Dialect;
  /** The API of the recorded call, also if `params` are configured. */
  recordedDialect?: Dialect;
  /** The model that served `model` in the recording. An Azure deployment's name does not identify it. */
  underlyingModel?: string;
}

/** `input` includes the cached tokens, and `output` the reasoning. */
export interface TokenUsage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface Sample {
  decision: Decision;
  servedModel?: string;
  usage: TokenUsage;
  /** The provider's latency, without time in queues or between retries. */
  ms: number;
}

/** The calls, tokens and cost of a run. Cache hits count only in `cached`. */
export interface Spending {
  agentCalls: number;
  judgeCalls: number;
  cached: number;
  usage: TokenUsage;
  /** Null where a price is unknown. */
  usd: number | null;
}

export type ProviderErrorKind =
  /** The API key or base URL is missing or invalid. */
  | 'key'
  | 'quota'
  /** No attempt returned a valid response. */
  | 'outage'
  | 'budget'
  /** The sample is not in the cache, and the network is off. */
  | 'offline'
  /** The provider knows no such model. */
  | 'no-model'
  /** The provider rejects this request on every attempt: it has an invalid parameter or schema, or is too long. */
  | 'rejected'
  /** The server truncated the request to its context length, so the model did not see all of it. */
  | 'truncated'
  /** Every attempt returned neither text nor a tool call, where the expected decision has one. */
  | 'empty'
  /** Base and candidate were served by different revisions of one model, in every redraw of a pair. */
  | 'mixed-revisions';

/**
 * Why another attempt may succeed. `throttled` (HTTP 429) and `overloaded` (503, 529) also lower the concurrency.
 * `unreachable` may mean that the base URL is wrong.
 */
export type RetryReason = 'throttled' | 'overloaded' | 'unreachable' | 'failed';

interface ProviderErrorOptions extends ErrorOptions {
  statusCode?: number;
  retryReason?: RetryReason;
  retryAfterMs?: number;
}

/**
 * A failure to obtain a decision from a provider. `message` contains no secret. Only `EndpointClient` handles retryable
 * errors: an error that leaves the `Sampler` is final, and its message states the problem and the fix.
 */
export class ProviderError extends Error {
  readonly kind: ProviderErrorKind;
  /** The HTTP status, if an error response caused this error. */
  readonly statusCode?: number;
  readonly retryReason?: RetryReason;
  /** The delay that the provider requested before the next attempt. */
  readonly retryAfterMs?: number;

  constructor(failure: ProviderErrorKind, message: string, options: ProviderErrorOptions = {}) {
    super(message, options);
    this.kind = failure;
    this.statusCode = options.statusCode;
    this.retryReason = options.retryReason;
    this.retryAfterMs = options.retryAfterMs;
  }

  get isRetryable(): boolean {
    return this.retryReason !== undefined;
  }
}

export type CallPurpose = 'agent' | 'judge';

export interface Sampler {
  /** The maximum number of in-flight requests. Callers keep no more than this pending. */
  readonly concurrency: number;
  /**
   * Returns one sample, or rejects with a `ModelError`. `drawName` identifies the arm, phase and index: the same
   * `request` and `drawName` return the cached sample, and another `drawName` an independent one. Uncached requests
   * fail at once after the endpoint's circuit breaker opens or the budget is exhausted. An empty response can be a
   * provider fault, so it bypasses the cache unless `isEmptyExpected` is set.
   */
  sample(request: ModelRequest, drawName: string, purpose: CallPurpose, isEmptyExpected?: boolean): Promise<Sample>;
  getSpending(): Spending;
  /** Fails in-flight requests, and closes connections and timers. */
  close(): Promise<void>;
}
