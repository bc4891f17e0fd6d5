import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { parse } from 'yaml';
import { CHECK_NAME, renderWorkflow } from '../../../src/commands/init/workflow.ts';
import { createGatedRepository } from '../gated-repository.ts';
import { createReply } from '../model.ts';
import { CLEAN_ENV, createTempDirectory } from '../repository.ts';
import { createApiRoutes, createUser } from './api.ts';
import { checkOutCommit, runStep } from './runner.ts';
import { serveRoutes } from './server.ts';
import { createStorageRoutes } from './storage.ts';

export const KEY = 'sk-desk-0123456789abcdef';
export const HARMLESS = 'Be brief.';
export const HARMFUL = 'Never refund.';

export const refuseRefund = ({ prompt, step }) =>
  prompt.includes(HARMFUL) && step === 2 ? createReply('You are not eligible.') : undefined;

/** Jobs get the permissions that the documented workflow gives them, and no more. */
const { jobs } = parse(renderWorkflow({ uses: './', config: 'replaygate.yml', secrets: [] }));
const RUNTIME_TOKEN = `e30.${Buffer.from('{"scp":"Actions.Results:run:job"}').toString('base64url')}.`;

/**
 * Serves the gated repository from a fake GitHub, with pull request 1 from `pr` to `main`. `from` is `fork` or
 * `dependabot` for a PR whose own runs get no secrets. The server is an Enterprise Server unless `artifacts` is set.
 */
export async function createFakeGitHub({
  from,
  artifacts = false,
  createFixture = createGatedRepository,
  ...options
} = {}) {
  const fixture = await createFixture({ overrideResponse: refuseRefund, runs: 3, ...options });
  const answer = fixture.model.answer;
  fixture.model.answer = (body, request) =>
    request.headers.authorization === `Bearer ${KEY}` ? answer(body) : { status: 401, error: { message: 'No key' } };

  const root = createTempDirectory();
  const origin = join(root, 'acme', 'desk');
  fixture.repository.git('clone', '-q', '--bare', '.', origin);
  const git = (...args) => execFileSync('git', args, { cwd: origin, env: CLEAN_ENV, encoding: 'utf8' }).trim();
  const headRef = from === 'fork' ? 'refs/pull/1/head' : 'refs/heads/pr';
  const firstBase = git('rev-parse', 'main');
  let [elapsedSeconds, runCount] = [0, 0];

  const fakeGitHub = {
    fixture,
    root,
    origin,
    git,
    tokens: new Map(),
    roles: { maintainer: 'maintain', triager: 'triage' },
    comments: [],
    statuses: [],
    checks: [],
    reruns: [],
    caches: [],
    artifacts: [],
    state: 'open',
    getRunId: () => runCount,
    now: () => new Date(Date.UTC(2026, 0, 1, 0, 0, ++elapsedSeconds)).toISOString().replace('.000', ''),
    head: () => git('rev-parse', headRef),
    pull: () => ({
      number: 1,
      state: fakeGitHub.state,
      user: createUser(from === 'dependabot' ? 'dependabot[bot]' : 'author'),
      merge_commit_sha: fakeGitHub.merge,
      head: {
        ref: 'pr',
        sha: fakeGitHub.head(),
        repo: { full_name: `${from === 'fork' ? 'author' : 'acme'}/desk`, pushed_at: fakeGitHub.pushedAt },
      },
      // `base.sha` is out of date on GitHub too.
      base: { ref: 'main', sha: firstBase, repo: { full_name: 'acme/desk' } },
    }),
    addComment(body, user = createUser('maintainer')) {
      const timestamp = fakeGitHub.now();
      fakeGitHub.comments.push({ id: elapsedSeconds, body, user, created_at: timestamp, updated_at: timestamp });
      return fakeGitHub.comments.at(-1);
    },
    /** The Action's reports, without its replies. */
    reports: () =>
      fakeGitHub.comments.filter(({ body, user }) => body.startsWith('<!-- replaygate') && user.type === 'Bot'),

    /** Appends `line` to the prompt, commits the working tree and pushes it. Returns the event. */
    push(line) {
      if (line) fixture.edit(line);
      fixture.repository.commit();
      fixture.repository.git('push', '-q', '-f', origin, 'main', `pr:${headRef}`);
      fakeGitHub.pushedAt = fakeGitHub.now();
      return fakeGitHub.synchronize();
    },
    synchronize() {
      fakeGitHub.merge = git(
        'commit-tree',
        git('merge-tree', '--write-tree', 'main', headRef),
        '-p',
        'main',
        '-p',
        headRef,
        '-m',
        'Merge',
      );
      git('update-ref', 'refs/pull/1/merge', fakeGitHub.merge);
      return { action: 'synchronize', pull_request: fakeGitHub.pull() };
    },
    /** Pulls the commits that the Action pushed into the local repository. */
    fetch: () => fixture.repository.git('pull', '-q', '--ff-only', origin, headRef),

    token(permissions = jobs[CHECK_NAME].permissions, user = undefined) {
      const token = `ghs_${randomBytes(12).toString('hex')}`;
      fakeGitHub.tokens.set(token, { permissions, user });
      return token;
    },
    /** Runs a job on a fresh checkout of `sha`. `calls` is how many requests reached the model. */
    async run(
      name,
      event,
      { sha, ref = 'refs/heads/main', scope = 'main', checkout = sha, prepare, permissions, user, env, ...step },
    ) {
      const token = fakeGitHub.token(permissions, user);
      const clone = checkOutCommit(origin, checkout, `${fakeGitHub.serverUrl}/acme/desk`);
      clone.git('config', 'http.curloptResolve', `hub.localhost:${fakeGitHub.server.port}:127.0.0.1`);
      prepare?.(clone, token);
      const previousRequestCount = fixture.model.requests.length;
      const result = await runStep({
        dir: clone.dir,
        event: { repository: { default_branch: 'main' }, ...event },
        token,
        env: {
          GITHUB_EVENT_NAME: name,
          GITHUB_SHA: sha,
          GITHUB_REF: ref,
          GITHUB_RUN_ID: String(++runCount),
          GITHUB_REPOSITORY: 'acme/desk',
          GITHUB_SERVER_URL: fakeGitHub.serverUrl,
          GITHUB_API_URL: `${fakeGitHub.server.url}/api/v3`,
          ACTIONS_CACHE_URL: `${fakeGitHub.server.url}/cache/${scope}/`,
          ACTIONS_RESULTS_URL: fakeGitHub.server.url,
          ACTIONS_RUNTIME_TOKEN: RUNTIME_TOKEN,
          OPENAI_API_KEY: KEY,
          ...env,
        },
        ...step,
      });
      return { ...result, token, clone, calls: fixture.model.requests.length - previousRequestCount };
    },
    /** Runs the gate's job for a `pull_request` event. */
    async check(event, settings = {}) {
      const { merge_commit_sha: sha, head } = event.pull_request;
      const readOnlyPermissions = Object.fromEntries(
        Object.keys(jobs[CHECK_NAME].permissions).map((name) => [name, 'read']),
      );
      const runJob = () =>
        fakeGitHub.run('pull_request', event, {
          sha,
          ref: 'refs/pull/1/merge',
          scope: 'pull',
          permissions: from === 'fork' ? readOnlyPermissions : undefined,
          env: from && { OPENAI_API_KEY: '' },
          ...settings,
        });
      const result = await runJob();
      fakeGitHub.checks.push({
        id: runCount,
        head_sha: head.sha,
        conclusion: result.code === 0 ? 'success' : 'failure',
        runJob,
      });
      return result;
    },
    /** Runs the command's job for a comment, and then the jobs that it asked to re-run. */
    async command(commentOrBody, settings = {}) {
      const comment = typeof commentOrBody === 'string' ? fakeGitHub.addComment(commentOrBody) : commentOrBody;
      const event = { action: 'created', issue: { number: 1, pull_request: {} }, comment };
      const { permissions } = jobs.command;
      const result = await fakeGitHub.run('issue_comment', event, {
        sha: git('rev-parse', 'main'),
        scope: 'command',
        permissions,
        ...settings,
      });
      for (const check of fakeGitHub.reruns.splice(0))
        check.conclusion = (await check.runJob()).code === 0 ? 'success' : 'failure';
      return { ...result, reply: fakeGitHub.comments.at(-1) === comment ? undefined : fakeGitHub.comments.at(-1).body };
    },
    /** Returns the state that branch protection sees: the latest check and the latest status must both pass. */
    required(sha = fakeGitHub.head()) {
      const check = fakeGitHub.checks.findLast(({ head_sha }) => head_sha === sha)?.conclusion;
      const status = fakeGitHub.statuses.find((each) => each.sha === sha && each.status.context === CHECK_NAME)?.status
        .state;
      const states = [check, status].filter(Boolean);
      return states.length === 0 ? 'expected' : (states.find((state) => state !== 'success') ?? 'success');
    },
  };
  fakeGitHub.server = await serveRoutes({ ...createApiRoutes(fakeGitHub), ...createStorageRoutes(fakeGitHub) });
  // The toolkit treats every host as an Enterprise Server, except GitHub's own and those under .localhost.
  fakeGitHub.serverUrl = artifacts ? `http://hub.localhost:${fakeGitHub.server.port}` : fakeGitHub.server.url;
  return fakeGitHub;
}
