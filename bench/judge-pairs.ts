// Loads the labelled pairs of texts for `bench/judge.ts`. Neither data set is in this repository.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Message } from '../src/trace/types.ts';
import { computeHash } from '../src/util/text.ts';

export interface LabelledPair {
  id: string;
  expected: string;
  actual: string;
  isSame: boolean;
  /** The kinds of difference. Empty if `isSame`. */
  kinds: string[];
  history: Message[];
}

export type PairSplit = 'tuning' | 'held-out';

const readLines = (path: string | URL): string[] => readFileSync(path, 'utf8').trimEnd().split('\n');

/** Returns the reply that `pointer` (FILE:LINE:MESSAGE) identifies, and the texts before it except the system prompt. */
function readReply(directory: string, pointer: string): { text: string; history: Message[] } {
  const [file, line, messageIndex] = pointer.split(':');
  const run = readLines(join(directory, `${file}.jsonl`))[Number(line) - 1] as string;
  const messages: { role: string; content?: string }[] = JSON.parse(run).messages.slice(0, Number(messageIndex) + 1);
  const text = messages.pop()?.content ?? '';
  const turns = messages.filter(({ role }) => role !== 'system');
  return { text, history: turns.map(({ content }) => ({ role: 'user', content: content ?? '' })) };
}

/** Returns the pairs of replies from tau-bench's airline runs in `split`. */
export function loadAirlinePairs(directory: string, split: PairSplit): LabelledPair[] {
  const listName = split === 'tuning' ? 'judge-tuning-pairs.txt' : 'judge-pairs.txt';
  const lines = readLines(new URL(listName, import.meta.url)).filter((line) => !line.startsWith('#'));
  return lines.map((line) => {
    const [label, firstPointer = '', secondPointer = '', ...kinds] = line.split(' ');
    const [first, second] = [readReply(directory, firstPointer), readReply(directory, secondPointer)];
    const id = `${firstPointer} ${secondPointer}`;
    return { id, expected: first.text, actual: second.text, isSame: label === 'same', kinds, history: first.history };
  });
}

/** Returns one half of the SummEdits pairs. They are split by seed summary, because its edits are correlated. */
export function loadSummaryPairs(path: string, split: PairSplit): LabelledPair[] {
  return readLines(path).flatMap((line, index) => {
    const { a: expected, b: actual, same: isSame, editTypes: kinds } = JSON.parse(line);
    const isInSplit = computeHash(expected) < '8' === (split === 'tuning');
    return isInSplit ? { id: `line ${index + 1}`, expected, actual, isSame, kinds, history: [] } : [];
  });
}
