import { diffArrays } from 'diff';

/** The old tokens from `start` up to `end` are replaced by `inserted`, which begins at `newStart` in the new tokens. */
export interface TokenHunk {
  start: number;
  end: number;
  newStart: number;
  inserted: string[];
}

/** The diff's time is quadratic in its edit length, so a longer edit is split at a token that both sides have once. */
const MAX_EDIT_LENGTH = 200;

function indexUniqueTokens(tokens: string[]): Map<string, number> {
  const indexes = new Map<string, number>();
  for (const [index, token] of tokens.entries()) indexes.set(token, indexes.has(token) ? -1 : index);
  return indexes;
}

function diffLongEdit(before: string[], after: string[], start: number, newStart: number): TokenHunk[] {
  const afterIndexes = indexUniqueTokens(after);
  const anchors = [...indexUniqueTokens(before)].filter(
    ([token, index]) => index >= 0 && (afterIndexes.get(token) ?? -1) >= 0,
  );
  const anchor = anchors[anchors.length >> 1];
  if (!anchor) return [{ start, end: start + before.length, newStart, inserted: after }];
  const [oldIndex, newIndex] = [anchor[1], afterIndexes.get(anchor[0]) as number];
  return [
    ...diffTokens(before.slice(0, oldIndex), after.slice(0, newIndex), start, newStart),
    ...diffTokens(before.slice(oldIndex + 1), after.slice(newIndex + 1), start + oldIndex + 1, newStart + newIndex + 1),
  ];
}

/** Returns the hunks that turn `oldTokens` into `newTokens`, in order. The offsets are added to their positions. */
export function diffTokens(oldTokens: string[], newTokens: string[], oldOffset = 0, newOffset = 0): TokenHunk[] {
  const maxLength = Math.min(oldTokens.length, newTokens.length);
  let prefixLength = 0;
  while (prefixLength < maxLength && oldTokens[prefixLength] === newTokens[prefixLength]) prefixLength++;
  let suffixLength = 0;
  while (suffixLength < maxLength - prefixLength && oldTokens.at(-1 - suffixLength) === newTokens.at(-1 - suffixLength))
    suffixLength++;
  const before = oldTokens.slice(prefixLength, oldTokens.length - suffixLength);
  const after = newTokens.slice(prefixLength, newTokens.length - suffixLength);
  let [start, newStart] = [oldOffset + prefixLength, newOffset + prefixLength];
  if (before.length + after.length === 0) return [];
  if (before.length === 0 || after.length === 0)
    return [{ start, end: start + before.length, newStart, inserted: after }];
  const changes = diffArrays(before, after, { maxEditLength: MAX_EDIT_LENGTH });
  if (!changes) return diffLongEdit(before, after, start, newStart);
  const hunks: TokenHunk[] = [];
  let hunk: TokenHunk | undefined;
  for (const { added, removed, value } of changes) {
    if (!added && !removed) hunk = undefined;
    else if (!hunk) {
      hunk = { start, end: start, newStart, inserted: [] };
      hunks.push(hunk);
    }
    if (!added) start += value.length;
    if (!removed) newStart += value.length;
    if (hunk) hunk.end = start;
    if (added) hunk?.inserted.push(...value);
  }
  return hunks;
}

/** Joins the hunks that only whitespace separates, so that a phrase is one hunk. */
export function joinAdjacentHunks(hunks: TokenHunk[], oldTokens: string[]): TokenHunk[] {
  const joinedHunks: TokenHunk[] = [];
  for (const hunk of hunks) {
    const previous = joinedHunks.at(-1);
    const gap = oldTokens.slice(previous?.end ?? hunk.start, hunk.start);
    if (previous && gap.every((token) => /^ +$/.test(token))) {
      for (const token of [...gap, ...hunk.inserted]) previous.inserted.push(token);
      previous.end = hunk.end;
    } else joinedHunks.push({ ...hunk, inserted: [...hunk.inserted] });
  }
  return joinedHunks;
}

/** Whether two texts differ only in values with digits. A diff would align those that are equal by chance. */
function hasSameLayout(oldTokens: string[], newTokens: string[]): boolean {
  const isComparable = (token: string, index: number): boolean =>
    token === newTokens[index] || (/\d/.test(token) && /\d/.test(newTokens[index] ?? ''));
  return oldTokens.length === newTokens.length && oldTokens.every(isComparable);
}

/** Returns the hunks from `oldTokens` to `newTokens`. A phrase that keeps its token count gives one hunk per token. */
export function diffTokenPairs(oldTokens: string[], newTokens: string[]): TokenHunk[] {
  const phrases = hasSameLayout(oldTokens, newTokens)
    ? [{ start: 0, end: oldTokens.length, newStart: 0, inserted: newTokens }]
    : joinAdjacentHunks(diffTokens(oldTokens, newTokens), oldTokens);
  return phrases.flatMap((hunk) => {
    const { start, end, newStart, inserted } = hunk;
    if (inserted.length !== end - start) return diffTokens(oldTokens.slice(start, end), inserted, start, newStart);
    return inserted.flatMap((token, index) =>
      token === oldTokens[start + index]
        ? []
        : { start: start + index, end: start + index + 1, newStart: newStart + index, inserted: [token] },
    );
  });
}

export function isTokenPair({ start, end, inserted }: TokenHunk): boolean {
  return end - start === 1 && inserted.length === 1;
}

/** Whether two hunks of one text have no defined order. Adjacent hunks have one, unless both are insertions. */
export function isOverlapping(left: TokenHunk, right: TokenHunk): boolean {
  return (left.start < right.end && right.start < left.end) || (left.start === right.start && left.end === right.end);
}

/** Returns the text of `tokens` with `hunks` applied. The hunks must not overlap. */
export function applyHunks(tokens: string[], hunks: TokenHunk[]): string {
  let text = '';
  let copiedCount = 0;
  for (const { start, end, inserted } of hunks.toSorted(
    (left, right) => left.start - right.start || left.end - right.end,
  )) {
    text += tokens.slice(copiedCount, start).join('') + inserted.join('');
    copiedCount = end;
  }
  return text + tokens.slice(copiedCount).join('');
}
