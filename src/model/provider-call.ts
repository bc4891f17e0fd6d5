import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import { stripReasoning } from '../trace/reasoning.ts';
import type { Decision, Dialect } from '../trace/types.ts';
import { getErrorMessage } from '../util/errors.ts';
import { isObject, type JsonObject, stringifyJson } from '../util/json.ts';
import { getAtPath } from '../util/json-access.ts';
import type { Connection } from './connection.ts';
import { classifyErrorResponse, createRetryableError, isContentFiltered, sanitizeProviderMessage } from './errors.ts';
import { isResponsesApiRequired } from './model-capabilities.ts';
import { estimateTokens } from './pricing.ts';
import { unmaskLongIntegers } from './providers/long-integers.ts';
import { translateParameters, usesResponsesApi } from './providers/parameters.ts';
import { PLACEHOLDERS, type ProviderApi, type ProviderRequest } from './providers/provider-api.ts';
import { convertToVertexRequest, isClaudeOnVertex } from './providers/vertex.ts';
import { getEnding, normalizeResponse } from './response.ts';
import type { RetryableCall } from './transport/endpoint-client.ts';
import { type HttpResponse, isLoopback } from './transport/http.ts';
import type { InputReport } from './truncation-detector.ts';
import { type ModelRequest, ProviderError, type Sample } from './types.ts';

const API_LOADERS: Record<Dialect, () => Promise<ProviderApi>> = {
  'openai-chat': () => import('./providers/openai-chat.ts'),
  'openai-responses': () => import('./providers/openai-responses.ts'),
  anthropic: () => import('./providers/anthropic.ts'),
  gemini: () => import('./providers/gemini.ts'),
  bedrock: () => import('./providers/bedrock.ts'),
};
/** Memoizes `API_LOADERS`, because a repeated `import()` costs more CPU than the rest of a request. */
const loadedApis: Partial<Record<Dialect, Promise<ProviderApi>>> = {};

export function selectDialect(request: ModelRequest): Dialect {
  const { provider, api } = request.endpoint;
  if (provider === 'anthropic' || provider === 'gemini' || provider === 'bedrock') return provider;
  if (provider === 'vertex') return isClaudeOnVertex(request.model) ? 'anthropic' : 'gemini';
  if (api) return `openai-${api}`;
  if (provider === 'openai-compatible') return 'openai-chat';
  const isResponses =
    usesResponsesApi(request) || isResponsesApiRequired(request.underlyingModel ?? request.model, request.params);
  return isResponses ? 'openai-responses' : 'openai-chat';
}

function extractDecision(result: LanguageModelV4GenerateResult): Decision {
  const { content, finishReason, response } = result;
  const status = isObject(response?.body) ? response.body.status : undefined;
  if (!finishReason.raw && typeof status === 'string' && status !== 'completed') {
    throw createRetryableError('failed', 'the response is incomplete');
  }
  const text = content.map((part) => (part.type === 'text' ? part.text : '')).join('');
  const calls = content
    .filter((part) => part.type === 'tool-call')
    .map((part) => ({ name: part.toolName, arguments: unmaskLongIntegers(part.input) }));
  const ending = getEnding(result);
  if (!finishReason.raw && finishReason.unified === 'other' && !text && calls.length === 0) {
    throw createRetryableError('failed', 'an empty response with no finish reason');
  }
  const decision = { text: stripReasoning(unmaskLongIntegers(text)), calls };
  return ending ? { ...decision, ending } : decision;
}

/** Returns `previous` if it serializes like `value`, and otherwise `value`. */
function reuseIfEqual<Value>(previous: Value | undefined, value: Value): Value {
  return previous && stringifyJson(previous) === stringifyJson(value) ? previous : value;
}

/** One request to one provider, which can be attempted any number of times. */
export class ProviderCall implements RetryableCall {
  /** Describes the latest successful attempt. */
  inputReport: InputReport = { isOllama: false };
  private readonly request: ModelRequest;
  private readonly connection: Connection;
  private readonly shouldCacheHistory: boolean;
  private readonly cache: ProviderRequest['cache'] = {};
  private latestSample?: Sample;
  private serialized?: { body: JsonObject; text: string };

  constructor(request: ModelRequest, connection: Connection, shouldCacheHistory: boolean) {
    this.request = request;
    this.connection = connection;
    this.shouldCacheHistory = shouldCacheHistory;
  }

  async attempt(signal: AbortSignal): Promise<Sample> {
    const { request, connection, shouldCacheHistory, cache } = this;
    const { access } = connection;
    const dialect = selectDialect(request);
    const params = translateParameters(request, dialect);
    loadedApis[dialect] ??= API_LOADERS[dialect]();
    const api = await loadedApis[dialect];

    let httpResponse: HttpResponse | undefined;
    let latencyMs = 0;
    const send: ProviderRequest['send'] = async (url, apiBody, headers) => {
      const apiRequest = { path: String(url).slice(PLACEHOLDERS.baseURL.length), body: apiBody };
      const { path, body } =
        access.provider === 'vertex' ? convertToVertexRequest(apiRequest, request.model) : apiRequest;
      if (this.serialized?.body !== body) this.serialized = { body, text: unmaskLongIntegers(stringifyJson(body)) };
      const { text } = this.serialized;
      const startMs = performance.now();
      httpResponse = await connection.send(path, signal, text, headers);
      latencyMs += performance.now() - startMs;
      if (httpResponse.status >= 300) throw classifyErrorResponse(httpResponse, access, request.model);
      return normalizeResponse(httpResponse.text, dialect);
    };

    try {
      const result = await api.generateResponse({ request, params, shouldCacheHistory, cache, send });
      return this.buildSample(result, Math.round(latencyMs));
    } catch (error) {
      if (httpResponse && isContentFiltered(httpResponse)) {
        const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
        return { decision: { text: '', calls: [], ending: 'refusal' }, usage, ms: Math.round(latencyMs) };
      }
      if (error instanceof ProviderError) throw error;
      // The SDK wraps an error whose `cause` is a network error.
      if (error instanceof Error && error.cause instanceof ProviderError) throw error.cause;
      if (httpResponse)
        throw createRetryableError(
          'failed',
          `invalid response body: ${sanitizeProviderMessage(httpResponse.text, access) || '(empty)'}`,
          { cause: error },
        );
      throw new ProviderError(
        'rejected',
        `The request cannot be converted for provider ${access.provider}: ${sanitizeProviderMessage(getErrorMessage(error), access)}.`,
        { cause: error },
      );
    }
  }

  async probe(signal: AbortSignal): Promise<unknown> {
    const { request, connection } = this;
    const { access } = connection;
    const probeRequest: ModelRequest = {
      endpoint: request.endpoint,
      model: request.model,
      messages: [{ role: 'user', content: 'Hi' }],
      tools: [],
      params: { max_tokens: 16 },
      // A foreign `paramsFrom` makes `translateParameters` rename `max_tokens` for this API.
      paramsFrom: selectDialect(request) === 'bedrock' ? 'anthropic' : 'bedrock',
    };
    const url = new URL(access.baseUrl);
    // On a self-hosted server, `probeRequest` would queue behind the slow request, but GET /models does not.
    if (access.provider === 'openai-compatible' && (url.protocol === 'http:' || isLoopback(url))) {
      const modelList = await connection.send('/models', AbortSignal.timeout(2000)).catch(() => undefined);
      if (modelList?.status === 200) return modelList;
    }
    // Probes can overlap, and Node warns about many listeners on one signal, so each gets a derived signal.
    return new ProviderCall(probeRequest, connection, false).attempt(AbortSignal.any([signal]));
  }

  private buildSample(result: LanguageModelV4GenerateResult, ms: number): Sample {
    const { inputTokens, outputTokens } = result.usage;
    const body = isObject(result.response?.body) ? result.response.body : {};
    const servedModel = body.modelVersion ?? result.response?.modelId;
    const decision = extractDecision(result);
    // Only Ollama's Chat Completions API has a fingerprint. Its other APIs are recognized by the default port.
    const isOllama = body.system_fingerprint === 'fp_ollama' || this.connection.access.baseUrl.includes(':11434');
    this.inputReport = { tokenCount: inputTokens.total, isOllama };
    // Usage is estimated if the server reports none, so that the budget still applies.
    const usage = {
      input: inputTokens.total || estimateTokens(this.request),
      output: outputTokens.total ?? Math.ceil(stringifyJson(decision).length / 4),
      cacheRead: inputTokens.cacheRead ?? 0,
      cacheWrite:
        inputTokens.cacheWrite ?? (Number(getAtPath(body.usage, 'prompt_tokens_details', 'cache_write_tokens')) || 0),
    };
    // A run keeps every sample, and most repeated draws differ only in their latency.
    this.latestSample = {
      decision: reuseIfEqual(this.latestSample?.decision, decision),
      servedModel: servedModel ? String(servedModel) : undefined,
      usage: reuseIfEqual(this.latestSample?.usage, usage),
      ms,
    };
    return this.latestSample;
  }
}
