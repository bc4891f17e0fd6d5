import http from 'node:http';
import { urlToHttpOptions } from 'node:url';
import { getOrCompute } from '../../util/get-or-compute.ts';

const MAX_RESPONSE_BYTES = 32 * 2 ** 20;
const targets = new WeakMap<URL, http.RequestOptions>();

export interface HttpResponse {
  status: number;
  headers: http.IncomingHttpHeaders;
  text: string;
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/.test(hostname);
}

/** Returns a keep-alive agent for `url`. `HTTPS_PROXY` and `NO_PROXY` apply to https URLs other than loopback. */
export async function getHttpAgent(url: URL): Promise<http.Agent> {
  const options = { keepAlive: true, noDelay: true };
  if (url.protocol === 'http:') return new http.Agent(options);
  const https = await import('node:https');
  return new https.Agent({ ...options, proxyEnv: isLoopback(url) ? undefined : process.env });
}

function readResponse(incoming: http.IncomingMessage, resolve: (response: HttpResponse) => void): void {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  incoming.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    byteCount += chunk.length;
    if (byteCount > MAX_RESPONSE_BYTES) incoming.destroy(new Error('the response exceeds 32 MB'));
  });
  incoming.on('end', () =>
    resolve({ status: incoming.statusCode ?? 0, headers: incoming.headers, text: Buffer.concat(chunks).toString() }),
  );
}

/** Keep-alive connections by origin, at a third of the CPU of `fetch`. Redirects are returned, not followed. */
export class ConnectionPool {
  private readonly agents = new Map<string, Promise<http.Agent>>();

  /** Sends a POST request, or a GET request if `body` is undefined. */
  async send(
    url: URL,
    headers: Record<string, string>,
    body: string | undefined,
    signal: AbortSignal,
  ): Promise<HttpResponse> {
    const agent = await getOrCompute(this.agents, url.origin, () => getHttpAgent(url));
    signal.throwIfAborted();
    // Given `url` and `signal` themselves, `request` takes a third more CPU. The agent determines whether TLS is used.
    const { protocol, hostname, port, path, auth } = getOrCompute(targets, url, () => urlToHttpOptions(url));
    const method = body === undefined ? 'GET' : 'POST';
    const outgoing = http.request({ protocol, hostname, port, path, auth, agent, headers, method });
    const abortRequest = () => outgoing.destroy(new Error('The operation was aborted', { cause: signal.reason }));
    signal.addEventListener('abort', abortRequest);
    try {
      return await new Promise((resolve, reject) => {
        outgoing.on('response', (incoming) => readResponse(incoming.on('error', reject), resolve));
        outgoing.on('error', reject).end(body);
      });
    } finally {
      signal.removeEventListener('abort', abortRequest);
    }
  }

  async close(): Promise<void> {
    for (const agent of this.agents.values()) (await agent).destroy();
  }
}
