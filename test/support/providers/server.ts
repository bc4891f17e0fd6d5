import { createHash, createHmac } from 'node:crypto';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { stringifyJson, tryParseJson } from '../../../src/util/json.ts';
import { anthropic } from './anthropic.ts';
import { bedrock } from './bedrock.ts';
import { createBilling } from './billing.ts';
import { gemini } from './gemini.ts';
import { chat, responses } from './openai.ts';

export const KEY = 'key-for-the-double';
export const APIS = { 'openai-chat': chat, 'openai-responses': responses, anthropic, gemini, bedrock };

const OPENAI = { 'chat/completions': chat, responses };
const PROVIDERS = {
  'openai-compatible': { root: '/v1', path: /^\/v1\/(chat\/completions)$/, variable: 'OPENAI_API_KEY' },
  openai: { root: '/v1', path: /^\/v1\/(chat\/completions|responses)$/, variable: 'OPENAI_API_KEY' },
  azure: { path: /^\/openai\/v1\/(chat\/completions|responses)$/, variable: 'AZURE_OPENAI_API_KEY', header: 'api-key' },
  anthropic: { path: /^\/v1\/messages$/, variable: 'ANTHROPIC_API_KEY', header: 'x-api-key' },
  gemini: { path: /^\/v1beta\/models\/([^/]+):generateContent$/, variable: 'GEMINI_API_KEY', header: 'x-goog-api-key' },
  vertex: {
    path: /^\/v1\/projects\/shop\/locations\/global\/publishers\/(?:google|anthropic)\/models\/([^/]+):(?:generateContent|rawPredict)$/,
    variable: 'GOOGLE_OAUTH_ACCESS_TOKEN',
    env: { GOOGLE_CLOUD_PROJECT: 'shop' },
  },
  bedrock: { path: /^\/model\/([^/]+)\/converse$/, variable: 'AWS_BEARER_TOKEN_BEDROCK' },
};

/** Whether the request has a valid AWS Signature Version 4, with `KEY` as the secret. */
function isSigned({ headers, url }, body) {
  const [, scope, names, signature] =
    /Credential=\w+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(headers.authorization) ?? [];
  if (!scope) return false;
  const computeSha256 = (text) => createHash('sha256').update(text).digest('hex');
  const lines = names.split(';').map((name) => `${name}:${headers[name]}\n`);
  const request = ['POST', url.replaceAll('%', '%25'), '', lines.join(''), names, computeSha256(body)].join('\n');
  const signed = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, computeSha256(request)].join('\n');
  const mac = [...scope.split('/'), signed].reduce(
    (key, part) => createHmac('sha256', key).update(part).digest(),
    `AWS4${KEY}`,
  );
  return mac.toString('hex') === signature;
}

/**
 * Starts a fake provider on loopback. It checks the path and the key, and responds with 400 where the real one is
 * documented to. `answer(meaning, {body, headers, response})` returns `{text, calls: [{name, args}], reasoning, finish,
 * model}`, or `{status, headers, body}` for a raw response, or undefined to leave the request pending. Call `close`
 * when done.
 */
export async function serveProvider(provider, answer = () => ({ text: 'Done.' })) {
  const { root = '', path, variable, header, env } = PROVIDERS[provider];
  const fakeProvider = {
    answer,
    requests: [],
    env: { [variable]: KEY, ...env },
    tokens: new Set(),
    bill: createBilling(),
    isOpen: false,
  };

  async function handleRequest(request, response) {
    const text = await readText(request);
    if (request.url === '/v1/models' && fakeProvider.listsModels) return { status: 200, body: { data: [] } };
    if (request.url === '/v1/oauth/token' && fakeProvider.exchangeToken)
      return fakeProvider.exchangeToken(request, text);
    const match = path.exec(request.url);
    if (!match) return { status: 404, body: 'Not Found' };
    const isRawPredict = request.url.endsWith(':rawPredict');
    const api = provider === 'vertex' ? (isRawPredict ? anthropic : gemini) : (APIS[provider] ?? OPENAI[match[1]]);
    const { headers } = request;
    const body = tryParseJson(text);
    const model = body.model ?? decodeURIComponent(match[1]);
    const violations = [];
    const { anthropic_version: version, ...vertexBody } = body;
    if (isRawPredict && (version !== 'vertex-2023-10-16' || body.model)) violations.push('invalid Vertex AI body');
    const meaning = api.read(
      { model, ...(isRawPredict ? vertexBody : body) },
      (condition, violation) => condition || violations.push(violation),
      provider,
      headers,
    );
    const blocks = api.blocks?.(body);
    if (blocks?.filter(({ isMarked }) => isMarked).length > 4) violations.push('at most 4 cache marks');
    if (provider === 'anthropic' && !headers['anthropic-version']) violations.push('anthropic-version is required');
    fakeProvider.requests.push({ url: request.url, headers, text, body, meaning });

    const hasKey = header ? headers[header] === KEY : headers.authorization === `Bearer ${KEY}`;
    const hasToken = fakeProvider.tokens.has(/^Bearer (.+)/.exec(headers.authorization)?.[1]);
    if (!fakeProvider.isOpen && !hasKey && !hasToken && !isSigned(request, text))
      return { status: 401, body: api.buildError('Bad key') };
    if (violations.length > 0) return { status: 400, body: api.buildError(violations.join('; ')) };

    const charge = blocks && fakeProvider.bill.charge(model, blocks);
    const scripted = await fakeProvider.answer(meaning, { body, headers, response });
    if (!scripted || scripted.status) return scripted;
    charge?.store();
    const usage = { input: Math.ceil(text.length / 4), output: 20, ...charge?.usage };
    const calls = (scripted.calls ?? []).map((call) => ({ ...call, input: call.args && tryParseJson(call.args) }));
    return { status: 200, body: api.write({ text: '', model, usage, ...scripted, calls }) };
  }

  const server = createServer(async (request, response) => {
    const rawResponse = await handleRequest(request, response).catch((error) => ({ status: 418, body: error.stack }));
    if (!rawResponse) return;
    response.writeHead(rawResponse.status, { 'content-type': 'application/json', ...rawResponse.headers });
    response.end(typeof rawResponse.body === 'string' ? rawResponse.body : stringifyJson(rawResponse.body));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const url = `http://127.0.0.1:${server.address().port}${root}`;
  return Object.assign(fakeProvider, {
    url,
    endpoint: { provider, baseUrl: url },
    close() {
      server.closeAllConnections();
      server.close();
    },
  });
}
