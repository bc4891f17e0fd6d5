import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { gatherShards } from '../../src/gate/shards.ts';
import { SampleCache } from '../../src/model/sample-cache.ts';
import { createGatedRepository, createRecordedRun } from '../support/gated-repository.ts';
import { createRepository } from '../support/repository.ts';

const CACHE_FILE = '20260102T030405678Z-0123abcd.jsonl';

it('expires and merges cache files only', () => {
  const userFiles = ['2026-01-02.jsonl', 'runs.jsonl'];
  const repository = createRepository({ 'shard/logs/runs.jsonl': 'other', [`shard/${CACHE_FILE}`]: '' });
  for (const name of userFiles) repository.write({ [`cache/${name}`]: 'original' });
  const directory = join(repository.dir, 'cache');
  gatherShards([join(repository.dir, 'shard')], directory);
  expect(readdirSync(directory)).toContain(CACHE_FILE);
  for (const name of readdirSync(directory)) utimesSync(join(directory, name), 0, 0);
  new SampleCache(directory, false);
  expect(readdirSync(directory).sort()).toEqual(userFiles);
  expect(repository.read('cache/runs.jsonl')).toBe('original');
});

it('keeps the shared files that another branch or the user needs, and restores a missing one', async () => {
  const fixture = await createGatedRepository({ runs: 1, files: { 'baseline-traces/shared/notes.json': '{}' } });
  const { repository } = fixture;
  const listFiles = (path) => readdirSync(join(repository.dir, 'baseline-traces', path)).sort();
  const sharedFiles = listFiles('shared');
  const [traceFile] = listFiles('.');
  await fixture.add([createRecordedRun(7)]);
  repository.commit();
  repository.git('checkout', '-q', 'main');
  expect((await repository.cli(['suite', 'remove', traceFile.replace('.json', '')])).code).toBe(0);
  repository.commit();
  repository.git('merge', '-q', '--no-edit', 'pr');
  expect(listFiles('shared')).toEqual(sharedFiles);

  repository.write({ [`baseline-traces/shared/${sharedFiles[0]}`]: null });
  await fixture.add([createRecordedRun(7)]);
  expect(listFiles('shared')).toEqual(sharedFiles);
});

it('ignores samples that are committed in the default cache directory', () => {
  const repository = createRepository();
  const [directory, key] = [join(repository.dir, '.replaygate/cache'), 'a'.repeat(32)];
  const cache = new SampleCache(directory, false);
  cache.put(key, '', { ms: 1 });
  cache.flush();
  expect(new SampleCache(directory, false).get(key, '')).toEqual({ ms: 1 });
  repository.commit();
  expect(new SampleCache(directory, false).get(key, '')).toBeUndefined();
});
