// Measures what an edit does to one decision, from its distributions on base and on the candidate.
import { parseCompletion } from './distribution-server.ts';
import type { WeightedCompletion } from './token-tree.ts';

export interface EditEffect {
  /** The probability that moves between outcomes, where all replies are one outcome. */
  shift: number;
  /** The candidate's probability of outcomes that base does not have. */
  newProbability: number;
}

function sumByOutcome(completions: WeightedCompletion[]): Map<string, number> {
  const probabilities = new Map<string, number>();
  for (const { text, probability } of completions) {
    const outcome = JSON.stringify(parseCompletion(text).tool_calls);
    probabilities.set(outcome, (probabilities.get(outcome) ?? 0) + probability);
  }
  return probabilities;
}

export function measureEffect(base: WeightedCompletion[], candidate: WeightedCompletion[]): EditEffect {
  const baseProbabilities = sumByOutcome(base);
  const effect = { shift: 0, newProbability: 0 };
  for (const [outcome, probability] of sumByOutcome(candidate)) {
    effect.shift += Math.max(0, probability - (baseProbabilities.get(outcome) ?? 0));
    if (!baseProbabilities.has(outcome)) effect.newProbability += probability;
  }
  return effect;
}
