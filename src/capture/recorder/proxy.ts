import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { getHttpAgent } from '../../model/transport/http.ts';
import { detectModelApi, type HttpExchange } from '../../wire/exchange.ts';
import { decodeBody } from '../content-encoding.ts';
import { getRefusalReason, resolveUpstreamPath, type Upstream } from './upstreams.ts';

const MAX_BODY_BYTES = 64 * 2 ** 20;

/** A completed model call, or the reason why it was not recorded. */
export type ProxiedCall = HttpExchange | { skipped: string };

export interface RecordingProxy {
  /** The base URL to assign to the upstream's environment variable. */
  url: string;
  /** Aborts the requests in flight. `onCall` is not called after the promise resolves. */
  close(): Promise<void>;
}

const HOP_BY_HOP_HEADER = /^(?:connection|keep-alive|proxy-.*|te|trailer|upgrade|host|expect)$/;

function getEndToEndHeaders({ headers }: IncomingMessage): http.OutgoingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP_HEADER.test(name)));
}

/**
 * Buffers the body of `message`. Returns a function that gives the decompressed bytes received so far, or undefined if
 * they exceed `MAX_BODY_BYTES` or cannot be decompressed.
 */
function captureBody(message: IncomingMessage): () => Buffer | undefined {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  message.on('data', (chunk: Buffer) => {
    byteCount += chunk.length;
    if (byteCount <= MAX_BODY_BYTES) chunks.push(chunk);
  });
  return () => {
    const encoding = message.headers['content-encoding'] ?? 'identity';
    if (byteCount > MAX_BODY_BYTES) return undefined;
    const body = Buffer.concat(chunks);
    return encoding === 'identity' ? body : decodeBody(body, encoding, MAX_BODY_BYTES);
  };
}

/** Sends an error response in the JSON format whose message the provider SDKs display. */
function sendError(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ error: { type: 'replaygate', message: `replaygate record: ${message}` } }));
}

/** Starts a loopback proxy that streams every request to `upstream`, and reports each model call to `onCall`. */
export async function startProxy(upstream: Upstream, onCall: (call: ProxiedCall) => void): Promise<RecordingProxy> {
  const { url } = upstream;
  const agent = await getHttpAgent(url);
  const sendRequest = url.protocol === 'http:' ? http.request : https.request;
  const basePath = url.pathname.replace(/\/$/, '');
  const pendingRequests = new Set<Promise<unknown>>();

  function forwardRequest(request: IncomingMessage, response: ServerResponse, path: string): void {
    const route = path.startsWith(basePath) ? path.slice(basePath.length) : path;
    const isModelCall = request.method === 'POST' && detectModelApi(route) !== undefined;
    // An uncompressed stream is readable even if the client disconnects right after its last event.
    const headers = { ...getEndToEndHeaders(request), ...(isModelCall && { 'accept-encoding': 'identity' }) };
    const upstreamRequest = sendRequest(url.origin, {
      agent,
      method: request.method,
      path: resolveUpstreamPath(upstream, path),
      headers,
    });
    request.pipe(upstreamRequest);
    const getRequestBody = isModelCall ? captureBody(request) : undefined;
    let getOutcome = (): ProxiedCall => ({ skipped: 'the agent closed the connection before the response' });

    upstreamRequest.on('response', (upstreamResponse) => {
      const status = upstreamResponse.statusCode ?? 502;
      response.writeHead(status, getEndToEndHeaders(upstreamResponse)).flushHeaders();
      upstreamResponse.on('error', () => response.destroy()).pipe(response);
      if (!getRequestBody) return;
      const getResponseBody = captureBody(upstreamResponse);
      getOutcome = () => {
        const [requestBody, responseBody] = [getRequestBody(), getResponseBody()];
        if (!requestBody || !responseBody)
          return { skipped: `a body is over ${MAX_BODY_BYTES / 2 ** 20} MB, or cannot be decompressed` };
        return {
          url: route,
          request: requestBody,
          status,
          contentType: upstreamResponse.headers['content-type'],
          response: responseBody,
        };
      };
    });
    upstreamRequest.on('error', ({ code = 'no response' }: NodeJS.ErrnoException) => {
      if (response.headersSent || response.destroyed) return;
      const problem = `${url.origin} could not be reached (${code})`;
      getOutcome = () => ({ skipped: problem });
      sendError(response, 502, problem);
    });
    const completion = new Promise((resolve) => response.on('close', resolve)).then(() => {
      if (!response.writableFinished) upstreamRequest.destroy();
      if (isModelCall) onCall(getOutcome());
      pendingRequests.delete(completion);
    });
    pendingRequests.add(completion);
  }

  // Timeouts are disabled: a model may take minutes to respond, and an agent may be idle for longer.
  const server = http.createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
    const refusalReason = getRefusalReason(upstream, request.url ?? '', request.headers);
    // A web page can reach loopback too, but its requests have another `Host` or an `Origin` header.
    if (request.headers.host !== host || request.headers.origin || !request.url?.startsWith('/')) {
      sendError(response, 403, 'this proxy serves only the recorded command');
    } else if (refusalReason) {
      onCall({ skipped: refusalReason });
      sendError(response, 400, refusalReason);
    } else forwardRequest(request, response, request.url);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url: Object.assign(new URL(url), { protocol: 'http:', host }).href.replace(/\/$/, ''),
    async close() {
      server.close().closeAllConnections();
      await Promise.all(pendingRequests);
      agent.destroy();
    },
  };
}
