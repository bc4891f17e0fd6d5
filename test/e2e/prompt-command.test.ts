import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { runPromptCommand } from '../../src/config/prompt-command.ts';
import { openRevision } from '../../src/git/file-source.ts';
import { createRepository, createTempDirectory } from '../support/repository.ts';

const runAtCommit = (repository, commit, command) =>
  runPromptCommand(command, openRevision(repository.dir, commit), 'replaygate.yml', () => 'replaygate.yml').trim();

function createSymlink(repository, path, target) {
  mkdirSync(dirname(join(repository.dir, path)), { recursive: true });
  symlinkSync(target, join(repository.dir, path));
}

it('resolves workspace packages in the export, and third-party packages in the checkout', () => {
  const repository = createRepository({
    '.gitignore': 'node_modules\ndist\n',
    'print.js': "console.log(require('@acme/agent'), require('built'), require('third-party'))",
    'packages/agent/package.json': {},
    'packages/agent/index.js': "module.exports = require('prompts')",
    'packages/prompts/package.json': {},
    'packages/prompts/index.js': "module.exports = 'base'",
    'packages/built/package.json': { main: 'dist/index.js' },
    'packages/built/dist/index.js': "module.exports = 'built'",
    'node_modules/.pnpm/third-party/index.js': "module.exports = 'installed'",
  });
  createSymlink(repository, 'node_modules/@acme/agent', '../../packages/agent');
  createSymlink(repository, 'node_modules/built', '../packages/built');
  createSymlink(repository, 'node_modules/third-party', '.pnpm/third-party');
  createSymlink(repository, 'packages/agent/node_modules/prompts', '../../prompts');
  const base = repository.commit();
  repository.commit({ 'packages/prompts/index.js': "module.exports = 'candidate'" });
  expect(runAtCommit(repository, base, 'node print.js')).toBe('base built installed');

  repository.commit({ 'packages/built/source.ts': '' });
  expect(() => runAtCommit(repository, base, 'node print.js')).toThrow(/build workspace packages/);
  expect(repository.read('node_modules/third-party/index.js')).toContain('installed');
});

const createFinder = (directory) =>
  `import sys, importlib.machinery as m; sys.meta_path.append(type('Finder', (), {'find_spec': staticmethod(lambda name, path=None, target=None: __import__('importlib').machinery.PathFinder.find_spec(name, [${JSON.stringify(directory)}]))}))\n`;

it.each([
  [
    'a path entry, in an environment outside the checkout',
    (directory) => `${directory}\n`,
    () => createTempDirectory(),
  ],
  ['an import hook, in a nested environment', createFinder, (repository) => join(repository.dir, 'service/.venv')],
])('resolves an editable install in the export: %s', (_, createPathFile, getEnvironment) => {
  const repository = createRepository({
    '.gitignore': '.venv\n_version.py\n',
    'service/pyproject.toml': '',
    'service/lib/agent/__init__.py': 'from . import _version\nfrom .prompts import TEXT',
    'service/lib/agent/_version.py': '',
    'service/lib/agent/prompts.py': 'TEXT = "base"',
  });
  const environment = getEnvironment(repository);
  execFileSync('python3', ['-m', 'venv', '--without-pip', environment]);
  const python = join(environment, 'bin/python');
  const sitePackages = execFileSync(python, ['-c', 'import site; print(site.getsitepackages()[0], end="")']).toString();
  writeFileSync(join(sitePackages, 'agent.pth'), createPathFile(join(repository.dir, 'service/lib')));
  writeFileSync(join(sitePackages, 'third_party.py'), 'TEXT = "installed"');
  const base = repository.commit();
  repository.commit({ 'service/lib/agent/prompts.py': 'TEXT = "candidate"' });
  const command = `${python.replace(`${repository.dir}/`, '')} -c "import agent, third_party; print(agent.TEXT, third_party.TEXT)"`;
  expect(runAtCommit(repository, base, command)).toBe('base installed');
});
