import { DEFAULT_THRESHOLDS } from './blocking-rates.ts';
import { confirmSuspects } from './confirm.ts';
import { confirmDefects } from './defects.ts';
import { CONFIRM_ALPHA } from './e-value.ts';
import { deepenScreen, isAccepted, type ScreenResult, screenDecisions } from './screen.ts';
import { sweepSuite } from './sweep.ts';
import { createEmptyTally } from './tally.ts';
import { type TriageResult, triageCases } from './triage.ts';
import type { CaseVerdict, GroupFinding, PlanCase, SamplingPlan } from './types.ts';

/** The odds of a shift at which a case is reported as shifted. */
const SHIFT_ODDS = 1;
/** Shared, because most cases have this verdict. */
const UNCHANGED_VERDICT: CaseVerdict = Object.freeze({
  state: 'unchanged',
  hasBaseDiverged: false,
  base: Object.freeze(createEmptyTally()),
  candidate: Object.freeze(createEmptyTally()),
});

const collectCaseIndexes = (findings: GroupFinding[]) => new Set(findings.flatMap(({ caseIndexes }) => caseIndexes));

function getCaseState(entry: ScreenResult, triaged: TriageResult | undefined): CaseVerdict['state'] {
  if (entry.candidateResults.length === 0) return 'unsampled';
  if (triaged?.baseResults.length && triaged.assessment.odds.shift >= SHIFT_ODDS) return 'shifted';
  if (entry.isBaseUnstable && !isAccepted(entry)) return 'varies';
  if (!triaged) return 'unchanged';
  return triaged.assessment.tallies.base.misses > 0 ? 'varies' : 'cleared';
}

/**
 * Distinguishes change from noise in four phases: screen, triage, confirm, sweep. It does no I/O, and the same results
 * always produce the same draws and outcome.
 */
export function* createSamplingPlan(cases: PlanCase[], thresholds = DEFAULT_THRESHOLDS): SamplingPlan {
  const entries = yield* screenDecisions(cases);
  yield* deepenScreen(entries);
  const { findings: defectFindings, alpha: defectAlpha } = yield* confirmDefects(entries);
  const comparedEntries = entries.filter((entry) => entry.candidateResults.length > 0 && !isAccepted(entry));
  const triagedCases = yield* triageCases(
    comparedEntries.filter(({ candidateResults }) => candidateResults.some(({ isMatch }) => !isMatch)),
  );
  const { suspects, findings } = yield* confirmSuspects(
    triagedCases.filter(({ isSuspect }) => isSuspect),
    thresholds,
    CONFIRM_ALPHA - defectAlpha,
  );

  // Confirmed cases are excluded from the sweep, which would otherwise report the same change a second time.
  const excludedIndexes = collectCaseIndexes(findings.filter(({ status }) => status === 'confirmed'));
  for (const { entry, hasFailedDraw } of triagedCases) if (hasFailedDraw) excludedIndexes.add(entry.caseIndex);
  const sweep = yield* sweepSuite(
    comparedEntries.filter(({ caseIndex }) => !excludedIndexes.has(caseIndex)),
    new Map(triagedCases.map(({ entry, baseResults }) => [entry.caseIndex, baseResults])),
  );

  const changedIndexes = collectCaseIndexes(findings);
  const failedIndexes = new Set(sweep.failedIndexes);
  const triagedByEntry = new Map(triagedCases.map((triaged) => [triaged.entry, triaged]));
  const suspectsByEntry = new Map(suspects.map((suspect) => [suspect.entry, suspect]));
  const caseVerdicts = entries.map((entry): CaseVerdict => {
    const triaged = triagedByEntry.get(entry);
    const isChanged = changedIndexes.has(entry.caseIndex);
    const tallies = isChanged ? suspectsByEntry.get(entry) : triaged?.assessment.tallies;
    const sampledState = isChanged ? 'changed' : getCaseState(entry, triaged);
    const state = failedIndexes.has(entry.caseIndex) ? 'unsampled' : sampledState;
    const hasBaseDiverged = entry.reference === 'base';
    if (state === 'unchanged' && !hasBaseDiverged) return UNCHANGED_VERDICT;
    return {
      state,
      hasBaseDiverged,
      base: tallies?.base ?? createEmptyTally(),
      candidate: tallies?.candidate ?? createEmptyTally(),
      novelDecision: triaged?.assessment.novelDecision,
    };
  });
  return { caseVerdicts, findings, defectFindings, ...(sweep.finding && { sweep: sweep.finding }) };
}
