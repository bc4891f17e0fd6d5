import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { calibrationSchema, comparisonSchema, estimateSchema, reportSchema } from '../../src/report/schema.ts';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const GOLDEN_OUTPUT_DIRECTORY = join(import.meta.dirname, '../fixtures/format-1/output');

/** Parsing strips unknown fields, so the result contains all of `output` only if `output` has none. */
function expectConformance(schema, output) {
  expect(schema.parse(output)).toMatchObject(output);
}

const readGoldenOutput = (name) => JSON.parse(readFileSync(join(GOLDEN_OUTPUT_DIRECTORY, `${name}.json`), 'utf8'));

describe('the JSON output of format 1', () => {
  it.each([
    ['check-unaffected', reportSchema],
    ['check-pass', reportSchema],
    ['check-regression', reportSchema],
    ['check-untested', reportSchema],
    ['check-shard', reportSchema],
    ['check-dry-run', estimateSchema],
    ['calibrate', calibrationSchema],
    ['compare', comparisonSchema],
  ])('conforms to the schema: %s', (name, schema) => {
    expectConformance(schema, readGoldenOutput(name));
  });

  it('does not conform with an unknown nested field', () => {
    const report = readGoldenOutput('check-regression');
    report.changes[0].decisions[0].before.unknown = true;
    expect(() => expectConformance(reportSchema, report)).toThrow();
  });
});

it("conforms to the schemas in the CLI's output", async () => {
  const fixture = await createGatedRepository({
    runs: 2,
    overrideResponse: ({ prompt, step, n: runIndex }) => {
      if (!prompt.includes('Escalate.') || step < 2) return undefined;
      return step === 2 ? createCall('escalate', { summary: 'No.' }) : createReply(`Eligible, A${runIndex} refunded.`);
    },
  });
  async function runAndValidate(schema, ...args) {
    const output = JSON.parse((await fixture.repository.cli([...args, '--json'])).stdout);
    // Equality also shows that parsing filled in no default.
    expect(schema.parse(output)).toStrictEqual(output);
    return output;
  }

  expect(await runAndValidate(calibrationSchema, 'calibrate')).toHaveProperty('measured');
  expect(await runAndValidate(reportSchema, 'check', '--base', 'main')).toMatchObject({ verdict: 'unaffected' });
  fixture.edit('Escalate.');
  await runAndValidate(estimateSchema, 'check', '--base', 'main', '--dry-run');
  expect(await runAndValidate(reportSchema, 'check', '--base', 'main', '--shard', '1/2')).toHaveProperty('shard');
  const report = await runAndValidate(reportSchema, 'check', '--base', 'main');
  expect(report).toMatchObject({ verdict: 'regression', changes: [{ cause: {} }], style: {} });
  const [decisionId] = report.changes[0].decisions[0].ids;
  const comparison = await runAndValidate(comparisonSchema, 'compare', decisionId, '--candidate', 'model:desk-2');
  expect(comparison.candidates).toHaveLength(2);
});

it('is imported only for its types, so that no command loads it', () => {
  const runtimeImport = /^import (?!type )[^;]* from '(\.\/|[./]*\/report\/)schema\.ts'/m;
  const sourceDirectory = join(import.meta.dirname, '../../src');
  const importers = globSync('**/*.ts', { cwd: sourceDirectory }).filter((file) => {
    const [, directory] = runtimeImport.exec(readFileSync(join(sourceDirectory, file), 'utf8')) ?? [];
    return directory && (directory !== './' || file.startsWith('report'));
  });
  expect(importers).toEqual([]);
});
