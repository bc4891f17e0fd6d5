import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';

/** In the sandbox's own network namespace. It is below the ephemeral range, and no common service's default. */
const RELAY_PORT = 18_471;

/** Relays a loopback port to the proxy's Unix socket, runs the command, and exits with its code. */
const RELAY_SCRIPT = `
const { connect, createServer } = require('node:net');
const { socketPath, command, env } = require('./relay.json');
createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
  const proxy = connect({ path: socketPath, allowHalfOpen: true });
  client.on('error', () => proxy.destroy()).pipe(proxy).on('error', () => client.destroy()).pipe(client);
}).listen(${RELAY_PORT}, '127.0.0.1', () => {
  require('node:child_process')
    .spawn(command, { shell: true, env, stdio: 'inherit' })
    .on('exit', (code, signal) => process.exit(code ?? 128 + require('node:os').constants.signals[signal]));
});
`;

export interface ProxyServer extends Disposable {
  /** Where the app reaches the proxy. */
  origin: string;
}

/** Serves `handleRequest` on the Unix socket `socketPath` for the relay or, without one, on a loopback port. */
export async function startProxyServer(handleRequest: RequestListener, socketPath?: string): Promise<ProxyServer> {
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, handleRequest);
  await once(server.listen(socketPath ? { path: socketPath } : { host: '127.0.0.1', port: 0 }), 'listening');
  return {
    origin: `http://127.0.0.1:${socketPath ? RELAY_PORT : (server.address() as AddressInfo).port}`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

/** Writes the relay to `directory`. Returns the arguments that start it, so that `env` applies to `command` alone. */
export function writeRelay(directory: string, socketPath: string, command: string, env: NodeJS.ProcessEnv): string[] {
  writeFileSync(join(directory, 'relay.json'), JSON.stringify({ socketPath, command, env }));
  writeFileSync(join(directory, 'relay.cjs'), RELAY_SCRIPT);
  return [process.execPath, join(directory, 'relay.cjs')];
}
