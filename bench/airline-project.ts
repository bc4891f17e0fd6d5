import { readFileSync, writeFileSync } from 'node:fs';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';

/** Writes the policy and tools of `airlineDirectory` into `root`, with a config whose model is `server`. */
export function writeAirlineProject(root: string, airlineDirectory: string, server: Server): void {
  const agent = {
    provider: 'openai-compatible',
    'base-url': `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    prompt: 'file://policy.md',
    tools: 'file://tools.json',
  };
  writeFileSync(join(root, 'replaygate.yml'), JSON.stringify({ redact: false, agents: { airline: agent } }));
  for (const name of ['policy.md', 'tools.json'])
    writeFileSync(join(root, name), readFileSync(join(airlineDirectory, name)));
}
