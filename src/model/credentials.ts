import { randomUUID } from 'node:crypto';
import type { Endpoint, Provider } from '../config/endpoint.ts';
import {
  listCredentialVariables,
  MIN_SECRET_LENGTH,
  PROVIDER_VARIABLES,
  SIGNING_KEY_VARIABLE,
} from './credential-variables.ts';
import type { LoginMethod } from './login/types.ts';
import { ProviderError } from './types.ts';

/** An endpoint's base URL and credentials, resolved from the config and the environment. */
export interface EndpointAccess {
  provider: Provider;
  baseUrl: string;
  /** An API key or a bearer token. Empty where there is none. */
  secret: string;
  /** The environment variable that supplies the credentials, even if it is unset. Undefined for an anonymous endpoint. */
  variable?: string;
  /** Set if `secret` is an AWS secret access key, which signs requests and is not sent. */
  signer?: { accessKeyId: string; sessionToken?: string; region: string };
  /** Set if a login supplies the token instead of `secret`. */
  loginMethod?: LoginMethod;
  /** By lower-case name. */
  customHeaders: Record<string, string>;
  /** The secret that authenticates cached samples. */
  cacheSecret: string;
  /** The values to remove from a provider's messages. A login adds its tokens. */
  sensitiveValues: Set<string>;
}

/** Authenticates cached samples if a login has no long-lived secret, so that they are valid in this process only. */
export const PROCESS_SECRET = randomUUID();

/** Shorter header values, such as `true`, are not credentials, and removing them would garble a message. */
const MIN_SENSITIVE_LENGTH = 8;

export function getVariable(env: NodeJS.ProcessEnv, variable: string): string | undefined {
  return env[variable]?.trim() || undefined;
}

export function requireVariable(env: NodeJS.ProcessEnv, variable: string, provider: Provider): string {
  const value = getVariable(env, variable);
  if (value) return value;
  throw new ProviderError(
    'key',
    `${variable} is not set, and provider ${provider} needs it. Set it; in a workflow, pass it in the step's env.`,
  );
}

function getAwsRegion(env: NodeJS.ProcessEnv): string {
  return env.AWS_REGION?.trim() || env.AWS_DEFAULT_REGION?.trim() || requireVariable(env, 'AWS_REGION', 'bedrock');
}

const getVertexLocation = (env: NodeJS.ProcessEnv) => getVariable(env, 'GOOGLE_CLOUD_LOCATION') ?? 'global';

function getVertexHost(location: string): string {
  if (location === 'global') return 'aiplatform.googleapis.com';
  return /^(us|eu)$/.test(location)
    ? `aiplatform.${location}.rep.googleapis.com`
    : `${location}-aiplatform.googleapis.com`;
}

function getDefaultBaseUrl(provider: Provider, env: NodeJS.ProcessEnv): string {
  if (provider === 'openai') return 'https://api.openai.com/v1';
  if (provider === 'anthropic') return 'https://api.anthropic.com';
  if (provider === 'gemini') return 'https://generativelanguage.googleapis.com';
  if (provider === 'vertex') return `https://${getVertexHost(getVertexLocation(env))}`;
  if (provider === 'bedrock') return `https://bedrock-runtime.${getAwsRegion(env)}.amazonaws.com`;
  throw new ProviderError(
    'key',
    `Provider ${provider} has no default URL. Set base-url, or ${PROVIDER_VARIABLES[provider].url}.`,
  );
}

function resolveBaseUrl({ provider, baseUrl }: Endpoint, env: NodeJS.ProcessEnv): string {
  const variable = PROVIDER_VARIABLES[provider].url;
  const url = (baseUrl ?? getVariable(env, variable) ?? getDefaultBaseUrl(provider, env)).replace(/\/+$/, '');
  if (!/^https?:/i.test(url) || !URL.canParse(url)) {
    throw new ProviderError(
      'key',
      `${variable} is not an http or https URL. Set it to a URL such as https://example.com/v1, or set base-url.`,
    );
  }
  if (provider !== 'vertex' || url.includes('/projects/')) return url;
  const project = requireVariable(env, 'GOOGLE_CLOUD_PROJECT', provider);
  return `${url}${/\/v1\w*$/.test(url) ? '' : '/v1'}/projects/${project}/locations/${getVertexLocation(env)}`;
}

function parseHeaders(env: NodeJS.ProcessEnv, variable: string): Record<string, string> {
  const entries = (env[variable] ?? '').split('\n').flatMap((line, index) => {
    if (!line.trim()) return [];
    const [, name, value = ''] = /^([\w.-]+) *:([\t -~]*)$/.exec(line.trim()) ?? [];
    if (name) return [[name.toLowerCase(), value.trim()]];
    throw new ProviderError(
      'key',
      `Line ${index + 1} of ${variable} is not a header. Write one "Name: value" in printable ASCII on each line.`,
    );
  });
  return Object.fromEntries(entries);
}

/** Headers may hold credentials, so each key variable has its own, and they go only where that key goes. */
function resolveCustomHeaders({ provider, keyVariable }: Endpoint, env: NodeJS.ProcessEnv): Record<string, string> {
  if (keyVariable) return parseHeaders(env, `${keyVariable}_HEADERS`);
  const [organization, project] = ['OPENAI_ORG_ID', 'OPENAI_PROJECT_ID'].map((name) =>
    provider === 'openai' ? getVariable(env, name) : undefined,
  );
  return {
    ...(organization && { 'openai-organization': organization }),
    ...(project && { 'openai-project': project }),
    ...parseHeaders(env, PROVIDER_VARIABLES[provider].headers),
  };
}

type Credentials = Pick<EndpointAccess, 'secret' | 'variable' | 'signer' | 'loginMethod'>;

function resolveCredentials({ provider, keyVariable }: Endpoint, env: NodeJS.ProcessEnv): Credentials {
  if (keyVariable?.toUpperCase() === SIGNING_KEY_VARIABLE) {
    throw new ProviderError('key', `${SIGNING_KEY_VARIABLE} is never sent. Name another variable in api-key-env.`);
  }
  const { login: loginMethod, headers } = PROVIDER_VARIABLES[provider];
  const defaultVariables = listCredentialVariables(provider);
  const variable = keyVariable ?? defaultVariables.find((name) => getVariable(env, name)) ?? defaultVariables[0];
  if (!keyVariable && variable === loginMethod?.variable) return { secret: '', variable, loginMethod };
  // A gateway may authenticate by a custom header alone.
  const isOptional = !keyVariable && (provider === 'openai-compatible' || getVariable(env, headers));
  const secret = isOptional ? (getVariable(env, variable) ?? '') : requireVariable(env, variable, provider);
  const invalidIndex = secret.search(/[^ -~]/);
  if (invalidIndex >= 0) {
    throw new ProviderError(
      'key',
      `${variable} contains a character outside printable ASCII at index ${invalidIndex}. Set it to the API key only.`,
    );
  }
  if (provider !== 'bedrock' || variable !== 'AWS_SECRET_ACCESS_KEY') return { secret, variable };
  const accessKeyId = requireVariable(env, 'AWS_ACCESS_KEY_ID', provider);
  return {
    secret,
    variable,
    signer: { accessKeyId, sessionToken: env.AWS_SESSION_TOKEN?.trim(), region: getAwsRegion(env) },
  };
}

/** Returns the endpoint's base URL and credentials. Reads only `env`: no default file and no metadata service. */
export function resolveAccess(endpoint: Endpoint, env: NodeJS.ProcessEnv): EndpointAccess {
  const { provider, anonymous: isAnonymous } = endpoint;
  const baseUrl = resolveBaseUrl(endpoint, env);
  const credentials: Credentials = isAnonymous ? { secret: '' } : resolveCredentials(endpoint, env);
  const customHeaders = isAnonymous ? {} : resolveCustomHeaders(endpoint, env);
  const { secret, signer, loginMethod } = credentials;
  const clientSecret = provider === 'azure' && loginMethod ? getVariable(env, 'AZURE_CLIENT_SECRET') : undefined;
  const headerValues = Object.values(customHeaders).flatMap((value) => value.replace(/^(bearer|basic) /i, ''));
  const signingKey = getVariable(env, SIGNING_KEY_VARIABLE) ?? '';
  const providerSecret = loginMethod ? (clientSecret ?? PROCESS_SECRET) : secret || headerValues.join('\n');
  const sensitiveValues = [
    ...[secret, clientSecret, signer?.sessionToken, signer?.accessKeyId, getVariable(env, 'ANTHROPIC_IDENTITY_TOKEN')],
    ...headerValues.filter((value) => value.length >= MIN_SENSITIVE_LENGTH),
  ];
  return {
    provider,
    baseUrl,
    ...credentials,
    customHeaders,
    cacheSecret: signingKey.length >= MIN_SECRET_LENGTH ? signingKey : providerSecret,
    sensitiveValues: new Set(sensitiveValues.filter((value) => value !== undefined)),
  };
}
