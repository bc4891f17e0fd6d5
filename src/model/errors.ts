import { isObject, type Json, tryParseJson } from '../util/json.ts';
import { sanitizeLogText, truncateText } from '../util/text.ts';
import type { EndpointAccess } from './credentials.ts';
import type { HttpResponse } from './transport/http.ts';
import { ProviderError, type ProviderErrorKind, type RetryReason } from './types.ts';

const INVALID_KEY = /API_KEY_INVALID|API key (not valid|expired)|invalid_api_key|incorrect API key/i;
const QUOTA_EXHAUSTED =
  /insufficient_quota|credit.balance|spend_limit_|usage_limit_exceeded|specified (\w+ ){0,2}usage limits|billing_hard_limit|budget_exceeded|"quotaId":\s*"\w{0,99}PerDay/i;
const UNKNOWN_MODEL =
  /model_not_found|unknown.model|invalid.model|not a valid model|model identifier is invalid|model_decommissioned/i;

/** Returns a retryable error. `EndpointClient` quotes its `message` in the final error if the retries fail too. */
export function createRetryableError(
  retryReason: RetryReason,
  message: string,
  options: { statusCode?: number; retryAfterMs?: number; cause?: unknown } = {},
): ProviderError {
  return new ProviderError(retryReason === 'throttled' ? 'quota' : 'outage', message, { ...options, retryReason });
}

/** Returns `text` as one short line without credentials. Some providers echo the key or the request in an error. */
export function sanitizeProviderMessage(text: string, { sensitiveValues }: EndpointAccess): string {
  const redacted = [...sensitiveValues].reduce((rest, value) => (value ? rest.replaceAll(value, '[key]') : rest), text);
  return sanitizeLogText(truncateText(redacted.replace(/\s+/g, ' ').trim(), 400)).replace(/\.$/, '');
}

/** Returns the host of `baseUrl`, for messages. The other parts of a URL may contain a credential. */
export function getHost({ baseUrl }: EndpointAccess): string {
  return new URL(baseUrl).host;
}

function findErrorMessage(value: Json | undefined): string | undefined {
  if (Array.isArray(value)) return findErrorMessage(value[0]);
  if (!isObject(value)) return typeof value === 'string' ? value : undefined;
  return findErrorMessage(value.error) ?? findErrorMessage(value.message ?? value.Message ?? value.detail);
}

export function parseRetryAfterMs({ headers, text }: HttpResponse): number | undefined {
  const retryAfter = headers['retry-after'] ?? /"retryDelay":\s*"([\d.]+)s"/.exec(text)?.[1];
  const delaysMs = [
    Number(headers['retry-after-ms']),
    Number(retryAfter) * 1000,
    Date.parse(retryAfter ?? '') - Date.now(),
  ];
  return delaysMs.find((delayMs) => delayMs >= 0);
}

/** Whether Azure's content filter blocked the request. The agent's user would see that error as a refusal. */
export function isContentFiltered({ status, text }: HttpResponse): boolean {
  return status === 400 && /"code":\s*"content_filter"/.test(text);
}

function describeKeyFix({ variable, secret, loginMethod }: EndpointAccess): string {
  if (loginMethod) return `${loginMethod.name} succeeded, so check that identity's permissions.`;
  if (secret) return `Check the key in ${variable} and its permissions.`;
  if (variable) return `It requires an API key: set ${variable}.`;
  return 'It was sent no key, because only this change names its URL. Set that base-url on the base branch or in the workflow first.';
}

/** Returns the error for a `response` whose status is not 2xx. */
export function classifyErrorResponse(response: HttpResponse, access: EndpointAccess, model: string): ProviderError {
  const { status: statusCode, text } = response;
  const providerMessage = findErrorMessage(tryParseJson(text));
  const detail = `HTTP ${statusCode}${text.trim() && `: ${sanitizeProviderMessage(providerMessage ?? text, access)}`}`;
  const host = getHost(access);
  const createFinalError = (kind: ProviderErrorKind, message: string) =>
    new ProviderError(kind, message, { statusCode });
  const createDelayedError = (reason: RetryReason) =>
    createRetryableError(reason, detail, { statusCode, retryAfterMs: parseRetryAfterMs(response) });
  // The provider's message is omitted, because it may contain a part of the key.
  const createKeyError = () =>
    createFinalError('key', `${host} refused access (HTTP ${statusCode}). ${describeKeyFix(access)}`);

  if (statusCode < 400) {
    return createRetryableError('unreachable', `HTTP ${statusCode}: redirects are not followed`, { statusCode });
  }
  if (statusCode === 503 || statusCode === 529) return createDelayedError('overloaded');
  if (statusCode >= 500 || [408, 409, 424, 425].includes(statusCode)) return createDelayedError('failed');
  if (statusCode === 402 || QUOTA_EXHAUSTED.test(text)) {
    return createFinalError(
      'quota',
      `The quota at ${host} is exhausted (${detail}). Raise it or wait, then run again.`,
    );
  }
  // A request that is larger than the whole rate limit fails after any delay.
  if (statusCode === 429 && !/request too large/i.test(text)) return createDelayedError('throttled');
  // Otherwise a transient failure with a status such as 400 would count against the PR.
  if (response.headers['x-should-retry'] === 'true') return createDelayedError('failed');
  if (statusCode === 401 || INVALID_KEY.test(text)) return createKeyError();

  const isModeration = /moderation/i.test(text);
  const isAboutModel =
    providerMessage !== undefined &&
    (/\bmodels?\b|deployment/i.test(providerMessage) || providerMessage.includes(model));
  // Google's message for a missing role names the model's resource path.
  if (statusCode === 403 && text.includes('IAM_PERMISSION_DENIED')) return createKeyError();
  if (UNKNOWN_MODEL.test(text) || ([403, 404].includes(statusCode) && isAboutModel && !isModeration)) {
    const name = sanitizeProviderMessage(model, access);
    const fix = "Check the model's name and the key's permissions.";
    return createFinalError('no-model', `${host} offers no model "${name}" (${detail}). ${fix}`);
  }
  if (statusCode === 403 && !isModeration) return createKeyError();
  if ([404, 405, 407].includes(statusCode) && !/no endpoints found/i.test(text)) {
    return createRetryableError('unreachable', detail, { statusCode });
  }
  return createFinalError('rejected', `${host} rejected the request (${detail}).`);
}
