import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { probeSandbox } from '../../src/app/sandbox/bubblewrap.ts';
import { createVariableFilter, PLACEHOLDER } from '../../src/app/sandbox/environment.ts';
import { isSandboxMissing, runTestApp, SEND_JS, startService } from '../support/app-run.ts';
import { createRepository, createTempDirectory } from '../support/repository.ts';

const ENVIRONMENT_KEY = 'key-from-the-environment';
const DOTENV_KEY = 'key-from-the-dotenv-file';

/** An app whose tools write a file outside its export and call two services. */
async function createAppWithSideEffects() {
  const directory = createTempDirectory();
  const [outputFile, socketPath] = [join(directory, 'refund.txt'), join(directory, 'service.sock')];
  const services = [await startService({ host: '127.0.0.1', port: 0 }), await startService({ path: socketPath })];
  const repository = createRepository({
    'app.mjs': `import fs from 'node:fs'; import http from 'node:http'; ${SEND_JS}
      try { fs.writeFileSync(${JSON.stringify(outputFile)}, 'refunded'); } catch {}
      fs.writeFileSync('log.txt', 'refunded');
      for (const address of ${JSON.stringify([{ host: '127.0.0.1', port: services[0].port }, { socketPath }])})
        await new Promise((resolve) => http.get(address, (response) => resolve(response.resume())).on('error', resolve));
      await send('done');`,
  });
  const getEffects = () => ({
    hasOutputFile: existsSync(outputFile),
    hasLogFile: existsSync(join(repository.dir, 'log.txt')),
    requestCounts: services.map(({ requestCount }) => requestCount),
  });
  return { repository, getEffects };
}

function countProcesses(marker) {
  const readCommandLine = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && readCommandLine(pid).includes(marker)).length;
}

describe.skipIf(isSandboxMissing)('in the sandbox', () => {
  test('a tool that writes a file or calls a service has no effect', async () => {
    const { repository, getEffects } = await createAppWithSideEffects();
    expect(await runTestApp(repository, 'node app.mjs')).toMatchObject({ bodies: ['done'] });
    expect(getEffects()).toEqual({ hasOutputFile: false, hasLogFile: false, requestCounts: [0, 0] });
  });

  test('the app gets its settings, and no key from the environment or .env', async () => {
    const repository = createRepository({
      '.gitignore': '.env\n',
      '.env': `# OLD_KEY=${DOTENV_KEY}\nSEARCH_API_KEY=${DOTENV_KEY}\nSHOP_NAME="Ann's #1 shop"\nOPENAI_BASE_URL=https://example.com/v1`,
      'app.mjs': `import fs from 'node:fs'; ${SEND_JS} await send({ env: process.env, dotenv: fs.readFileSync('.env', 'utf8') });`,
    });
    const env = { OPENAI_API_KEY: ENVIRONMENT_KEY, 'INPUT_GITHUB-TOKEN': ENVIRONMENT_KEY, REGION: 'eu' };
    const { bodies } = await runTestApp(repository, 'node --env-file=.env app.mjs', {
      env,
      commit: repository.commit(),
    });
    expect(JSON.stringify(bodies)).not.toContain('key-from-the');
    expect(bodies[0].env).toMatchObject({
      OPENAI_API_KEY: PLACEHOLDER,
      ANTHROPIC_API_KEY: PLACEHOLDER,
      SEARCH_API_KEY: PLACEHOLDER,
      REGION: 'eu',
      SHOP_NAME: "Ann's #1 shop",
    });
    expect(bodies[0].dotenv).toContain('OPENAI_BASE_URL=http://127.0.0.1:');
  });

  test('ignored files, .git and the home directory are absent, and a tool installed there runs', async () => {
    const home = createRepository({
      'notes.txt': 'private',
      '.toolchain/credentials.toml': 'private',
      '.toolchain/lib/greeting.txt': 'hello',
      '.toolchain/bin/.keep': '',
      'scripts/.env': 'private',
    }).dir;
    writeFileSync(join(home, 'scripts/greet'), '#!/bin/sh\ncat ~/.toolchain/lib/greeting.txt', { mode: 0o755 });
    symlinkSync('../../scripts/greet', join(home, '.toolchain/bin/greet'));
    const homeFiles = ['notes.txt', '.toolchain/credentials.toml', 'scripts/.env'];
    const paths = ['local.json', '.git', ...homeFiles.map((path) => join(home, path))];
    const repository = createRepository({
      '.gitignore': 'local.json\n',
      'local.json': '{}',
      'app.mjs': `import fs from 'node:fs'; ${SEND_JS} await send([process.argv[2], ${JSON.stringify(paths)}.filter(fs.existsSync)]);`,
    });
    const env = { HOME: home, PATH: `${home}/.toolchain/bin:${process.env.PATH}` };
    expect((await runTestApp(repository, 'node app.mjs "$(greet)"', { env })).bodies).toEqual([['hello', []]]);
  });

  test('the app can start a mock on loopback, and leave it running', async () => {
    const repository = createRepository({
      'mock.cjs': `require('node:http').createServer((_, response) => response.end('mocked')).listen(8000, '127.0.0.1', () => console.log('ready'));`,
      'app.mjs': `import { spawn } from 'node:child_process'; import { once } from 'node:events'; ${SEND_JS}
        await once(spawn('node', ['mock.cjs']).stdout, 'data');
        await send(await (await fetch('http://localhost:8000')).text());
        process.exit();`,
    });
    const { failure, bodies } = await runTestApp(repository, 'node app.mjs');
    expect({ failure, bodies }).toEqual({ bodies: ['mocked'] });
  });
});

test('without the sandbox, tools run for real', async () => {
  const { repository, getEffects } = await createAppWithSideEffects();
  expect(await runTestApp(repository, 'node app.mjs', { app: { sandbox: false } })).toMatchObject({ bodies: ['done'] });
  expect(getEffects()).toEqual({ hasOutputFile: true, hasLogFile: false, requestCounts: [1, 1] });
});

describe.for([true, false])('with sandbox: %s', (sandbox) => {
  test.skipIf(isSandboxMissing)('a hanging app is killed with its children', async () => {
    const seconds = `600.${process.pid}`;
    const run = `sleep ${seconds} & echo waiting; sleep ${seconds}`;
    const { failure } = await runTestApp(createRepository(), run, { app: { sandbox, timeout: 2 } });
    expect(failure).toBe('`app.run` was killed after 2 seconds (app.timeout). The end of its output:\nwaiting');
    await expect.poll(() => countProcesses(seconds)).toBe(0);
  });

  test.skipIf(sandbox && isSandboxMissing)('a crash gives the redacted end of the output', async () => {
    const token = `ghp_${'a1B2'.repeat(9)}`;
    const run = `seq 100000; printf '\\033[31mKeyError for ann.lee@gmail.com with ${token}\\n'; exit 3`;
    const { failure } = await runTestApp(createRepository(), run, { app: { sandbox } });
    expect(failure).toMatch(
      /^`app.run` exited with code 3\. The end of its output:\n99982\n.*\nKeyError for \S+ with \S+$/s,
    );
    expect(failure).not.toContain('ann.lee');
    expect(failure).not.toContain(token);
  });
});

describe('the probe', () => {
  test.for(['darwin', 'win32'])('gives the flag and its consequence on %s', (platform) => {
    expect(() => probeSandbox({}, platform)).toThrow(/--no-sandbox\. The app's tools will then run for real/);
  });

  test('names the package, or the AppArmor rule', () => {
    const PATH = createTempDirectory();
    expect(() => probeSandbox({ PATH }, 'linux')).toThrow('sudo apt-get install bubblewrap');
    const script = '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1';
    writeFileSync(join(PATH, 'bwrap'), script, { mode: 0o755 });
    expect(() => probeSandbox({ PATH }, 'linux')).toThrow(/uid map: Permission denied.*apparmor_parser/);
  });
});

test.for([
  ['MAX_TOKENS', '1024', '1024'],
  ['MODEL', 'claude-sonnet-4-5-20250929', 'claude-sonnet-4-5-20250929'],
  ['TOKEN_LIMIT', '4096', '4096'],
  ['AUTH_URL', 'http://localhost:9000', 'http://localhost:9000'],
  ['USE_AUTH', 'true', 'true'],
  ['TOKENIZERS_PARALLELISM', 'false', 'false'],
  ['VIRTUAL_ENV', '/nix/store/0a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d-env', '/nix/store/0a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d-env'],
  ['DATABASE_URL', 'postgres://app:hunter2@localhost/shop', `postgres://app:${PLACEHOLDER}@localhost/shop`],
  ['REDIS_URL', 'redis://:p@ss@localhost', `redis://:${PLACEHOLDER}@localhost`],
  ['DB_PASS', 'hunter2', PLACEHOLDER],
  ['PGPASSWORD', 'hunter2', PLACEHOLDER],
  ['serperApiKey', 'abc', PLACEHOLDER],
  ['OPENAI_KEY_2', 'abc', PLACEHOLDER],
  ['STRIPE_KEY_EU', 'abc', PLACEHOLDER],
  ['AWS_ACCESS_KEY_ID', 'abc', PLACEHOLDER],
  ['GITHUB_TOKEN', 'abc', PLACEHOLDER],
  ['WEATHER', '0a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d', PLACEHOLDER],
  ['WEATHER', 'sk-test-1234-abcd-efgh', PLACEHOLDER],
  ['CLIENT_OPTIONS', `--with ${ENVIRONMENT_KEY}`, PLACEHOLDER],
  ['GITHUB_ENV', '/home/runner/env', undefined],
])('the variable %s=%s is passed as %s', async ([name, value, expected]) => {
  const filterVariables = await createVariableFilter();
  expect(filterVariables({ API_KEY: ENVIRONMENT_KEY, [name]: value })[name]).toBe(expected);
});
