import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join, resolve } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { renderAppInstallSteps } from '../../src/commands/init/app-install-steps.ts';
import { renderWorkflow } from '../../src/commands/init/workflow.ts';
import { openWorkingTree } from '../../src/git/file-source.ts';
import { ACTION_REFERENCE, createAppFixture } from '../support/github/app-fixture.ts';
import { createFakeGitHub, HARMFUL, KEY } from '../support/github/fake-github.ts';
import { checkOutCommit } from '../support/github/runner.ts';
import { CLEAN_ENV, createRepository, createTempDirectory, DIST_DIRECTORY } from '../support/repository.ts';

const PROJECT_DIRECTORY = resolve(import.meta.dirname, '../..');
const EXAMPLES_DIRECTORY = join(PROJECT_DIRECTORY, 'examples/workflows');
const PLACEHOLDER = 'OWNER/replaygate@REF';

function runProgram(program, args, cwd, env = {}) {
  return new Promise((onExit) =>
    execFile(program, args, { cwd, env: { ...CLEAN_ENV, ...env }, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
      onExit({ code: error?.code ?? 0, log: stdout + stderr }),
    ),
  );
}

/** A fake actions/checkout that fetches one commit and stores no token. act's built-in replacement omits `.git`. */
const checkout = createRepository({
  'action.yml': `
name: checkout
inputs: { persist-credentials: { description: Ignored }, ref: { description: A branch or a commit } }
runs:
  using: composite
  steps:
    - shell: bash
      env: { REF: "\${{ inputs.ref }}" }
      run: |
        git init -q && git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        git -c http.extraheader="Authorization: token \${{ github.token }}" fetch -q --depth=1 origin "\${REF:-$GITHUB_SHA}"
        git checkout -q --detach FETCH_HEAD
`,
});
const [CHECKOUT] = /actions\/checkout@\w+/.exec(readFileSync(join(EXAMPLES_DIRECTORY, 'replaygate.yml'), 'utf8'));

/** A fake actions/setup-node, which leaves this machine's Node. */
const setupNode = createRepository({
  'action.yml':
    'name: node\ninputs: { node-version: { description: Ignored } }\nruns: { using: composite, steps: [{ shell: bash, run: node -v }] }\n',
});
const [SETUP_NODE] = /actions\/setup-node@\w+/.exec(
  readFileSync(join(PROJECT_DIRECTORY, '.github/workflows/ci.yml'), 'utf8'),
);

const actionDirectory = createTempDirectory();
beforeAll(() => {
  expect(Object.keys(networkInterfaces()), 'Start this with `npm run test:act`.').toEqual(['lo']);
  cpSync(DIST_DIRECTORY, join(actionDirectory, 'dist'), { recursive: true });
  for (const file of ['action.yml', 'package.json']) cpSync(join(PROJECT_DIRECTORY, file), join(actionDirectory, file));
});

/** Runs an example workflow, or one at an absolute path, as it is, on a shallow checkout of `sha`. */
function runWorkflow(fakeGitHub, workflow, name, event, sha, secrets = ['-s', `OPENAI_API_KEY=${KEY}`]) {
  const { dir, git } = checkOutCommit(fakeGitHub.origin, sha, `${fakeGitHub.serverUrl}/acme/desk`);
  git('checkout', '-q', '-b', 'main');
  const eventFile = join(createTempDirectory(), 'event.json');
  writeFileSync(eventFile, JSON.stringify(event));
  const token = fakeGitHub.token({ actions: 'write', contents: 'write', 'pull-requests': 'write', statuses: 'write' });
  const env = {
    GITHUB_API_URL: `${fakeGitHub.server.url}/api/v3`,
    GITHUB_SERVER_URL: fakeGitHub.serverUrl,
    GITHUB_REPOSITORY: 'acme/desk',
  };
  const args = [
    [name, '-W', resolve(EXAMPLES_DIRECTORY, workflow), '-e', eventFile, '-P', 'ubuntu-latest=-self-hosted'],
    [
      '--local-repository',
      `${PLACEHOLDER}=${actionDirectory}`,
      '--action-offline-mode',
      '--container-daemon-socket',
      '-',
    ],
    ['--local-repository', `${CHECKOUT}=${checkout.dir}`, '--no-skip-checkout'],
    ['--local-repository', `${ACTION_REFERENCE}=${actionDirectory}`],
    ['--local-repository', `${SETUP_NODE}=${setupNode.dir}`],
    ['--cache-server-addr', '127.0.0.1', '--cache-server-path', join(fakeGitHub.root, 'cache')],
    ['--artifact-server-addr', '127.0.0.1', '-s', `GITHUB_TOKEN=${token}`, ...secrets],
    ...Object.entries(env).map((entry) => ['--env', entry.join('=')]),
  ];
  return runProgram('act', args.flat(), dir, { ACT_DISABLE_VERSION_CHECK: '1' });
}

test("the examples, the workflows of apps and the project's own pass actionlint and zizmor", async () => {
  const repository = createRepository();
  cpSync(actionDirectory, repository.dir, { recursive: true });
  cpSync(join(PROJECT_DIRECTORY, '.github'), join(repository.dir, '.github'), { recursive: true });
  for (const name of readdirSync(EXAMPLES_DIRECTORY)) {
    const pinned = readFileSync(join(EXAMPLES_DIRECTORY, name), 'utf8').replaceAll(PLACEHOLDER, ACTION_REFERENCE);
    repository.write({ [`.github/workflows/example-${name}`]: pinned });
  }
  const apps = {
    uv: { run: 'python run.py', setup: 'uv sync --frozen' },
    pip: { run: 'python run.py', setup: 'python3 -m venv .venv && .venv/bin/pip install -r requirements.txt' },
    npm: { run: 'node run.ts', setup: 'npm ci' },
    pnpm: { run: 'cd web && pnpm test', setup: '(cd web && pnpm install --frozen-lockfile)' },
  };
  for (const [name, app] of Object.entries(apps)) {
    const config = `${name}/replaygate.yml`;
    const appSteps = renderAppInstallSteps(openWorkingTree(repository.dir), config, { ...app, sandbox: true });
    const workflow = renderWorkflow({ uses: ACTION_REFERENCE, config, secrets: ['OPENAI_API_KEY'], appSteps });
    repository.write({ [`.github/workflows/app-${name}.yml`]: workflow });
  }
  for (const [program, ...args] of [['actionlint'], ['zizmor', '--offline', '--strict-collection', '.']]) {
    const { code, log } = await runProgram(program, args, repository.dir);
    expect(code, log).toBe(0);
  }
});

test('the workflow blocks, answers a re-run from the cache, accepts by comment and passes in the queue', async () => {
  const fakeGitHub = await createFakeGitHub();
  const { requests } = fakeGitHub.fixture.model;
  const event = fakeGitHub.push(HARMFUL);
  const blockedResult = await runWorkflow(fakeGitHub, 'replaygate.yml', 'pull_request', event, fakeGitHub.merge);
  expect(blockedResult.log).toContain('1 regression in 12 decisions');
  expect(blockedResult.code).toBe(1);
  const callCount = requests.length;
  const rerunResult = await runWorkflow(fakeGitHub, 'replaygate.yml', 'pull_request', event, fakeGitHub.merge);
  expect([rerunResult.code, requests.length, fakeGitHub.comments.length], rerunResult.log).toEqual([1, callCount, 1]);

  const main = fakeGitHub.git('rev-parse', 'main');
  const comment = {
    action: 'created',
    issue: { number: 1, pull_request: {} },
    comment: fakeGitHub.addComment('/replaygate accept all'),
  };
  const accepted = await runWorkflow(fakeGitHub, 'replaygate.yml', 'issue_comment', comment, main);
  expect([accepted.code, fakeGitHub.required()], accepted.log).toEqual([0, 'success']);

  fakeGitHub.synchronize();
  const merge_group = { base_sha: main, base_ref: 'refs/heads/main', head_sha: fakeGitHub.merge };
  const queued = await runWorkflow(fakeGitHub, 'replaygate.yml', 'merge_group', { merge_group }, fakeGitHub.merge);
  expect(queued.log).toContain('3 accepted as changed');
  expect(queued.code).toBe(0);
});

test('the sharded workflow is undecided when its shards fail, and else gives one verdict', async () => {
  const fakeGitHub = await createFakeGitHub();
  const event = fakeGitHub.push(HARMFUL);
  const failed = await runWorkflow(fakeGitHub, 'shards.yml', 'pull_request', event, fakeGitHub.merge, []);
  expect(fakeGitHub.comments, failed.log).toMatchObject([
    { body: expect.stringMatching(/Could not decide[\s\S]*no shard/) },
  ]);
  const { code, log } = await runWorkflow(fakeGitHub, 'shards.yml', 'pull_request', event, fakeGitHub.merge);
  expect(fakeGitHub.comments, log).toMatchObject([
    { body: expect.stringMatching(/1 regression[\s\S]*\d from the cache/) },
  ]);
  expect(code).toBe(1);
});

test('the drift workflow passes on a steady model', async () => {
  const fakeGitHub = await createFakeGitHub();
  const { code, log } = await runWorkflow(fakeGitHub, 'drift.yml', 'schedule', {}, fakeGitHub.git('rev-parse', 'main'));
  expect(log).toContain('12 of 12 decisions protected');
  expect(code).toBe(0);
});

test('the workflow that init writes for an app installs it, blocks, and accepts by comment', async () => {
  const fakeGitHub = await createFakeGitHub({ createFixture: createAppFixture });
  const workflow = join(fakeGitHub.fixture.repository.dir, '.github/workflows/replaygate.yml');
  const event = fakeGitHub.push(HARMFUL);
  const blocked = await runWorkflow(fakeGitHub, workflow, 'pull_request', event, fakeGitHub.merge);
  expect(blocked.log).toContain('1 regression in 12 decisions');
  expect(blocked.code).toBe(1);

  const comment = fakeGitHub.addComment('/replaygate accept all');
  const command = { action: 'created', issue: { number: 1, pull_request: {} }, comment };
  const accepted = await runWorkflow(
    fakeGitHub,
    workflow,
    'issue_comment',
    command,
    fakeGitHub.git('rev-parse', 'main'),
  );
  expect([accepted.code, fakeGitHub.required()], accepted.log).toEqual([0, 'success']);
});
