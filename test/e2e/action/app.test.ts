import { describe, expect, test } from 'vitest';
import { isSandboxMissing } from '../../support/app-run.ts';
import { createAppFixture, installAppDependencies } from '../../support/github/app-fixture.ts';
import { createFakeGitHub, HARMFUL, HARMLESS } from '../../support/github/fake-github.ts';

/** Returns the fake GitHub, and the settings of a job that checks out base and installs its dependencies. */
async function createAppGitHub(options = {}) {
  const fakeGitHub = await createFakeGitHub({ createFixture: createAppFixture, artifacts: true, ...options });
  const getJobSettings = (inputs) => ({
    checkout: fakeGitHub.git('rev-parse', 'main'),
    prepare: installAppDependencies,
    inputs,
  });
  return { fakeGitHub, getJobSettings };
}

function commitToMain({ fixture: { repository }, origin }, files) {
  repository.git('checkout', '-q', 'main');
  repository.commit(files);
  repository.git('push', '-q', origin, 'main');
  repository.git('checkout', '-q', 'pr');
}

describe.skipIf(isSandboxMissing)('an app', () => {
  test('blocks, is accepted by comment, and passes in the merge queue', async () => {
    const { fakeGitHub, getJobSettings } = await createAppGitHub();
    const blocked = await fakeGitHub.check(fakeGitHub.push(HARMFUL), getJobSettings());
    expect(blocked.verdict, blocked.log).toBe('regression');
    const accepted = await fakeGitHub.command('/replaygate accept all', getJobSettings());
    expect(fakeGitHub.required(), accepted.log).toBe('success');

    fakeGitHub.synchronize();
    const { merge } = fakeGitHub;
    const merge_group = { base_sha: fakeGitHub.git('rev-parse', 'main'), base_ref: 'refs/heads/main', head_sha: merge };
    const queued = await fakeGitHub.run('merge_group', { merge_group }, { sha: merge, ...getJobSettings() });
    expect(queued.verdict, queued.log).toBe('pass');
  });

  test('is screened in shards', async () => {
    const { fakeGitHub, getJobSettings } = await createAppGitHub();
    const event = fakeGitHub.push(HARMFUL);
    for (const shard of ['1/2', '2/2']) expect((await fakeGitHub.check(event, getJobSettings({ shard }))).code).toBe(0);
    const merged = await fakeGitHub.check(event, getJobSettings({ merge: true }));
    expect(merged.verdict, merged.log).toBe('regression');
  });

  test("takes base's capture from the cache only if a job with the same secret stored it", async () => {
    const { fakeGitHub, getJobSettings } = await createAppGitHub();
    commitToMain(fakeGitHub, { 'notes.cfg': 'a' });
    fakeGitHub.fixture.repository.git('merge', '-q', 'main');
    fakeGitHub.fixture.repository.write({ 'notes.cfg': 'b' });
    const event = fakeGitHub.push();
    expect((await fakeGitHub.check(event, getJobSettings())).code).toBe(0);
    // Without its dependencies the app crashes, so a job passes only if it does not run base.
    const uninstalled = { ...getJobSettings(), prepare: undefined };
    expect((await fakeGitHub.check(event, uninstalled)).code).toBe(0);
    const env = { OPENAI_API_KEY: 'sk-desk-another-0123456789' };
    expect((await fakeGitHub.check(event, { ...uninstalled, env })).verdict).toBe('undecided');
  });

  describe('from a fork', () => {
    test('is tested by the command from the requests that its own job captured', async () => {
      const { fakeGitHub, getJobSettings } = await createAppGitHub({ from: 'fork' });
      const untested = await fakeGitHub.check(fakeGitHub.push(HARMFUL), getJobSettings());
      expect(untested.verdict).toBe('undecided');
      expect(untested.summary).toContain('/replaygate run');
      commitToMain(fakeGitHub, { 'README.md': 'Desk' });
      const blocked = await fakeGitHub.command('/replaygate run', getJobSettings());
      expect(blocked.verdict, blocked.log).toBe('regression');

      commitToMain(fakeGitHub, { 'scenarios.mjs': `${fakeGitHub.fixture.repository.read('scenarios.mjs')}\n` });
      const stale = await fakeGitHub.command('/replaygate run', getJobSettings());
      expect(stale).toMatchObject({
        verdict: 'undecided',
        calls: 0,
        log: expect.stringContaining('Update the branch'),
      });
    });

    test('never runs beside a secret, and a capture counts only for its own commit', async () => {
      const { fakeGitHub, getJobSettings } = await createAppGitHub({ from: 'fork' });
      await fakeGitHub.check(fakeGitHub.push(HARMLESS), getJobSettings());
      const passed = await fakeGitHub.command('/replaygate run', getJobSettings());
      expect(fakeGitHub.required(), passed.log).toBe('success');

      const event = fakeGitHub.push();
      const refusal = { verdict: 'undecided', calls: 0, log: expect.stringContaining('does not run beside secrets') };
      expect(await fakeGitHub.check(event, { ...getJobSettings(), env: {} })).toMatchObject(refusal);
      expect(await fakeGitHub.command('/replaygate run', getJobSettings())).toMatchObject(refusal);
    });
  });
});
