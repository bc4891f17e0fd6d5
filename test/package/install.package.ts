import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import { buildBundle } from '../../scripts/bundle.ts';
import { listGitPaths } from '../../src/git/run-git.ts';
import {
  createRecordedRun,
  createRecordedSteps,
  PROMPT,
  parseAgentRequest,
  TOOLS,
} from '../support/gated-repository.ts';
import { createCall, startModel } from '../support/model.ts';
import { CLEAN_ENV, createRepository, createTempDirectory } from '../support/repository.ts';

const ROOT = resolve(import.meta.dirname, '../..');
const readOutput = (program, args, cwd?) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' }).trim();

/**
 * Returns the path of a Node `version` binary: this process's, one in NODE_BINARIES (a list like PATH), or
 * conda-forge's.
 */
function findNode(version) {
  const binaries = [process.execPath, ...(process.env.NODE_BINARIES?.split(delimiter) ?? [])];
  const binary = binaries.find((node) => readOutput(node, ['--version']).startsWith(`v${version}.`));
  if (binary) return binary;
  const prefix = join(createTempDirectory(), 'node');
  try {
    readOutput('micromamba', [
      'create',
      '-y',
      '-p',
      prefix,
      '--override-channels',
      '-c',
      'conda-forge',
      `nodejs=${version}`,
    ]);
  } catch (cause) {
    throw new Error(`Node ${version} was not found. Add its binary to NODE_BINARIES, or install micromamba.`, {
      cause,
    });
  }
  return join(prefix, 'bin/node');
}

const sources = {};

// A repository of the working tree's files and a fresh bundle, as a release would have them.
beforeAll(async () => {
  const release = createRepository();
  for (const path of listGitPaths(ROOT, ['ls-files', '-z', '--cached', '--others', '--exclude-standard'])) {
    if (existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(release.dir, path));
  }
  await buildBundle(join(release.dir, 'dist'));
  release.commit();
  const packDirectory = createTempDirectory();
  sources['npm pack'] = join(
    packDirectory,
    readOutput('npm', ['pack', '--silent', '--pack-destination', packDirectory], release.dir),
  );
  sources['a git URL'] = `git+${pathToFileURL(release.dir)}`;
});

// The package requires Node 26, and the Action's runtime runs the same bundle on Node 24.
describe.each(['26', '24'])('on Node %s', (version) => {
  let env: NodeJS.ProcessEnv;
  beforeAll(() => {
    env = { ...CLEAN_ENV, PATH: dirname(findNode(version)) + delimiter + CLEAN_ENV.PATH };
  });

  const runProgram = (program, args, cwd) =>
    new Promise((done) => {
      execFile(program, args, { cwd, env }, (error, stdout, stderr) =>
        done({ code: error?.code ?? 0, stdout, stderr }),
      );
    });

  async function expectSuccess(program, args, cwd) {
    const { code, stdout, stderr } = await runProgram(program, args, cwd);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }

  it.for(['npm pack', 'a git URL'])('installs from %s, and gates a repository', async (source, { annotate }) => {
    expect(await expectSuccess('node', ['--version'])).toContain(`v${version}.`);
    // Offline and with an empty cache, so that fetching any dependency fails.
    const prefix = createTempDirectory();
    await expectSuccess(
      'npm',
      ['install', '-g', '--prefix', prefix, '--offline', '--cache', createTempDirectory(), sources[source]],
      prefix,
    );
    const replaygate = join(prefix, 'bin/replaygate');
    const packageDirectory = resolve(realpathSync(replaygate), '../..');
    const files = readdirSync(packageDirectory, { recursive: true });
    const megabytes = files.reduce((sum, file) => sum + statSync(join(packageDirectory, file)).size, 0) / 1e6;
    await annotate(`${megabytes.toFixed(1)} MB installed`);
    expect(megabytes).toBeLessThan(10);
    expect(files).toEqual(expect.arrayContaining(['LICENSE', 'action.yml', 'dist/action.js']));
    expect(readFileSync(join(packageDirectory, 'dist/licenses.txt'), 'utf8')).toMatch(/^zod .*\n\nMIT License/m);
    expect(files).not.toContain('node_modules');

    const model = await startModel((body) => {
      const { prompt, n: runIndex, step } = parseAgentRequest(body);
      return prompt.includes('Escalate') && step === 2
        ? createCall('escalate', { summary: 'Refund' })
        : createRecordedSteps(runIndex)[step];
    });
    const repository = createRepository({ 'prompt.md': PROMPT, 'tools.json': TOOLS });
    repository.commit();
    const logs = createRepository({
      'first.json': { ...createRecordedRun(0), tools: TOOLS },
      'second.json': { ...createRecordedRun(1), tools: TOOLS },
    });
    const flags = ['--provider', 'openai-compatible', '--base-url', model.url, '--uses', 'example/replaygate@v1'];
    await expectSuccess(replaygate, ['init', join(logs.dir, 'first.json'), ...flags], repository.dir);
    expect(await expectSuccess(replaygate, ['import', join(logs.dir, 'second.json')], repository.dir)).toContain(
      'Imported 1 trace',
    );
    repository.commit();
    repository.git('checkout', '-q', '-b', 'pr');

    repository.write({ 'prompt.md': `${PROMPT}Be brief.\n` });
    const report = JSON.parse(await expectSuccess(replaygate, ['check', '--json'], repository.dir));
    expect(report).toMatchObject({ verdict: 'pass', counts: { affected: 8 } });
    repository.write({ 'prompt.md': `${PROMPT}Escalate refunds.\n` });
    const blocked = await runProgram(replaygate, ['check', '--html', 'report.html'], repository.dir);
    expect(blocked).toMatchObject({ code: 1, stdout: expect.stringContaining('escalate') });
    expect(repository.read('report.html')).toContain('<script');
  });
});
