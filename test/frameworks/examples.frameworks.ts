import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { compareCaptures } from '../../src/app/compare/compare-captures.ts';
import { createReplayProxy } from '../../src/app/proxy/replay-proxy.ts';
import { runApp } from '../../src/app/run-app.ts';
import { loadProject } from '../../src/config/load-project.ts';
import { openWorkingTree } from '../../src/git/file-source.ts';
import { openSuiteLayer, readSuite } from '../../src/trace/suite-reader.ts';
import { CLEAN_ENV, createRepository } from '../support/repository.ts';
import { EXAMPLES } from './examples.ts';
import { describeCheck, initApp } from './gated-app.ts';

/** Selects edits by name, as in `EDITS='model|prompt' npm run test:frameworks`. */
const EDIT_PATTERN = new RegExp(process.env.EDITS ?? '');
const selectEdits = (edits) => Object.entries(edits).filter(([name]) => EDIT_PATTERN.test(name));

/** Returns a repository with a copy of the example `name` and its dependencies. */
function installExample(name) {
  const repository = createRepository();
  cpSync(resolve(import.meta.dirname, '../../examples', name), repository.dir, {
    recursive: true,
    filter: (path) => !/(node_modules|\.venv)$/.test(path),
  });
  const [program, ...args] =
    name === 'ai-sdk'
      ? ['npm', 'install', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error']
      : ['uv', 'sync', '--quiet'];
  execFileSync(program, args, { cwd: repository.dir, stdio: 'inherit' });
  return repository;
}

/** Replays the unchanged app `runCount` times, and compares each run as the candidate between its two neighbours. */
async function compareUnchangedRuns(directory, runCount) {
  const files = openWorkingTree(directory);
  const { settings, suiteDir } = await loadProject(files, 'replaygate.yml');
  const { traces } = readSuite(openSuiteLayer(files, suiteDir));
  const captures = [];
  while (captures.length < runCount + 2) {
    const { handleRequest, getCapture } = createReplayProxy(traces);
    const options = {
      files,
      configDirectory: '.',
      app: settings.app,
      handleRequest,
      needsSetup: false,
      env: CLEAN_ENV,
    };
    expect((await runApp(options)).failure).toBeUndefined();
    captures.push(getCapture());
  }
  return captures
    .slice(1, -1)
    .map((candidate, index) => compareCaptures({ traces, base: [captures[index], captures[index + 2]], candidate }));
}

describe.each(Object.entries(EXAMPLES))('%s', (name, example) => {
  test('one init gives a gate that blocks regressions and passes refactors', async ({ annotate }) => {
    const repository = installExample(name);
    const { init, checkEdit } = await initApp(repository, example);
    expect.soft(init.stdout).toContain('The app reproduces its recording');
    const { agents, app } = parse(repository.read('replaygate.yml'));
    expect.soft(Object.keys(agents).sort()).toEqual(example.agentNames);
    expect.soft(app.setup).toMatch(/^(uv sync|npm ci)/);

    for (const [editName, edit] of selectEdits(example.regressions)) {
      const result = await checkEdit(edit);
      await annotate(`${editName}: ${describeCheck(result)}`);
      // An edit without a marker changes which calls are made, so no request can be replayed for it.
      expect.soft(edit[3] === null ? [1, 2] : [1], `${editName}: ${describeCheck(result)}`).toContain(result.code);
    }
    for (const [editName, edit] of selectEdits(example.refactors)) {
      const result = await checkEdit(edit);
      await annotate(`${editName}: ${describeCheck(result)}`);
      expect.soft(result, `${editName}: ${describeCheck(result)}`).toMatchObject({ code: 0, callCount: 0 });
    }
  });

  test('twenty unchanged runs give no difference', async () => {
    const repository = installExample(name);
    await initApp(repository, example);
    for (const { maskedValues, ...differences } of await compareUnchangedRuns(repository.dir, 20)) {
      expect(differences).toEqual({
        changedRequests: new Map(),
        droppedDecisionIds: [],
        addedRequests: [],
        unreproduced: [],
        outdated: [],
      });
    }
  });
});
