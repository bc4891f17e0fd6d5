import { listWords } from '../cause/line-edits.ts';
import type { Agent } from '../config/project.ts';
import type { PromptRule } from './template-rules.ts';

export interface RuleLocation {
  file: string;
  line: number;
}

/** An occurrence of a rule's words. `start` and `end` are offsets in the words of its file. */
interface WordMatch {
  index: WordIndex;
  start: number;
  end: number;
}

/** A rule whose words are interrupted in its source, as by a comment between two strings, is found by its first ones. */
const PREFIX_WORD_COUNT = 5;
const MAX_OCCURRENCE_COUNT = 50;

/** Returns the words of `text`, each followed by a space. Quotes, escapes and string prefixes are ignored. */
function joinWords(text: string, maxWordCount = Infinity): string {
  const unescaped = text
    .replace(/\\u([\da-f]{4})/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/(?<![\p{L}\p{N}])[fr]{1,2}(?=["'])/gu, '');
  return listWords(unescaped)
    .slice(0, maxWordCount)
    .map((word) => `${word} `)
    .join('');
}

/** The words of a file, searchable across its line ends. */
class WordIndex {
  readonly file: string;
  /** The occurrences that are assigned to a rule. */
  readonly assigned: WordMatch[] = [];
  private readonly lineOffsets: number[] = [];
  private words = ' ';

  constructor(file: string, text: string) {
    this.file = file;
    for (const line of text.split(/\r\n?|\n/)) {
      this.lineOffsets.push(this.words.length);
      this.words += joinWords(line);
    }
  }

  findOccurrences(words: string): WordMatch[] {
    const occurrences: WordMatch[] = [];
    for (let start = 0; words && occurrences.length < MAX_OCCURRENCE_COUNT;) {
      start = this.words.indexOf(` ${words}`, start) + 1;
      if (start === 0) break;
      occurrences.push({ index: this, start, end: start + words.length });
    }
    return occurrences;
  }

  isAssigned({ start, end }: WordMatch): boolean {
    return this.assigned.some((other) => other.start < end && start < other.end);
  }

  getLine({ start }: WordMatch): number {
    return this.lineOffsets.findLastIndex((offset) => offset <= start) + 1;
  }
}

/** Returns how far `occurrence` is from its expected position, which is after `previous` and before `next`. */
function measureDistance({ index, start }: WordMatch, previous?: WordMatch, next?: WordMatch): number {
  return Math.min(
    previous?.index === index && start >= previous.start ? start - previous.start : Number.MAX_SAFE_INTEGER,
    next?.index === index && start <= next.start ? next.start - start : Number.MAX_SAFE_INTEGER,
  );
}

/**
 * Returns where each of `rules` is written in `sources`, or undefined if its text is in none. A rule whose text occurs
 * several times gets the unassigned occurrence nearest to the adjacent rules.
 */
function findLocations(rules: PromptRule[], sources: Map<string, string>): (RuleLocation | undefined)[] {
  const indexes = Array.from(sources, ([file, text]) => new WordIndex(file, text));
  const findOccurrences = (words: string): WordMatch[] => indexes.flatMap((index) => index.findOccurrences(words));
  const candidates = rules.map(({ literal }) => {
    const occurrences = findOccurrences(joinWords(literal));
    return occurrences.length > 0 ? occurrences : findOccurrences(joinWords(literal, PREFIX_WORD_COUNT));
  });
  const selected = candidates.map((occurrences) => (occurrences.length === 1 ? occurrences[0] : undefined));
  for (const occurrence of selected) occurrence?.index.assigned.push(occurrence);
  for (const [ruleIndex, occurrences] of candidates.entries()) {
    if (occurrences.length < 2) continue;
    const previous = selected.findLast((other, otherIndex) => other && otherIndex < ruleIndex);
    const next = previous ? undefined : selected.find((other, otherIndex) => other && otherIndex > ruleIndex);
    const unassigned = occurrences.filter((occurrence) => !occurrence.index.isAssigned(occurrence));
    const [nearest] = (unassigned.length > 0 ? unassigned : occurrences).sort(
      (left, right) => measureDistance(left, previous, next) - measureDistance(right, previous, next),
    );
    selected[ruleIndex] = nearest;
    nearest?.index.assigned.push(nearest);
  }
  return selected.map(
    (occurrence) => occurrence && { file: occurrence.index.file, line: occurrence.index.getLine(occurrence) },
  );
}

/** Returns the location of each of `rules`: in `sources`, else the agent's entry in the config. */
export function locateRules(rules: PromptRule[], sources: Map<string, string>, { location }: Agent): RuleLocation[] {
  const [, file = location, line = 1] = /^(.*):(\d+)$/.exec(location) ?? [];
  return findLocations(rules, sources).map((found) => found ?? { file, line: Number(line) });
}
