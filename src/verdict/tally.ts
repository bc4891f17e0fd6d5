import type { ArmTally, DrawResult, NovelDecision } from './types.ts';

export const createEmptyTally = (): ArmTally => ({ draws: 0, misses: 0, novel: 0 });

export function addResult(tally: ArmTally, result: DrawResult, novelDecision: NovelDecision): void {
  tally.draws++;
  if (result.isMatch) return;
  tally.misses++;
  const { isMatchedByGroup, group, screenIndex } = novelDecision;
  if (isMatchedByGroup ? result.group === group : result.screenIndex === screenIndex) tally.novel++;
}

export function tallyResults(results: DrawResult[], novelDecision: NovelDecision): ArmTally {
  const tally = createEmptyTally();
  for (const result of results) addResult(tally, result, novelDecision);
  return tally;
}
