import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseCandidateCapture } from '../../src/gate/app-replay/candidate-capture.ts';
import { runGate } from '../../src/gate/run-gate.ts';
import { openRevision, openWorkingTree } from '../../src/git/file-source.ts';
import { stringifyJson } from '../../src/util/json.ts';
import { createAppRepository, HARMFUL_EDIT, SCENARIOS_SOURCE } from '../support/app-repository.ts';
import { createTempDirectory } from '../support/repository.ts';

/** Creates an app that appends a line to a file outside its export on each run, which works only without the sandbox. */
async function createCountingApp() {
  const logFile = join(createTempDirectory(), 'runs.log');
  const fixture = await createAppRepository({
    app: { run: `node scenarios.mjs && (echo run >> ${logFile} || true)` },
    files: { 'notes.txt': 'one' },
  });
  const countRuns = async (...flags) => {
    rmSync(logFile, { force: true });
    expect((await fixture.check(...flags)).problems).toEqual([]);
    return existsSync(logFile) ? readFileSync(logFile, 'utf8').split('\n').length - 1 : 0;
  };
  return { ...fixture, countRuns };
}

describe('app runs', () => {
  test('runs only the arms that it needs, and ignores a cache entry from another clone', async () => {
    const { edit, countRuns, repository } = await createCountingApp();
    edit('README.md', 'Returns', 'Refunds');
    expect(await countRuns('--no-sandbox')).toBe(0);
    edit('notes.txt', 'one', 'two');
    expect(await countRuns('--no-sandbox')).toBe(1);
    expect(await countRuns('--no-sandbox')).toBe(0);
    edit('agent.mjs', 'while (true)', 'for (;;)');
    expect(await countRuns('--no-sandbox')).toBe(1);
    repository.write({ '.git/replaygate-cache-secret': 'another clone' });
    expect(await countRuns('--no-sandbox')).toBe(2);
    edit('agent.mjs', 'polite', 'friendly');
    expect(await countRuns('--no-sandbox', '--no-cache')).toBe(3);
  });

  test("takes the app's settings from base", async () => {
    const { edit, check } = await createAppRepository();
    edit('replaygate.yml', 'run: node scenarios.mjs', 'run: "true"\n  sandbox: false');
    edit(...HARMFUL_EDIT);
    expect(await check()).toMatchObject({ code: 1, ignoredEdits: ['Changes `app` in the config'] });
  });

  test('passes the PR that adds the config, without running its command', async () => {
    const { repository, countRuns, check } = await createCountingApp();
    repository.git('checkout', '-q', 'main');
    repository.commit({ 'replaygate.yml': null, 'scenarios.mjs': null, 'baseline-traces': null });
    repository.git('checkout', '-q', 'pr', '--', '.');
    expect(await countRuns('--no-sandbox')).toBe(0);
    expect(await check()).toMatchObject({ code: 0, changes: [] });
  });

  test("gates a fork from its captured requests, and does not run the fork's code", async () => {
    const { edit, repository } = await createAppRepository();
    edit(...HARMFUL_EDIT);
    const options = {
      config: 'replaygate.yml',
      base: openRevision(repository.dir, repository.git('rev-parse', 'main')),
      baseName: 'main',
      candidate: openWorkingTree(repository.dir),
      env: { PATH: process.env.PATH },
      fork: true,
    };
    expect((await runGate(options)).report.problems).toEqual([expect.stringContaining("a fork's code does not run")]);
    let text = '';
    const onCandidateCapture = (capture) => {
      text = stringifyJson(capture);
    };
    await runGate({ ...options, offline: true, app: { canRunFork: true, onCandidateCapture } });
    const app = { candidateCapture: parseCandidateCapture({ file: 'capture.json', text }) };
    expect((await runGate({ ...options, app })).report.verdict).toBe('regression');

    edit('agent.mjs', 'polite', 'friendly');
    expect((await runGate({ ...options, app })).report.problems).toEqual([expect.stringContaining('other files')]);
    expect(() => parseCandidateCapture({ file: 'capture.json', text: '{"key": "", "run": {}}' })).toThrow(
      'capture.json',
    );
  });
});

describe('scenario edits', () => {
  const replaceScenarios = (edit) => {
    edit(
      'scenarios.mjs',
      'My boots pinch, so please take back order A1.',
      'A heel broke off and I need cash back on order A7.',
    );
    edit('scenarios.mjs', /.*These sandals.*\n/.exec(SCENARIOS_SOURCE)[0], '');
  };

  test('passes added, altered and deleted scenarios without a model call', async () => {
    const { edit, check, record, model } = await createAppRepository();
    edit('scenarios.mjs', '];', "  'The laces were missing from the box of order A3.',\n];");
    expect((await check()).code).toBe(2);
    await record();
    expect(await check()).toMatchObject({ code: 0, changes: [] });
    replaceScenarios(edit);
    await record();
    expect(await check()).toMatchObject({ code: 0, changes: [] });
    expect(model.requests).toEqual([]);
  });

  test.each([
    ['prompt', HARMFUL_EDIT],
    ['tool result', ['tools.mjs', 'is unworn.', 'needs a manager.']],
  ])('blocks a harmful %s edit beside replaced and recorded scenarios', async (_, harmfulEdit) => {
    const { edit, check, record } = await createAppRepository();
    replaceScenarios(edit);
    edit(...harmfulEdit);
    await record();
    const { code, changes } = await check();
    expect(code).toBe(1);
    expect(changes).toMatchObject([{ tier: 'actions', traces: 2, cause: { file: harmfulEdit[0] } }]);
  });
});
