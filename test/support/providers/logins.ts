import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { startIdentityServer } from './identity.ts';
import { getTarget, startProvider } from './index.ts';

export function createTemporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'replaygate-login-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

export function writeTemporaryFile(content) {
  const path = join(createTemporaryDirectory(), 'credentials.json');
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

/** Returns a file like the one that google-github-actions/auth writes. */
export const buildExternalAccount = (origin) => ({
  type: 'external_account',
  audience: '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/github',
  subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
  token_url: `${origin}/google`,
  credential_source: {
    url: `${origin}/github?audience=pool`,
    headers: { Authorization: 'Bearer job-token' },
    format: { type: 'json', subject_token_field_name: 'value' },
  },
});

/** By target: the variables that select its login. */
export const LOGIN_VARIABLES = {
  Anthropic: () => ({ ANTHROPIC_FEDERATION_RULE_ID: 'rule', ANTHROPIC_ORGANIZATION_ID: 'organization' }),
  'OpenAI Chat': () => ({ OPENAI_IDENTITY_PROVIDER_ID: 'provider', OPENAI_SERVICE_ACCOUNT_ID: 'account' }),
  'Azure Chat': () => ({ AZURE_CLIENT_ID: 'client', AZURE_TENANT_ID: 'tenant' }),
  'Vertex Gemini': (origin) => ({
    GOOGLE_CLOUD_PROJECT: 'shop',
    GOOGLE_APPLICATION_CREDENTIALS: writeTemporaryFile(buildExternalAccount(origin)),
  }),
};

/** Starts a provider and its token endpoint. `createJob` returns a function that draws a sample in a new CI job. */
export async function startLogin(targetName, respond) {
  const provider = await startProvider(getTarget(targetName), respond);
  const identity = await startIdentityServer(provider);
  const env = { ...identity.env, ...LOGIN_VARIABLES[targetName](identity.origin) };
  const createJob = (overrides, options) => {
    const sampler = provider.createOtherSampler({ env: { ...env, ...overrides }, ...options });
    // The cache writes its entries in an immediate, and the next job reads them.
    return (drawName = 'draw', fields = {}) =>
      sampler.sample(provider.buildRequest(fields), drawName, 'agent').finally(() => setImmediate());
  };
  return { provider, identity, env, createJob };
}
