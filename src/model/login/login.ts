import { readFile } from 'node:fs/promises';
import { getErrorMessage } from '../../util/errors.ts';
import { tryParseJson } from '../../util/json.ts';
import { getAtPath, toNonEmptyString } from '../../util/json-access.ts';
import { type EndpointAccess, getVariable, requireVariable } from '../credentials.ts';
import { createRetryableError, sanitizeProviderMessage } from '../errors.ts';
import { type ConnectionPool, isLoopback } from '../transport/http.ts';
import { ProviderError } from '../types.ts';
import type { LoginMethod, TokenProvider } from './types.ts';

const REQUEST_TIMEOUT_MS = 20_000;

/** Obtains the access tokens of one endpoint through its provider's library. */
export class Login {
  private readonly method: LoginMethod;
  private readonly access: EndpointAccess;
  private readonly env: NodeJS.ProcessEnv;
  private readonly connectionPool: ConnectionPool;
  private tokenProvider?: TokenProvider;
  private pendingToken?: Promise<string>;
  /** The libraries wrap errors in their own types, so the cause of the current attempt's failure is kept here. */
  private failure?: { error?: unknown; isTransient?: boolean };

  constructor(method: LoginMethod, access: EndpointAccess, env: NodeJS.ProcessEnv, connectionPool: ConnectionPool) {
    this.method = method;
    this.access = access;
    this.env = env;
    this.connectionPool = connectionPool;
  }

  /** Concurrent callers share one exchange, because an identity token may be valid only once. */
  getToken(): Promise<string> {
    this.pendingToken ??= this.requestToken().finally(() => {
      this.pendingToken = undefined;
    });
    return this.pendingToken;
  }

  private async requestToken(): Promise<string> {
    const { method, access, env } = this;
    this.clearFailure();
    try {
      this.tokenProvider ??= (await method.load()).createTokenProvider({
        baseUrl: access.baseUrl,
        getVariable: (name) => getVariable(env, name),
        requireVariable: (name) => requireVariable(env, name, access.provider),
        getIdentityToken: (fileVariable, audience) => this.getIdentityToken(fileVariable, audience),
        fetch: (url, init) => this.sendRequest(new Request(url, init)),
      });
      const token = await this.tokenProvider();
      if (!/^[!-~]+$/.test(token)) throw new Error('the response has no valid access token');
      access.sensitiveValues.add(token);
      return token;
    } catch (error) {
      // After a failure, MSAL would reject further attempts by itself for a minute.
      this.tokenProvider = undefined;
      if (error instanceof ProviderError) throw error;
      const detail = sanitizeProviderMessage(getErrorMessage(this.failure?.error ?? error), access);
      if (this.failure?.isTransient) throw createRetryableError('failed', `${method.name} failed: ${detail}`);
      throw new ProviderError(
        'key',
        `${method.name} failed: ${detail}. Check ${method.variable}, the related variables in docs/providers.md, and that the provider trusts this job's identity.`,
      );
    }
  }

  private clearFailure(): void {
    this.failure = undefined;
  }

  private async getIdentityToken(fileVariable: string, audience: string): Promise<string> {
    const path = getVariable(this.env, fileVariable);
    try {
      const token = path
        ? (await readFile(path, 'utf8')).trim()
        : await this.requestGitHubToken(fileVariable, audience);
      this.access.sensitiveValues.add(token);
      return token;
    } catch (error) {
      this.failure = { ...this.failure, error };
      throw error;
    }
  }

  /** `getIDToken` of @actions/core is not used, because it prints the token in a command to standard output. */
  private async requestGitHubToken(fileVariable: string, audience: string): Promise<string> {
    const requestUrl = getVariable(this.env, 'ACTIONS_ID_TOKEN_REQUEST_URL');
    if (!requestUrl) {
      throw new Error(
        `there is no identity token. Give the job the permission \`id-token: write\`, or set ${fileVariable}`,
      );
    }
    const url = new URL(requestUrl);
    url.searchParams.set('audience', audience);
    const headers = { authorization: `Bearer ${getVariable(this.env, 'ACTIONS_ID_TOKEN_REQUEST_TOKEN')}` };
    const response = await this.sendRequest(new Request(url, { headers }));
    const token = toNonEmptyString(getAtPath(tryParseJson(await response.text()), 'value'));
    if (!token) throw new Error(`GitHub issued no identity token (HTTP ${response.status})`);
    return token;
  }

  private async sendRequest(request: Request): Promise<Response> {
    const url = new URL(request.url);
    if (url.protocol !== 'https:' && !isLoopback(url)) {
      this.failure = { error: new Error(`the token URL at ${url.host} does not use https`) };
      throw this.failure.error;
    }
    const body = request.method === 'GET' ? undefined : await request.text();
    const { status, headers, text } = await this.connectionPool
      .send(url, Object.fromEntries(request.headers), body, AbortSignal.timeout(REQUEST_TIMEOUT_MS))
      .catch((error) => {
        this.failure = { error, isTransient: true };
        throw error;
      });
    this.failure = { isTransient: status === 429 || status >= 500 };
    // A library may obtain a token itself, and a later error response may quote it.
    for (const key of ['value', 'access_token']) {
      const token = toNonEmptyString(getAtPath(tryParseJson(text), key));
      if (token) this.access.sensitiveValues.add(token);
    }
    return new Response(text || null, { status, headers: { 'content-type': headers['content-type'] ?? 'text/plain' } });
  }
}
