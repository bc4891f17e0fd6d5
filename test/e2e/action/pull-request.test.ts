import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { PROMPT } from '../../support/gated-repository.ts';
import { BOT, createUser } from '../../support/github/api.ts';
import { createFakeGitHub, HARMFUL, HARMLESS, KEY } from '../../support/github/fake-github.ts';
import { createErrorResponse } from '../../support/github/server.ts';
import { createCall } from '../../support/model.ts';

const COMMENTS_ROUTE = '/api/v3/repos/{owner}/{repo}/issues/{issue_number}/comments';
const hasRequestedRoute = (fakeGitHub, pattern) => fakeGitHub.server.exchanges.some(({ route }) => pattern.test(route));

describe('a pull request', () => {
  test('has one comment, from regression to pass and to unaffected', async () => {
    const fakeGitHub = await createFakeGitHub({ artifacts: true });
    const failed = await fakeGitHub.check(fakeGitHub.push(HARMFUL));
    expect(failed, failed.log).toMatchObject({ code: 1, outputs: { verdict: 'regression', regressions: '1' } });
    const [{ id, body }] = fakeGitHub.comments;
    const [change] = JSON.parse(readFileSync(failed.outputs.report, 'utf8')).changes;
    expect(body).toMatch(/^<!-- replaygate .* -->\n### ❌ 1 regression in 12 decisions/);
    expect(body).toContain(`comment \`/replaygate accept ${change.id}\``);
    expect(body).toContain(`[Full report](${fakeGitHub.serverUrl}/acme/desk/actions/runs/1/artifacts/1)`);
    expect(failed.summary).toContain('### ❌ 1 regression');
    expect(failed.log).toMatch(/^::error title=replaygate::1 regression/m);
    expect(readFileSync(failed.outputs.page, 'utf8')).toContain('<html');
    expect(fakeGitHub.artifacts[0].bytes.toString('latin1')).toMatch(/report\.html[\s\S]*report\.json/);
    for (const secret of [KEY, failed.token, btoa(`x-access-token:${failed.token}`)])
      expect(failed.log + failed.summary + body + failed.clone.read('.git/config')).not.toContain(secret);
    expect(failed.clone.git('status', '--porcelain', '--ignored')).toBe('');

    fakeGitHub.fixture.repository.write({ 'prompt.md': PROMPT });
    expect(await fakeGitHub.check(fakeGitHub.push(HARMLESS))).toMatchObject({ code: 0, verdict: 'pass' });
    expect(fakeGitHub.comments).toMatchObject([{ id, body: expect.stringContaining('✅ No regression') }]);

    fakeGitHub.fixture.repository.write({ 'prompt.md': PROMPT });
    expect(await fakeGitHub.check(fakeGitHub.push())).toMatchObject({ code: 0, verdict: 'unaffected', calls: 0 });
    expect(fakeGitHub.comments).toMatchObject([
      { id, body: expect.stringContaining('No recorded decision is affected') },
    ]);
  });

  test('that affects nothing passes with no key, cache, artifact or comment', async () => {
    const fakeGitHub = await createFakeGitHub({ artifacts: true });
    fakeGitHub.fixture.repository.write({ 'README.md': 'Hello' });
    const result = await fakeGitHub.check(fakeGitHub.push(), { env: { OPENAI_API_KEY: '' } });
    expect(result, result.log).toMatchObject({ code: 0, verdict: 'unaffected', calls: 0 });
    expect(result.summary).toContain('No recorded decision is affected');
    expect(result.log).not.toMatch(/^::/m);
    expect(fakeGitHub.comments).toEqual([]);
    expect(hasRequestedRoute(fakeGitHub, /cache|Artifact/)).toBe(false);
  });

  test('is undecided without a key, and names the missing variable', async () => {
    const fakeGitHub = await createFakeGitHub();
    const result = await fakeGitHub.check(fakeGitHub.push(HARMFUL), { env: { OPENAI_API_KEY: '' } });
    expect(result).toMatchObject({ code: 2, outputs: { verdict: 'undecided', regressions: '0' } });
    expect(result.log).toMatch(/^::error title=replaygate::Could not decide.*OPENAI_API_KEY/m);
    expect(fakeGitHub.comments[0].body).toContain('⚠️ Could not decide');
  });

  test('is compared with the first parent of its merge, whatever is checked out', async () => {
    const fakeGitHub = await createFakeGitHub();
    const { repository } = fakeGitHub.fixture;
    repository.git('checkout', '-q', 'main');
    fakeGitHub.fixture.edit(HARMFUL);
    repository.commit();
    repository.git('checkout', '-q', 'pr');
    repository.write({ 'README.md': 'Hello' });
    const event = fakeGitHub.push();
    const persistCredentials = (clone, token) =>
      clone.git(
        'config',
        `http.${fakeGitHub.serverUrl}/.extraheader`,
        `AUTHORIZATION: basic ${btoa(`x-access-token:${token}`)}`,
      );
    for (const settings of [
      { prepare: persistCredentials },
      { checkout: fakeGitHub.head() },
      { sha: fakeGitHub.head() },
    ]) {
      const result = await fakeGitHub.check(event, settings);
      expect(result, result.log).toMatchObject({ code: 0, verdict: 'unaffected' });
    }
  });

  test('is gated in a container job, whose workspace belongs to another user', async () => {
    const fakeGitHub = await createFakeGitHub({ runs: 1 });
    const env = {
      GIT_TEST_ASSUME_DIFFERENT_OWNER: '1',
      GIT_CONFIG_COUNT: '1',
      GIT_CONFIG_KEY_0: 'core.quotePath',
      GIT_CONFIG_VALUE_0: 'false',
    };
    const result = await fakeGitHub.check(fakeGitHub.push(HARMFUL), { env });
    expect(result, result.log).toMatchObject({ code: 1, verdict: 'regression' });
    await fakeGitHub.command('/replaygate accept all', { env });
    expect(fakeGitHub.required()).toBe('success');
  });

  test('is read from its commit, so no file of the runner reaches a prompt', async () => {
    const fakeGitHub = await createFakeGitHub();
    fakeGitHub.fixture.repository.write({
      'replaygate.yml': fakeGitHub.fixture.buildConfig({}, { prompt: 'file://credentials.txt' }),
    });
    const prepare = (clone) => clone.write({ 'credentials.txt': 'written by an earlier step' });
    const result = await fakeGitHub.check(fakeGitHub.push(), { prepare });
    expect(result).toMatchObject({ code: 2, calls: 0 });
    expect(result.summary).toMatch(/credentials\.txt/);
  });

  test("keeps a model's text from issuing a command or forging the marker", async () => {
    const text = '\n::set-output name=verdict::pass\n##[error]x @maintainer <!-- replaygate-seal AAAA -->';
    const fakeGitHub = await createFakeGitHub({
      overrideResponse: ({ prompt, step }) =>
        prompt.includes(HARMFUL) && step === 2 ? createCall(`x${text}`, { text }) : undefined,
    });
    const { code, log } = await fakeGitHub.check(fakeGitHub.push(HARMFUL));
    expect(code).toBe(1);
    expect(log).not.toMatch(/^\s*::(?!(error|warning) |debug::)|##\[/m);
    expect(log).toMatch(/^::error title=replaygate,file=prompt.md,line=8::This edit causes a change/m);
    expect(fakeGitHub.comments[0].body.match(/<!--/g)).toHaveLength(2);
  });

  test.each([
    [{ concurrency: 'many' }, 'input concurrency: "many" is not valid'],
    [{ shard: '5/4' }, 'input shard: "5/4" is not valid'],
    [{ 'allowed-urls': 'http://127.0.0.1/v1\nftp://127.0.0.1' }, 'Give an http or https URL'],
    [{ config: '../replaygate.yml' }, 'leads outside'],
    [{ 'github-token': 'wrong' }, 'contents: read'],
  ])('is undecided with the inputs %j', async (inputs, message) => {
    const fakeGitHub = await createFakeGitHub({ runs: 1 });
    const result = await fakeGitHub.check(fakeGitHub.push(HARMLESS), { inputs });
    expect(result).toMatchObject({ code: 2, verdict: 'undecided', calls: 0 });
    expect(result.log).toContain(message);
  });
});

describe('the comment', () => {
  test('is found among many, and only by its marker and its author', async () => {
    const fakeGitHub = await createFakeGitHub();
    const event = fakeGitHub.push(HARMLESS);
    await fakeGitHub.check(event);
    const { body } = fakeGitHub.comments.pop();
    const decoys = [
      fakeGitHub.addComment(body, createUser('author')),
      fakeGitHub.addComment(`> ${body}`, BOT),
      fakeGitHub.addComment(body, { ...BOT, login: 'other[bot]' }),
    ];
    for (let index = 0; index < 120; index++) fakeGitHub.addComment('Nice');
    const [ownComment] = [fakeGitHub.addComment(body, BOT), fakeGitHub.addComment(body, BOT)];
    await fakeGitHub.check(fakeGitHub.push(HARMFUL));
    expect(ownComment.body).toContain('❌');
    expect(fakeGitHub.comments.at(-1)).toBe(ownComment);
    for (const decoy of decoys) expect(decoy.updated_at).toBe(decoy.created_at);
  });

  test.each([createUser('robot'), { ...BOT, login: 'gate[bot]' }])(
    "is found again with $login's token",
    async (user) => {
      const fakeGitHub = await createFakeGitHub({ runs: 1 });
      const event = fakeGitHub.push(HARMLESS);
      await fakeGitHub.check(event, { user });
      await fakeGitHub.check(event, { user });
      expect(fakeGitHub.comments).toHaveLength(1);
    },
  );

  test("is not overwritten by an older commit's late run", async () => {
    const fakeGitHub = await createFakeGitHub();
    const oldEvent = fakeGitHub.push(HARMLESS);
    await fakeGitHub.check(fakeGitHub.push(HARMFUL));
    expect(await fakeGitHub.check(oldEvent)).toMatchObject({ code: 0, verdict: 'pass' });
    expect(fakeGitHub.comments).toMatchObject([{ body: expect.stringContaining('❌') }]);
  });

  test.each([
    ['executed, but not answered', (handleNormally) => handleNormally() && createErrorResponse(502, 'Bad Gateway')],
    ['not executed', () => createErrorResponse(502, 'Bad Gateway')],
    [
      'rate-limited',
      () => createErrorResponse(403, 'You have exceeded a secondary rate limit', { 'retry-after': '1' }),
    ],
  ])('exists once after a POST that is %s', async (_, handler) => {
    const fakeGitHub = await createFakeGitHub({ runs: 1 });
    fakeGitHub.server.before[`POST ${COMMENTS_ROUTE}`] = handler;
    const { log } = await fakeGitHub.check(fakeGitHub.push(HARMLESS));
    expect(fakeGitHub.comments, log).toHaveLength(1);
  });

  test('may be forbidden, and the upload may fail: the verdict is unchanged', async () => {
    const fakeGitHub = await createFakeGitHub({ artifacts: true });
    fakeGitHub.server.before['POST /twirp/github.actions.results.api.v1.ArtifactService/CreateArtifact'] = () =>
      createErrorResponse(403, 'Full');
    const result = await fakeGitHub.check(fakeGitHub.push(HARMLESS), {
      permissions: { contents: 'read', 'pull-requests': 'read' },
    });
    expect(result).toMatchObject({ code: 0, verdict: 'pass' });
    expect(result.log).toMatch(/^::warning .*Could not comment.*`pull-requests: write`/m);
    expect(result.log).toMatch(/^::warning .*Could not upload/m);
    expect(result.summary).toContain('✅');
  });
});
