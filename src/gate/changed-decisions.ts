import { listToolNames } from '../diff/compare-decisions.ts';
import { isLookupStep } from '../diff/lookup-route.ts';
import { buildOverride } from '../replay/expected-decisions.ts';
import type { CaseResult } from '../replay/replay-result.ts';
import type { ComparedSample } from '../replay/replay-session.ts';
import type { Change, ChangedDecision, SampleCount } from '../report/types.ts';
import { extractDecision, getContentText, getDecisionId, type RecordedCall } from '../trace/types.ts';
import { truncateText } from '../util/text.ts';
import { createEmptyTally } from '../verdict/tally.ts';
import type { ArmTally } from '../verdict/types.ts';

/** A member of a finding. Its `candidate` sample has a difference, unless the finding is a defect. */
export interface ChangedCase extends CaseResult {
  candidate: ComparedSample;
}

const MAX_USER_MESSAGE_LENGTH = 2000;

function toSampleCount({ misses, novel, draws }: ArmTally): SampleCount {
  return { changed: misses, draws, novel };
}

function sumSampleCounts(counts: SampleCount[]): SampleCount {
  const sumField = (field: keyof SampleCount): number => counts.reduce((sum, count) => sum + (count[field] ?? 0), 0);
  return { changed: sumField('changed'), draws: sumField('draws'), novel: sumField('novel') };
}

export function getLastUserText({ messages, messageIndex }: RecordedCall): string {
  const message = messages.findLast(({ role }, index) => index < messageIndex && role === 'user');
  return message?.role === 'user' ? truncateText(getContentText(message.content), MAX_USER_MESSAGE_LENGTH) : '';
}

export function buildChangedDecision({ replayCase, expected, base, candidate, verdict }: ChangedCase): ChangedDecision {
  const { steps, difference } = candidate;
  const lastStep = steps.at(-1);
  const expectedDecision = expected.kind === 'decision' ? expected : undefined;
  const override = lastStep && buildOverride(steps);
  // If some candidate samples still match, accepting the change must allow both decisions.
  const hasMatchingSample = verdict.candidate.misses < verdict.candidate.draws;
  if (override && expectedDecision && hasMatchingSample)
    override.decisions.push(...expectedDecision.options.map(extractDecision));
  return {
    ids: replayCase.recordedCalls.map(getDecisionId),
    said: getLastUserText(replayCase.recordedCalls[0]),
    before: expectedDecision && extractDecision(expectedDecision.displayed),
    after: steps.map(extractDecision),
    unanswered: !!lastStep && !!difference && !difference.hasExpectedCalls && isLookupStep(lastStep, replayCase.policy),
    // The tally of a retired base is assumed, not sampled.
    base: toSampleCount(base?.sample ? verdict.base : createEmptyTally()),
    candidate: toSampleCount(verdict.candidate),
    hold: override && { ...override, madeFor: replayCase.keys.candidate },
  };
}

/** Returns the new lookups that replace an action or a reply, which is untested without a stand-in response. */
export function findLookupsWithoutResponse(members: ChangedCase[]): Change['needsStandIn'] {
  const replaced = members.filter(({ replayCase: { policy }, expected, candidate: { steps } }) => {
    const isActionOrReply = expected.kind === 'decision' && !isLookupStep(expected.displayed, policy);
    return isActionOrReply && steps.length === 1 && steps.every((step) => isLookupStep(step, policy));
  });
  if (replaced.length === 0) return undefined;
  const calls = replaced.flatMap(({ candidate }) => candidate.steps).flatMap((step) => step.calls);
  return {
    tools: [...new Set(listToolNames(calls))],
    decisions: replaced.reduce((sum, { replayCase }) => sum + replayCase.recordedCalls.length, 0),
  };
}

/** Returns the counts of a change, summed over its `members` and their `decisions`. */
export function countSamples(
  members: CaseResult[],
  decisions: ChangedDecision[],
  isBaseRetired: boolean,
): Pick<Change, 'traces' | 'base' | 'candidate'> {
  return {
    traces: new Set(members.flatMap(({ replayCase }) => replayCase.recordedCalls.map(({ trace }) => trace))).size,
    base: isBaseRetired ? undefined : sumSampleCounts(decisions.map(({ base }) => base)),
    candidate: sumSampleCounts(decisions.map(({ candidate }) => candidate)),
  };
}
