import { normalizeLineEnds } from '../config/file-references.ts';
import type { Prompt } from '../config/prompt/compile-prompt.ts';
import { getContentText, type RecordedCall, type Run } from '../trace/types.ts';

/** Returns the prompt's text if it is one system message without variables, otherwise undefined. */
export function getStaticText({ templates }: Prompt, recorded: string): { text: string; style: string } | undefined {
  const [preferredTemplate] = templates.values();
  // Placeholders that the recording holds unfilled are text.
  if (!preferredTemplate || [...preferredTemplate.variables].some((name) => !recorded.includes(`{${name}}`)))
    return undefined;
  for (const [style, { nodes }] of templates) {
    const [role, content, ...rest] = nodes;
    const isSystem = role?.kind === 'role' && role.role === 'system';
    if (isSystem && content?.kind === 'text' && rest.length === 0) return { text: content.text, style };
  }
  return undefined;
}

function extractWords(text: string): Set<string> {
  return new Set(text.toLowerCase().match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{1,2}|[\p{L}\d]+/gu));
}

/** Returns the Dice coefficient of the distinct words of `a` and `b`, from 0 to 1. */
export function computeWordSimilarity(a: string, b: string): number {
  const [first, second] = [extractWords(a), extractWords(b)];
  return (2 * first.intersection(second).size) / (first.size + second.size || 1);
}

/** Returns the lines of `recorded` that none of `versions` has, which replacing the prompt drops. */
export function listDroppedLines(recorded: string, versions: string[]): string[] {
  const splitLines = (text: string) =>
    normalizeLineEnds(text)
      .split('\n')
      .map((line) => line.trim());
  const knownLines = new Set(versions.flatMap(splitLines));
  return splitLines(recorded).filter((line) => line && !knownLines.has(line));
}

const RUN_DATA_PATTERN =
  /^(\d{4}-\d\d-\d\d|\d{1,2}[/.]\d{1,2}[/.]\d{4}|\S+@\S+\.\w+|(?=\D*\d)(?=[^a-z]*[a-z])(?=(\D*\d){3})[\w#-]{5}|(19|20)\d\d$|\d{5})/i;

/** Returns whether `lines` have run-specific data that `ownText` lacks: a date, an id, an email address or metadata. */
export function hasRunData(lines: string[], ownText: string, { trace, messages }: RecordedCall<Run>): boolean {
  const droppedText = lines.join('\n');
  const isNew = (text: string) => !ownText.includes(text);
  const tokens = droppedText.match(/[\w#][\w@.:/#-]{2,80}\w/g) ?? [];
  const userTexts = messages.flatMap((message) =>
    message.role === 'user' ? getContentText(message.content).trim() : [],
  );
  const values = [...Object.values(trace.metadata), ...userTexts].filter((value) => typeof value === 'string');
  return (
    tokens.some((token) => RUN_DATA_PATTERN.test(token) && isNew(token)) ||
    values.some((value) => value.length > 7 && droppedText.includes(value) && isNew(value))
  );
}
