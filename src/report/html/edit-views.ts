import { structuredPatch } from 'diff';
import { listLocations } from '../causes.ts';
import type { Change, InputChange, ReportDetails, SourceLocation } from '../types.ts';
import type { EditLine, EditView } from './view.ts';

/** Diffing is quadratic in this. A longer edit is shown as the old file removed and the new one added. */
const MAX_EDITED_LINES = 2000;

function splitLines(text: string): string[] {
  return text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
}

function diffLines(before: string[], after: string[]): EditLine[] {
  const joinLines = (lines: string[]): string => lines.map((line) => `${line}\n`).join('');
  const patch = structuredPatch('', '', joinLines(before), joinLines(after), '', '', {
    context: 3,
    maxEditLength: MAX_EDITED_LINES,
  });
  const hunks = patch?.hunks ?? [
    { oldStart: 1, newStart: 1, lines: [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)] },
  ];
  return hunks.flatMap(({ oldStart, newStart, lines }, index): EditLine[] => {
    const rows = lines.map((line): EditLine => {
      const text = line.slice(1);
      if (line.startsWith('+')) return { kind: 'added', text, after: newStart++ };
      if (line.startsWith('-')) return { kind: 'removed', text, before: oldStart++ };
      return { kind: 'kept', text, before: oldStart++, after: newStart++ };
    });
    return index > 0 ? [{ kind: 'gap', text: '' }, ...rows] : rows;
  });
}

/** Returns the edited line nearest to `line` of the PR's version. A removed line counts as between its neighbors. */
function findNearestEditedLine(lines: EditLine[], line: number): EditLine | undefined {
  let [nearestRow, minDistance, lastLineNumber] = [undefined as EditLine | undefined, Infinity, 0];
  for (const row of lines) {
    lastLineNumber = row.after ?? lastLineNumber;
    const distance = Math.abs((row.after ?? lastLineNumber + 0.5) - line);
    const isEdited = row.kind === 'added' || row.kind === 'removed';
    const replacesBlank = distance === minDistance && nearestRow?.text.trim() === '';
    if (isEdited && (distance < minDistance || replacesBlank)) [nearestRow, minDistance] = [row, distance];
  }
  return nearestRow;
}

/** Consecutive deleted lines share one `line`, so a deleted line is found by its number in base. */
function findRow(files: Map<string, EditLine[]>, { file, line, deleted }: SourceLocation): EditLine | undefined {
  if (!deleted) return findNearestEditedLine(files.get(file) ?? [], line);
  return files.get(deleted.file)?.find(({ before }) => before === deleted.line);
}

/** Returns the PR's edits as hunks, so that the rest of a source file stays out of the page. Causes are marked. */
export function buildEditViews(edits: ReportDetails['edits'], changes: Change[]): EditView[] {
  const files = new Map(
    edits.map(({ file, before, after }) => [file, diffLines(splitLines(before), splitLines(after))]),
  );
  for (const { id, cause } of changes) {
    for (const location of cause ? listLocations(cause) : []) {
      const row = findRow(files, location);
      if (row) row.causes = [...(row.causes ?? []), { change: id, weak: cause?.weak }];
    }
  }
  return [...files].map(([file, lines]) => ({ file, lines }));
}

/** Returns each change to the model's input as a diff without line numbers. */
export function buildInputViews(changes: InputChange[] = []): EditView[] {
  return changes.map(({ agent, part, lines }) => ({
    file: `The model's input · ${agent} · ${part}`,
    lines: lines.map((line) => ({ kind: line.startsWith('-') ? 'removed' : 'added', text: line.slice(2) })),
  }));
}
