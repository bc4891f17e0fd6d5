import { createHmac } from 'node:crypto';
import { MIN_SECRET_LENGTH, PROVIDER_VARIABLES, SIGNING_KEY_VARIABLE } from '../model/credential-variables.ts';
import { readBaseConfig } from './base-config.ts';
import type { ActionInputs } from './inputs.ts';

/** Bearer tokens are not among these, because the command runs in another job, which may get another token. */
const LONG_LIVED_VARIABLES = [...Object.values(PROVIDER_VARIABLES).flatMap(({ keys }) => keys), 'AZURE_CLIENT_SECRET'];

/** Returns the `api-key-env` values of the config at `baseCommit`. A PR's config could name a public variable. */
function listConfiguredKeyVariables(inputs: ActionInputs, baseCommit: string | undefined): string[] {
  const entries = readBaseConfig(inputs, baseCommit)?.entries ?? [];
  return entries.map(({ keys }) => keys['api-key-env']).filter((name) => typeof name === 'string');
}

/**
 * Derives the key that signs the comment's report from the secrets that the gate's job and the command's job share.
 * Returns undefined if there are none.
 */
export function deriveSigningKey(inputs: ActionInputs, baseCommit: string | undefined): Buffer | undefined {
  const { env } = inputs.models;
  const readSecrets = (names: string[]): string[] =>
    names.map((name) => env[name]?.trim() ?? '').filter((secret) => secret.length >= MIN_SECRET_LENGTH);
  const listProviderVariables = (): string[] =>
    [...LONG_LIVED_VARIABLES, ...listConfiguredKeyVariables(inputs, baseCommit)].filter(
      // Role credentials last for one job, and the command runs in another.
      (name) => name !== 'AWS_SECRET_ACCESS_KEY' || !env.AWS_SESSION_TOKEN,
    );
  const dedicatedSecrets = readSecrets([SIGNING_KEY_VARIABLE]);
  const secrets = new Set(dedicatedSecrets.length > 0 ? dedicatedSecrets : readSecrets(listProviderVariables()));
  if (secrets.size === 0) return undefined;
  return createHmac('sha256', 'replaygate comment 2')
    .update([...secrets].sort().join('\0'))
    .digest();
}
