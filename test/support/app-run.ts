import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { runApp } from '../../src/app/run-app.ts';
import { openRevision, openWorkingTree } from '../../src/git/file-source.ts';
import { CLEAN_ENV } from './repository.ts';

/** For `describe.skipIf(isSandboxMissing)`. */
export const isSandboxMissing = spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status !== 0;
export const isPythonMissing = spawnSync('python3', ['-c', 'import sys; sys.monitoring']).status !== 0;

/** Defines `send(value)` in an ES module: it posts `value` as JSON to the proxy. */
export const SEND_JS = `const send = (value) =>
  fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', body: JSON.stringify(value) });
`;
export const SEND_PY = `import json, os, urllib.request
def send(value):
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(value).encode()).read()
`;

/** Starts a server that counts its requests, and closes when the test ends. */
export async function startService(address) {
  const service = { requestCount: 0 };
  const server = createServer((_request, response) => response.end(String(++service.requestCount)));
  await once(server.listen(address), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(service, { port: server.address().port });
}

/** Runs `run` on `commit` or the working tree. `bodies` are the values that the app sent to the proxy. */
export async function runTestApp(repository, run, { commit, env, app, ...options } = {}) {
  const bodies = [];
  const result = await runApp({
    files: commit ? openRevision(repository.dir, commit) : openWorkingTree(repository.dir),
    configDirectory: '.',
    app: { run, sandbox: true, timeout: 60, ...app },
    async handleRequest(request, response) {
      bodies.push(JSON.parse(Buffer.concat(await request.toArray()).toString()));
      response.end('{}');
    },
    needsSetup: false,
    env: { ...CLEAN_ENV, ...env },
    ...options,
  });
  return { ...result, bodies };
}
