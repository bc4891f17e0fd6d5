import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { listRecordedCalls } from '../../src/trace/types.ts';
import { importPaths } from '../fixtures/import/runs.ts';
import { CORPUS_DIRECTORY, isCorpusMissing } from '../support/repository.ts';

/** The manifest counts spans and requests. These files have different `[modelCallCount, toolCallCount]`. */
const COUNT_OVERRIDES = {
  // Two outputs call a tool, which has no span.
  'otlp-openinference-smolagents.json': [6, 2],
  // 25 outputs are logged as two messages: the text, then the tool call.
  'finetune-zava-retail-valid.jsonl': [423, 223],
  // One call failed.
  'otlp-vercel-ai-sdk6-bedrock.jsonl.gz': [30, 21],
  // Each chat span is there twice, and one tool span is the benchmark's own.
  'spans-genai-messages-exgentic-tau2.json': [2, 1],
  // The tool has no observation.
  'langgraph-python-2025-08-22.trace.json': [2, 1],
  // `final_result` has no observation.
  'pydantic-ai-tools-2025-12-04.trace.json': [4, 4],
  // Every request after the first has lost its body and its URL.
  'openai-responses-previous-id.yaml': [1, 0],
  'openai-responses-stream.yaml': [1, 1],
  'openai-responses-400-modified-history.yaml': [1, 0],
};

function readManifest() {
  const rows = readFileSync(join(CORPUS_DIRECTORY, 'MANIFEST.tsv'), 'utf8').split('\n');
  return rows
    .filter((row) => /^(exports|wire)\/|^airline\/\S+jsonl/.test(row))
    .map((row) => {
      const [file] = row.split('\t');
      const [, modelCallCount = 0, toolCallCount = 0] =
        /(\d+) (?:model calls|assistant turns), (\d+) tool calls/.exec(row) ?? [];
      const manifestCounts = /status 4\d\d/.test(row) ? [0, 0] : [Number(modelCallCount), Number(toolCallCount)];
      return [file, COUNT_OVERRIDES[file.split('/').at(-1)] ?? manifestCounts];
    });
}

describe.skipIf(isCorpusMissing)('real files', () => {
  it.each(isCorpusMissing ? [] : readManifest())('%s', async (file, expectedCounts) => {
    const { runs, skips } = await importPaths(join(CORPUS_DIRECTORY, file));
    const recordedCalls = runs.flatMap(listRecordedCalls);
    expect([recordedCalls.length, recordedCalls.flatMap(({ recorded }) => recorded.calls).length]).toEqual(
      expectedCounts,
    );
    expect(runs.length + skips.length).toBeGreaterThan(0);
    if (file.startsWith('wire/')) expect(runs.flatMap((run) => run.conversations).length).toBeLessThan(2);
  });

  it('reads all exports as one directory', async () => {
    const expected = readManifest().reduce(
      (sum, [file, [modelCallCount]]) => sum + (file.startsWith('exports') ? modelCallCount : 0),
      0,
    );
    expect((await importPaths(join(CORPUS_DIRECTORY, 'exports'))).runs.flatMap(listRecordedCalls)).toHaveLength(
      expected,
    );
  });
});
