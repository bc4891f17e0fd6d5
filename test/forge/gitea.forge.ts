import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createGatedRepository, PROMPT } from '../support/gated-repository.ts';
import { HARMFUL, refuseRefund } from '../support/github/fake-github.ts';
import { checkOutCommit, runStep } from '../support/github/runner.ts';

const NOBODY_ID = 65534;
const waitUntil = (assertion) => vi.waitFor(assertion, { timeout: 60_000, interval: 500 });

async function findFreePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * Starts Gitea on loopback, with SQLite and no outbound requests. Returns its URL and a token for each of `usernames`.
 */
async function startGitea(usernames) {
  const [homeDirectory, port] = [mkdtempSync(join(tmpdir(), 'gitea-')), await findFreePort()];
  const url = `http://127.0.0.1:${port}`;
  const settings = {
    server: { HTTP_ADDR: '127.0.0.1', HTTP_PORT: port, ROOT_URL: url, DISABLE_SSH: true, OFFLINE_MODE: true },
    database: { DB_TYPE: 'sqlite3', PATH: join(homeDirectory, 'gitea.db') },
    security: { INSTALL_LOCK: true },
    'cron.update_checker': { ENABLED: false },
    picture: { DISABLE_GRAVATAR: true, ENABLE_FEDERATED_AVATAR: false },
    log: { LEVEL: 'Error' },
  };
  const config = join(homeDirectory, 'app.ini');
  const sections = Object.entries(settings).map(([name, keys]) => [
    `[${name}]`,
    ...Object.entries(keys).map((entry) => entry.join(' = ')),
  ]);
  writeFileSync(config, sections.flat().join('\n'));
  const user = process.getuid() === 0 ? { uid: NOBODY_ID, gid: NOBODY_ID } : {};
  // Gitea refuses to run as root, and another user may not reach a program in root's home.
  const program = join(homeDirectory, 'gitea');
  copyFileSync(execFileSync('sh', ['-c', 'command -v gitea'], { encoding: 'utf8' }).trim(), program);
  if (user.uid) for (const path of [homeDirectory, config]) chownSync(path, NOBODY_ID, NOBODY_ID);
  const options = {
    ...user,
    cwd: homeDirectory,
    env: { PATH: process.env.PATH, HOME: homeDirectory, USER: 'gitea', GITEA_WORK_DIR: homeDirectory },
  };
  const runGitea = (...args) =>
    execFileSync(program, ['--config', config, ...args], { ...options, encoding: 'utf8' }).trim();

  runGitea('migrate');
  const tokens = {};
  for (const name of usernames) {
    const account = ['--username', name, '--email', `${name}@example.com`, '--random-password'];
    runGitea('admin', 'user', 'create', ...account, '--must-change-password=false');
    tokens[name] = runGitea('admin', 'user', 'generate-access-token', '--username', name, '--scopes', 'all', '--raw');
  }
  const server = spawn(program, ['--config', config, 'web'], { ...options, stdio: 'ignore' });
  onTestFinished(async () => {
    await new Promise((resolve) => server.on('close', resolve).kill('SIGKILL'));
    rmSync(homeDirectory, { recursive: true, force: true, maxRetries: 5 });
  });
  await waitUntil(() => fetch(`${url}/api/healthz`));
  return { url, tokens };
}

test('a pull request is blocked, refused a merge, accepted by comment and merged; the next is compared with the acceptance', async () => {
  const { url, tokens } = await startGitea(['acme', 'robot', 'maintainer']);
  const requestApi = async (name, method, path, body) => {
    const headers = { authorization: `token ${tokens[name]}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    return { status: response.status, data: await response.json().catch(() => undefined) };
  };
  const requestRepositoryApi = (method, path, body) =>
    requestApi('maintainer', method, `/repos/acme/desk${path}`, body);
  const fixture = await createGatedRepository({ overrideResponse: refuseRefund, runs: 3 });
  const remote = `${url.replace('//', `//maintainer:${tokens.maintainer}@`)}/acme/desk`;
  await requestApi('acme', 'POST', '/user/repos', { name: 'desk', private: true });
  // On Gitea, only a repository's admin may ask for someone else's permission.
  await requestApi('acme', 'PUT', '/repos/acme/desk/collaborators/robot', { permission: 'admin' });
  await requestApi('acme', 'PUT', '/repos/acme/desk/collaborators/maintainer', { permission: 'write' });
  fixture.repository.git('push', '-q', remote, 'main');
  const protection = { rule_name: 'main', enable_status_check: true, status_check_contexts: ['replaygate'] };
  expect((await requestApi('acme', 'POST', '/repos/acme/desk/branch_protections', protection)).status).toBe(201);

  const runJob = (name, event, sha) =>
    runStep({
      dir: checkOutCommit(fixture.repository.dir, sha, `${url}/acme/desk`).dir,
      event,
      token: tokens.robot,
      env: {
        GITHUB_EVENT_NAME: name,
        GITHUB_SHA: sha,
        GITHUB_RUN_ID: '1',
        GITHUB_REPOSITORY: 'acme/desk',
        GITHUB_SERVER_URL: url,
        GITHUB_API_URL: `${url}/api/v1`,
      },
    });
  /**
   * Opens a PR and runs the Action on it. Gitea has no test merge; the commit status is set here in its runner's place.
   */
  const openPullRequest = async (branch) => {
    const sha = fixture.repository.commit();
    fixture.repository.git('push', '-q', remote, `HEAD:refs/heads/${branch}`);
    const pull_request = await waitUntil(async () => {
      const { status, data } = await requestRepositoryApi('POST', '/pulls', {
        title: 'Edit the prompt',
        head: branch,
        base: 'main',
      });
      expect(status).toBe(201);
      return data;
    });
    const result = await runJob('pull_request', { action: 'opened', pull_request }, sha);
    await requestRepositoryApi('POST', `/statuses/${sha}`, {
      context: 'replaygate',
      state: result.code === 0 ? 'success' : 'failure',
    });
    return result;
  };
  const mergePullRequest = () => requestRepositoryApi('POST', '/pulls/1/merge', { Do: 'squash' });
  const listComments = async () =>
    (await requestRepositoryApi('GET', '/issues/1/comments')).data.map(({ body }) => body);

  fixture.edit(HARMFUL);
  const blockedResult = await openPullRequest('edit');
  expect(blockedResult.verdict, blockedResult.log).toBe('regression');
  expect(await listComments()).toEqual([expect.stringContaining('❌ 1 regression')]);
  await waitUntil(async () =>
    expect(await mergePullRequest()).toMatchObject({
      status: 405,
      data: { message: expect.stringMatching(/status checks/i) },
    }),
  );

  const [command] = /\/replaygate accept \w+/.exec((await listComments())[0]);
  const { data: comment } = await requestRepositoryApi('POST', '/issues/1/comments', { body: command });
  const { data: issue } = await requestRepositoryApi('GET', '/issues/1');
  const acceptedResult = await runJob(
    'issue_comment',
    { action: 'created', issue, comment },
    fixture.repository.git('rev-parse', 'main'),
  );
  expect(await listComments(), acceptedResult.log).toEqual([expect.stringContaining('3 accepted as changed'), command]);
  await waitUntil(async () => expect((await mergePullRequest()).status).toBe(200));

  fixture.repository.git('fetch', '-q', remote, 'main');
  fixture.repository.git('checkout', '-q', '-b', 'undo', 'FETCH_HEAD');
  fixture.repository.write({ 'prompt.md': PROMPT });
  expect((await openPullRequest('undo')).verdict).toBe('regression');
});
