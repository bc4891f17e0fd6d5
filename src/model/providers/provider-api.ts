import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import { isObject, type JsonObject } from '../../util/json.ts';
import type { ModelRequest } from '../types.ts';

/** The input of a `ProviderApi`. */
export interface ProviderRequest {
  request: ModelRequest;
  /** The parameters, under this API's names. */
  params: JsonObject;
  /** Whether to mark the end of the history for prompt caching, because the conversation's next step may follow. */
  shouldCacheHistory: boolean;
  /** Shared by the retries and repeated draws of `request`. A body that is sent again is not serialized again. */
  cache: { body?: JsonObject };
  /** Sends `body` to the path of the SDK's `url` at the real endpoint, with authentication. Returns the response body. */
  send(url: unknown, body: JsonObject, headers?: Record<string, string>): Promise<string>;
}

/** The module for one API. The SDK serializes the conversation and parses the response; the module adjusts the body. */
export interface ProviderApi {
  generateResponse(providerRequest: ProviderRequest): PromiseLike<LanguageModelV4GenerateResult>;
}

/** These keep the SDK from reading a URL or key from the environment. `ProviderRequest.send` uses the real ones. */
export const PLACEHOLDERS = { baseURL: 'http://sdk.invalid', apiKey: 'none' };

/** Returns a `fetch` for the SDK that passes the parsed request body to `handleRequest`. */
export function createInterceptingFetch(
  handleRequest: (url: unknown, body: JsonObject, headers: Record<string, string>) => Promise<string>,
): typeof fetch {
  return async (url, init) =>
    new Response(await handleRequest(url, JSON.parse(String(init?.body)), init?.headers as Record<string, string>));
}

/** Returns `defaults` with `overrides` applied. Objects merge one level deep: `text.verbosity` keeps `text.format`. */
export function mergeParameters(defaults: JsonObject, overrides: JsonObject): JsonObject {
  const mergedEntries = Object.entries(overrides).map(([name, value]) => {
    const defaultValue = defaults[name];
    return [
      name,
      isObject(value) && isObject(defaultValue) && name !== 'tool_choice' ? { ...defaultValue, ...value } : value,
    ];
  });
  return { ...defaults, ...Object.fromEntries(mergedEntries) };
}

/** Returns `params` with each one nested under the key that `getParentKey` returns, or else at the top level. */
export function nestParameters(params: JsonObject, getParentKey: (name: string) => string | undefined): JsonObject {
  return Object.entries(params).reduce((nested: JsonObject, [name, value]) => {
    const parentKey = getParentKey(name);
    return mergeParameters(nested, parentKey ? { [parentKey]: { [name]: value } } : { [name]: value });
  }, {});
}
