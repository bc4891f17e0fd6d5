import { execFileSync } from 'node:child_process';
import { existsSync, globSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasLockfileChange } from '../../src/app/run-app.ts';
import { isPythonMissing, isSandboxMissing, runTestApp, SEND_JS, SEND_PY } from '../support/app-run.ts';
import { createRepository, createTempDirectory } from '../support/repository.ts';

/** Creates a virtual environment with an editable install of `sourceDirectory`. */
function createVirtualEnvironment(directory, sourceDirectory) {
  execFileSync('python3', ['-m', 'venv', '--without-pip', directory]);
  const [sitePackages] = globSync(`${directory}/lib/*/site-packages`);
  execFileSync('tee', [join(sitePackages, 'shop.pth')], { input: sourceDirectory });
}

describe.for([true, false])('with sandbox: %s', (sandbox) => {
  const isSkipped = sandbox && isSandboxMissing;

  test.skipIf(isSkipped || isPythonMissing).for(['git-ignored', 'activated'])(
    "an editable install in a %s environment imports the arm's code",
    async (kind) => {
      const repository = createRepository({
        '.gitignore': 'venv\n',
        'backend/src/shop/__init__.py': 'PROMPT = "base"',
        'backend/run.py': `${SEND_PY}import shop\nsend(shop.PROMPT)`,
      });
      const commit = repository.commit();
      repository.write({ 'backend/src/shop/__init__.py': 'PROMPT = "candidate"' });
      const environment = join(kind === 'activated' ? createTempDirectory() : repository.dir, 'backend/venv');
      createVirtualEnvironment(environment, join(repository.dir, 'backend/src'));
      const env =
        kind === 'activated' ? { VIRTUAL_ENV: environment, PATH: `${environment}/bin:${process.env.PATH}` } : {};
      const options = { configDirectory: 'backend', app: { sandbox }, env };
      expect(await runTestApp(repository, 'python run.py', { ...options, commit })).toMatchObject({ bodies: ['base'] });
      expect(await runTestApp(repository, 'python run.py', options)).toMatchObject({ bodies: ['candidate'] });
    },
  );

  test.skipIf(isSkipped)("a workspace package is the arm's, with its nested dependencies", async () => {
    const repository = createRepository({
      '.gitignore': 'node_modules\n',
      'packages/prompts/package.json': { name: '@shop/prompts' },
      'packages/prompts/index.js': "module.exports = 'base' + require('suffix');",
      'packages/prompts/node_modules/suffix/index.js': "module.exports = '!';",
      'app.mjs': `import prompt from '@shop/prompts'; ${SEND_JS} await send(prompt);`,
    });
    mkdirSync(join(repository.dir, 'node_modules/@shop'), { recursive: true });
    symlinkSync('../../packages/prompts', join(repository.dir, 'node_modules/@shop/prompts'));
    const commit = repository.commit();
    repository.write({ 'packages/prompts/index.js': "module.exports = 'candidate' + require('suffix');" });
    const app = { sandbox };
    expect(await runTestApp(repository, 'node app.mjs', { app, commit })).toMatchObject({ bodies: ['base!'] });
    expect(await runTestApp(repository, 'node app.mjs', { app })).toMatchObject({ bodies: ['candidate!'] });
  });

  test.skipIf(isSkipped || isPythonMissing)('lists the files read and the lines not executed', async () => {
    const repository = createRepository({
      'prompt.md': 'Be brief.',
      'README.md': 'Shop',
      'lib/tools.py': [
        'def get_order(order_id):',
        '    if order_id:',
        '        return "shipped"',
        '    return "unknown"',
        'def refund_order():',
        '    """The docstring is used without a call."""',
        '    return """Refunded',
        '    in full"""',
      ].join('\n'),
      'run.py': 'import os, tools\nopen("prompt.md").read()\ntools.get_order(1)\nos._exit(0)',
      'tools.mts': [
        'export function getOrder(orderId: number): string {',
        '  if (orderId === 2) {',
        "    return 'shipped';",
        '  }',
        '  if (orderId === 3) {',
        "    return 'lost';",
        '  }',
        "  return 'unknown';",
        '}',
      ].join('\n'),
      'run.mjs': "import { getOrder } from './tools.mts'; getOrder(Number(process.argv[2]));",
    });
    const run = 'PYTHONPATH=lib python3 run.py && node run.mjs 1 && node run.mjs 2';
    expect(await runTestApp(repository, run, { app: { sandbox } })).toEqual({
      bodies: [],
      readFiles: ['lib/tools.py', 'prompt.md', 'run.mjs', 'run.py', 'tools.mts'],
      unexecutedLines: {
        'lib/tools.py': [
          [4, 4],
          [7, 8],
        ],
        'tools.mts': [[6, 7]],
      },
    });
  });
});

describe.skipIf(isSandboxMissing)('in the sandbox', () => {
  test.skipIf(isPythonMissing)('random values and the order of sets repeat', async () => {
    const repository = createRepository({
      'run.py': `${SEND_PY}import random\nsend([random.random(), list(set("abcdefgh"))])`,
      'run.mjs': `${SEND_JS} await send([Math.random(), Math.random()]);`,
    });
    const { bodies } = await runTestApp(repository, 'for i in 1 2; do python3 run.py; node run.mjs; done');
    expect(bodies.slice(2)).toEqual(bodies.slice(0, 2));
    expect(new Set(bodies[1]).size).toBe(2);
  });

  test('dependencies are read-only, and may be a symlink to a shared install', async () => {
    const shared = createRepository({ 'node_modules/greeting/index.js': "module.exports = 'hello';" });
    const repository = createRepository({ 'app.mjs': `import text from 'greeting'; ${SEND_JS} await send(text);` });
    symlinkSync(join(shared.dir, 'node_modules'), join(repository.dir, 'node_modules'));
    const run = 'touch node_modules/.cache/entry && ! touch node_modules/entry && node app.mjs';
    expect(await runTestApp(repository, run)).toMatchObject({ bodies: ['hello'] });
    expect(globSync('node_modules/{.cache/,}entry', { cwd: shared.dir })).toEqual([]);
  });

  test.skipIf(isPythonMissing)("a copy of the project in site-packages does not hide the arm's code", async () => {
    const repository = createRepository({
      '.gitignore': '.venv\n',
      'src/shop.py': 'PROMPT = "candidate"',
      'run.py': `${SEND_PY}import shop\nsend(shop.PROMPT)`,
    });
    createVirtualEnvironment(join(repository.dir, '.venv'), '');
    const [sitePackages] = globSync('.venv/lib/*/site-packages', { cwd: repository.dir });
    repository.write({
      [`${sitePackages}/shop.py`]: 'PROMPT = "installed"',
      [`${sitePackages}/shop-1.dist-info/direct_url.json`]: { url: `file://${repository.dir}`, dir_info: {} },
    });
    expect(await runTestApp(repository, 'python run.py')).toMatchObject({ bodies: ['candidate'] });
  });

  test('the dependencies and .env that a PR commits do not reach base', async () => {
    const repository = createRepository({ 'README.md': 'Shop' });
    const commit = repository.commit();
    repository.commit({ 'node_modules/shop/index.js': '', '.env': 'MODEL=small' });
    expect((await runTestApp(repository, 'ls -A; exit 1', { commit })).failure).toMatch(/output:\nREADME.md$/);
  });

  test("Azure's variables replace OpenAI's for an Azure app", async () => {
    const repository = createRepository();
    const listVariables = async (providers) =>
      (await runTestApp(repository, 'env | grep -oE "^(AZURE_)?OPENAI_(ENDPOINT|BASE_URL)"; exit 1', { providers }))
        .failure;
    expect(await listVariables(['azure'])).toMatch(/output:\nAZURE_OPENAI_ENDPOINT$/);
    expect(await listVariables(['openai'])).toMatch(/output:\nOPENAI_BASE_URL$/);
  });

  describe('app.setup', () => {
    const INSTALL =
      'mkdir node_modules && (cat package-lock.json; echo " $SHOP_API_KEY $(date +%N)") > node_modules/version';
    const createApp = () =>
      createRepository({
        '.gitignore': 'node_modules\n',
        'package-lock.json': '1',
        'node_modules/version': 'checkout',
        'app.mjs': `import fs from 'node:fs'; ${SEND_JS} await send(fs.readFileSync('node_modules/version', 'utf8'));`,
      });
    const runWithSetup = (repository, setup) =>
      runTestApp(repository, 'node app.mjs', { app: { setup }, needsSetup: true, env: { SHOP_API_KEY: 'secret' } });

    test("installs the arm's dependencies without a secret, once for each lockfile", async () => {
      const repository = createApp();
      const { bodies } = await runWithSetup(repository, INSTALL);
      expect(bodies).toEqual([expect.stringMatching(/^1 replaygate-placeholder \d+/)]);
      repository.write({ 'README.md': 'Shop' });
      expect((await runWithSetup(repository, INSTALL)).bodies).toEqual(bodies);
      repository.write({ 'package-lock.json': '2' });
      expect((await runWithSetup(repository, INSTALL)).bodies).toEqual([expect.stringMatching(/^2 /)]);
      expect(repository.read('node_modules/version')).toBe('checkout');
    });

    test('is not cached if it builds the source', async () => {
      const repository = createApp();
      expect((await runWithSetup(repository, `${INSTALL} && cp app.mjs built.mjs`)).bodies).toHaveLength(1);
      expect(existsSync(join(repository.dir, '.git/replaygate/dependencies'))).toBe(false);
    });

    test('fails the run if it fails or is not set', async () => {
      expect((await runWithSetup(createApp(), 'echo no such version; exit 1')).failure).toMatch(
        /`app.setup` exited.*no such/s,
      );
      expect((await runWithSetup(createApp())).failure).toContain('`app.setup` is not set');
    });
  });
});

test.for([
  ['api/uv.lock', true],
  ['pnpm-lock.yaml', true],
  ['requirements-dev.txt', true],
  ['requirements/base.txt', true],
  ['prompts/system.txt', false],
  ['prompts/refund_requirements.txt', false],
  ['prompts/constraints.txt', false],
  ['package.json', false],
])('hasLockfileChange of %s is %s', ([path, expected]) => {
  expect(hasLockfileChange([path])).toBe(expected);
});
