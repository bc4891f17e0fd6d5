import { readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { iterateDraws, TOOLS } from './agent.ts';
import type { Harness, Timing } from './harness.ts';

/** Times promptfoo on the `fetch` loop's requests, with every feature disabled that they do not need. */
export function timePromptfoo(
  cliScript: string,
  harness: Harness,
  logFile: string,
  concurrency: number,
): Promise<Timing> {
  if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal))) {
    throw new Error(
      'promptfoo makes outbound requests even with telemetry disabled. Run the benchmark in a network namespace with only loopback.',
    );
  }
  const tests = Array.from(iterateDraws(readFileSync(logFile, 'utf8')), ({ history, expected }) => ({
    vars: { history: JSON.stringify(history) },
    assert: [{ type: 'contains', value: /R\d+-\d+/.exec(JSON.stringify(expected))?.[0] }],
  }));
  const providers = [{ id: 'openai:chat:m', config: { apiBaseUrl: harness.server.url, apiKey: 'none', tools: TOOLS } }];
  writeFileSync(join(harness.directory, 'prompt.cjs'), 'module.exports = ({ vars }) => vars.history;');
  writeFileSync(
    join(harness.directory, 'promptfoo.json'),
    JSON.stringify({ prompts: ['file://prompt.cjs'], providers, tests }),
  );
  const disabledFeatures = [
    'TELEMETRY',
    'UPDATE',
    'TEMPLATING',
    'DEBUG_LOG',
    'ERROR_LOG',
    'SHARING',
    'REMOTE_GENERATION',
    'ADAPTIVE_SCHEDULER',
    'REF_PARSER',
    'VAR_EXPANSION',
    'CONVERSATION_VAR',
    'JSON_AUTOESCAPE',
  ];
  const flags = ['--no-cache', '--no-write', '--no-table', '--no-progress-bar', '-j', String(concurrency)];
  return harness.timeNode(
    [cliScript, 'eval', '-c', 'promptfoo.json', ...flags],
    harness.directory,
    Object.fromEntries(disabledFeatures.map((name) => [`PROMPTFOO_DISABLE_${name}`, '1'])),
  );
}
