import type { Provider } from '../config/endpoint.ts';
import type { LoginMethod } from './login/types.ts';

/** Signs the cache and the comment. It is never sent. */
export const SIGNING_KEY_VARIABLE = 'REPLAYGATE_SIGNING_KEY';

/** Shorter values are placeholders for servers that check no key, such as "ollama" or "sk-no-key-required". */
export const MIN_SECRET_LENGTH = 20;

/** The environment variables through which a provider is configured. A config can add none of them to a request. */
interface ProviderVariables {
  /** Long-lived API keys, in order of precedence. */
  keys: string[];
  /** A bearer token, used if no key is set. It may last for only one job. */
  token?: string;
  /** Used if neither a key nor a token is set. */
  login?: LoginMethod;
  /** Used if `base-url` is not set. */
  url: string;
  /** Has one `Name: value` line for each additional header. */
  headers: string;
}

const OPENAI_VARIABLES = { keys: ['OPENAI_API_KEY'], url: 'OPENAI_BASE_URL', headers: 'OPENAI_CUSTOM_HEADERS' };

export const PROVIDER_VARIABLES: Record<Provider, ProviderVariables> = {
  'openai-compatible': OPENAI_VARIABLES,
  openai: {
    ...OPENAI_VARIABLES,
    login: {
      name: 'OpenAI workload identity login',
      variable: 'OPENAI_IDENTITY_PROVIDER_ID',
      load: () => import('./login/openai.ts'),
    },
  },
  anthropic: {
    keys: ['ANTHROPIC_API_KEY'],
    token: 'ANTHROPIC_AUTH_TOKEN',
    login: {
      name: 'Anthropic workload identity login',
      variable: 'ANTHROPIC_FEDERATION_RULE_ID',
      load: () => import('./login/anthropic.ts'),
    },
    url: 'ANTHROPIC_BASE_URL',
    headers: 'ANTHROPIC_CUSTOM_HEADERS',
  },
  gemini: {
    keys: ['GEMINI_API_KEY', 'GOOGLE_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'],
    url: 'GOOGLE_GEMINI_BASE_URL',
    headers: 'GEMINI_CUSTOM_HEADERS',
  },
  vertex: {
    keys: [],
    token: 'GOOGLE_OAUTH_ACCESS_TOKEN',
    login: {
      name: 'Google login',
      variable: 'GOOGLE_APPLICATION_CREDENTIALS',
      load: () => import('./login/google.ts'),
    },
    url: 'GOOGLE_VERTEX_BASE_URL',
    headers: 'VERTEX_CUSTOM_HEADERS',
  },
  azure: {
    keys: ['AZURE_OPENAI_API_KEY', 'AZURE_API_KEY'],
    token: 'AZURE_OPENAI_AD_TOKEN',
    login: { name: 'Entra login', variable: 'AZURE_CLIENT_ID', load: () => import('./login/entra.ts') },
    url: 'AZURE_OPENAI_ENDPOINT',
    headers: 'AZURE_CUSTOM_HEADERS',
  },
  bedrock: {
    keys: ['AWS_BEARER_TOKEN_BEDROCK', 'AWS_SECRET_ACCESS_KEY'],
    url: 'AWS_ENDPOINT_URL_BEDROCK_RUNTIME',
    headers: 'BEDROCK_CUSTOM_HEADERS',
  },
};

/** Returns the variables of which any one supplies `provider`'s credentials, in order of precedence. */
export function listCredentialVariables(provider: Provider): [string, ...string[]] {
  const { keys, token, login } = PROVIDER_VARIABLES[provider];
  return [...keys, token, login?.variable].filter((name) => name !== undefined) as [string, ...string[]];
}
