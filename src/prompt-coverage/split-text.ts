/** A list item, a sentence, a fenced block or a heading. Deleting `start` to `end` leaves no empty line behind. */
export interface TextSpan {
  start: number;
  end: number;
  isHeading: boolean;
}

const LIST_MARKER = /^\s*(?:[-*+•]|\d{1,3}[.)])\s+/;
const FENCE = /^\s*(?:```|~~~)/;
const TABLE_ROW = /^\s*\|/;
/** A short Markdown heading, or an XML tag on its own line. A longer heading may be an instruction. */
const HEADING = /^\s*(?:#{1,6}(?: +[^\s.!]+){1,6}|<\/?[\w-]+>)\s*$/;
const SENTENCE_END = /[.!?:;。！？]$/;
/** A shorter line was not wrapped at a column limit. */
const MIN_WRAPPED_LINE_LENGTH = 40;

/** Created on first use, because it loads ICU's data. */
let sentenceSegmenter: Intl.Segmenter | undefined;

const getIndentWidth = (line: string): number => line.length - line.trimStart().length;

/** Returns `text` on one line and without its list marker, so that rewrapping or renumbering does not change it. */
export function normalizeRuleText(text: string): string {
  return text.replace(LIST_MARKER, '').replace(/\s+/g, ' ').trim();
}

/** Returns whether `line` continues the paragraph or list item from `firstLine` to `previousLine`. */
function isContinuation(firstLine: string, previousLine: string, line: string): boolean {
  if (!line.trim() || [LIST_MARKER, FENCE, TABLE_ROW, HEADING].some((pattern) => pattern.test(line))) return false;
  if (LIST_MARKER.test(firstLine) && getIndentWidth(line) > getIndentWidth(firstLine)) return true;
  const previous = previousLine.trim();
  return previous.length >= MIN_WRAPPED_LINE_LENGTH && !SENTENCE_END.test(previous) && /^\s*\p{Ll}/u.test(line);
}

/** Returns the index after the last line of the block that starts at `lines[startIndex]`. */
function findBlockEnd(lines: string[], startIndex: number): number {
  const firstLine = lines[startIndex] as string;
  let index = startIndex + 1;
  if (FENCE.test(firstLine)) {
    while (index < lines.length && !FENCE.test(lines[index] as string)) index++;
    return index < lines.length ? index + 1 : startIndex + 1;
  }
  if (HEADING.test(firstLine)) return index;
  while (index < lines.length && isContinuation(firstLine, lines[index - 1] as string, lines[index] as string)) index++;
  return index;
}

function splitSentences(paragraph: string, offset: number): TextSpan[] {
  sentenceSegmenter ??= new Intl.Segmenter('en', { granularity: 'sentence' });
  const segments = sentenceSegmenter.segment(paragraph.trimEnd().replaceAll('\n', ' '));
  const spans = Array.from(segments, ({ index, segment }) => ({
    start: offset + index,
    end: offset + index + segment.length,
    isHeading: false,
  }));
  return spans.length > 1 ? spans : [{ start: offset, end: offset + paragraph.length, isHeading: false }];
}

/** Returns the non-blank spans of `text`, in order. */
export function splitText(text: string): TextSpan[] {
  const lines = text.split(/(?<=\n)/);
  const spans: TextSpan[] = [];
  for (let [index, start] = [0, 0]; index < lines.length;) {
    const firstLine = lines[index] as string;
    const endIndex = firstLine.trim() ? findBlockEnd(lines, index) : index + 1;
    const block = lines.slice(index, endIndex).join('');
    const isHeading = HEADING.test(firstLine);
    if (isHeading || [LIST_MARKER, FENCE, TABLE_ROW].some((pattern) => pattern.test(firstLine)))
      spans.push({ start, end: start + block.length, isHeading });
    else if (block.trim()) for (const span of splitSentences(block, start)) spans.push(span);
    [index, start] = [endIndex, start + block.length];
  }
  return spans;
}
