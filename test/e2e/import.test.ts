import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { createChatMessages, PROMPT, toJsonl } from '../fixtures/import/runs.ts';
import {
  CORPUS_DIRECTORY,
  createRepository,
  createTempDirectory,
  isCorpusMissing,
  startProgram,
} from '../support/repository.ts';

const CONFIG = 'agents:\n  desk:\n    provider: openai\n    model: m\n    prompt: file://prompt.md\n';
const createProject = (files, config = CONFIG) =>
  createRepository({ 'replaygate.yml': config, 'prompt.md': PROMPT, ...files });
const createLog = (question) => ({ model: 'm', messages: createChatMessages(question) });
const SECRET = `ghp_${'a1B2c3D4e5F6'.repeat(3)}`;

function readFiles(directory) {
  const paths = existsSync(directory) ? readdirSync(directory, { recursive: true }).sort() : [];
  const files = paths.filter((path) => statSync(join(directory, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(directory, path), 'utf8')]));
}
const readSuite = (repository) => readFiles(join(repository.dir, 'baseline-traces'));

describe('import', () => {
  it('adds each run once, with where and at which commit it was captured', async () => {
    const repository = createProject({ 'logs/a.jsonl': toJsonl([createLog('One?'), createLog('Two?')]) });
    const commit = repository.commit();
    const first = await repository.cli(['import', join(repository.dir, 'logs/a.jsonl')]);
    expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining('Imported 2 traces with 4 decisions') });
    const suite = readSuite(repository);
    const captured = Object.values(suite).flatMap((text) => JSON.parse(text).captured ?? []);
    expect(captured.map(({ from }) => from).sort()).toEqual(['a.jsonl:1', 'a.jsonl:2']);
    expect(captured[0].commit).toBe(commit);
    expect((await repository.cli(['import', 'logs'])).stdout).toContain('0 new, 2 already there');
    expect(readSuite(repository)).toEqual(suite);
  });

  it('does a dry run of gzipped standard input with no config and no repository', async () => {
    const cwd = createTempDirectory();
    const input = gzipSync(toJsonl([createLog()]));
    const { code, stdout } = await startProgram('cli.js', ['import', '--dry-run', '--json', '-'], { cwd, input }).done;
    expect(code).toBe(0);
    expect(JSON.parse(stdout).traces).toMatchObject([{ modelCalls: 2, toolCalls: ['get_order'] }]);
    expect(readdirSync(cwd)).toEqual([]);
  });

  it('writes nothing in a dry run, and lists runs that fit no agent too', async () => {
    const other = {
      model: 'm',
      messages: [{ role: 'system', content: 'Write poems.' }, ...createChatMessages().slice(1)],
    };
    const config = `${CONFIG}  billing:\n    provider: openai\n    model: m\n    prompt: Send invoices at once.\n`;
    const repository = createProject({ 'a.jsonl': toJsonl([createLog(), other]) }, config);
    repository.commit();
    const { traces } = JSON.parse((await repository.cli(['import', '--dry-run', '--json', 'a.jsonl'])).stdout);
    expect(traces.map((trace) => [trace.modelCalls, 'skipped' in trace])).toEqual([
      [2, false],
      [2, true],
    ]);
    expect(repository.git('status', '--porcelain', '--ignored')).toBe('');
  });

  it('needs a config for a real import', async () => {
    const { code, stderr } = await createRepository({ 'a.jsonl': toJsonl([createLog()]) }).cli(['import', 'a.jsonl']);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^replaygate\.yml: .*replaygate init/)]);
  });

  it.each([
    ['a truncated line', `{"messages":[{"role":"user","content":"${SECRET}`, 'invalid JSON'],
    ['a line of text', SECRET, 'invalid JSON'],
    ["Python's NaN", `{"messages":[],"metadata":{"a":"${SECRET}","score":NaN}}`, 'JSON has no NaN'],
    ['no messages', `{"text":"${SECRET}"}`, 'no "messages"'],
    ['messages that are text', `{"messages":"${SECRET}"}`, '"messages" is not a list'],
    ['an unknown role', `{"messages":[{"role":"${SECRET}","content":""}]}`, 'unknown "role"'],
    ['a nameless call', '{"messages":[{"role":"assistant","tool_calls":[{"id":"1"}]}]}', 'no "name"'],
    ['excessive nesting', '['.repeat(5000) + ']'.repeat(5000), 'nested more than'],
  ])('fails on %s with its line, and leaves the suite as it was', async (_name, line, problem) => {
    const repository = createProject({
      'a.jsonl': toJsonl([createLog()]),
      'b.jsonl': `${toJsonl([createLog('Two?')])}\n${line}\n${toJsonl([createLog()])}`,
    });
    await repository.cli(['import', 'a.jsonl']);
    const before = readSuite(repository);
    const { code, stdout, stderr } = await repository.cli(['import', 'b.jsonl']);
    expect([code, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(/^b\.jsonl:3: /);
    expect(stderr).toContain(problem);
    expect(stderr).not.toContain(SECRET.slice(4, 12));
    expect(readSuite(repository)).toEqual(before);
    expect(Object.keys(readFiles(join(repository.dir, '.replaygate')))).toEqual(['.gitignore']);
  });

  it('skips a run that lacks a tool response, names the tool, and fails if no run remains', async () => {
    const incompleteLog = { model: 'm', messages: createChatMessages().filter(({ role }) => role !== 'tool') };
    const repository = createProject({
      'some.jsonl': toJsonl([createLog(), incompleteLog, incompleteLog]),
      'none.jsonl': toJsonl([incompleteLog]),
    });
    const none = await repository.cli(['import', 'none.jsonl']);
    expect([none.code, none.stderr, readSuite(repository)]).toEqual([2, expect.stringContaining('"get_order"'), {}]);
    const some = await repository.cli(['import', 'some.jsonl']);
    expect(some.code).toBe(0);
    expect(some.stdout).toContain('Skipped 2 (first at some.jsonl:2): the run went on after a call to "get_order"');
  });

  it('labels traces, and preserves the fields of an existing label', async () => {
    const repository = createProject({ 'a.jsonl': toJsonl([createLog()]) });
    await repository.cli(['import', 'a.jsonl', '--tag', 'vip', '--failure', '--note', 'Wrong order']);
    await repository.cli(['import', 'a.jsonl', '--tag', 'may', '--tag', 'vip']);
    const [, label] = Object.entries(readSuite(repository)).find(([path]) => path.startsWith('labels'));
    expect(JSON.parse(label)).toEqual({ format: 1, tags: ['vip', 'may'], failure: { note: 'Wrong order' } });
    expect((await repository.cli(['import', 'a.jsonl', '--link', 'x'])).stderr).toContain('Add --failure');
  });

  it.each([
    ['', false],
    ['redact: false\n', true],
  ])('redacts unless the config disables it (%j)', async (setting, isKept) => {
    const log = { ...createLog(`My token is ${SECRET}`), metadata: { token: SECRET } };
    const repository = createProject({ 'a.jsonl': toJsonl([log]) }, setting + CONFIG);
    const { code, stdout, stderr } = await repository.cli(['import', 'a.jsonl']);
    expect(code).toBe(0);
    expect(stdout + stderr).not.toContain(SECRET);
    expect(JSON.stringify(readSuite(repository)).includes(SECRET)).toBe(isKept);
  });

  it('stores ids beyond 2^53 exactly', async () => {
    const id = 9007199254740993n;
    const content = [{ type: 'tool_use', id: 't', name: 'get_order', input: { id } }];
    const messages = [...createChatMessages().slice(0, 2), { role: 'assistant', content }];
    const repository = createProject({ 'a.jsonl': toJsonl([{ id, model: 'm', messages }]) });
    await repository.cli(['import', 'a.jsonl']);
    expect(JSON.stringify(readSuite(repository)).split(String(id))).toHaveLength(3);
  });

  it('reads a directory, and reports the skipped files', async () => {
    const repository = createProject({
      'logs/deep/a.jsonl.gz': gzipSync(toJsonl([createLog()])),
      'logs/README.md': 'Logs.',
      'logs/index.json': { files: 1 },
      'logs/export.yml': 'from: today\n',
    });
    const { code, stdout } = await repository.cli(['import', 'logs']);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/Imported 1 trace.*\nSkipped 3 /)]);
  });

  it.skipIf(isCorpusMissing)('stores the airline runs in fewer bytes than their log', async () => {
    const source = join(CORPUS_DIRECTORY, 'airline/healthy.jsonl');
    const repository = createProject({ 'prompt.md': readFileSync(join(CORPUS_DIRECTORY, 'airline/policy.md')) });
    expect((await repository.cli(['import', source])).stdout).toContain('84 traces with 829 decisions');
    expect(Buffer.byteLength(Object.values(readSuite(repository)).join(''))).toBeLessThan(statSync(source).size);
  });
});
