import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { createFakeGitHub, HARMLESS } from '../../support/github/fake-github.ts';

test("comments through the runner's proxy", async () => {
  const fakeGitHub = await createFakeGitHub();
  const { port } = new URL(fakeGitHub.server.url);
  const tunnelTargets = new Set();
  const proxy = createServer().on('connect', (request, socket) => {
    tunnelTargets.add(request.url);
    const upstream = connect(Number(port), '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    socket.on('error', () => upstream.destroy()).pipe(upstream);
    upstream.on('error', () => socket.destroy()).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close());
  // The double's address, under a name for which the toolkit does not bypass the proxy.
  const host = `hub.localhost:${port}`;
  const env = {
    GITHUB_API_URL: `http://${host}/api/v3`,
    http_proxy: `http://127.0.0.1:${proxy.address().port}`,
    no_proxy: '127.0.0.1',
  };
  const result = await fakeGitHub.check(fakeGitHub.push(HARMLESS), { env });
  expect(result, result.log).toMatchObject({ code: 0, verdict: 'pass' });
  expect(fakeGitHub.comments).toHaveLength(1);
  expect([...tunnelTargets]).toEqual([host]);
});
