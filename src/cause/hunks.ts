import { extname } from 'node:path';
import type { SourceLocation } from '../report/types.ts';
import { truncateText } from '../util/text.ts';
import { alignLines, collectWords, type LinePair } from './align-lines.ts';

/** The smallest part of an edit that can be reverted alone: one line that is changed, added, deleted or moved. */
export interface Hunk extends SourceLocation {
  /** How many words it changes. */
  wordCount: number;
  /** For a difference between captured requests, its description. */
  input?: string;
}

/** An aligned pair of lines with their line numbers, and with its hunk if the two differ. */
interface DiffRow {
  before?: string;
  after?: string;
  line: number;
  baseLine: number;
  hunk?: Hunk;
}

/** A line with fewer words, such as a closing brace, does not count as moved when it is deleted and added elsewhere. */
const MIN_MOVED_WORD_COUNT = 4;
export const MAX_DELETED_TEXT_LENGTH = 200;

function findMovedLines(pairs: LinePair[]): Set<string | undefined> {
  const changed = pairs.filter(([before, after]) => before !== after);
  const removed = new Set(changed.map(([before]) => before));
  return new Set(
    changed.flatMap(([, after]) =>
      removed.has(after) && collectWords(after).size >= MIN_MOVED_WORD_COUNT ? after : [],
    ),
  );
}

function buildDiffRows(file: string, baseFile: string, beforeLines: string[], afterLines: string[]): DiffRow[] {
  const pairs = alignLines(beforeLines, afterLines);
  const movedLines = findMovedLines(pairs);
  const lastLine = Math.max(1, afterLines.at(-1) === '' ? afterLines.length - 1 : afterLines.length);
  let [line, baseLine] = [1, 1];
  const rows = pairs
    .flatMap(([before, after]): LinePair[] =>
      before !== after &&
      before !== undefined &&
      after !== undefined &&
      (movedLines.has(before) || movedLines.has(after))
        ? [[before], [undefined, after]]
        : [[before, after]],
    )
    .map(
      ([before, after]): DiffRow => ({
        before,
        after,
        line: Math.min(after === undefined ? line : line++, lastLine),
        baseLine: before === undefined ? baseLine : baseLine++,
      }),
    );

  const createHunk = ({ before, after, line, baseLine }: DiffRow): Hunk => {
    const hunk = { file, line, wordCount: collectWords(before).symmetricDifference(collectWords(after)).size };
    if (before === undefined || after !== undefined) return hunk;
    return {
      ...hunk,
      deleted: { file: baseFile, line: baseLine, text: truncateText(before.trim(), MAX_DELETED_TEXT_LENGTH) },
    };
  };
  const isUnassigned = (row: DiffRow): boolean => row.before !== row.after && !row.hunk;
  const nonBlankRows = rows.filter((row) => isUnassigned(row) && (row.before?.trim() || row.after?.trim()));
  for (const row of nonBlankRows) row.hunk = createHunk(row);
  // Both ends of a move share a hunk: applying one end would drop or duplicate a rule, which neither arm does.
  const hunksByMovedLine = new Map(
    nonBlankRows.filter(({ after }) => movedLines.has(after)).map(({ after, hunk }) => [after, hunk]),
  );
  for (const row of nonBlankRows) row.hunk = hunksByMovedLine.get(row.before) ?? row.hunk;
  // Changed blank lines join the previous hunk, else the next one, else form their own.
  for (const [index, row] of rows.entries()) if (isUnassigned(row)) row.hunk = rows[index - 1]?.hunk;
  const reversedRows = rows.toReversed();
  for (const [index, row] of reversedRows.entries())
    if (isUnassigned(row)) row.hunk = reversedRows[index - 1]?.hunk ?? createHunk(row);
  return rows;
}

/** Returns a rename if exactly one file is removed and one is added with its extension, such as `v1.md` and `v2.md`. */
function findRenamedFile(
  before: Map<string, string>,
  after: Map<string, string>,
): { from: string; to: string } | undefined {
  const [from, ...otherRemoved] = [...before.keys()].filter((file) => !after.has(file));
  const [to, ...otherAdded] = [...after.keys()].filter((file) => !before.has(file));
  return from && to && otherRemoved.length + otherAdded.length === 0 && extname(from) === extname(to)
    ? { from, to }
    : undefined;
}

/** A PR's edit to its config and prompt files, split into hunks of which any subset can be applied. */
export class ConfigEdit {
  /** In the order of the files and their lines. */
  readonly hunks: Hunk[];
  private readonly rowsByFile = new Map<string, DiffRow[]>();
  private readonly initialTexts: Map<string, string>;
  private readonly renamed?: { from: string; to: string };

  /** Takes file texts by path. A file that only one arm reads has no hunks unless renamed: its reference has one. */
  constructor(before: Map<string, string>, after: Map<string, string>) {
    this.initialTexts = new Map([...before, ...after]);
    this.renamed = findRenamedFile(before, after);
    for (const [file, text] of after) {
      const baseFile = file === this.renamed?.to ? this.renamed.from : file;
      const baseText = before.get(baseFile) ?? text;
      if (baseText !== text)
        this.rowsByFile.set(file, buildDiffRows(file, baseFile, baseText.split(/\r?\n/), text.split(/\r?\n/)));
    }
    this.hunks = [...new Set([...this.rowsByFile.values()].flat().flatMap(({ hunk }) => hunk ?? []))];
  }

  /** Returns the text of every file, by path, with only the `applied` hunks. */
  applyHunks(applied: Set<Hunk>): Map<string, string> {
    const texts = new Map(this.initialTexts);
    for (const [file, rows] of this.rowsByFile) {
      const lines = rows.flatMap(({ before, after, hunk }) => (hunk && applied.has(hunk) ? after : before) ?? []);
      texts.set(file, lines.join('\n'));
      if (file === this.renamed?.to) texts.set(this.renamed.from, lines.join('\n'));
    }
    return texts;
  }
}
