import { createServer } from 'node:http';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { getSampleOutcome, startProvider, TARGETS } from '../support/providers/index.ts';
import { KEY } from '../support/providers/server.ts';

const KEY_HEADERS = /authorization|api-key|x-amz/;

describe.each(TARGETS)('$name', (target) => {
  it('sends an anonymous endpoint no credentials', async () => {
    const provider = await startProvider(target);
    const endpoint = { ...provider.buildRequest().endpoint, anonymous: true };
    await expect(provider.drawSample({ endpoint })).rejects.toThrow(/sent no key/);
    expect(Object.keys(provider.getLastRequest().headers).join()).not.toMatch(KEY_HEADERS);
  });

  it.skipIf(target.provider === 'openai-compatible')('names a missing key before any request', async () => {
    const provider = await startProvider(target);
    const [variable] = Object.keys(provider.env);
    const error = await provider
      .drawSample({}, provider.createOtherSampler({ env: { ...provider.env, [variable]: '' } }))
      .catch((error) => error);
    expect(error).toMatchObject({ kind: 'key', message: expect.stringContaining(variable) });
    expect(provider.requests).toEqual([]);
  });
});

it('asks a compatible server without a key, at OPENAI_BASE_URL', async () => {
  const provider = await startProvider();
  const ask = () =>
    provider.drawSample(
      { endpoint: { provider: 'openai-compatible' } },
      provider.createOtherSampler({ env: { OPENAI_BASE_URL: `${provider.url}/` } }),
    );
  await expect(ask()).rejects.toThrow(/set OPENAI_API_KEY/);
  provider.isOpen = true;
  expect(await getSampleOutcome(ask())).toBe('ok');
});

it('takes the key from the variable that the config names, without its final newline', async () => {
  const provider = await startProvider({}, undefined, { env: { OWN_KEY: `${KEY}\n`, OPENAI_API_KEY: 'other' } });
  expect(
    await getSampleOutcome(provider.drawSample({ endpoint: { ...provider.endpoint, keyVariable: 'OWN_KEY' } })),
  ).toBe('ok');
});

it('signs for Bedrock the body that it sends', async () => {
  const env = { AWS_ACCESS_KEY_ID: 'ID', AWS_SECRET_ACCESS_KEY: KEY, AWS_SESSION_TOKEN: 'T', AWS_REGION: 'eu-west-1' };
  const provider = await startProvider(TARGETS.at(-1), undefined, { env });
  expect(await getSampleOutcome(provider.drawSample({ system: 'Grüße', params: { maxTokens: 9 } }))).toBe('ok');
  expect(provider.getLastRequest().headers).toMatchObject({
    authorization: expect.stringContaining('/eu-west-1/bedrock/'),
    'x-amz-security-token': 'T',
  });
});

it('follows no redirect', async () => {
  const redirectTarget = await startProvider();
  const provider = await startProvider({}, () => ({
    status: 307,
    headers: { location: `${redirectTarget.url}/chat/completions` },
  }));
  await expect(provider.drawSample()).rejects.toThrow(/redirects are not followed/);
  expect(redirectTarget.requests).toEqual([]);
});

it('keeps the key and workflow commands out of a provider’s message', async () => {
  const body = { error: { message: `Bad header ${KEY}\n::error::x ##[error]y` } };
  const provider = await startProvider({}, () => ({ status: 400, body }));
  const { message } = await provider.drawSample().catch((error) => error);
  expect(message).toContain('Bad header [key]');
  expect(message).not.toMatch(/\n|##\[/);
});

it('tunnels through HTTPS_PROXY', async () => {
  const tunnels = [];
  const proxy = createServer().on('connect', (request, socket) => {
    tunnels.push(request);
    socket.end('HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n');
  });
  await new Promise((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    proxy.close();
    vi.unstubAllEnvs();
  });
  for (const name of ['https_proxy', 'HTTPS_PROXY', 'npm_config_https_proxy'])
    vi.stubEnv(name, `http://127.0.0.1:${proxy.address().port}`);
  for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy']) vi.stubEnv(name, '');
  const provider = await startProvider();
  // An address of this machine that the product doesn't take for loopback, so that even a fault stays here.
  const host = `[::ffff:7f00:1]:${proxy.address().port}`;
  await expect(
    provider.drawSample({ endpoint: { ...provider.endpoint, baseUrl: `https://${host}/v1` } }),
  ).rejects.toThrow(/407/);
  expect(tunnels[0].url).toBe(host);
  expect(tunnels[0].headers.authorization).toBeUndefined();
});
