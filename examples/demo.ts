import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { AGENT_DIRECTORY, DemoRepository, readEdits } from './demo-repository.ts';

const SAMPLES_DIRECTORY = join(AGENT_DIRECTORY, 'samples');

const { values: flags } = parseArgs({
  options: { 'base-url': { type: 'string' }, model: { type: 'string' }, record: { type: 'boolean' } },
});
const { 'base-url': baseUrl, model, record: shouldRecord } = flags;
const isLive = baseUrl !== undefined || shouldRecord === true;

// This file is bundled beside the CLI.
const repository = new DemoRepository(join(import.meta.dirname, 'cli.js'), (settings) =>
  model ? settings.replace(/^model: .*/m, `model: ${model}`) : settings,
);
const [commentFile, reportFile, liveCacheDirectory] = ['comment.md', 'report.html', 'samples'].map((name) =>
  join(repository.directory, '.git', name),
) as [string, string, string];

// Cached samples are authenticated by the endpoint's key, and the stored ones were drawn without any.
const env = {
  ...process.env,
  ...(!baseUrl && { OPENAI_API_KEY: undefined }),
  ...(process.stdout.isTTY && !process.env.NO_COLOR && { FORCE_COLOR: '1' }),
};
const samplingFlags = isLive
  ? ['--cache-dir', liveCacheDirectory, ...(baseUrl ? ['--base-url', baseUrl] : [])]
  : ['--cache-dir', resolve(SAMPLES_DIRECTORY), '--offline'];

console.log(
  isLive
    ? `Sampling live from ${baseUrl ?? 'the server that scripts/model-server.sh starts'}.`
    : `No model is running: the answers are samples that a real one (SmolLM3-3B) gave, from the sample cache in
${SAMPLES_DIRECTORY}. For a live run: npm run demo -- --base-url URL [--model NAME]`,
);

let hasExpectedVerdicts = true;
for (const edit of readEdits('demo-edits.yml')) {
  console.log(
    `\n━━ A ${edit.kind} edit. ${edit.why}\n   - ${edit.find.trim()}\n   + ${edit.replace.trim()}\n\n$ replaygate check`,
  );
  const { exitCode, stdout } = repository.checkEdit(
    edit,
    [...samplingFlags, '--markdown', commentFile, '--html', reportFile],
    {
      env,
      isQuiet: !isLive,
    },
  );
  console.log(`${stdout}(exit code ${exitCode})`);
  hasExpectedVerdicts &&= exitCode === (edit.kind === 'harmful' ? 1 : 0);
}

console.log(`\n━━ The comment for the last edit\n\n${readFileSync(commentFile, 'utf8')}`);
console.log(`The comment: ${commentFile}\nThe report to explore: ${reportFile}`);

if (!hasExpectedVerdicts) {
  console.error(
    `\nA verdict differs from the expected one: a harmful edit must exit with 1 and a harmless one with 0.${isLive ? '' : ' If the example changed, run `npm run demo:record`.'}`,
  );
  process.exitCode = 1;
} else if (shouldRecord) {
  rmSync(SAMPLES_DIRECTORY, { recursive: true, force: true });
  cpSync(liveCacheDirectory, SAMPLES_DIRECTORY, { recursive: true });
  console.log(`The samples are in ${SAMPLES_DIRECTORY}.`);
}
