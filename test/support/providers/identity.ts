import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { onTestFinished } from 'vitest';

let certificate: { key: string; cert: string } | undefined;

/** Returns a self-signed certificate and its key for loopback, which this process trusts. MSAL requires https. */
function getCertificate() {
  if (certificate) return certificate;
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=test -addext';
  const pem = execFileSync('openssl', [...args.split(' '), 'subjectAltName=IP:127.0.0.1'], {
    stdio: 'pipe',
  }).toString();
  const cert = pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'));
  setDefaultCACertificates([...getCACertificates(), cert]);
  certificate = { key: pem, cert };
  return certificate;
}

const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const TOKEN_EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';

/** By path: the fields that a token endpoint requires, and the field and audience of the identity token. */
const EXCHANGES = {
  '/v1/oauth/token': {
    fields: { grant_type: JWT_BEARER, federation_rule_id: 'rule', organization_id: 'organization' },
    tokenField: 'assertion',
    audience: 'https://api.anthropic.com',
  },
  '/openai': {
    fields: { grant_type: TOKEN_EXCHANGE, identity_provider_id: 'provider', service_account_id: 'account' },
    tokenField: 'subject_token',
    audience: 'https://api.openai.com/v1',
  },
  '/tenant/oauth2/v2.0/token': {
    fields: {
      grant_type: 'client_credentials',
      client_id: 'client',
      scope: 'https://cognitiveservices.azure.com/.default',
    },
    tokenField: 'client_assertion',
    audience: 'api://AzureADTokenExchange',
  },
  '/google': {
    fields: { grant_type: TOKEN_EXCHANGE, scope: 'https://www.googleapis.com/auth/cloud-platform' },
    tokenField: 'subject_token',
    audience: 'pool',
  },
};

export const CLIENT_SECRET = 'an-invented-client-secret';

/**
 * Starts GitHub's OIDC issuer and each provider's token endpoint on loopback. An identity token is valid once, and
 * `fakeProvider` accepts the access tokens. `failures` holds the statuses of the next exchanges.
 */
export async function startIdentityServer(fakeProvider) {
  const identity = { audiencesByToken: new Map(), exchangeCount: 0, failures: [], lifetimeSeconds: 3600 };
  let issuedCount = 0;

  function exchangeToken({ url }, text) {
    const { fields, tokenField, audience } = EXCHANGES[url.split('?')[0]];
    const body = text.startsWith('{') ? JSON.parse(text) : Object.fromEntries(new URLSearchParams(text));
    const isTrusted =
      identity.audiencesByToken.get(body[tokenField]) === audience || body.client_secret === CLIENT_SECRET;
    const hasFields = Object.entries(fields).every(([name, value]) => body[name]?.split(' ').includes(value));
    const status = identity.failures.shift() ?? (isTrusted && hasFields ? 200 : 401);
    if (status !== 200)
      return { status, body: { error: 'invalid_grant', error_description: `Bad ${body[tokenField]}` } };
    identity.audiencesByToken.delete(body[tokenField]);
    const token = `access-token-${++identity.exchangeCount}`;
    fakeProvider.tokens.add(token);
    return { status, body: { access_token: token, token_type: 'Bearer', expires_in: identity.lifetimeSeconds } };
  }

  function handleRequest(request, text) {
    const { pathname, searchParams } = new URL(request.url, identity.origin);
    if (pathname in EXCHANGES) return exchangeToken(request, text);
    if (pathname.endsWith('/.well-known/openid-configuration')) {
      const root = `${identity.origin}/tenant`;
      const endpoints = { authorization_endpoint: `${root}/authorize`, token_endpoint: `${root}/oauth2/v2.0/token` };
      return { status: 200, body: { ...endpoints, issuer: `${root}/v2.0`, jwks_uri: `${root}/keys` } };
    }
    if (pathname !== '/github' || request.headers.authorization !== 'Bearer job-token')
      return { status: 403, body: {} };
    const value = `identity-token-${++issuedCount}`;
    identity.audiencesByToken.set(value, searchParams.get('audience'));
    return { status: 200, body: { value } };
  }

  const server = createServer(getCertificate(), async (request, response) => {
    const { status, body } = handleRequest(request, await readText(request));
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  identity.origin = `https://127.0.0.1:${server.address().port}`;
  fakeProvider.exchangeToken = exchangeToken;
  return Object.assign(identity, {
    certificate: getCertificate().cert,
    env: {
      ACTIONS_ID_TOKEN_REQUEST_URL: `${identity.origin}/github?api-version=2`,
      ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'job-token',
      OPENAI_TOKEN_URL: `${identity.origin}/openai`,
      AZURE_AUTHORITY_HOST: identity.origin,
    },
  });
}
