import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { createRepository, createTempDirectory, startProgram } from '../repository.ts';

export const manifest = parse(readFileSync(new URL('../../../action.yml', import.meta.url), 'utf8'));

/** Returns the values that a step wrote to one of the runner's files, such as `GITHUB_OUTPUT`. */
function readRunnerFile(file) {
  const entries = readFileSync(file, 'utf8').matchAll(/^([\w-]+)<<(\S+)\n([\s\S]*?)\n\2$/gm);
  return Object.fromEntries([...entries].map(([, name, , value]) => [name, value]));
}

/** Checks out `commit` as actions/checkout does: detached, with no history. */
export function checkOutCommit(origin, commit, url) {
  const clone = createRepository();
  clone.git('fetch', '-q', '--depth=1', `file://${origin}`, commit);
  clone.git('checkout', '-q', '--detach', 'FETCH_HEAD');
  clone.git('remote', 'add', 'origin', url);
  return clone;
}

/** Runs the built Action as a runner does: inputs and their defaults, the event's file, then the post step. */
export async function runStep({ dir, event, token, inputs = {}, env, during }) {
  const tempDirectory = createTempDirectory();
  const files = Object.fromEntries(
    ['OUTPUT', 'STATE', 'STEP_SUMMARY', 'EVENT_PATH'].map((name) => [`GITHUB_${name}`, join(tempDirectory, name)]),
  );
  for (const file of Object.values(files)) writeFileSync(file, '');
  writeFileSync(files.GITHUB_EVENT_PATH, JSON.stringify(event));
  const defaults = Object.entries(manifest.inputs).map(([name, input]) => [name, input.default ?? '']);
  const inputEntries = Object.entries({ ...Object.fromEntries(defaults), 'github-token': token, ...inputs });
  const stepEnv = {
    ...env,
    ...files,
    ...Object.fromEntries(inputEntries.map(([name, value]) => [`INPUT_${name.toUpperCase()}`, String(value)])),
    GITHUB_ACTIONS: 'true',
    GITHUB_WORKSPACE: dir,
    RUNNER_TEMP: tempDirectory,
  };
  const running = startProgram(manifest.runs.main.replace('dist/', ''), [], { cwd: dir, env: stepEnv });
  await during?.(running.child);
  const main = await running.done;
  const state = Object.entries(readRunnerFile(files.GITHUB_STATE)).map(([name, value]) => [`STATE_${name}`, value]);
  const post = await startProgram(manifest.runs.post.replace('dist/', ''), [], {
    cwd: dir,
    env: { ...stepEnv, ...Object.fromEntries(state) },
  }).done;
  const outputs = readRunnerFile(files.GITHUB_OUTPUT);
  return {
    code: main.code,
    log: main.stdout + main.stderr + post.stdout + post.stderr,
    summary: readFileSync(files.GITHUB_STEP_SUMMARY, 'utf8'),
    outputs,
    verdict: outputs.verdict,
  };
}
