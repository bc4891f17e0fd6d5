import { globSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { getOrCompute } from '../../util/get-or-compute.ts';
import type { AppRunResult } from '../types.ts';

type LineInterval = [startLine: number, endLine: number];

const MAX_COVERAGE_FILE_BYTES = 64 * 2 ** 20;

const coverageRecordSchema = z.object({
  path: z.string(),
  executedLines: z.array(z.number()).default([]),
  /** The first and last line of each piece of executable code. */
  spans: z.array(z.tuple([z.number(), z.number()])).default([]),
});
type CoverageRecord = z.infer<typeof coverageRecordSchema>;

/** The app can write to `directory`, so only regular files of a bounded size are read, and only their valid lines. */
function* readRecords(directory: string): Generator<CoverageRecord> {
  for (const entry of globSync('*', { cwd: directory, withFileTypes: true })) {
    const file = join(directory, entry.name);
    if (!entry.isFile() || statSync(file).size > MAX_COVERAGE_FILE_BYTES) continue;
    for (const line of readFileSync(file, 'utf8').split('\n').filter(Boolean)) {
      try {
        yield coverageRecordSchema.parse(JSON.parse(line));
      } catch {}
    }
  }
}

/** Joins the spans that did not start in any process, up to the next executed line. */
function findUnexecutedRanges(records: CoverageRecord[]): LineInterval[] {
  const executedLines = new Set(records.flatMap((record) => record.executedLines));
  const endLines = new Map(records.flatMap((record) => record.spans));
  const ranges: LineInterval[] = [];
  let openRange: LineInterval | undefined;
  for (const line of [...new Set([...executedLines, ...endLines.keys()])].sort((first, second) => first - second)) {
    if (executedLines.has(line)) {
      if (openRange) openRange[1] = Math.min(openRange[1], line - 1);
      openRange = undefined;
      continue;
    }
    if (!openRange) {
      openRange = [line, line];
      ranges.push(openRange);
    }
    openRange[1] = Math.max(openRange[1], endLines.get(line) ?? line);
  }
  return ranges;
}

/** Merges the coverage files in `directory`. A file of `paths` that no process loaded has no entry. */
export function readUnexecutedLines(directory: string, paths: string[]): AppRunResult['unexecutedLines'] {
  const recordsByPath = new Map<string, CoverageRecord[]>();
  for (const record of readRecords(directory)) getOrCompute(recordsByPath, record.path, () => []).push(record);
  return Object.fromEntries(
    paths.flatMap((path) => {
      const ranges = findUnexecutedRanges(recordsByPath.get(path) ?? []);
      return ranges.length > 0 ? [[path, ranges]] : [];
    }),
  );
}
