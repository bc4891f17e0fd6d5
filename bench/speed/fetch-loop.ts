// The baseline for any gate: send the requests of the gate's screen with `fetch`, and compare the responses.
import { readFileSync } from 'node:fs';
import { iterateDraws, TOOLS } from './agent.ts';

const [logFile = '', baseUrl = '', concurrency = '1'] = process.argv.slice(2);
const queue = iterateDraws(readFileSync(logFile, 'utf8'));

async function runWorker(): Promise<void> {
  for (const { history, expected } of queue) {
    const body = JSON.stringify({ model: 'm', messages: history, tools: TOOLS });
    const response = await fetch(`${baseUrl}/chat/completions`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
    const { choices } = (await response.json()) as { choices: { message: unknown }[] };
    if (JSON.stringify(choices[0]?.message) !== JSON.stringify(expected)) process.exitCode = 1;
  }
}
await Promise.all(Array.from({ length: Number(concurrency) }, runWorker));
