import type { EndpointAccess } from './credentials.ts';
import { getHost, sanitizeProviderMessage } from './errors.ts';
import { estimateTokens } from './pricing.ts';
import { isOutputTokenLimit } from './providers/parameters.ts';
import { computeRequestKey } from './request-key.ts';
import { type ModelRequest, ProviderError } from './types.ts';

/** The smallest default context length of any Ollama release. */
const MIN_CONTEXT_TOKENS = 2048;
/** The assumed upper bound of a request's token count, as a multiple of `estimateTokens`. */
const MAX_ESTIMATE_RATIO = 2;

/** What a response reveals about the input that the model received. */
export interface InputReport {
  /** Undefined if the response has no usage. */
  tokenCount?: number;
  isOllama: boolean;
}

/** Whether `tokenCount` is a length to which Ollama cuts a prompt: the context length, 1 less, or half plus 2 or 3. */
function isTruncationLength(tokenCount: number): boolean {
  const powerOfTwo = 2 ** Math.round(Math.log2(tokenCount));
  return powerOfTwo >= MIN_CONTEXT_TOKENS && [-1, 0, 2, 3].includes(tokenCount - powerOfTwo);
}

/** Returns `request` with one more message at the start of the history, and one output token. */
function buildPaddedRequest(request: ModelRequest): ModelRequest {
  const params = Object.entries(request.params).filter(([name]) => !isOutputTokenLimit(name));
  return {
    ...request,
    messages: [{ role: 'user', content: 'Hello there.' }, ...request.messages],
    params: { ...Object.fromEntries(params), max_tokens: 1 },
  };
}

/**
 * Detects requests that Ollama truncated. To fit its context length, it drops the oldest messages and then the first
 * tokens, and responds with HTTP 200. A request that may be too long is therefore sent once more, with an extra first
 * message. If the reported input token count is exactly the same, the start of the input does not reach the model.
 * Unlike a comparison with an estimate, this test does not depend on the tokenizer.
 */
export class TruncationDetector {
  /** By base URL and model: the largest reported input token count, a lower bound of the context length. */
  private readonly maxTokenCounts = new Map<string, number>();
  /** By base URL and request key, so that all samples of a request share one padded request. */
  private readonly paddedTokenCounts = new Map<string, Promise<number | undefined>>();

  /** Throws if the server truncated `request`. `measureInput` sends a request and returns its report. */
  async rejectTruncatedRequest(
    request: ModelRequest,
    access: EndpointAccess,
    { tokenCount, isOllama }: InputReport,
    measureInput: (request: ModelRequest) => Promise<InputReport>,
  ): Promise<void> {
    if (!tokenCount || !isOllama) return;
    const modelKey = `${access.baseUrl} ${request.model}`;
    const minContextTokens = Math.max(this.maxTokenCounts.get(modelKey) ?? MIN_CONTEXT_TOKENS, tokenCount);
    this.maxTokenCounts.set(modelKey, minContextTokens);
    const mayExceedContext = MAX_ESTIMATE_RATIO * estimateTokens(request) > minContextTokens;
    if (!mayExceedContext && !isTruncationLength(tokenCount)) return;

    const requestKey = `${access.baseUrl} ${computeRequestKey(request)}`;
    const paddedTokenCount =
      this.paddedTokenCounts.get(requestKey) ??
      measureInput(buildPaddedRequest(request)).then(
        (report) => report.tokenCount,
        (error) => {
          // The padded request's rejection must not be attributed to `request`, which the server accepted.
          if (error instanceof ProviderError && error.kind === 'rejected') return undefined;
          this.paddedTokenCounts.delete(requestKey);
          throw error;
        },
      );
    this.paddedTokenCounts.set(requestKey, paddedTokenCount);
    if ((await paddedTokenCount) !== tokenCount) return;
    throw new ProviderError(
      'truncated',
      `${getHost(access)} truncated a request to ${tokenCount} tokens to fit the context length of "${sanitizeProviderMessage(request.model, access)}", so the model did not see all of it. Raise the context length: for Ollama, start the server with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in the Modelfile.`,
    );
  }
}
