import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { parseArgs, promisify } from 'node:util';
import { markdownTable } from 'markdown-table';
import { buildBundle } from '../scripts/bundle.ts';
import { runGit } from '../src/git/run-git.ts';
import type { PromptCoverage } from '../src/report/prompt-coverage/schema.ts';
import { writeAirlineProject } from './airline-project.ts';
import { DEPENDENT_LINE_COUNT, SCENARIOS, type Scenario, ScriptedModel } from './coverage/scripted-model.ts';
import { exitWithUsageError, parseIntegerFlag } from './flags.ts';
import type { BenchmarkMessage } from './speed/agent.ts';

const { values: flags } = parseArgs({
  options: {
    shared: { type: 'string', default: join(import.meta.dirname, '../../shared') },
    scenario: { type: 'string', multiple: true, default: Object.keys(SCENARIOS) },
    seed: { type: 'string', multiple: true, default: ['1'] },
    /** A directory for each run's page. */
    html: { type: 'string' },
  },
});
const seeds = flags.seed.map((seed) => parseIntegerFlag('--seed', seed));
const scenarios = flags.scenario.map((name): [string, Scenario] => [
  name,
  SCENARIOS[name] ??
    exitWithUsageError(`--scenario is "${name}". Expected one of ${Object.keys(SCENARIOS).join(', ')}.`),
]);

const airlineDirectory = resolve(flags.shared, 'corpus/airline');
const readAirlineFile = (name: string): string => readFileSync(join(airlineDirectory, name), 'utf8');
const policy = readAirlineFile('policy.md');
const runs = readAirlineFile('healthy.jsonl');
const model = new ScriptedModel(policy, runs, resolve(flags.shared, 'noise/contexts.jsonl'));

const server = createServer(async (request, response) => {
  const body = (await json(request)) as { model: string; messages: BenchmarkMessage[] };
  const choices = [{ index: 0, message: model.chooseDecision(body), finish_reason: 'stop' }];
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(
    JSON.stringify({ id: 'c', model: body.model, choices, usage: { prompt_tokens: 1, completion_tokens: 1 } }),
  );
});
await once(server.listen(0, '127.0.0.1'), 'listening');

using directory = mkdtempDisposableSync(join(tmpdir(), 'replaygate-coverage-'));
const root = join(directory.path, 'repository');

/** Runs the built CLI, and returns its output and its number of model calls. Throws on a nonzero exit code. */
async function runCli(...args: string[]): Promise<{ stdout: string; callCount: number }> {
  model.resetCounts();
  const options = { cwd: root, env: { PATH: process.env.PATH, HOME: directory.path }, maxBuffer: 2 ** 28 };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [join(directory.path, 'dist/cli.js'), ...args],
    options,
  );
  return { stdout, callCount: model.callCount };
}

try {
  await buildBundle(join(directory.path, 'dist'));
  writeFileSync(join(directory.path, 'package.json'), '{"type":"module"}');
  mkdirSync(root);
  writeAirlineProject(root, airlineDirectory, server);
  runGit(root, ['init', '-q', '-b', 'main']);
  await runCli('import', join(airlineDirectory, 'healthy.jsonl'));
  runGit(root, ['add', '-A']);
  runGit(root, ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', 'commit', '-q', '-m', 'base']);

  const rows = [
    ['Scenario', 'Seed', `Found, of ${DEPENDENT_LINE_COUNT}`, 'Other claims', 'Calls', 'Calls of a check', 'Ratio'],
  ];
  for (const [name, scenario] of scenarios) {
    for (const seed of seeds) {
      const dependentLines = model.startTrial(scenario, seed);
      writeFileSync(join(root, 'policy.md'), `${policy}\nThank you.\n`);
      const check = await runCli('check', '--no-cache');
      writeFileSync(join(root, 'policy.md'), policy);
      const htmlFlags = flags.html ? ['--html', resolve(flags.html, `${name}-${seed}.html`)] : [];
      const { stdout, callCount } = await runCli('suite', 'coverage', '--prompt', '--json', '--no-cache', ...htmlFlags);
      const guarded = (JSON.parse(stdout) as PromptCoverage).rules.filter(({ status }) => status === 'guarded');
      const foundCount = guarded.filter(({ file, line }) => file === 'policy.md' && dependentLines.has(line)).length;
      const ratio = (callCount / check.callCount).toFixed(1);
      rows.push([name, seed, foundCount, guarded.length - foundCount, callCount, check.callCount, ratio].map(String));
    }
  }
  console.log(`\nA scripted model that depends on ${DEPENDENT_LINE_COUNT} lines of the airline policy.\n`);
  console.log(markdownTable(rows, { alignDelimiters: false }));
} finally {
  server.closeAllConnections();
  server.close();
}
