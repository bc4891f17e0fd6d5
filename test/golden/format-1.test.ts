import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openWorkingTree } from '../../src/git/file-source.ts';
import { computeTraceId, encodeTrace } from '../../src/trace/codec.ts';
import { openSuiteLayer, readSuite } from '../../src/trace/suite-reader.ts';
import { createRepository, createTempDirectory } from '../support/repository.ts';
import { listJsonCommands, NEW_STEP_RULE, startGoldenModel } from './scenario.ts';

const GOLDEN_DIRECTORY = join(import.meta.dirname, '../fixtures/format-1');
const SUITE_DIRECTORY = 'repository/baseline-traces';

const readGoldenFile = (...segments) => readFileSync(join(GOLDEN_DIRECTORY, ...segments), 'utf8');
const readGoldenOutput = (name) => JSON.parse(readGoldenFile('output', `${name}.json`));

function createGoldenRepository() {
  const directory = createTempDirectory();
  cpSync(join(GOLDEN_DIRECTORY, 'repository'), directory, { recursive: true });
  const repository = createRepository({}, directory);
  // The logs were recorded before the accepted rule was added, and `import` looks for their prompt in the history.
  const prompt = repository.read('prompt.j2');
  repository.commit({ 'prompt.j2': prompt.replace(`${NEW_STEP_RULE}\n`, '') });
  repository.commit({ 'prompt.j2': prompt });
  repository.git('checkout', '-q', '-b', 'pr');
  return repository;
}

/** Returns `path: type` for every value, with array indexes left out. */
function listFieldTypes(value, path = '') {
  if (Array.isArray(value)) return [`${path}: array`, ...value.flatMap((item) => listFieldTypes(item, `${path}[]`))];
  if (value === null || typeof value !== 'object') return [`${path}: ${value === null ? 'null' : typeof value}`];
  return Object.entries(value).flatMap(([key, member]) => listFieldTypes(member, `${path}.${key}`));
}

describe('a suite in format 1', () => {
  const suite = readSuite(openSuiteLayer(openWorkingTree(GOLDEN_DIRECTORY), SUITE_DIRECTORY));

  test('decodes each trace without loss, under its stored id', () => {
    expect(suite.traces).toHaveLength(6);
    for (const trace of suite.traces) {
      expect(computeTraceId(trace)).toBe(trace.id);
      for (const [path, text] of encodeTrace(trace, trace.id))
        expect(JSON.parse(text)).toEqual(JSON.parse(readGoldenFile(SUITE_DIRECTORY, path)));
    }
  });

  test.each([
    ['accepted', new Map(suite.acceptances.map((acceptance) => [acceptance.id, acceptance]))],
    ['references', suite.references],
    ['labels', suite.labels],
  ])('decodes %s/ without loss', (directory, records) => {
    const fileNames = readdirSync(join(GOLDEN_DIRECTORY, SUITE_DIRECTORY, directory));
    expect(records.size).toBe(fileNames.length);
    for (const [id, record] of records)
      expect({ format: 1, ...record }).toEqual(JSON.parse(readGoldenFile(SUITE_DIRECTORY, directory, `${id}.json`)));
  });

  test('gains nothing when the same logs are imported again', async () => {
    const repository = createGoldenRepository();
    const { stdout } = await repository.cli(['import', 'runs.jsonl', '--json']);
    expect(JSON.parse(stdout)).toMatchObject(readGoldenOutput('import'));
    expect(repository.git('status', '--porcelain')).toBe('');
  });

  test.each(readdirSync(join(GOLDEN_DIRECTORY, 'accepted-pull-requests')))(
    'keeps the acceptance of %s',
    async (name) => {
      const repository = createGoldenRepository();
      cpSync(join(GOLDEN_DIRECTORY, 'accepted-pull-requests', name), repository.dir, { recursive: true });
      const { code, stdout } = await repository.cli(['check', '--base', 'main'], { env: await startGoldenModel() });
      expect(code, stdout).toBe(0);
    },
  );
});

describe('the JSON output of format 1', () => {
  const commands = listJsonCommands(readGoldenOutput('import').traces[0].id);

  test.each(Object.entries(commands))('keeps every field of %s', async (name, { args, edit }) => {
    const repository = createGoldenRepository();
    if (edit) repository.write({ 'prompt.j2': `${repository.read('prompt.j2')}${edit}\n` });
    const { stdout, stderr } = await repository.cli([...args, '--json'], { env: await startGoldenModel() });
    const [expected, actual] = [readGoldenOutput(name), JSON.parse(stdout)];
    const actualFields = new Set(listFieldTypes(actual));
    expect([...new Set(listFieldTypes(expected)).difference(actualFields)], stderr).toEqual([]);
    expect(actual.verdict).toBe(expected.verdict);
  });
});
