import { compareDecisions } from '../../diff/compare-decisions.ts';
import { NEW_REMARK_DIFFERENCE } from '../../diff/differences.ts';
import { buildOverride, ExpectedDecisions, indexAcceptedOverrides } from '../../replay/expected-decisions.ts';
import type { DecisionOverride, TraceReferences } from '../../trace/annotations.ts';
import type { Suite } from '../../trace/suite-reader.ts';
import { type Decision, getDecisionId, type RecordedCall } from '../../trace/types.ts';
import { stringifyCanonicalJson } from '../../util/json.ts';
import type { RepeatSamples } from './repeat-samples.ts';

/**
 * Computes the references to store for base, so that a PR need not sample it. An acceptance takes precedence over a
 * reference and is never replaced.
 */
export class BaseReferences {
  private readonly suite: Suite;
  private readonly expected: ExpectedDecisions;
  private readonly accepted: Map<string, DecisionOverride & { at: string }>;

  constructor(suite: Suite) {
    this.suite = suite;
    this.expected = new ExpectedDecisions(suite);
    this.accepted = indexAcceptedOverrides(suite.acceptances);
  }

  canReplace({ replayCase }: RepeatSamples): boolean {
    return !replayCase.recordedCalls.some((recordedCall) => this.accepted.has(getDecisionId(recordedCall)));
  }

  /** Returns the reference files that would change, by trace id. `at` is their timestamp. */
  buildChangedFiles(allRepeats: RepeatSamples[], at: string): Map<string, TraceReferences> {
    const overridesByTrace = new Map<string, Map<string, DecisionOverride>>();
    for (const repeats of allRepeats) {
      const { recordedCalls } = repeats.replayCase;
      const sharedOverride = recordedCalls.map((recordedCall) => this.expected.getOverride(recordedCall)).find(Boolean);
      const isReplaceable = this.canReplace(repeats);
      for (const recordedCall of recordedCalls) {
        const overrides = overridesByTrace.get(recordedCall.trace.id) ?? this.getValidOverrides(recordedCall.trace.id);
        overridesByTrace.set(recordedCall.trace.id, overrides);
        const entry = this.buildReference(recordedCall, repeats, isReplaceable, sharedOverride);
        if (entry) overrides.set(getDecisionId(recordedCall), entry);
        else overrides.delete(getDecisionId(recordedCall));
      }
    }
    const changed = [...overridesByTrace]
      .map(([traceId, overrides]): [string, TraceReferences] => [traceId, { at, held: Object.fromEntries(overrides) }])
      .filter(
        ([traceId, { held: overrides }]) =>
          stringifyCanonicalJson(overrides) !==
          stringifyCanonicalJson(Object.fromEntries(this.getValidOverrides(traceId))),
      );
    return new Map(changed);
  }

  /**
   * Returns a trace's references, except those superseded by a later acceptance, which a new timestamp on the file
   * would reactivate.
   */
  private getValidOverrides(traceId: string): Map<string, DecisionOverride> {
    const { at = '', held: overrides = {} } = this.suite.references.get(traceId) ?? {};
    return new Map(Object.entries(overrides).filter(([id]) => (this.accepted.get(id)?.at ?? '') < at));
  }

  /**
   * Returns the reference for `recordedCall`, if it needs one. `sharedOverride` is the override of any call in the
   * same replay case: base was compared with that, and not with this call's recording.
   */
  private buildReference(
    recordedCall: RecordedCall,
    repeats: RepeatSamples,
    isReplaceable: boolean,
    sharedOverride: DecisionOverride | undefined,
  ): DecisionOverride | undefined {
    const { replayCase, sampleCount, matchCount, replacement } = repeats;
    const madeFor = replayCase.keys.base;
    const createMarkerUnless = (knownRequestKey: string | undefined): DecisionOverride | undefined =>
      knownRequestKey === madeFor ? undefined : { decisions: [], madeFor };
    const makesExpected = matchCount * 2 >= sampleCount && !replacement;
    const accepted = this.accepted.get(getDecisionId(recordedCall));
    if (accepted) return makesExpected ? createMarkerUnless(accepted.madeFor) : undefined;
    if (replacement && isReplaceable) {
      // The recording has the tool responses that a detour needs, and a copy of it would not.
      const isRecorded =
        repeats.commonMismatch?.difference?.group !== NEW_REMARK_DIFFERENCE.group &&
        compareDecisions(recordedCall.recorded, replacement.steps[0] as Decision, replayCase.policy).kind === 'same';
      return isRecorded
        ? createMarkerUnless(recordedCall.call.madeFor)
        : { ...buildOverride(replacement.steps), madeFor };
    }
    const ownOverride = this.expected.getOverride(recordedCall);
    if (!makesExpected) return ownOverride;
    const override = ownOverride ?? sharedOverride;
    if (!override) return createMarkerUnless(recordedCall.call.madeFor);
    return { decisions: override.decisions, ...(override.next && { next: override.next }), madeFor };
  }
}
