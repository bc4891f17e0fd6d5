import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createDecision } from './agent.ts';

export interface ServerBehavior {
  latencyMs?: number;
  /** A token bucket with one second of capacity. */
  rateLimit?: { perSecond: number; unit: 'requests' | 'tokens' };
  /** Serves one request at a time, like a small local server. */
  isSerial?: boolean;
}

export const BYTES_PER_TOKEN = 4;

const EMPTY_STATS = {
  answeredCount: 0,
  tokenCount: 0,
  refusedCount: 0,
  abandonedCount: 0,
  waitingCount: 0,
  maxWaitingCount: 0,
};

function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

function sendStream(response: ServerResponse): void {
  const formatEvent = (delta: object, finish_reason?: string): string =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write(formatEvent({ content: 'Hi' }));
  setTimeout(() => response.end(`${formatEvent({}, 'stop')}data: [DONE]\n\n`), 5);
}

/** Starts the scripted model on loopback, with the part of GitHub's API that posting a comment needs. */
export async function startServer() {
  let behavior: ServerBehavior = {};
  let bucket = { level: 0, updatedAtMs: 0 };
  let serialQueue = Promise.resolve();
  const stats = { ...EMPTY_STATS };
  const github = { headSha: '' };

  /** Takes a request's cost from the bucket and returns 0, or returns the milliseconds until the bucket holds it. */
  function consumeRateLimit(tokenCount: number): number {
    if (!behavior.rateLimit) return 0;
    const { perSecond, unit } = behavior.rateLimit;
    const [nowMs, cost] = [performance.now(), unit === 'tokens' ? tokenCount : 1];
    bucket = {
      level: Math.min(perSecond, bucket.level + ((nowMs - bucket.updatedAtMs) * perSecond) / 1000),
      updatedAtMs: nowMs,
    };
    if (bucket.level < cost) return Math.ceil(((cost - bucket.level) * 1000) / perSecond);
    bucket.level -= cost;
    return 0;
  }

  async function handleCompletion(body: Buffer, response: ServerResponse): Promise<void> {
    const markerIndex = body.lastIndexOf('[[');
    if (markerIndex < 0) return sendStream(response);
    const tokenCount = Math.floor(body.length / BYTES_PER_TOKEN);
    const retryAfterMs = consumeRateLimit(tokenCount);
    if (retryAfterMs > 0) {
      stats.refusedCount++;
      return sendJson(
        response,
        429,
        { error: { code: 'rate_limit_exceeded', message: 'Slow down' } },
        { 'retry-after-ms': retryAfterMs },
      );
    }
    stats.maxWaitingCount = Math.max(stats.maxWaitingCount, ++stats.waitingCount);
    if (behavior.isSerial) {
      serialQueue = serialQueue.then(() => sleep(behavior.latencyMs));
      await serialQueue;
    } else if (behavior.latencyMs) await sleep(behavior.latencyMs);
    stats.waitingCount--;
    stats[response.destroyed ? 'abandonedCount' : 'answeredCount']++;
    stats.tokenCount += tokenCount;
    const [runIndex = 0, stepIndex = 0] = body
      .toString('latin1', markerIndex + 2, body.indexOf(']]', markerIndex))
      .split('.')
      .map(Number);
    const message = createDecision(runIndex, stepIndex);
    const choices = [{ index: 0, message, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' }];
    sendJson(response, 200, {
      id: 'c',
      model: 'm',
      choices,
      usage: { prompt_tokens: tokenCount, completion_tokens: 30, total_tokens: tokenCount + 30 },
    });
  }

  const server = createServer((request, response) => {
    const chunks: Buffer[] = [];
    request
      .on('data', (chunk) => chunks.push(chunk))
      .on('end', () => {
        const path = request.url?.split('?')[0] ?? '';
        if (path.endsWith('/chat/completions')) void handleCompletion(Buffer.concat(chunks), response);
        else
          sendJson(
            response,
            200,
            request.method === 'GET' && path.endsWith('/comments')
              ? []
              : { id: 1, state: 'open', head: { sha: github.headSha } },
          );
      });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    stats,
    github,
    /** Sets the behavior, empties the rate limit's bucket and zeroes `stats`. */
    reset(nextBehavior: ServerBehavior): void {
      [behavior, bucket] = [nextBehavior, { level: 0, updatedAtMs: performance.now() }];
      Object.assign(stats, EMPTY_STATS);
    },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

export type BenchmarkServer = Awaited<ReturnType<typeof startServer>>;
