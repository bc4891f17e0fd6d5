import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { PROMPT } from '../../support/gated-repository.ts';
import { createUser } from '../../support/github/api.ts';
import { createFakeGitHub, HARMFUL, HARMLESS, KEY, refuseRefund } from '../../support/github/fake-github.ts';
import { createCall } from '../../support/model.ts';

const ESCALATE_RULE = 'Escalate at once.';
const overrideResponseByRule = (state) =>
  state.prompt.includes(ESCALATE_RULE) && state.step === 0
    ? createCall('escalate', { summary: 'Refund' })
    : refuseRefund(state);
const extractChangeId = ({ body }) => /\/replaygate accept (\w+)/.exec(body)[1];
const listCommittedFiles = (fakeGitHub) => fakeGitHub.git('diff', '--name-only', 'pr^', 'pr').split('\n');

async function createBlockedPullRequest(options) {
  const fakeGitHub = await createFakeGitHub({ overrideResponse: overrideResponseByRule, ...options });
  await fakeGitHub.check(fakeGitHub.push(HARMFUL));
  expect(fakeGitHub.required()).toBe('failure');
  return fakeGitHub;
}

describe('/replaygate accept', () => {
  test('commits what local accept writes, and passes the new head with no model call', async () => {
    const fakeGitHub = await createBlockedPullRequest({ artifacts: true });
    const [previousHead, id] = [fakeGitHub.head(), extractChangeId(fakeGitHub.comments[0])];
    const result = await fakeGitHub.command(`/replaygate accept ${id}\r\n\r\nAs agreed.`);
    expect(result, result.log).toMatchObject({ code: 0, verdict: 'pass', calls: 0, reply: undefined });
    expect(fakeGitHub.git('log', '-1', '--format=%P %an', 'pr')).toBe(`${previousHead} maintainer`);
    expect(fakeGitHub.required()).toBe('success');
    expect(fakeGitHub.reports()).toMatchObject([{ body: expect.stringContaining('3 accepted as changed') }]);

    const { repository } = fakeGitHub.fixture;
    await repository.cli(['check', '--base', 'main'], { env: { OPENAI_API_KEY: KEY } });
    await repository.cli(['accept', id]);
    const [path, ...others] = listCommittedFiles(fakeGitHub);
    const localAcceptance = { ...JSON.parse(repository.read(path)), by: 'maintainer', at: expect.any(String) };
    expect([JSON.parse(fakeGitHub.git('show', `pr:${path}`)), ...others]).toEqual([localAcceptance]);
  });

  test('with `all` leaves a broken invariant, and says how to accept it', async () => {
    const config = { rules: { escalate: { forbidden: true } } };
    const fakeGitHub = await createFakeGitHub({ overrideResponse: overrideResponseByRule, config });
    await fakeGitHub.check(fakeGitHub.push(`${HARMFUL}\n${ESCALATE_RULE}`));
    await fakeGitHub.command('/replaygate accept all');
    const [comment] = fakeGitHub.reports();
    expect([fakeGitHub.required(), comment.body]).toEqual(['failure', expect.stringContaining('only by its id')]);
    const { reply } = await fakeGitHub.command('/replaygate accept all');
    expect(reply).toContain(`accept it by its id: ${extractChangeId(comment)}`);
    await fakeGitHub.command(`/replaygate accept ${extractChangeId(comment)}`);
    expect(fakeGitHub.required()).toBe('success');
  });

  test('works on an Enterprise Server, and the next PR is compared with the accepted decisions', async () => {
    const fakeGitHub = await createBlockedPullRequest();
    await fakeGitHub.command('/replaygate accept actions');
    expect([fakeGitHub.required(), fakeGitHub.artifacts]).toEqual(['success', []]);
    fakeGitHub.fetch();
    fakeGitHub.fixture.merge();
    fakeGitHub.fixture.repository.write({ 'prompt.md': PROMPT });
    expect(await fakeGitHub.check(fakeGitHub.push())).toMatchObject({ verdict: 'regression' });
  });

  test('accepts only the changes shown: the changes of a later push still block', async () => {
    const fakeGitHub = await createBlockedPullRequest();
    const id = extractChangeId(fakeGitHub.comments[0]);
    fakeGitHub.push(ESCALATE_RULE);
    await fakeGitHub.command('/replaygate accept all');
    expect(listCommittedFiles(fakeGitHub)).toEqual([expect.stringContaining(id)]);
    expect(fakeGitHub.required()).toBe('failure');
    expect(fakeGitHub.reports()[0].body).toMatch(/1 regression.*escalate/);
    await fakeGitHub.command('/replaygate accept all');
    expect(fakeGitHub.required()).toBe('success');
  });

  test('commits nothing for an outsider, a wrong id, or a report that changed or was edited', async () => {
    const fakeGitHub = await createBlockedPullRequest();
    const expectRefusal = async (comment, reply, settings) => {
      const head = fakeGitHub.head();
      expect(await fakeGitHub.command(comment, settings)).toMatchObject({
        code: 0,
        calls: 0,
        reply: expect.stringMatching(reply),
      });
      expect([fakeGitHub.head(), fakeGitHub.statuses]).toEqual([head, []]);
    };
    await expectRefusal(fakeGitHub.addComment('/replaygate accept all', createUser('triager')), /write permission/);
    await expectRefusal('/replaygate accept ffffffff', /names no change/);
    await expectRefusal('/replaygate accept', /no change is named/);
    await expectRefusal('/replaygate approve', /no such command/);
    await expectRefusal('/replaygate accept all', /contents: write/, {
      permissions: { contents: 'read', 'pull-requests': 'write' },
    });
    const earlyComment = fakeGitHub.addComment('/replaygate accept all');
    await fakeGitHub.check(fakeGitHub.push(ESCALATE_RULE));
    await expectRefusal(earlyComment, /changed after this command/);
    fakeGitHub.comments[0].body = fakeGitHub.comments[0].body.replace('replaygate-seal ', '$&AAAA');
    await expectRefusal('/replaygate accept all', /was edited/);
    expect(await fakeGitHub.command('Should we /replaygate accept all?')).toMatchObject({ code: 0, reply: undefined });
  });

  test('loads a report that is too large for its comment from the artifact', async () => {
    const generateNoise = (n) => createHash('shake256', { outputLength: 15_000 }).update(`${n}`).digest('hex');
    const overrideResponse = ({ prompt, step, n }) =>
      prompt.includes(HARMFUL) && step === 2
        ? createCall('refund', { order_id: generateNoise(n), amount: 1 })
        : undefined;
    const fakeGitHub = await createBlockedPullRequest({ artifacts: true, overrideResponse });
    const stored = fakeGitHub.artifacts.splice(0);
    expect((await fakeGitHub.command('/replaygate accept all')).reply).toMatch(/too large.*replaygate check/);
    fakeGitHub.artifacts.push(...stored);
    await fakeGitHub.command('/replaygate accept all');
    expect(fakeGitHub.required()).toBe('success');
  });

  test('sets an error status when it is canceled, which a later run of the job replaces', async () => {
    const fakeGitHub = await createBlockedPullRequest();
    const { model } = fakeGitHub.fixture;
    const answer = model.answer;
    const during = (child) => {
      model.answer = (...request) => child.kill('SIGKILL') && answer(...request);
    };
    await fakeGitHub.command('/replaygate accept all', { during });
    expect(fakeGitHub.required()).toBe('error');
    model.answer = answer;
    await fakeGitHub.check(fakeGitHub.synchronize());
    expect(fakeGitHub.required()).toBe('success');
  });

  test('does not pass a check that another config still blocks', async () => {
    const fakeGitHub = await createFakeGitHub({ overrideResponse: overrideResponseByRule });
    const { repository } = fakeGitHub.fixture;
    const inputs = { config: 'second.yml' };
    const second = fakeGitHub.fixture.buildConfig({ traces: 'second-traces' }, { prompt: 'file://second.md' });
    repository.write({ 'second.yml': second, 'second.md': PROMPT });
    await repository.cli(['import', '.git/runs.jsonl', '--config', 'second.yml']);
    fakeGitHub.fixture.merge();
    repository.write({ 'second.md': PROMPT + ESCALATE_RULE });
    const event = fakeGitHub.push(HARMFUL);
    await fakeGitHub.check(event);
    await fakeGitHub.check(event, { inputs });
    const [first, other] = fakeGitHub.reports().map(extractChangeId);
    for (const [id, state] of [
      [first, 'failure'],
      [other, 'success'],
    ]) {
      const comment = fakeGitHub.addComment(`/replaygate accept ${id}`);
      for (const settings of [{}, { inputs }]) {
        expect((await fakeGitHub.command(comment, settings)).reply).toBeUndefined();
        expect(fakeGitHub.required()).toBe(settings.inputs ? state : 'failure');
      }
    }
    expect(fakeGitHub.reports()).toHaveLength(2);
  });
});

describe.each(['fork', 'dependabot'])('a pull request from %s', (from) => {
  test('passes unaffected; affected, it waits for a maintainer, whose run sets check and status', async () => {
    const fakeGitHub = await createFakeGitHub({ from });
    fakeGitHub.fixture.repository.write({ 'README.md': 'Hello' });
    expect(await fakeGitHub.check(fakeGitHub.push())).toMatchObject({ code: 0, verdict: 'unaffected' });

    const undecidedResult = await fakeGitHub.check(fakeGitHub.push(HARMLESS));
    expect(undecidedResult).toMatchObject({ code: 2, verdict: 'undecided' });
    expect(undecidedResult.summary).toMatch(new RegExp(`no secrets.*\`/replaygate run ${fakeGitHub.head()}\``));
    expect(fakeGitHub.server.exchanges.filter(({ route }) => route.includes('cache'))).toEqual([]);
    const result = await fakeGitHub.command('/replaygate run');
    expect(result, result.log).toMatchObject({ code: 0, verdict: 'pass' });
    expect(result.clone.read('prompt.md')).toBe(PROMPT);
    expect(fakeGitHub.required()).toBe('success');
    expect(fakeGitHub.reports()).toMatchObject([{ body: expect.stringContaining('✅ No regression') }]);

    const event = fakeGitHub.push(HARMFUL);
    expect(await fakeGitHub.check(event)).toMatchObject({ verdict: 'undecided' });
    await fakeGitHub.command(`/replaygate run ${fakeGitHub.head()}`);
    expect(await fakeGitHub.check(event)).toMatchObject({ code: 1, verdict: 'regression' });
    expect(fakeGitHub.required()).toBe('failure');
    expect(fakeGitHub.reports()).toMatchObject([{ body: expect.stringContaining('❌') }]);
  });
});

describe('/replaygate run on a fork', () => {
  test('tests no commit that the maintainer did not see, and sends the key nowhere new', async () => {
    const fakeGitHub = await createFakeGitHub({ from: 'fork' });
    fakeGitHub.push(HARMLESS);
    const earlyComments = [
      fakeGitHub.addComment('/replaygate run'),
      fakeGitHub.addComment(`/replaygate run ${fakeGitHub.head()}`),
    ];
    fakeGitHub.fixture.repository.write({
      'replaygate.yml': fakeGitHub.fixture.buildConfig({}, { 'base-url': `${fakeGitHub.server.url}/elsewhere` }),
    });
    fakeGitHub.push();
    for (const comment of earlyComments)
      expect(await fakeGitHub.command(comment)).toMatchObject({
        calls: 0,
        reply: expect.stringContaining(`run ${fakeGitHub.head()}`),
      });
    expect((await fakeGitHub.command('/replaygate accept all')).reply).toMatch(/can't push to a fork/);
    expect(fakeGitHub.required()).toBe('expected');

    expect(await fakeGitHub.command('/replaygate run')).toMatchObject({ verdict: 'undecided', calls: 0 });
    expect(fakeGitHub.required()).toBe('error');
    expect(fakeGitHub.server.exchanges.filter(({ route }) => route.includes('elsewhere'))).toEqual([]);
  });

  test("uses the base branch's current config, however old the branch point and the test merge", async () => {
    const fakeGitHub = await createFakeGitHub({ from: 'fork', config: { 'block-on': [] } });
    const { repository } = fakeGitHub.fixture;
    fakeGitHub.push(HARMFUL);
    repository.git('checkout', '-q', 'main');
    repository.commit({ 'replaygate.yml': fakeGitHub.fixture.buildConfig({}) });
    repository.git('push', '-q', fakeGitHub.origin, 'main');
    expect(await fakeGitHub.command('/replaygate run')).toMatchObject({ verdict: 'regression' });

    repository.commit({ 'prompt.md': `${PROMPT}${HARMLESS}\n` });
    repository.git('push', '-q', fakeGitHub.origin, 'main');
    expect((await fakeGitHub.command('/replaygate run')).summary).toMatch(
      /Could not decide[\s\S]*Resolve the conflicts/,
    );
  });
});
