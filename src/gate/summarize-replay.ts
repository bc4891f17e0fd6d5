import type { ReplayResult } from '../replay/replay-result.ts';
import { formatCount } from '../util/text.ts';
import { buildChanges } from './build-changes.ts';
import type { ReplaySummary } from './build-report.ts';
import { checkMinProtected } from './check-protection.ts';
import type { ConfigPair } from './load-configs.ts';
import {
  buildDecisionDetails,
  buildRevisionNotes,
  countOutcomes,
  measureFootprint,
  measureStyleShift,
} from './measure-replay.ts';
import { findModelCause } from './model-swap.ts';
import { buildNoiseNotes } from './noise-notes.ts';
import type { GateOptions } from './options.ts';
import { findUnreplayable } from './unreplayable.ts';

const NO_JUDGE_NOTE =
  'The config says `judge: false`, so replies and free-text arguments are not compared by meaning: a change in one does not block.';

/** Returns the changes, counts and problems that `replay` shows. `providerErrors` are the messages of failed requests. */
export function summarizeReplay(
  replay: ReplayResult,
  providerErrors: string[],
  configs: Pick<ConfigPair, 'base' | 'key'>,
  options: Pick<GateOptions, 'judge' | 'only'>,
): ReplaySummary {
  const { settings } = configs.base;
  const counts = countOutcomes(replay);
  const changes = buildChanges(replay, settings, configs.key);
  // A decision that cannot be replayed blocks through its finding, which can be accepted, so it is not a problem.
  const unreplayable = findUnreplayable(replay);
  const replayableCounts = { ...counts, affected: counts.affected - unreplayable.decisionCount };
  const unsampledCount = counts.unsampled - unreplayable.decisionCount;
  // A provider error is reported only if it left a decision unsampled or a blocking change unsettled.
  const isIncomplete = unsampledCount > 0 || changes.some(({ status, blocking }) => blocking && status === 'unsettled');
  const coverageProblem =
    unsampledCount > 0
      ? `${formatCount(unsampledCount, 'affected decision')} could not be sampled.`
      : checkMinProtected(replay.cases, replayableCounts, options.only ? 0 : settings['min-protected']);
  const hasJudge = settings.judge !== false || options.judge !== undefined;
  return {
    changes,
    findings: unreplayable.findings,
    counts,
    problems: [...(isIncomplete ? providerErrors : []), ...(coverageProblem ? [coverageProblem] : [])],
    notes: [...buildNoiseNotes(replay), ...buildRevisionNotes(replay), ...(hasJudge ? [] : [NO_JUDGE_NOTE])],
    reportFields: {
      noControl: replay.isBaseRetired || undefined,
      style: hasJudge ? measureStyleShift(replay) : undefined,
      footprint: measureFootprint(replay),
    },
    modelCause: findModelCause(replay.cases.map(({ replayCase }) => replayCase)),
    buildDecisionDetails: () => buildDecisionDetails(replay),
  };
}
