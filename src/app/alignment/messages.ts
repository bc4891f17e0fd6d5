import { getContentText, type Message } from '../../trace/types.ts';
import { extendKey } from '../../wire/assemble-runs.ts';
import { diffTokens } from './hunks.ts';
import { listWords } from './tokens.ts';

/** Returns a hash of `message` without its tool results. It ignores what clients change when they resend an output. */
export function getMessageKey(message: Message): string {
  return extendKey('', message);
}

export function getMessageText(message: Message): string {
  return message.role === 'assistant' ? message.text : getContentText(message.content);
}

/** Returns the index of the message in `candidates` that has the role of `message` and most of its words, or -1. */
function findClosestIndex(message: Message, candidates: Message[]): number {
  const words = new Set(listWords(getMessageText(message)));
  const scores = candidates.map((candidate) => {
    if (candidate.role !== message.role) return -1;
    return words.intersection(new Set(listWords(getMessageText(candidate)))).size;
  });
  const bestScore = Math.max(0, ...scores);
  return scores.lastIndexOf(bestScore);
}

/** Returns, for each of `messages`, its counterpart in `others`, if it has one. */
export function alignMessages(messages: Message[], others: Message[]): (Message | undefined)[] {
  if (messages.length === others.length && messages.every(({ role }, index) => role === others[index]?.role))
    return others;
  const counterparts: (Message | undefined)[] = [];
  let otherIndex = 0;
  for (const { start, end, newStart, inserted } of diffTokens(messages.map(getMessageKey), others.map(getMessageKey))) {
    while (counterparts.length < start) counterparts.push(others[otherIndex++]);
    otherIndex = newStart + inserted.length;
    const [removed, added] = [messages.slice(start, end), others.slice(newStart, otherIndex)];
    const isRemovedShorter = removed.length <= added.length;
    const [shorter, longer] = isRemovedShorter ? [removed, added] : [added, removed];
    counterparts.length = end;
    let limit = longer.length;
    for (let index = shorter.length - 1; index >= 0; index--) {
      const closestIndex = findClosestIndex(shorter[index] as Message, longer.slice(0, limit));
      if (closestIndex < 0) continue;
      limit = closestIndex;
      counterparts[start + (isRemovedShorter ? index : limit)] = added[isRemovedShorter ? limit : index];
    }
  }
  return [...counterparts, ...others.slice(otherIndex)];
}
