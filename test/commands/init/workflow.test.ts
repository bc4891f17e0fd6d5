import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { renderAppInstallSteps } from '../../../src/commands/init/app-install-steps.ts';
import { renderWorkflow } from '../../../src/commands/init/workflow.ts';
import { openWorkingTree } from '../../../src/git/file-source.ts';
import { manifest } from '../../support/github/runner.ts';
import { createRepository } from '../../support/repository.ts';

const readProjectFile = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
const docs = readProjectFile('docs/github.md');

test('the docs, the example and init have the same workflow', () => {
  const workflow = renderWorkflow({
    uses: 'OWNER/replaygate@REF',
    config: 'replaygate.yml',
    secrets: ['OPENAI_API_KEY'],
  });
  expect(readProjectFile('examples/workflows/replaygate.yml')).toBe(workflow);
  expect(docs).toContain(workflow);
});

test('both jobs get the config, whatever its path', () => {
  const config = 'my agent: #1/replaygate.yml';
  const { jobs } = parse(renderWorkflow({ uses: './', config, secrets: [] }));
  for (const { steps } of [jobs.replaygate, jobs.command]) expect(steps[1]).toEqual({ uses: './', with: { config } });
});

test('every input and output is documented, and no input is required', () => {
  const firstTableCells = docs.match(/^\|[^|]+/gm).join('');
  for (const name of Object.keys({ ...manifest.inputs, ...manifest.outputs }))
    expect(firstTableCells).toContain(`\`${name}\``);
  expect(Object.values(manifest.inputs).filter(({ required }) => required)).toEqual([]);
});

/** Returns the steps of both jobs, which must be equal. */
function listAppSteps(files, app, config = 'replaygate.yml') {
  const appSteps = renderAppInstallSteps(openWorkingTree(createRepository(files).dir), config, {
    sandbox: true,
    ...app,
  });
  const { jobs } = parse(renderWorkflow({ uses: './', config, secrets: ['OPENAI_API_KEY'], appSteps }));
  expect(jobs.command.steps).toEqual(jobs.replaygate.steps);
  return jobs.replaygate.steps;
}

test("an app's workflow installs base's dependencies and the sandbox, in steps without a secret", () => {
  const steps = listAppSteps({}, { run: 'python run.py', setup: 'uv sync --frozen' }, 'api/replaygate.yml');
  expect(steps).toMatchObject([
    { with: { ref: expect.stringContaining('github.base_ref') } },
    { run: expect.stringMatching(/install -qy bubblewrap.*apparmor_parser/s) },
    { run: 'pipx install uv' },
    { run: expect.stringMatching(/^test -f 'api.replaygate.yml' .*\ncd 'api'\nuv sync --frozen\n$/) },
    { uses: './' },
  ]);
  expect(JSON.stringify(steps.slice(0, -1))).not.toContain('secrets.');
});

test.for([
  [
    'pip',
    { '.python-version': '3.14' },
    { run: 'python run.py', setup: 'python3 -m venv .venv && .venv/bin/pip install -r requirements.txt' },
    [{ with: { 'python-version-file': '.python-version' } }, { run: expect.stringContaining('pip install') }],
  ],
  [
    'npm',
    {},
    { run: 'npm test', setup: 'npm ci' },
    [{ with: { 'node-version': '26' } }, { run: expect.stringContaining('\nnpm ci') }],
  ],
  [
    'pnpm',
    { 'web/package.json': { packageManager: 'pnpm@10.1.0+sha512.0a' }, '.nvmrc': '24' },
    { run: 'cd web && node run.ts', setup: '(cd web && pnpm install)' },
    [
      { with: { 'node-version-file': '.nvmrc' } },
      { run: 'npm install --global pnpm@10.1.0' },
      { run: expect.stringContaining('\n(cd web && pnpm install)') },
    ],
  ],
  [
    'no lockfile',
    { 'pyproject.toml': '' },
    { run: 'python run.py' },
    [{ run: 'pipx install uv' }, { run: expect.stringContaining('\nuv sync') }],
  ],
])('the install steps with %s', ([, files, app, expected]) => {
  expect(listAppSteps(files, app).slice(2, -1)).toMatchObject(expected);
});
