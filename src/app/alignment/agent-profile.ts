import type { RequestSettings } from '../../trace/types.ts';
import { toObject } from '../../util/json-access.ts';
import { memoizeByText } from './memoize.ts';
import { listWords } from './tokens.ts';

/** What identifies the agent that sent a request. */
export interface AgentProfile {
  /** The pairs of consecutive words in the system prompt. Unrelated prompts share many single words. */
  bigrams: Set<string>;
  toolNames: Set<string>;
  /** The properties of the response format's schema. */
  outputFields: Set<string>;
}

/** Two measures from 0 to 1. Both are 1 for two empty sets. */
export interface SetOverlap {
  /** The share of the smaller set that the larger one contains. */
  containment: number;
  /** The Dice coefficient. */
  similarity: number;
}

export function measureOverlap(left: Set<string>, right: Set<string>): SetOverlap {
  if (left === right || left.size + right.size === 0) return { containment: 1, similarity: 1 };
  let sharedCount = 0;
  for (const item of left) if (right.has(item)) sharedCount++;
  return {
    containment: sharedCount / (Math.min(left.size, right.size) || 1),
    similarity: (2 * sharedCount) / (left.size + right.size),
  };
}

/** Returns a function that builds profiles, and tokenizes each distinct prompt once. */
export function createProfiler(): (settings: RequestSettings) => AgentProfile {
  const getBigrams = memoizeByText(
    (system: string) => new Set(listWords(system).map((word, index, words) => `${words[index - 1] ?? ''} ${word}`)),
  );
  return ({ system = '', tools = [], responseFormat }) => ({
    bigrams: getBigrams(system),
    toolNames: new Set(tools.map(({ name }) => name)),
    outputFields: new Set(responseFormat && ['', ...Object.keys(toObject(responseFormat.schema?.properties))]),
  });
}

export function compareProfiles(left: AgentProfile, right: AgentProfile): Record<keyof AgentProfile, SetOverlap> {
  return {
    bigrams: measureOverlap(left.bigrams, right.bigrams),
    toolNames: measureOverlap(left.toolNames, right.toolNames),
    outputFields: measureOverlap(left.outputFields, right.outputFields),
  };
}
