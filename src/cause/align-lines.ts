import { diffArrays } from 'diff';

/** A line before and after an edit. `before` is absent for an added line, and `after` for a deleted one. */
export type LinePair = [before?: string, after?: string];

/** Past this many differing lines, finding the shortest diff takes too long, and lines are paired by position. */
const MAX_EDIT_LENGTH = 1000;
/** Two lines are one reworded line only above this Dice coefficient of their words. */
const MIN_SIMILARITY = 0.5;
/** The key of a YAML, JSON or TOML entry, or the target of an assignment, with its indentation. */
const KEY_PATTERN = /^\s*(?:(?:export|const|let|var) )*(?:"[^"]*"|[a-z][\w.-]*(?=\s*:)|[\w.-]+(?=\s*=))\s*[:=]/;

export function collectWords(text = ''): Set<string> {
  return new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));
}

function pairByPosition(before: string[], after: string[]): LinePair[] {
  return Array.from({ length: Math.max(before.length, after.length) }, (_, index) => [before[index], after[index]]);
}

/** Returns separate pairs for deleted lines and unrelated added ones, because either may be a cause. */
function splitUnrelated(before: string[], after: string[]): LinePair[] {
  return pairByPosition(before, after).flatMap(([removed, added]): LinePair[] =>
    removed?.trim() && added !== undefined ? [[removed], [undefined, added]] : [[removed, added]],
  );
}

interface LineFeatures {
  words: Set<string>;
  key?: string;
}

/** Returns 0 for unrelated lines. Lines with the same key are always related: half of such an edit may not load. */
function measureSimilarity(first: LineFeatures, second: LineFeatures): number {
  const dice = (2 * first.words.intersection(second.words).size) / (first.words.size + second.words.size || 1);
  if (first.key !== undefined && first.key === second.key) return Math.max(dice, MIN_SIMILARITY);
  return dice > MIN_SIMILARITY ? dice : 0;
}

/** Pairs a block of changed lines, in order, for the highest total similarity: adjacent lines may be similar too. */
function pairReworded(before: string[], after: string[]): LinePair[] {
  const extractFeatures = (line: string): LineFeatures => ({
    words: collectWords(line),
    key: KEY_PATTERN.exec(line)?.[0],
  });
  const [left, right] = [before.map(extractFeatures), after.map(extractFeatures)];
  const width = after.length + 1;
  const totals = new Float64Array((before.length + 1) * width);
  const getTotal = (row: number, column: number): number => totals[row * width + column] as number;
  for (let row = before.length - 1; row >= 0; row--) {
    for (let column = after.length - 1; column >= 0; column--) {
      const paired =
        measureSimilarity(left[row] as LineFeatures, right[column] as LineFeatures) + getTotal(row + 1, column + 1);
      totals[row * width + column] = Math.max(paired, getTotal(row + 1, column), getTotal(row, column + 1));
    }
  }
  const pairs: LinePair[] = [];
  let [rowStart, columnStart] = [0, 0];
  for (let [row, column] = [0, 0]; getTotal(row, column) > 0;) {
    if (getTotal(row, column) === getTotal(row + 1, column)) row++;
    else if (getTotal(row, column) === getTotal(row, column + 1)) column++;
    else {
      pairs.push(...splitUnrelated(before.slice(rowStart, row), after.slice(columnStart, column)));
      pairs.push([before[row++], after[column++]]);
      [rowStart, columnStart] = [row, column];
    }
  }
  return [...pairs, ...splitUnrelated(before.slice(rowStart), after.slice(columnStart))];
}

/** Returns every line of both versions, in order. An unchanged or reworded line is paired with its original. */
export function alignLines(before: string[], after: string[]): LinePair[] {
  const parts = diffArrays(before, after, { maxEditLength: MAX_EDIT_LENGTH });
  if (!parts) return pairByPosition(before, after);
  const blocks: LinePair[][] = [];
  let [removedLines, addedLines]: [string[], string[]] = [[], []];
  for (const { added, removed, value } of parts) {
    if (added) addedLines.push(...value);
    else if (removed) removedLines.push(...value);
    else {
      blocks.push(pairReworded(removedLines, addedLines), pairByPosition(value, value));
      [removedLines, addedLines] = [[], []];
    }
  }
  return [...blocks.flat(), ...pairReworded(removedLines, addedLines)];
}
