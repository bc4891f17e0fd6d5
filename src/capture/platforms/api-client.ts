import { setTimeout as sleep } from 'node:timers/promises';
import { parseRetryAfterMs } from '../../model/errors.ts';
import { ConnectionPool, type HttpResponse } from '../../model/transport/http.ts';
import { getErrorMessage, UserError } from '../../util/errors.ts';
import { type Json, type JsonObject, stringifyJson, tryParseJson } from '../../util/json.ts';
import { getAtPath, toNonEmptyString, toObjects } from '../../util/json-access.ts';
import { sanitizeLogText, truncateText } from '../../util/text.ts';

export interface ApiEndpoint {
  baseUrl: string;
  /** The environment variables of the URL and of the credentials, for messages. */
  urlVariable: string;
  keyVariables: string;
  headers: Record<string, string>;
  /** Values that no message may show. */
  secrets: string[];
}

export interface ApiRequest {
  path: string;
  /** A list repeats its parameter. */
  query?: Record<string, string | string[] | number | undefined>;
  /** Makes the request a POST. */
  body?: object;
}

export interface PagedRequest {
  createRequest(cursor: string | undefined, pageSize: number): ApiRequest;
  itemsKey: string;
  cursorPath: string[];
}

const MAX_ATTEMPTS = 6;
const INITIAL_BACKOFF_MS = 500;
/** Rate limits are counted per minute, so the backoff without a `Retry-After` must add up to more than that. */
const INITIAL_THROTTLED_BACKOFF_MS = 2500;
const MAX_RETRY_DELAY_MS = 300_000;
const REQUEST_TIMEOUT_MS = 120_000;
const MAX_PAGE_SIZE = 500;

class ResponseTooLargeError extends UserError {}

/** Sends one request at a time to a platform's API, and retries after a rate limit or an outage. */
export class ApiClient {
  private readonly pool = new ConnectionPool();
  private readonly endpoint: ApiEndpoint;
  /** Halved whenever a page exceeds the size limit of a response. */
  private pageSize = MAX_PAGE_SIZE;

  constructor(endpoint: ApiEndpoint) {
    if (!/^https?:$/.test(URL.parse(endpoint.baseUrl)?.protocol ?? ''))
      throw new UserError(endpoint.urlVariable, 'this is not an http or https URL', "Set it to the server's address.");
    this.endpoint = endpoint;
  }

  /** Returns the JSON body of a successful response. Throws a `UserError` for any other outcome. */
  async fetchJson({ path, query = {}, body }: ApiRequest): Promise<Json> {
    const url = new URL(this.endpoint.baseUrl.replace(/\/+$/, '') + path);
    for (const [name, values] of Object.entries(query))
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    const headers = { accept: 'application/json', 'content-type': 'application/json', ...this.endpoint.headers };
    for (let attempt = 1; ; attempt++) {
      const response = await this.pool
        .send(url, headers, body && stringifyJson(body), AbortSignal.timeout(REQUEST_TIMEOUT_MS))
        .catch((error): HttpResponse => ({ status: 0, headers: {}, text: getErrorMessage(error) }));
      const { status, text } = response;
      const value = status === 200 ? tryParseJson(text) : undefined;
      if (value !== undefined) return value;
      if (status === 0 && text.includes('response exceeds'))
        throw new ResponseTooLargeError(url.host, text, 'Exclude the largest traces with --filter.');
      const backoffMs = (status === 429 ? INITIAL_THROTTLED_BACKOFF_MS : INITIAL_BACKOFF_MS) * 2 ** (attempt - 1);
      const delayMs = parseRetryAfterMs(response) ?? backoffMs;
      const isRetryable = [0, 408, 429].includes(status) || status >= 500;
      if (!isRetryable || attempt === MAX_ATTEMPTS || delayMs > MAX_RETRY_DELAY_MS)
        throw this.createError(url, response);
      await sleep(delayMs);
    }
  }

  /** Yields the items of each page. A page may be empty and still have a successor. */
  async *fetchPages({ createRequest, itemsKey, cursorPath }: PagedRequest): AsyncGenerator<JsonObject[]> {
    const visitedCursors = new Set<string | undefined>();
    let cursor: string | undefined;
    while (true) {
      let body: Json;
      try {
        body = await this.fetchJson(createRequest(cursor, this.pageSize));
      } catch (error) {
        if (!(error instanceof ResponseTooLargeError) || this.pageSize === 1) throw error;
        this.pageSize = Math.ceil(this.pageSize / 2);
        continue;
      }
      const items = getAtPath(body, itemsKey);
      if (!Array.isArray(items)) throw this.createProtocolError(`a response has no list "${itemsKey}"`);
      yield toObjects(items);
      cursor = toNonEmptyString(getAtPath(body, ...cursorPath));
      if (!cursor) return;
      if (visitedCursors.has(cursor)) throw this.createProtocolError('the server repeats a page');
      visitedCursors.add(cursor);
    }
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private createProtocolError(problem: string): UserError {
    const { baseUrl, urlVariable } = this.endpoint;
    return new UserError(new URL(baseUrl).host, problem, `Check ${urlVariable}, and that the server is up to date.`);
  }

  private createError({ host, pathname }: URL, { status, text }: HttpResponse): UserError {
    const { keyVariables, urlVariable, secrets } = this.endpoint;
    const redactedText = secrets.reduce((rest, secret) => rest.replaceAll(secret, '[key]'), text);
    const detail = sanitizeLogText(truncateText(redactedText.replace(/\s+/g, ' ').trim(), 300));
    if (status === 0) return new UserError(host, `the request failed (${detail})`, `Check ${urlVariable}.`);
    if (status === 401 || status === 403)
      return new UserError(
        host,
        `access was refused (HTTP ${status})`,
        `Check ${keyVariables}, and the region in ${urlVariable}.`,
      );
    if (status === 429)
      return new UserError(host, 'the rate limit is exhausted (HTTP 429)', 'Run again later, or lower --limit.');
    if (status < 400) return this.createProtocolError(`${pathname} answered with HTTP ${status} and no JSON`);
    const requestFix =
      status === 404
        ? `Check --project and ${urlVariable}, and that the server is up to date.`
        : 'Check --filter and --since.';
    return new UserError(
      host,
      `${pathname} answered with HTTP ${status} (${detail})`,
      status >= 500 ? 'Run again later.' : requestFix,
    );
  }
}
