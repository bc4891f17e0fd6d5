import { splitTokens } from '../../capture/redact/tokens.ts';
import type { SetOverlap } from '../alignment/agent-profile.ts';
import { getIdShape, getShape, isCalendarWord, isRandomId } from '../alignment/tokens.ts';

/** A multiset of words. */
export type WordCounts = Map<string, number>;

/** In `similarity`, the weight of two different words with one shape, relative to two equal words. */
const SHAPE_WEIGHT = 0.5;

export function countWords(words: string[]): WordCounts {
  const counts: WordCounts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}

/** Whether the redactor may have generated a part of `token`. Some ordinary words qualify too. */
export function mayBePseudonym(token: string): boolean {
  return splitTokens(token).some((part) =>
    /^(?:[bdfj-npr-tvz][aeiou]){2}|^[bdfj-npr-tvz](?:[aeiou][bdfj-npr-tvz]?)?$|[^a-z]/i.test(part),
  );
}

/** Returns what a recorded word shares with the live word that it may stand for. A date or a number has no fixed length. */
function getValueShape(word: string): string {
  if (isCalendarWord(word)) return 'calendar';
  if (isRandomId(word)) return getIdShape(word);
  return /^\d[\d:./-]*(?:st|nd|rd|th)?$/.test(word) ? word.replace(/\d+(?:st|nd|rd|th)?/g, '0') : getShape(word);
}

/** Compares two texts' words. A recorded word that may be redacted or generated also matches a live word of its shape. */
export function measureWordOverlap(recorded: WordCounts, live: WordCounts): SetOverlap {
  const unmatchedShapes: WordCounts = new Map();
  let [recordedCount, liveCount, equalCount, shapeCount] = [0, 0, 0, 0];
  for (const [word, count] of recorded) {
    const sharedCount = Math.min(count, live.get(word) ?? 0);
    recordedCount += count;
    equalCount += sharedCount;
    if (sharedCount === count || !(mayBePseudonym(word) || isCalendarWord(word))) continue;
    const shape = getValueShape(word);
    unmatchedShapes.set(shape, (unmatchedShapes.get(shape) ?? 0) + count - sharedCount);
  }
  for (const [word, count] of live) {
    liveCount += count;
    const surplus = count - (recorded.get(word) ?? 0);
    if (surplus <= 0 || unmatchedShapes.size === 0) continue;
    const shape = getValueShape(word);
    const availableCount = unmatchedShapes.get(shape) ?? 0;
    shapeCount += Math.min(surplus, availableCount);
    unmatchedShapes.set(shape, Math.max(0, availableCount - surplus));
  }
  if (recordedCount + liveCount === 0) return { containment: 1, similarity: 1 };
  return {
    containment: (equalCount + shapeCount) / (Math.min(recordedCount, liveCount) || 1),
    similarity: (2 * (equalCount + SHAPE_WEIGHT * shapeCount)) / (recordedCount + liveCount),
  };
}
