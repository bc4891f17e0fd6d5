import { execFileSync } from 'node:child_process';
import { createVerify, generateKeyPairSync } from 'node:crypto';
import { dirname } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CLIENT_SECRET } from '../support/providers/identity.ts';
import { getSampleOutcome, getTarget, runConcurrently, startProvider } from '../support/providers/index.ts';
import {
  buildExternalAccount,
  createTemporaryDirectory,
  LOGIN_VARIABLES,
  startLogin,
  writeTemporaryFile,
} from '../support/providers/logins.ts';
import { KEY } from '../support/providers/server.ts';

const SIGNING_KEY = { REPLAYGATE_SIGNING_KEY: 'an-invented-signing-key-for-tests' };

describe.each(Object.keys(LOGIN_VARIABLES))('the workload identity login of %s', (targetName) => {
  test('exchanges one token for concurrent requests, and renews it when it expires', async () => {
    const { provider, identity, createJob } = await startLogin(targetName);
    const drawSample = createJob();
    await runConcurrently(6, (index) => drawSample(`draw ${index}`));
    expect(identity.exchangeCount).toBe(1);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_700_000 });
    onTestFinished(() => vi.useRealTimers());
    provider.tokens.clear();
    await drawSample('later');
    expect(provider.getLastRequest().headers.authorization).toBe('Bearer access-token-2');
  });

  test('retries an outage of the token endpoint', async () => {
    const { identity, createJob } = await startLogin(targetName);
    identity.failures.push(503);
    expect(await getSampleOutcome(createJob()())).toBe('ok');
  });

  test('reports a refused identity without its token', async () => {
    const { provider, identity, createJob } = await startLogin(targetName);
    identity.failures.push(401);
    const error = await createJob()().catch((error) => error);
    expect(error).toMatchObject({ kind: 'key', message: expect.stringMatching(/login failed: .* Check [A-Z_]+/) });
    expect(error.message).not.toContain('identity-token-');
    expect(provider.requests).toEqual([]);
  });

  test('keeps the access token out of a provider’s message', async () => {
    const respond = (_, { headers }) => ({ status: 400, body: { error: { message: `Bad ${headers.authorization}` } } });
    await expect((await startLogin(targetName, respond)).createJob()()).rejects.toThrow('Bad Bearer [key]');
  });

  test('is not used for an endpoint that only the PR names', async () => {
    const { provider, identity, createJob } = await startLogin(targetName);
    const endpoint = { ...provider.buildRequest().endpoint, anonymous: true };
    await expect(createJob()('draw', { endpoint })).rejects.toThrow('sent no key');
    expect([identity.exchangeCount, identity.audiencesByToken.size]).toEqual([0, 0]);
  });
});

test('Anthropic gets the OAuth beta beside the request’s own', async () => {
  const { provider, createJob } = await startLogin('Anthropic');
  await createJob()('draw', { params: { betas: ['own'] } });
  expect(provider.getLastRequest().headers['anthropic-beta'].split(',')).toEqual(['own', 'oauth-2025-04-20']);
});

test('an identity token comes from a file, or else needs the job’s permission', async () => {
  const { identity, createJob } = await startLogin('Azure Chat');
  const withoutGitHub = { ACTIONS_ID_TOKEN_REQUEST_URL: '' };
  await expect(createJob(withoutGitHub)()).rejects.toThrow('`id-token: write`');
  identity.audiencesByToken.set('projected', 'api://AzureADTokenExchange');
  const withFile = { ...withoutGitHub, AZURE_FEDERATED_TOKEN_FILE: writeTemporaryFile('projected\n') };
  expect(await getSampleOutcome(createJob(withFile)())).toBe('ok');
  expect(await getSampleOutcome(createJob({ ...withoutGitHub, AZURE_CLIENT_SECRET: CLIENT_SECRET })())).toBe('ok');
});

test('a Google service account key signs its own token', async () => {
  const { provider, createJob } = await startLogin('Vertex Gemini');
  provider.isOpen = true;
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const private_key = privateKey.export({ type: 'pkcs8', format: 'pem' });
  const path = writeTemporaryFile({ type: 'service_account', client_email: 'ci@shop.test', private_key });
  await createJob({ GOOGLE_APPLICATION_CREDENTIALS: path })();
  const [header, claims, signature] = provider.getLastRequest().headers.authorization.slice(7).split('.');
  expect(createVerify('sha256').update(`${header}.${claims}`).verify(publicKey, signature, 'base64url')).toBe(true);
  expect(JSON.parse(Buffer.from(claims, 'base64url'))).toMatchObject({
    iss: 'ci@shop.test',
    scope: expect.stringContaining('cloud-platform'),
  });
});

test('a Google credentials file is refused if git tracks it, or if it names another kind of source', async () => {
  const { identity, env, createJob } = await startLogin('Vertex Gemini');
  const account = buildExternalAccount(identity.origin);
  account.credential_source.environment_id = 'aws1';
  await expect(createJob({ GOOGLE_APPLICATION_CREDENTIALS: writeTemporaryFile(account) })()).rejects.toThrow(
    'set GOOGLE_OAUTH_ACCESS_TOKEN',
  );
  const cwd = dirname(env.GOOGLE_APPLICATION_CREDENTIALS);
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
  ])
    execFileSync('git', args, { cwd });
  await expect(createJob()()).rejects.toThrow('tracked by git');
  expect(identity.audiencesByToken.size).toBe(0);
});

test('under a login, the signing key authenticates the cache across jobs, and a keyless entry is ignored', async () => {
  const { provider, identity, createJob } = await startLogin('Anthropic');
  const options = { cacheDir: createTemporaryDirectory() };
  provider.isOpen = true;
  await createJob({}, options)('draw', { endpoint: { ...provider.endpoint, anonymous: true } });
  await createJob({}, options)();
  await createJob(SIGNING_KEY, options)();
  expect(provider.requests).toHaveLength(3);
  await createJob(SIGNING_KEY, options)();
  expect([provider.requests.length, identity.exchangeCount]).toEqual([3, 2]);
});

test.each([
  ['Anthropic', 'ANTHROPIC_AUTH_TOKEN'],
  ['Azure Chat', 'AZURE_OPENAI_AD_TOKEN'],
])('%s sends %s as a bearer token', async (targetName, variable) => {
  const provider = await startProvider(getTarget(targetName), undefined, { env: { [variable]: 'token' } });
  provider.tokens.add('token');
  await provider.drawSample();
  expect(Object.keys(provider.getLastRequest().headers).join()).not.toContain('api-key');
});

describe('custom headers', () => {
  const env = {
    OPENAI_API_KEY: KEY,
    OPENAI_PROJECT_ID: 'project',
    OPENAI_CUSTOM_HEADERS: 'X-Gateway: a:gateway-secret\r\n\nX-Team: desk',
    OWN_KEY: KEY,
    OWN_KEY_HEADERS: 'X-Own: 1',
    ...SIGNING_KEY,
  };
  const drawHeaders = async (fields) => {
    const provider = await startProvider({ provider: 'openai' }, undefined, { env });
    provider.isOpen = true;
    await provider.drawSample({ endpoint: { ...provider.endpoint, ...fields } });
    return Object.entries(provider.getLastRequest().headers).filter(([name]) => /^(x|openai)-/.test(name));
  };

  test('go only where their key goes', async () => {
    expect(Object.fromEntries(await drawHeaders({}))).toEqual({
      'openai-project': 'project',
      'x-gateway': 'a:gateway-secret',
      'x-team': 'desk',
    });
    expect(await drawHeaders({ keyVariable: 'OWN_KEY' })).toEqual([['x-own', '1']]);
    expect(await drawHeaders({ anonymous: true })).toEqual([]);
    await expect(drawHeaders({ keyVariable: 'REPLAYGATE_SIGNING_KEY' })).rejects.toThrow('is never sent');
  });

  test('can replace the key, and are kept out of messages', async () => {
    const respond = () => ({ status: 400, body: { error: { message: 'Bad gateway-secret' } } });
    const options = { env: { ANTHROPIC_CUSTOM_HEADERS: 'Authorization: Bearer gateway-secret' } };
    const provider = await startProvider(getTarget('Anthropic'), respond, options);
    provider.tokens.add('gateway-secret');
    await expect(provider.drawSample()).rejects.toThrow('Bad [key]');
  });

  test('with an invalid line are refused by its number', async () => {
    const provider = await startProvider({}, undefined, { env: { OPENAI_CUSTOM_HEADERS: 'A: 1\nsecret' } });
    await expect(provider.drawSample()).rejects.toThrow(/^Line 2 of OPENAI_CUSTOM_HEADERS is not a header/);
  });
});
