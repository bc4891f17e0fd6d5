import type { SourceLocation } from '../report/types.ts';
import { truncateText } from '../util/text.ts';
import { alignLines } from './align-lines.ts';
import { MAX_DELETED_TEXT_LENGTH } from './hunks.ts';

/** A text before and after an edit. `before` is absent for added text, and `after` for deleted text. */
export interface TextVersions {
  before?: string;
  after?: string;
}

/** One line of a file that the PR changes, adds or deletes. */
export interface LineEdit extends TextVersions {
  file: string;
  /** For a deleted line, the adjacent line of the candidate. */
  line: number;
  baseLine: number;
}

export interface ChangedWords {
  added: Set<string>;
  removed: Set<string>;
}

/** Returns the non-blank lines that differ between `baseText` and `candidateText`. */
export function listLineEdits(
  file: string,
  baseText: string | undefined,
  candidateText: string | undefined,
): LineEdit[] {
  const [baseLines = [], candidateLines = []] = [baseText, candidateText].map((text) => text?.trimEnd().split('\n'));
  let [line, baseLine] = [1, 1];
  return alignLines(baseLines, candidateLines)
    .map(([before, after]) => ({
      file,
      before,
      after,
      line: Math.min(after === undefined ? line : line++, candidateLines.length || 1),
      baseLine: before === undefined ? baseLine : baseLine++,
    }))
    .filter(({ before, after }) => before !== after && (before?.trim() || after?.trim()));
}

export function toSourceLocation({ file, line, baseLine, before, after }: LineEdit): SourceLocation {
  if (before === undefined || after !== undefined) return { file, line };
  return { file, line, deleted: { file, line: baseLine, text: truncateText(before.trim(), MAX_DELETED_TEXT_LENGTH) } };
}

/** Returns the lowercase words of source or JSON text, in which an escape sequence separates words. */
export function listWords(text: string): string[] {
  return (
    text
      .replace(/\\[nrt]/g, ' ')
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? []
  );
}

export function collectSourceWords(text = ''): Set<string> {
  return new Set(listWords(text));
}

export function getChangedWords({ before, after }: TextVersions): ChangedWords {
  const [oldWords, newWords] = [collectSourceWords(before), collectSourceWords(after)];
  return { added: newWords.difference(oldWords), removed: oldWords.difference(newWords) };
}

/** Returns the fraction of `words` that `others` adds or removes too, or 0 if `words` is empty. */
export function measureWordOverlap(words: ChangedWords, others: ChangedWords): number {
  const sharedCount = words.added.intersection(others.added).size + words.removed.intersection(others.removed).size;
  return sharedCount / (words.added.size + words.removed.size || 1);
}
