import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * Starts a loopback server. `handle` returns `{ status, headers, body }` for `{ url, headers, body }`. The members of
 * `faults` answer the next requests instead; `null` lets a request through.
 */
export async function startApiServer(handle) {
  const state = { requests: [], faults: [] };
  const server = createServer(async (incoming, outgoing) => {
    const requestText = await text(incoming);
    const request = {
      url: new URL(incoming.url, 'http://127.0.0.1'),
      headers: incoming.headers,
      body: requestText && JSON.parse(requestText),
      timeMs: performance.now(),
    };
    state.requests.push(request);
    const { status = 200, headers, body = {} } = state.faults.shift() ?? handle(request);
    outgoing.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
  await new Promise((onListening) => server.listen(0, '127.0.0.1', onListening));
  return Object.assign(state, {
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.asyncDispose]() {
      server.closeAllConnections();
      return server[Symbol.asyncDispose]();
    },
  });
}

/** Returns the page of `items` at `cursor`, and the cursor of the next page. */
export function paginateItems(items, cursor, pageSize) {
  const start = cursor ? Number(atob(cursor)) : 0;
  const end = start + pageSize;
  return [items.slice(start, end), end < items.length ? btoa(String(end)) : undefined];
}
