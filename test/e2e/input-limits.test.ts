import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openRevision } from '../../src/git/file-source.ts';
import {
  createChatLog,
  createGatedRepository,
  createRecordedRun,
  isJudgeRequest,
} from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';
import { createRepository, startProgram } from '../support/repository.ts';

const MB = 2 ** 20;
const nestArrays = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const createLines = (count, createLine) => Array.from({ length: count }, (_, index) => createLine(index)).join('\n');
const ALIAS_BOMB = `a0: &a0 [x, x]\n${createLines(60, (index) => `a${index + 1}: &a${index + 1} [*a${index}, *a${index}]`)}\n`;
const CHECK = ['check', '--base', 'main'];

/** Runs the CLI with a 256 MB heap and a 60 s timeout. If it exceeds either, it is killed and has no exit code. */
async function runWithResourceLimits({ repository }, args) {
  const { child, done } = startProgram('cli.js', args, {
    cwd: repository.dir,
    env: { NODE_OPTIONS: '--max-old-space-size=256' },
  });
  const timer = setTimeout(() => child.kill('SIGKILL'), 60_000);
  onTestFinished(() => clearTimeout(timer));
  return done;
}

async function expectRejection(fixture, args, message) {
  const { code, stderr } = await runWithResourceLimits(fixture, args);
  expect(stderr.slice(0, 2000)).toMatch(message);
  expect(stderr.length).toBeLessThan(2000);
  expect(code).toBe(2);
}

describe('a file of the PR', () => {
  const TRACE = 'baseline-traces/new.json';
  it.each([
    ['an alias bomb in the config', 'replaygate.yml', () => ALIAS_BOMB, /replaygate.yml:\d+: .*alias/],
    ['a deep config', 'replaygate.yml', () => `\nagents: ${nestArrays(MB)}`, /replaygate.yml:2: YAML is nested/],
    [
      'a config of many keys',
      'replaygate.yml',
      () => `${createLines(100_000, (index) => `k${index}: 1`)}\nk0: 2`,
      /yml:100001: .*unique/,
    ],
    ['a long prompt', 'prompt.md', () => 'word '.repeat(MB), /prompt.md: .* over 4 million characters/],
    ['deep tools', 'tools.json', () => nestArrays(MB), /tools.json:1: JSON is nested more than 200 deep/],
    ['a trace of brackets', TRACE, () => `\n${nestArrays(30 * MB)}`, /new.json:2: JSON is nested more than 200 deep/],
    ['a long trace that is truncated', TRACE, () => `{\n"data": "${'A'.repeat(30 * MB)}`, /new.json:2: invalid JSON/],
    [
      'a trace with a million schema errors',
      TRACE,
      () => `{"format":1,"captured":{"from":"","at":""},"metadata":{},"setups":[${'0,'.repeat(MB)}0]}`,
      /new.json: "setups.0" is not valid/,
    ],
  ])('is rejected: %s', async (_, file, createContent, message) => {
    const fixture = await createGatedRepository({ runs: 1 });
    fixture.repository.write({ [file]: createContent() });
    await expectRejection(fixture, CHECK, message);
  });

  it('is rejected by its size, unread', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    for (const file of [TRACE, 'replaygate.yml']) {
      fixture.repository.write({ [file]: '' });
      truncateSync(join(fixture.repository.dir, file), 8000 * MB);
      await expectRejection(fixture, CHECK, `${file}: the file is over 64 MB`);
    }
  });
});

it("reads a commit's files regardless of their total size, and rejects one that is too large", () => {
  const repository = createRepository();
  const commit = repository.commit({ small: 'x', large: Buffer.alloc(33 * MB, 'a'), huge: Buffer.alloc(65 * MB, 'a') });
  const files = openRevision(repository.dir, commit);
  const read = Array.from(files.readAll(['small', 'large', 'absent', 'large', 'small']), ({ text }) => text.length);
  expect(read).toEqual([1, 33 * MB, 33 * MB, 1]);
  expect(() => [...files.readAll(['small', 'huge'])]).toThrow('huge: the file is over 64 MB');
});

describe('a log or a report', () => {
  const createGzipBomb = () => Buffer.concat(Array(8000).fill(gzipSync(Buffer.alloc(MB, '{"a":"'))));
  it.each([
    ['brackets', ['import', 'in.json'], () => nestArrays(10 * MB), /in.json:1: JSON is nested more than 200 deep/],
    ['8 GB in gzip', ['import', 'in.gz'], createGzipBomb, /in.gz:1: one document is over 256 MB/],
    ['an alias bomb', ['import', 'in.yaml'], () => `${ALIAS_BOMB}interactions: *a60`, /in.yaml.*alias/],
    [
      'a deep cassette',
      ['import', 'in.yaml'],
      () => `interactions:\n${'- '.repeat(5 * MB)}x`,
      /in.yaml:2: YAML is nested/,
    ],
    [
      'a deep report',
      ['accept', '--all', '--report', 'in.json'],
      () => nestArrays(10 * MB),
      /in.json:1: JSON is nested/,
    ],
  ])('is rejected: %s', async (_, args, createContent, message) => {
    const fixture = await createGatedRepository({ runs: 1 });
    fixture.repository.write({ [args.at(-1)]: createContent() });
    await expectRejection(fixture, args, message);
    expect(fixture.repository.git('status', '--porcelain', 'baseline-traces')).toBe('');
  });

  it('never produces a trace that a check would reject', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    const tools = [{ type: 'function', function: { name: 'deep', parameters: { enum: JSON.parse(nestArrays(190)) } } }];
    await fixture.add([{ ...createRecordedRun(2), tools }]);
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({ redact: false }) });
    fixture.repository.write({ 'in.json': createChatLog(['A'.repeat(64 * MB), createReply('Done.')]) });
    const { code, stderr } = await fixture.repository.cli(['import', 'in.json']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('over 64 MB')]);
    expect((await fixture.check()).verdict).toBe('unaffected');
  });
});

describe("a model's response", () => {
  const createParallelCalls = (count, createId) =>
    createCall(...Array.from({ length: count }, (_, index) => ['refund', { order_id: createId(index) }]).flat());
  it.each([
    ['a megabyte of text', () => createReply('not '.repeat(MB / 4))],
    ['line separators', () => createReply(`not${'\u2028'.repeat(200_000)}1`)],
    ['a deep argument', () => createCall('refund', `{"order_id":${nestArrays(100_000)}}`)],
    ['a long argument', () => createCall('refund', { order_id: '1'.repeat(MB) })],
    ['3,000 parallel calls', () => createParallelCalls(3000, (index) => `B${index}`)],
  ])('is judged and reported: %s', async (_, createResponse) => {
    const overrideResponse = ({ prompt }) => (prompt.includes('Odd') ? createResponse() : undefined);
    const fixture = await createGatedRepository({
      logs: [createChatLog(['Please refund order A0.', createRecordedRun(0).messages[2]])],
      overrideResponse,
    });
    fixture.edit('Odd');
    const { code, stdout, stderr } = await runWithResourceLimits(fixture, [
      ...CHECK,
      '--markdown',
      'out.md',
      '--html',
      'out.html',
    ]);
    expect(code, stderr).toBe(1);
    expect(stdout.length).toBeLessThan(20_000);
    expect(fixture.repository.read('out.md').length).toBeLessThan(65_536);
  });

  it('is no decision if it is over 32 MB, and is requested again', async () => {
    const responses = [createReply('not '.repeat(9 * MB))];
    const fixture = await createGatedRepository({
      runs: 1,
      overrideResponse: ({ prompt }) => (prompt.includes('Odd') ? responses.pop() : undefined),
    });
    fixture.edit('Odd');
    expect((await runWithResourceLimits(fixture, CHECK)).code).toBe(0);
    expect(responses).toEqual([]);
    expect(fixture.model.requests.filter(isJudgeRequest)).toEqual([]);
  });

  it('may repeat 3,000 recorded calls in another order', async () => {
    const logs = [createChatLog(['Please refund order A0.', createParallelCalls(3000, (index) => `B${index}`)])];
    const fixture = await createGatedRepository({
      logs,
      overrideResponse: () => createParallelCalls(3000, (index) => `B${2999 - index}`),
    });
    fixture.edit('Be brief.');
    expect((await runWithResourceLimits(fixture, CHECK)).code).toBe(0);
  });
});
