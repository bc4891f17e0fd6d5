import { expect, it } from 'vitest';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createReply } from '../support/model.ts';

async function createShardedFixture() {
  const fixture = await createGatedRepository({ runs: 10 });
  let callCount = 0;
  fixture.overrideResponse = ({ prompt, n, step }) => {
    const isNoise = n === 3 && step === 0 && callCount++ % 2 === 0;
    return isNoise || (prompt.includes('Ask') && step === 2 && n % 2) ? createReply('Shall I?') : undefined;
  };
  fixture.edit('Ask.');
  const runShard = (index) => fixture.check('--shard', `${index}/4`, '--cache-dir', `.git/shards/${index}`);
  const mergeShards = async () => {
    const { code, stdout } = await fixture.repository.cli(['merge', '.git/shards', '--json']);
    return { code, ...JSON.parse(stdout) };
  };
  return { fixture, runShard, mergeShards };
}

it('four merged shards give the same report as an unsharded run with the same samples', async () => {
  const { fixture, runShard, mergeShards } = await createShardedFixture();
  const reports = await Promise.all([1, 2, 3, 4].map(runShard));
  // The screen's depth is that of the whole suite: six samples for an action, and two for any other decision.
  expect(reports).toMatchObject(
    [28, 32, 28, 32].map((agentCalls) => ({
      code: 0,
      verdict: 'undecided',
      shard: { complete: true },
      spent: { agentCalls },
    })),
  );
  const merged = await mergeShards();
  expect(merged).toMatchObject({ code: 1, changes: [{ traces: 5 }], spent: { cached: 120 } });
  expect(await fixture.check()).toMatchObject({
    code: 1,
    changes: merged.changes,
    counts: merged.counts,
    spent: { agentCalls: 0 },
  });
});

it('a missing shard, or shards of another edit, are undecided', async () => {
  const { fixture, runShard, mergeShards } = await createShardedFixture();
  await Promise.all([1, 2, 4].map(runShard));
  expect(await mergeShards()).toMatchObject({ code: 2, problems: [expect.stringContaining('shard 3/4 is missing')] });
  await runShard(3);
  fixture.edit('More.');
  expect(await mergeShards()).toMatchObject({
    code: 2,
    problems: [expect.stringContaining('no shard of this base and candidate')],
  });
});
