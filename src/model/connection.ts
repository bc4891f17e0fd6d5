import type { Provider } from '../config/endpoint.ts';
import { getErrorMessage } from '../util/errors.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { PROVIDER_VARIABLES } from './credential-variables.ts';
import type { EndpointAccess } from './credentials.ts';
import { createRetryableError, sanitizeProviderMessage } from './errors.ts';
import { Login } from './login/login.ts';
import type { ConnectionPool, HttpResponse } from './transport/http.ts';

type HeaderValues = Record<string, string>;

const KEY_HEADERS: Partial<Record<Provider, string>> = {
  anthropic: 'x-api-key',
  gemini: 'x-goog-api-key',
  azure: 'api-key',
};

/** Anthropic accepts a federated token only with this beta. */
const OAUTH_BETA = 'oauth-2025-04-20';

/** Returns the URL of `path`. Adds the API version if `baseUrl` lacks it, as the providers' own SDKs do. */
function buildApiUrl({ provider, baseUrl }: EndpointAccess, path: string): URL {
  const url = new URL(baseUrl);
  let basePath = url.pathname.replace(/\/$/, '');
  if (provider === 'azure' && /^(\/openai)?$/.test(basePath)) basePath = '/openai/v1';
  if (provider === 'anthropic' && !basePath.endsWith('/v1')) basePath += '/v1';
  if (provider === 'gemini' && !/\/v1/.test(basePath)) basePath += '/v1beta';
  url.pathname = basePath + path;
  return url;
}

/** Later headers replace earlier ones, except that the lists in `anthropic-beta` are joined. */
function mergeHeaders(...headerSets: HeaderValues[]): HeaderValues {
  const betas = headerSets.flatMap((headers) => headers['anthropic-beta'] ?? []).join(',');
  return Object.assign({}, ...headerSets, betas && { 'anthropic-beta': betas });
}

/** Sends authenticated requests to one endpoint. The SDKs are never given a key, so they cannot send one elsewhere. */
export class Connection {
  readonly access: EndpointAccess;
  private readonly connectionPool: ConnectionPool;
  private readonly login?: Login;
  private readonly urlsByPath = new Map<string, URL>();

  constructor(access: EndpointAccess, env: NodeJS.ProcessEnv, connectionPool: ConnectionPool) {
    this.access = access;
    this.connectionPool = connectionPool;
    this.login = access.loginMethod && new Login(access.loginMethod, access, env, connectionPool);
  }

  /** Sends a POST request, or a GET request if `body` is undefined. */
  async send(path: string, signal: AbortSignal, body?: string, apiHeaders: HeaderValues = {}): Promise<HttpResponse> {
    const { access } = this;
    const url = getOrCompute(this.urlsByPath, path, () => buildApiUrl(access, path));
    const defaultHeaders = { 'content-type': 'application/json', 'user-agent': 'replaygate' };
    const headers = mergeHeaders(
      defaultHeaders,
      apiHeaders,
      await this.buildAuthHeaders(url, body),
      access.customHeaders,
    );
    try {
      return await this.connectionPool.send(url, headers, body, signal);
    } catch (error) {
      const { code = '' } = error as NodeJS.ErrnoException;
      // The PR's `params` can set a header (`betas`), so an invalid character is a rejection, not an outage.
      if (code === 'ERR_INVALID_CHAR') throw error;
      const reason = /^(ECONNREFUSED|ENOTFOUND|EPROTO)$|^ERR_PROXY_|CERT/.test(code) ? 'unreachable' : 'failed';
      throw createRetryableError(reason, sanitizeProviderMessage(getErrorMessage(error) || code, access), {
        cause: error,
      });
    }
  }

  private async buildAuthHeaders(url: URL, body?: string): Promise<HeaderValues> {
    const { provider, secret, signer, variable } = this.access;
    if (this.login) {
      const authorization = `Bearer ${await this.login.getToken()}`;
      return { authorization, ...(provider === 'anthropic' && { 'anthropic-beta': OAUTH_BETA }) };
    }
    if (signer) {
      const { AwsV4Signer } = await import('aws4fetch');
      const options = { ...signer, secretAccessKey: secret, service: 'bedrock', url: url.href, body };
      return Object.fromEntries((await new AwsV4Signer(options).sign()).headers);
    }
    if (!secret) return {};
    const header = variable === PROVIDER_VARIABLES[provider].token ? undefined : KEY_HEADERS[provider];
    return header ? { [header]: secret } : { authorization: `Bearer ${secret}` };
  }
}
