// The stages that build or send requests. `runGate` imports this module lazily, so an unaffected PR never loads them.

export { replayCases } from '../replay/run-plan.ts';
export { attributeChanges } from './attribute-changes.ts';
export { findAffectedCases } from './find-affected.ts';
export { findFixes } from './find-fixes.ts';
export { findUnguardedEdits } from './find-unguarded-edits.ts';
export { measureImpact } from './measure-impact.ts';
export { openReplaySession } from './open-session.ts';
export { requireShards, screenShard } from './shards.ts';
export { summarizeReplay } from './summarize-replay.ts';
