import { createHash } from 'node:crypto';
import { renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findBase } from '../../src/commands/check/find-base.ts';
import { ReferenceResolver } from '../../src/config/file-references.ts';
import { openRevision, openWorkingTree } from '../../src/git/file-source.ts';
import { createGatedRepository, PROMPT } from '../support/gated-repository.ts';
import { createFakeGitHub, HARMFUL } from '../support/github/fake-github.ts';
import { createCall } from '../support/model.ts';
import { createRepository, createTempDirectory } from '../support/repository.ts';

const ALLOW_FILE_PROTOCOL = ['-c', 'protocol.file.allow=always'];
const overrideResponse = ({ prompt, n, step }) =>
  prompt.includes('Double.') && step === 2 ? createCall('refund', { order_id: `A${n}`, amount: 999 }) : undefined;

function addSubmodule(repository, path, files) {
  const upstream = createRepository(files);
  upstream.commit();
  repository.git(...ALLOW_FILE_PROTOCOL, 'submodule', 'add', '-q', `file://${upstream.dir}`, path);
  return upstream;
}

describe('symlinks', () => {
  it('are followed in a commit, through chains and parent directories', () => {
    const repository = createRepository({ 'data/v2/suite/a.json': '1', 'app/README.md': '' });
    symlinkSync('v2', join(repository.dir, 'data/current'));
    symlinkSync('../data/current/', join(repository.dir, 'app/data'));
    symlinkSync('loop', join(repository.dir, 'loop'));
    symlinkSync('..', join(repository.dir, 'parent'));
    const files = openRevision(repository.dir, repository.commit());
    expect(files.list('app/data/suite')).toEqual(['a.json']);
    expect(files.read('app/data/suite/a.json')).toBe('1');
    for (const each of [files, openWorkingTree(repository.dir)])
      expect(each.locate('app/data/suite/new/b.json').path).toBe('data/v2/suite/new/b.json');
    expect(files.list('loop')).toEqual([]);
    expect(() => files.list('parent')).toThrow(/outside/);
  });

  it('to the suite gate a PR in the Action, and take its acceptance', async () => {
    const fakeGitHub = await createFakeGitHub();
    const { repository } = fakeGitHub.fixture;
    renameSync(join(repository.dir, 'baseline-traces'), join(repository.dir, 'recordings'));
    symlinkSync('recordings', join(repository.dir, 'baseline-traces'));
    fakeGitHub.fixture.merge();
    const recordings = repository.git('ls-files', 'recordings').split('\n');
    repository.write({ [recordings.find((path) => !path.includes('shared'))]: null });
    expect((await fakeGitHub.check(fakeGitHub.push(HARMFUL))).summary).toContain('1 regression in 12 decisions');
    await fakeGitHub.command('/replaygate accept all');
    expect(fakeGitHub.git('diff', '--name-only', 'pr~1', 'pr')).toMatch(/^recordings\/accepted\/\w+\.json$/);
    expect(fakeGitHub.required()).toBe('success');
  });
});

describe('a submodule', () => {
  it('is read at the commit that each revision records, which a shallow clone fetches', () => {
    const repository = createRepository();
    const upstream = addSubmodule(repository, 'vendor/prompts', { 'en/system.md': 'first' });
    symlinkSync('vendor/prompts/en', join(repository.dir, 'en'));
    const base = repository.commit();
    upstream.commit({ 'en/system.md': 'second' });
    repository.git('-C', 'vendor/prompts', ...ALLOW_FILE_PROTOCOL, 'pull', '-q');
    const candidate = repository.commit();
    const clone = createTempDirectory();
    repository.git(
      ...ALLOW_FILE_PROTOCOL,
      'clone',
      '-q',
      '--recurse-submodules',
      '--shallow-submodules',
      repository.dir,
      clone,
    );
    expect(() => openRevision(clone, base, { canFetch: false }).read('en/system.md')).toThrow(/is not available/);
    expect([base, candidate].map((commit) => openRevision(clone, commit).read('en/system.md'))).toEqual([
      'first',
      'second',
    ]);
    expect(openRevision(clone, base).list('vendor/prompts')).toEqual(['en/system.md']);
  });

  it('is refused by name if it is stale or not checked out, and its ignored files are not read', () => {
    const repository = createRepository();
    const upstream = addSubmodule(repository, 'prompts', { 'system.md': 'first', '.gitignore': '.env\n' });
    repository.write({ 'prompts/.env': 'KEY=1' });
    expect(() => openWorkingTree(repository.dir).read('prompts/.env')).toThrow(/git ignores/);
    upstream.commit({ 'system.md': 'second' });
    repository.git('-C', 'prompts', ...ALLOW_FILE_PROTOCOL, 'pull', '-q');
    const commit = repository.commit();
    repository.git('-C', 'prompts', 'checkout', '-q', 'HEAD~1');
    expect(() => openWorkingTree(repository.dir).read('prompts/system.md')).toThrow(/git submodule update/);
    repository.git('submodule', 'deinit', '--force', 'prompts');
    for (const files of [openWorkingTree(repository.dir), openRevision(repository.dir, commit)])
      expect(() => new ReferenceResolver(files).readText({ file: 'prompts/system.md' })).toThrow(
        /submodule prompts is not checked out/,
      );
  });

  it('that holds the suite gates with the traces that a PR deletes', async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 3 });
    const suite = createRepository({}, join(fixture.repository.dir, 'baseline-traces'));
    suite.commit();
    fixture.repository.git('rm', '-rq', '--cached', 'baseline-traces');
    fixture.repository.git('submodule', 'add', '-q', './baseline-traces', 'baseline-traces');
    fixture.merge();
    suite.commit({ [suite.git('ls-files').split('\n')[0]]: null });
    fixture.edit('Double.');
    const report = await fixture.check();
    expect(report).toMatchObject({ code: 1, changes: [{ traces: 3 }] });
    expect(report.ignoredEdits).toEqual([expect.stringContaining('Deletes 1 trace')]);
  });
});

describe('filters', () => {
  it('resolve an LFS pointer on both sides, and refuse a missing or corrupt object', () => {
    const oid = createHash('sha256').update('Be brief.').digest('hex');
    const objectPath = `.git/lfs/objects/${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`;
    const repository = createRepository({
      'a/p.md': `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize 9\n`,
    });
    const fileSources = [openRevision(repository.dir, repository.commit()), openWorkingTree(repository.dir)];
    repository.write({ [objectPath]: 'corrupt' });
    for (const files of fileSources) expect(() => files.read('a/p.md')).toThrow(/LFS pointer.*lfs: true/s);
    repository.git('config', 'filter.lfs.smudge', 'test %f = a/p.md && printf "Be brief."');
    for (const files of fileSources) expect(files.read('a/p.md')).toBe('Be brief.');
    repository.git('config', '--unset', 'filter.lfs.smudge');
    repository.write({ [objectPath]: 'Be brief.' });
    for (const files of fileSources) expect(files.read('a/p.md')).toBe('Be brief.');
  });

  it('are applied to a commit, unless it is from a fork', () => {
    const repository = createRepository({
      'a/.gitattributes': '*.md filter=rot13\n',
      'a/p.md': 'secret',
      'a/b.txt': 'plain',
    });
    for (const direction of ['clean', 'smudge']) repository.git('config', `filter.rot13.${direction}`, 'tr a-z n-za-m');
    const commit = repository.commit();
    expect(openRevision(repository.dir, commit).read('a/p.md')).toBe('secret');
    const fork = openRevision(repository.dir, commit, { isFork: true });
    expect(fork.read('a/b.txt')).toBe('plain');
    expect(() => fork.read('a/p.md')).toThrow(/fork/);
  });
});

describe('an ignored suite', () => {
  it('blocks the revert of an accepted change that was merged by fast-forward', async () => {
    const fixture = await createGatedRepository({
      overrideResponse,
      runs: 3,
      files: { '.gitignore': 'baseline-traces/\n' },
    });
    fixture.edit('Double.');
    fixture.repository.commit();
    const { code, changes } = await fixture.check();
    expect(code).toBe(1);
    await fixture.repository.cli(['accept', '--all']);
    const path = `baseline-traces/accepted/${changes[0].id}.json`;
    // A later timestamp than every commit's, whatever the clock's resolution.
    fixture.repository.write({
      [path]: { ...JSON.parse(fixture.repository.read(path)), at: '2099-01-01T00:00:00.000Z' },
    });
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { accepted: 3 } });
    fixture.repository.git('branch', '-f', 'main');
    fixture.repository.write({ 'prompt.md': PROMPT });
    expect(await fixture.check()).toMatchObject({ code: 1, accepted: [] });
  });
});

describe('a shallow clone', () => {
  it('without the merge base is refused, unless base is a parent of HEAD', () => {
    const repository = createRepository();
    repository.commit();
    repository.git('branch', 'behind');
    const tip = repository.commit({ 'prompt.md': 'main' });
    repository.git('branch', 'current');
    for (const branch of ['behind', 'current']) {
      repository.git('checkout', '-q', branch);
      repository.commit({ 'README.md': branch });
    }
    const clone = createTempDirectory();
    repository.git('clone', '-q', '--depth=1', '--no-single-branch', `file://${repository.dir}`, clone);
    expect(findBase(clone, 'origin/main').commit).toBe(tip);
    repository.git('-C', clone, 'checkout', '-q', 'behind');
    expect(() => findBase(clone, 'origin/main')).toThrow(/git fetch --unshallow/);
  });
});
