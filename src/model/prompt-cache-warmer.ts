import { estimateTokens } from './pricing.ts';
import { computeRequestKey } from './request-key.ts';
import type { ModelRequest } from './types.ts';

/** No model caches a shorter prefix. */
const MIN_CACHEABLE_TOKENS = 512;
/** After this time, the first response has started or its request has failed. */
const CACHE_WRITE_TIMEOUT_MS = 15_000;

/**
 * Sends the first request with a new prefix (system prompt and tools) before the others, because Claude's prompt cache
 * is readable only after the response to the request that writes it has started.
 */
export class PromptCacheWarmer {
  private readonly cacheWrites = new Map<string, Promise<unknown>>();

  async runWithWarmCache<T>(request: ModelRequest, call: () => Promise<T>): Promise<T> {
    const { provider } = request.endpoint;
    const isClaude =
      provider === 'anthropic' || request.model.includes(provider === 'vertex' ? 'claude' : 'anthropic.claude');
    if (!isClaude) return call();
    const prefix = { ...request, messages: [] };
    if (estimateTokens(prefix) < MIN_CACHEABLE_TOKENS) return call();

    const key = computeRequestKey(prefix);
    const cacheWrite = this.cacheWrites.get(key);
    if (cacheWrite) return cacheWrite.then(call);
    const firstCall = call();
    const newCacheWrite = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, CACHE_WRITE_TIMEOUT_MS);
      const finish = () => resolve(clearTimeout(timer));
      firstCall.then(finish, finish);
    });
    this.cacheWrites.set(key, newCacheWrite);
    return firstCall;
  }
}
