import { createHmac } from 'node:crypto';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { computeHash } from '../../../src/util/text.ts';
import { createFakeGitHub, HARMFUL, KEY } from '../../support/github/fake-github.ts';

const NO_KEY = { OPENAI_API_KEY: '' };

async function createBlockedPullRequest(env, options) {
  const fakeGitHub = await createFakeGitHub(options);
  const { answer } = fakeGitHub.fixture.model;
  fakeGitHub.fixture.model.answer = (body) => answer(body, { headers: { authorization: `Bearer ${KEY}` } });
  expect(await fakeGitHub.check(fakeGitHub.push(HARMFUL), { env })).toMatchObject({ verdict: 'regression' });
  return fakeGitHub;
}

/** Edits the data in the comment, and signs it as someone who has no secret can. */
function forgeComment(comment, editData) {
  comment.body = comment.body.replace(/(?<=replaygate-seal )(\S+) \S+/, (_, packed) => {
    const data = JSON.parse(brotliDecompressSync(Buffer.from(packed, 'base64')).toString());
    editData(data);
    const forged = brotliCompressSync(JSON.stringify(data)).toString('base64');
    const scope = `${computeHash('replaygate.yml').slice(0, 8)} 1`;
    return `${forged} ${createHmac('sha256', '').update(`${scope}\0${forged}`).digest('hex')}`;
  });
}

describe('the report in the comment', () => {
  test.each([
    ['api-key-env', { ...NO_KEY, GATEWAY_KEY: KEY }, { agent: { 'api-key-env': 'GATEWAY_KEY' } }],
    ['an AWS access key', { ...NO_KEY, AWS_SECRET_ACCESS_KEY: KEY }, {}],
    ['REPLAYGATE_SIGNING_KEY', { ...NO_KEY, REPLAYGATE_SIGNING_KEY: KEY }, {}],
  ])('is signed with %s', async (_name, env, options) => {
    const fakeGitHub = await createBlockedPullRequest(env, options);
    const [comment] = fakeGitHub.reports();
    const { body } = comment;
    forgeComment(comment, () => {});
    expect((await fakeGitHub.command('/replaygate accept all', { env })).reply).toMatch(/was edited/);
    comment.body = body;
    await fakeGitHub.command('/replaygate accept all', { env });
    expect(fakeGitHub.required()).toBe('success');
  });

  test.each([
    ['no key', NO_KEY],
    ['a placeholder key', { OPENAI_API_KEY: 'sk-no-key-required' }],
    ['AWS role credentials', { ...NO_KEY, AWS_SECRET_ACCESS_KEY: KEY, AWS_SESSION_TOKEN: 'session' }],
  ])('is recomputed with %s', async (_name, env) => {
    const fakeGitHub = await createBlockedPullRequest(env);
    forgeComment(fakeGitHub.reports()[0], (data) => {
      data.suiteDir = 'forged';
      for (const decision of data.report.changes[0].decisions) decision.hold.decisions[0].text = 'Forged.';
    });
    await fakeGitHub.command('/replaygate accept all', { env });
    const path = fakeGitHub.git('diff', '--name-only', 'pr^', 'pr');
    expect(path).toMatch(/^baseline-traces\/accepted\/\w+\.json$/);
    expect(fakeGitHub.git('show', `pr:${path}`)).toContain('You are not eligible.');
    expect(fakeGitHub.required()).toBe('success');
  });

  test('cannot add a change when it is unsigned', async () => {
    const fakeGitHub = await createBlockedPullRequest(NO_KEY);
    const head = fakeGitHub.head();
    forgeComment(fakeGitHub.reports()[0], (data) => {
      data.report.changes[0].id = 'abcdef';
    });
    const { reply } = await fakeGitHub.command('/replaygate accept all', { env: NO_KEY });
    expect(reply).toMatch(/did not reproduce the change abcdef/);
    expect(fakeGitHub.head()).toBe(head);
  });
});
