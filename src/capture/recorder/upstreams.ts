import { existsSync, readFileSync, statSync } from 'node:fs';
import type { IncomingHttpHeaders } from 'node:http';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { UserError } from '../../util/errors.ts';

export interface Upstream {
  /** The environment variable that points the agent to the proxy. */
  variable: string;
  /** The base URL that the agent uses without the proxy. */
  url: URL;
  /** Set if `url` may be wrong. No request is then forwarded, because an API key could reach the wrong provider. */
  refusalReason?: string;
  /** Set if `url` is the provider's default and not the user's value: the format of that provider's API keys. */
  keyPattern?: RegExp;
}

/** The endpoint of one agent in the config. */
export interface ConfiguredEndpoint {
  provider: string;
  baseUrl?: string;
}

/** `variables[0]` is the official SDK's. The others, which frameworks read, are redirected only if they are set. */
const PROVIDERS = [
  {
    name: 'openai',
    variables: ['OPENAI_BASE_URL', 'OPENAI_API_BASE'],
    defaultUrl: 'https://api.openai.com/v1',
    keyPattern: /^sk-(?:(?:proj|svcacct|admin|None)-|[\w-]*T3BlbkFJ)/,
  },
  {
    name: 'anthropic',
    variables: ['ANTHROPIC_BASE_URL', 'ANTHROPIC_API_URL', 'ANTHROPIC_API_BASE'],
    defaultUrl: 'https://api.anthropic.com',
    keyPattern: /^sk-ant-/,
  },
  {
    name: 'gemini',
    variables: ['GOOGLE_GEMINI_BASE_URL', 'GEMINI_API_BASE'],
    defaultUrl: 'https://generativelanguage.googleapis.com',
    keyPattern: /^(?:AIza|AQ\.)/,
  },
  { name: 'azure', variables: ['AZURE_OPENAI_ENDPOINT', 'AZURE_API_BASE'] },
];

const AZURE_VARIABLES = ['AZURE_OPENAI_ENDPOINT', 'AZURE_OPENAI_API_KEY', 'AZURE_API_BASE', 'OPENAI_API_VERSION'];

function parseBaseUrl(variable: string, value: string): URL {
  if (/^https?:/i.test(value) && URL.canParse(value)) return new URL(value);
  // The value is not quoted, because a URL may contain credentials.
  throw new UserError(
    variable,
    'the value is not an http or https URL',
    'Set it to a base URL such as https://example.com/v1, or unset it.',
  );
}

/** Returns the first dotenv file in `directory` that sets one of `variables`. */
function findDotenvFile(variables: string[], directory: string): string | undefined {
  return ['.env', '.env.local'].find((name) => {
    const file = join(directory, name);
    if (!existsSync(file) || !statSync(file).isFile()) return false;
    const values = parseEnv(readFileSync(file, 'utf8').trim()) as NodeJS.Dict<string>;
    return variables.some((variable) => values[variable]);
  });
}

function isConfiguredElsewhere(name: string, defaultUrl: string, agents: ConfiguredEndpoint[]): boolean {
  const urls = agents.filter(({ provider }) => provider.startsWith(name)).map(({ baseUrl }) => baseUrl ?? defaultUrl);
  return urls.length > 0 && urls.every((url) => new URL(url).origin !== new URL(defaultUrl).origin);
}

/** Node's `AzureOpenAI` prefers `OPENAI_BASE_URL` to its endpoint, so that variable must stay unset for an Azure app. */
function isAzureApp(env: NodeJS.ProcessEnv, agents: ConfiguredEndpoint[], directory: string): boolean {
  const isSet = (variables: string[]): boolean =>
    variables.some((variable) => env[variable]) || findDotenvFile(variables, directory) !== undefined;
  if (agents.some(({ provider }) => provider === 'azure')) return true;
  const usesOpenAi = isSet(['OPENAI_API_KEY']) && agents.some(({ provider }) => provider.startsWith('openai'));
  return isSet(AZURE_VARIABLES) && !usesOpenAi;
}

/** Returns one upstream for each base URL variable to redirect. `directory` is searched for dotenv files. */
export function resolveUpstreams(env: NodeJS.ProcessEnv, agents: ConfiguredEndpoint[], directory = '.'): Upstream[] {
  return PROVIDERS.flatMap(({ name, variables, defaultUrl, keyPattern }): Upstream[] => {
    const [sdkVariable = ''] = variables;
    const explicitUpstreams = variables.flatMap((variable) => {
      const value = env[variable]?.trim();
      return value ? { variable, url: parseBaseUrl(variable, value) } : [];
    });
    // If only a framework's variable is set, any value for `sdkVariable` would redirect the framework or the SDK.
    if (explicitUpstreams.length > 0 || !defaultUrl || (name === 'openai' && isAzureApp(env, agents, directory)))
      return explicitUpstreams;
    // A dotenv loader does not override the proxy's URL, so the URL in the file would be lost.
    const source =
      findDotenvFile(variables, directory) ??
      (isConfiguredElsewhere(name, defaultUrl, agents) ? 'the config' : undefined);
    const refusalReason =
      source &&
      `${sdkVariable} is not set, but ${source} sets a base URL for this provider. ` +
        'Set the variable to the base URL that the agent uses, and record again.';
    return [{ variable: sdkVariable, url: new URL(defaultUrl), refusalReason, keyPattern }];
  });
}

/**
 * Returns why a request must not be forwarded to `upstream`, or undefined. An app can have a fallback URL that the
 * recorder cannot see, so a default upstream receives only requests that carry that provider's API key.
 */
export function getRefusalReason(
  { variable, url, refusalReason, keyPattern }: Upstream,
  path: string,
  headers: IncomingHttpHeaders,
): string | undefined {
  if (refusalReason || !keyPattern) return refusalReason;
  const query = new URLSearchParams(path.split('?')[1]);
  if (headers['api-key'] || query.has('api-version')) {
    return (
      `an Azure OpenAI request came through ${variable} and was not forwarded to ${url.host}. ` +
      'Set `provider: azure` in the config, export AZURE_OPENAI_ENDPOINT, and record again.'
    );
  }
  const keys = [headers.authorization, headers['x-api-key'], headers['x-goog-api-key'], query.get('key')]
    .filter(Boolean)
    .map((key) => String(key).replace(/^Bearer /i, ''));
  if (keys.length > 0 && keys.every((key) => keyPattern.test(key))) return undefined;
  return (
    `${variable} is not set, and the request has no API key in the format of ${url.host}, so it was not forwarded. ` +
    'Set the variable to the base URL that the agent uses, and record again.'
  );
}

/** Returns `path`, with `/v1` added if Anthropic's API needs it: the AI SDK expects the base URL to end with `/v1`. */
export function resolveUpstreamPath({ url }: Upstream, path: string): string {
  return url.hostname === 'api.anthropic.com' && path.startsWith('/messages') ? `/v1${path}` : path;
}
