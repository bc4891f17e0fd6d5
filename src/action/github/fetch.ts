import { buffer } from 'node:stream/consumers';
import { HttpClient } from '@actions/http-client';

const REQUEST_TIMEOUT_MS = 30_000;

interface FetchOptions {
  method: string;
  headers: Record<string, string>;
  body?: string;
}

/** It uses the runner's proxy, and follows redirects without sending the token to another host. */
const httpClient = new HttpClient('replaygate', [], { keepAlive: true });

/** Returns the members of a `Response` that Octokit reads. */
async function sendRequest(url: string, { method, headers, body }: FetchOptions) {
  const { message } = await httpClient.request(method, url, body ?? null, headers);
  const bytes = await buffer(message);
  return {
    url,
    status: message.statusCode,
    headers: new Map(Object.entries(message.headers).map(([name, value]) => [name, String(value)])),
    text: async () => bytes.toString(),
    arrayBuffer: async () => Uint8Array.from(bytes).buffer,
  };
}

/** Octokit's `fetch`, over `node:http`. Loading a real `fetch` would add a third to the time of an unaffected PR. */
export function fetchWithTimeout(url: string, options: FetchOptions): ReturnType<typeof sendRequest> {
  return new Promise((resolve, reject) => {
    const rejectOnTimeout = (): void => reject(new Error(`no response within ${REQUEST_TIMEOUT_MS / 1000} s`));
    const timer = setTimeout(rejectOnTimeout, REQUEST_TIMEOUT_MS);
    sendRequest(url, options)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
