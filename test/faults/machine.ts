import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { createTempDirectory } from '../support/repository.ts';
import { CHECK_ARGS, createChatLog, RECORDED_RUN_COUNT } from './fixture.ts';

const NEW_RUN_INDEXES = [10, 11, 12, 13];
const ACCEPT_ARGS = ['accept', '--all'];

async function runUntilKilled(fixture, args, maxWriteCount, input) {
  const { signal } = await fixture.runCli(args, {
    input,
    faultEnv: { KILL_AT_WRITE: fixture.pickInteger(1, maxWriteCount) },
  });
  expect(signal).toBe('SIGKILL');
  return fixture.readSuite();
}

async function expectSuccess(fixture, args, input) {
  const { code, stderr } = await fixture.runCli(args, { input });
  expect(code, stderr).toBe(0);
  return fixture.readSuite();
}

/** Mounts a 2 MB file system. Returns `undefined` without the permission to mount. */
function mountSmallDisk() {
  const directory = createTempDirectory();
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'tmpfs', directory]).status !== 0) return undefined;
  return { directory, remove: () => execFileSync('umount', ['-l', directory]) };
}

/** Fills the repository's disk until `freeBlockCount` blocks remain. Returns a function that frees the space. */
function fillDisk({ repository }, freeBlockCount) {
  const { bavail, bsize } = statfsSync(repository.dir);
  repository.write({ '.git/filler': Buffer.alloc((bavail - freeBlockCount) * bsize) });
  return () => repository.write({ '.git/filler': null });
}

const CORRUPTIONS = [
  (text, offset) => text.slice(0, offset),
  (text, offset) => `${text.slice(0, offset)}${'\0'.repeat(4096)}${text.slice(offset + 4096)}`,
  // Well-formed entries that would invert either verdict.
  (text) => text.replace(/(amount\\":)(99|10\.5)/g, (_, key, amount) => key + (amount === '99' ? 10.5 : 99)),
  (text) => text.replace(/Yes\.|No\./g, (word) => (word === 'No.' ? 'Yes.' : 'No.')),
  (text) => text.replaceAll('\n', ''),
  (text) => Buffer.from(text, 'utf16le'),
];

export const MACHINE_FAULTS = {
  'SIGKILL in a write of `check`': {
    runCount: 10,
    async run(fixture) {
      await runUntilKilled(fixture, CHECK_ARGS, 14);
      await fixture.expectVerdict();
    },
  },
  'SIGKILL in a write of `import`': {
    runCount: 10,
    async run(fixture) {
      const args = ['import', '-', '--failure'];
      const { traces, labels } = await runUntilKilled(fixture, args, 17, createChatLog(NEW_RUN_INDEXES));
      expect(traces.filter(({ id }) => !labels.get(id)?.failure)).toHaveLength(RECORDED_RUN_COUNT);
      expect((await expectSuccess(fixture, args, createChatLog(NEW_RUN_INDEXES))).traces).toHaveLength(
        RECORDED_RUN_COUNT + NEW_RUN_INDEXES.length,
      );
    },
  },
  'SIGKILL in a write of `accept`': {
    runCount: 4,
    isHarmful: true,
    async run(fixture) {
      await fixture.expectVerdict();
      expect((await runUntilKilled(fixture, ACCEPT_ARGS, 2)).acceptances).toEqual([]);
      await expectSuccess(fixture, ACCEPT_ARGS);
      fixture.expectedVerdict = 'pass';
      await fixture.expectVerdict();
    },
  },
  'A full disk in `check`': {
    runCount: 6,
    mountDisk: mountSmallDisk,
    async run(fixture) {
      const freeDisk = fillDisk(fixture, fixture.pickInteger(0, 2));
      // Git may need disk space to refresh its index.
      const { verdict, problems } = await fixture.runCheck();
      if (verdict === 'undecided') expect(problems.join()).toMatch(/^git .*space/);
      freeDisk();
      await fixture.expectVerdict();
    },
  },
  'A full disk in `import`': {
    runCount: 5,
    mountDisk: mountSmallDisk,
    async run(fixture) {
      const freeDisk = fillDisk(fixture, fixture.pickInteger(0, NEW_RUN_INDEXES.length));
      const { code, stderr } = await fixture.runCli(['import', '-'], { input: createChatLog(NEW_RUN_INDEXES) });
      expect([code, stderr]).toEqual([2, expect.stringMatching(/no space left.*suite is undamaged/)]);
      freeDisk();
      expect(fixture.readSuite().traces).toHaveLength(RECORDED_RUN_COUNT);
      expect((await expectSuccess(fixture, ['import', '-'], createChatLog(NEW_RUN_INDEXES))).traces).toHaveLength(
        RECORDED_RUN_COUNT + NEW_RUN_INDEXES.length,
      );
    },
  },
  'A full disk in `accept`': {
    runCount: 2,
    isHarmful: true,
    mountDisk: mountSmallDisk,
    async run(fixture) {
      await fixture.expectVerdict();
      const freeDisk = fillDisk(fixture, 0);
      expect((await fixture.runCli(ACCEPT_ARGS)).code).toBe(2);
      freeDisk();
      expect(fixture.readSuite().acceptances).toEqual([]);
    },
  },
  'A corrupt cache': {
    runCount: 12,
    async run(fixture) {
      await fixture.expectVerdict();
      const directory = join(fixture.repository.dir, '.replaygate/cache');
      const file = join(directory, readdirSync(directory)[0]);
      const text = readFileSync(file, 'utf8');
      rmSync(file);
      writeFileSync(file, fixture.pick(CORRUPTIONS)(text, fixture.pickInteger(0, text.length)));
      mkdirSync(join(directory, 'directory.jsonl'));
      fixture.repository.write({ '.replaygate/report.json': '{"chan' });
      await fixture.expectVerdict();
    },
  },
  'Two checks at once': {
    runCount: 6,
    async run(fixture) {
      const results = await fixture.runInSlot(() =>
        Promise.all([fixture.launchCli(CHECK_ARGS), fixture.launchCli(CHECK_ARGS)]),
      );
      expect(results.map((result) => fixture.validateReport(result).verdict)).toEqual([
        fixture.expectedVerdict,
        fixture.expectedVerdict,
      ]);
      expect(JSON.parse(fixture.repository.read('.replaygate/report.json')).verdict).toBe(fixture.expectedVerdict);
    },
  },
  'Two imports at once': {
    runCount: 4,
    async run(fixture) {
      const inputs = [createChatLog(NEW_RUN_INDEXES), createChatLog([...NEW_RUN_INDEXES.slice(1), 14])];
      const results = await fixture.runInSlot(() =>
        Promise.all(inputs.map((input) => fixture.launchCli(['import', '-'], { input }))),
      );
      expect(results.map(({ code }) => code)).toEqual([0, 0]);
      expect(fixture.readSuite().traces).toHaveLength(RECORDED_RUN_COUNT + NEW_RUN_INDEXES.length + 1);
    },
  },
  'SIGINT, SIGTERM or SIGHUP': {
    runCount: 4,
    async run(fixture) {
      const [signal, requestNumber] = [fixture.pick(['SIGINT', 'SIGTERM', 'SIGHUP']), fixture.pickInteger(1, 12)];
      const onSpawn = (child) => {
        fixture.getFault = ({ number }) => number >= requestNumber && (() => void child.kill(signal));
      };
      expect([0, 1]).not.toContain((await fixture.runCli(CHECK_ARGS, { onSpawn })).code);
    },
  },
  'A closed pipe': {
    runCount: 4,
    async run(fixture) {
      const streams = fixture.pick([['stdout'], ['stderr'], ['stdout', 'stderr']]);
      const onSpawn = (child) => streams.map((stream) => child[stream].destroy());
      const { code } = await fixture.runCli(['check', '--base', 'main'], { onSpawn });
      expect(code).toBe(fixture.isHarmful ? 1 : 0);
    },
  },
  'A crash outside any `try`': {
    runCount: 2,
    async run(fixture) {
      const { code, stderr } = await fixture.runCli(CHECK_ARGS, {
        faultEnv: { CRASH: fixture.isHarmful ? 'exception' : 'rejection' },
      });
      expect([code, stderr]).toEqual([2, expect.stringContaining('a bug')]);
    },
  },
};
