import * as z from 'zod';

export const PROVIDERS = ['openai-compatible', 'openai', 'anthropic', 'gemini', 'vertex', 'azure', 'bedrock'] as const;
export type Provider = (typeof PROVIDERS)[number];

export interface Endpoint {
  provider: Provider;
  /** Absent for the provider's own endpoint, or the one that its usual environment variable names. */
  baseUrl?: string;
  /** The environment variable that contains the API key, if it is not the provider's default. */
  keyVariable?: string;
  /** The OpenAI API to call, for `openai` and `azure`. */
  api?: 'chat' | 'responses';
  /** True if no trusted config names this endpoint, so that requests to it carry no credentials. */
  anonymous?: boolean;
}

export const endpointFields = {
  provider: z.enum(PROVIDERS),
  'base-url': z.url({ protocol: /^https?$/, error: 'expected an http or https URL' }).optional(),
  'api-key-env': z.string().regex(/^\w+$/, 'expected the name of an environment variable').optional(),
  api: z.enum(['chat', 'responses']).optional(),
};

export function buildEndpoint(keys: z.infer<z.ZodObject<typeof endpointFields>>): Endpoint {
  return {
    provider: keys.provider,
    baseUrl: keys['base-url']?.replace(/\/+$/, ''),
    keyVariable: keys['api-key-env'],
    api: keys.api,
  };
}
