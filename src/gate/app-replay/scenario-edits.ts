import { diffArrays } from 'diff';
import type { LineRange } from '../../agent-source/changes.ts';
import type { Trace } from '../../trace/types.ts';
import type { FileEdit } from './file-edits.ts';
import { createHunkClassifier } from './scenario-text.ts';

// A PR that deletes or alters a scenario would hide what its other edits do there. So the candidate is compared on
// base's scenarios: the hunks that hold a scenario's user message are reverted for that run.

export interface ScenarioEdit {
  file: string;
  /** The candidate's text with the scenario hunks reverted. */
  restoredText: string;
  /** The lines of those hunks on each arm. */
  baseRanges: LineRange[];
  candidateRanges: LineRange[];
}

/** Returns the hunks of `fileEdits` that remove or alter a scenario of `baseTraces`, or add one of `newTraces`. */
export function findScenarioEdits(fileEdits: FileEdit[], baseTraces: Trace[], newTraces: Trace[]): ScenarioEdit[] {
  const isScenarioHunk = createHunkClassifier(
    fileEdits.flatMap(({ lineEdits }) => lineEdits),
    baseTraces,
    newTraces,
  );
  return fileEdits.flatMap(({ file, before = '', after = '' }) => {
    const parts = diffArrays(before.split('\n'), after.split('\n'), { maxEditLength: 5000 }) ?? [];
    const edit: ScenarioEdit = { file, restoredText: '', baseRanges: [], candidateRanges: [] };
    const blocks: string[][] = [];
    let [removedLines, addedLines, baseLine, line]: [string[], string[], number, number] = [[], [], 1, 1];
    for (const { added, removed, value } of [...parts, { added: false, removed: false, value: [] }]) {
      if (added) addedLines = value;
      else if (removed) removedLines = value;
      if (added || removed) continue;
      const isReverted = isScenarioHunk(removedLines.join('\n'), addedLines.join('\n'));
      if (isReverted) {
        edit.baseRanges.push({ startLine: baseLine, endLine: baseLine + removedLines.length - 1 });
        edit.candidateRanges.push({ startLine: line, endLine: line + addedLines.length - 1 });
      }
      blocks.push(isReverted ? removedLines : addedLines, value);
      [baseLine, line] = [baseLine + removedLines.length + value.length, line + addedLines.length + value.length];
      [removedLines, addedLines] = [[], []];
    }
    return edit.baseRanges.length > 0 ? { ...edit, restoredText: blocks.flat().join('\n') } : [];
  });
}

/** Returns the line of `restoredText` that corresponds to the candidate's `line`, which is in no reverted hunk. */
export function mapToRestoredLine({ baseRanges, candidateRanges }: ScenarioEdit, line: number): number {
  const getLength = (range?: LineRange): number => (range ? range.endLine - range.startLine + 1 : 0);
  return candidateRanges.reduce(
    (mapped, range, index) =>
      range.endLine < line ? mapped + getLength(baseRanges[index]) - getLength(range) : mapped,
    line,
  );
}
