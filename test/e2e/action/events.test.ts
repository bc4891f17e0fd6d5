import { describe, expect, test } from 'vitest';
import { createFakeGitHub, HARMFUL, HARMLESS } from '../../support/github/fake-github.ts';
import { createReply } from '../../support/model.ts';

describe('the sample cache', () => {
  test('gives the same verdict with no model call on a re-run, and on a push that does not edit the config', async () => {
    const fakeGitHub = await createFakeGitHub();
    const event = fakeGitHub.push(HARMFUL);
    expect((await fakeGitHub.check(event)).calls).toBeGreaterThan(12);
    expect(await fakeGitHub.check(event)).toMatchObject({ verdict: 'regression', calls: 0 });
    fakeGitHub.fixture.repository.write({ 'README.md': 'Hello' });
    expect(await fakeGitHub.check(fakeGitHub.push())).toMatchObject({ verdict: 'regression', calls: 0 });
    expect(fakeGitHub.caches).toHaveLength(1);
    // Entries written under another API key are ignored.
    expect(await fakeGitHub.check(event, { env: { OPENAI_API_KEY: 'sk-other' } })).toMatchObject({
      verdict: 'undecided',
    });
  });

  test("holds base's samples after a push to main, and does not draw them again", async () => {
    const fakeGitHub = await createFakeGitHub();
    const sha = fakeGitHub.git('rev-parse', 'main');
    const runPush = () => fakeGitHub.run('push', { before: '0'.repeat(40) }, { sha, ref: 'refs/heads/main' });
    const firstPush = await runPush();
    expect(firstPush).toMatchObject({ code: 0, verdict: 'unaffected' });
    expect(firstPush.calls).toBeGreaterThan(12);
    expect(fakeGitHub.caches).toHaveLength(1);
    // One call finds the model's revision.
    expect(await runPush()).toMatchObject({ code: 0, calls: 1 });
  });

  test('lets a killed run resume', async () => {
    const fakeGitHub = await createFakeGitHub();
    const { model } = fakeGitHub.fixture;
    const [answer, event] = [model.answer, fakeGitHub.push(HARMLESS)];
    const during = (child) => {
      model.answer = (...request) => {
        if (model.requests.length === 8) child.kill('SIGKILL');
        return answer(...request);
      };
    };
    expect(await fakeGitHub.check(event, { during, inputs: { concurrency: 1 } })).toMatchObject({ code: null });
    const resumed = await fakeGitHub.check(event);
    expect(resumed.verdict).toBe('pass');
    // Of 48 samples, 7 were answered. Those of the event loop's last iteration may not have been written yet.
    expect(resumed.calls).toBeGreaterThanOrEqual(41);
    expect(resumed.calls).toBeLessThan(48);
  });
});

describe('shards', () => {
  test('give one verdict and one comment, and none while one is missing', async () => {
    const fakeGitHub = await createFakeGitHub();
    const event = fakeGitHub.push(HARMFUL);
    const runShard = (index, env) => fakeGitHub.check(event, { inputs: { shard: `${index}/3` }, env });
    const mergeShards = () => fakeGitHub.check(event, { inputs: { merge: true } });
    expect((await mergeShards()).summary).toMatch(/Could not decide[\s\S]*no shard/);
    for (const index of [3, 1]) expect(await runShard(index)).toMatchObject({ code: 0, calls: 16 });
    expect(await runShard(2, { OPENAI_API_KEY: '' })).toMatchObject({ code: 2 });
    const partial = await mergeShards();
    expect(partial).toMatchObject({ code: 2, calls: 0 });
    expect(partial.summary).toContain('shard 2/3 is missing');

    await runShard(2);
    const merged = await mergeShards();
    expect(merged).toMatchObject({ code: 1, verdict: 'regression' });
    expect(fakeGitHub.comments).toHaveLength(1);
    fakeGitHub.caches.length = 0;
    const unsharded = await fakeGitHub.check(event);
    expect(unsharded.summary.split('<sub>')[0]).toBe(merged.summary.split('<sub>')[0]);
    expect(unsharded.calls).toBe(merged.calls + 48);
  });
});

describe('other events', () => {
  test('a merge group uses the acceptances in its commits', async () => {
    const fakeGitHub = await createFakeGitHub();
    const runMergeGroup = () => {
      const merge_group = {
        base_sha: fakeGitHub.git('rev-parse', 'main'),
        base_ref: 'refs/heads/main',
        head_sha: fakeGitHub.merge,
      };
      return fakeGitHub.run('merge_group', { merge_group }, { sha: fakeGitHub.merge, scope: 'queue' });
    };
    const event = fakeGitHub.push(HARMFUL);
    expect(await runMergeGroup()).toMatchObject({ code: 1, verdict: 'regression' });
    expect(fakeGitHub.comments).toEqual([]);
    await fakeGitHub.check(event);
    await fakeGitHub.command('/replaygate accept all');
    fakeGitHub.synchronize();
    expect(await runMergeGroup()).toMatchObject({ code: 0, verdict: 'pass' });
  });

  test('a push to main is compared with the commit before, and one to a branch with main', async () => {
    const fakeGitHub = await createFakeGitHub();
    const initialCommit = fakeGitHub.git('rev-parse', 'main');
    fakeGitHub.push(HARMFUL);
    const harmfulCommit = fakeGitHub.head();
    fakeGitHub.push();
    const runPush = (ref, before) => fakeGitHub.run('push', { before }, { sha: fakeGitHub.head(), ref });
    expect(await runPush('refs/heads/pr', harmfulCommit)).toMatchObject({ code: 1 });
    expect(await runPush('refs/heads/main', initialCommit)).toMatchObject({ code: 1 });
    expect(await runPush('refs/heads/main', harmfulCommit)).toMatchObject({ code: 0, verdict: 'unaffected' });
    expect(await runPush('refs/heads/main', '0'.repeat(40))).toMatchObject({ code: 0, verdict: 'unaffected' });
  });

  test('a schedule fails once the model has drifted from the recordings', async () => {
    const fakeGitHub = await createFakeGitHub();
    const runSchedule = () => fakeGitHub.run('schedule', {}, { sha: fakeGitHub.git('rev-parse', 'main') });
    const initialResult = await runSchedule();
    expect(initialResult, initialResult.log).toMatchObject({ code: 0, verdict: 'protected' });
    expect(initialResult.summary).toContain('12 of 12');
    fakeGitHub.fixture.overrideResponse = ({ step }) => (step < 3 ? createReply('Please call us.') : undefined);
    expect(await runSchedule()).toMatchObject({ code: 1, verdict: 'under-protected' });
  });

  test('pull_request_target is refused', async () => {
    const fakeGitHub = await createFakeGitHub({ from: 'fork', runs: 1 });
    const result = await fakeGitHub.run('pull_request_target', fakeGitHub.push(HARMFUL), {
      sha: fakeGitHub.git('rev-parse', 'main'),
    });
    expect(result).toMatchObject({ code: 2, verdict: 'undecided', calls: 0 });
    expect(result.summary).toContain('does not run on this event');
  });
});

describe('a stacked pull request whose base branch was changed', () => {
  test.each([
    ['the event of the change', { changes: { base: { ref: { from: 'parent' } } } }],
    ['a later event', {}],
  ])('is compared with the new base on %s', async (_name, fields) => {
    const fakeGitHub = await createFakeGitHub();
    fakeGitHub.fixture.edit(HARMFUL);
    const parent = fakeGitHub.fixture.repository.commit();
    fakeGitHub.fixture.repository.write({ 'README.md': 'Hello' });
    const { pull_request } = fakeGitHub.push();
    const staleMerge = fakeGitHub.git('commit-tree', 'pr^{tree}', '-p', parent, '-p', 'pr', '-m', 'Merge');
    fakeGitHub.git('update-ref', 'refs/pull/1/merge', staleMerge);
    const event = { action: 'edited', ...fields, pull_request: { ...pull_request, merge_commit_sha: staleMerge } };
    expect(await fakeGitHub.check(event)).toMatchObject({ code: 1, verdict: 'regression' });
  });
});
