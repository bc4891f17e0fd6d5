import { spawn } from 'node:child_process';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { CLEAN_ENV } from '../repository.ts';

/** Converts a path such as `/repos/{owner}` to a regular expression with named groups. */
const compileRoutePattern = (path) => new RegExp(`^${path.replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}$`);

export const createErrorResponse = (status, message, headers) => ({ status, body: { message }, headers });

/** Git's smart HTTP protocol, served by git itself from the bare repositories under `root`. */
export function serveGit(root, request, input) {
  const [PATH_INFO, QUERY_STRING = ''] = request.url.split('?');
  const env = {
    ...CLEAN_ENV,
    PATH_INFO,
    QUERY_STRING,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: '1',
    REMOTE_USER: 'token',
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers['content-type'],
    HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    GIT_PROTOCOL: request.headers['git-protocol'],
  };
  const child = spawn('git', ['http-backend'], { env });
  child.stdin.on('error', () => {}).end(input);
  return buffer(child.stdout).then((output) => {
    const end = output.indexOf('\r\n\r\n');
    const [, type] = /Content-Type: (.*)/.exec(output.toString('utf8', 0, end));
    return { status: 200, body: output.subarray(end + 4), headers: { 'content-type': type } };
  });
}

/**
 * Starts a loopback server that closes when the test ends. `routes` maps `METHOD /path/{name}` to a handler that
 * returns `{status, body, headers}`. A function in `server.before` overrides its route's handler for one request.
 */
export async function serveRoutes(routes) {
  const compiledRoutes = Object.entries(routes).map(([route, handle]) => ({
    route,
    handle,
    pattern: compileRoutePattern(route),
  }));
  const server = { url: '', port: 0, routes: Object.keys(routes), exchanges: [], before: {} };
  const httpServer = createServer(async (request, response) => {
    const url = new URL(request.url, server.url);
    const line = `${request.method} ${decodeURI(url.pathname)}`;
    const { route, handle, pattern } = compiledRoutes.find((each) => each.pattern.test(line)) ?? {};
    const raw = await buffer(request);
    const body = raw.length > 0 && /json/.test(request.headers['content-type']) ? JSON.parse(raw) : undefined;
    const call = {
      ...pattern?.exec(line).groups,
      url,
      query: Object.fromEntries(url.searchParams),
      body,
      raw,
      request,
    };
    const override = server.before[route];
    delete server.before[route];
    const handleNormally = () => (handle ? handle(call) : createErrorResponse(404, 'Not Found'));
    const {
      status = 200,
      headers,
      body: responseBody,
    } = await (override ? override(handleNormally) : handleNormally());
    server.exchanges.push({ route: route ?? line, query: call.query, request: body, status, response: responseBody });
    const isJson = responseBody !== undefined && !Buffer.isBuffer(responseBody);
    response.writeHead(status, { ...(isJson && { 'content-type': 'application/json' }), ...headers });
    response.end(isJson ? JSON.stringify(responseBody) : responseBody);
  });
  await new Promise((resolve) => httpServer.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    httpServer.closeAllConnections();
    httpServer.close();
  });
  server.port = httpServer.address().port;
  server.url = `http://127.0.0.1:${server.port}`;
  return server;
}
