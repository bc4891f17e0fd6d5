import type { Renames } from '../config/project.ts';
import { renameCall } from '../config/renames.ts';
import { buildLookupRoute, isLookupStep, type LookupRoute, listRemarks } from '../diff/lookup-route.ts';
import type { ToolPolicyResolver } from '../diff/tool-policy.ts';
import type { Acceptance, DecisionOverride, Expectation } from '../trace/annotations.ts';
import { omitReasoning } from '../trace/reasoning.ts';
import type { Suite } from '../trace/suite-reader.ts';
import { type Decision, extractDecision, getDecisionId, type RecordedCall, type ToolCall } from '../trace/types.ts';
import { type JsonObject, stringifyCanonicalJson, stringifyJson, tryParseJson } from '../util/json.ts';

/** The recorded, accepted or reference decision that a sample must match. */
export interface ExpectedDecision {
  kind: 'decision';
  /** The decision that reports display. */
  displayed: Decision;
  /** Any of these matches without a detour. */
  options: Decision[];
  /** Returns the lookups and outcomes that a detour may match. */
  getRoute(): LookupRoute;
}

/** What a sample is compared with: a decision or, for a failed run, its expectation. */
export type ExpectedBehavior = ExpectedDecision | (Expectation & { kind: 'expectation' });

type OverrideDecisions = Omit<DecisionOverride, 'madeFor'>;

/** Returns the decisions that are expected at `recordedCall`, under the current tool and argument names. */
type DecisionsResolver = (recordedCall: RecordedCall) => OverrideDecisions;

/** Returns `decision` itself if no call is renamed. */
export function renameDecision(decision: Decision, renames: Renames): Decision {
  const calls = decision.calls.map((call) => renameCall(call, renames));
  return calls.every((call, index) => call === decision.calls[index]) ? decision : { ...decision, calls };
}

export function toExpectedCall({ tool, arguments: values = {} }: Expectation): ToolCall {
  return { name: tool, arguments: stringifyJson(values) };
}

export function renameExpectation(expectation: Expectation, rename: (decision: Decision) => Decision): Expectation {
  const [call] = rename({ text: '', calls: [toExpectedCall(expectation)] }).calls as [ToolCall];
  return { ...expectation, tool: call.name, arguments: tryParseJson(call.arguments) as JsonObject };
}

/** Returns an override that expects a sample's `steps`. A detour is stored as all its lookups, then its last step. */
export function buildOverride(steps: Decision[]): OverrideDecisions {
  const last = extractDecision(steps.at(-1) as Decision);
  if (steps.length === 1) return { decisions: [last] };
  const lookups = steps.slice(0, -1);
  return {
    decisions: [{ text: listRemarks(lookups).join('\n'), calls: lookups.flatMap((step) => step.calls) }],
    next: [last],
  };
}

/** Returns the expected decision for an override that no step of a trace follows. */
export function buildExpectedDecision(
  { decisions, next }: OverrideDecisions,
  policy: ToolPolicyResolver,
): ExpectedDecision {
  return {
    kind: 'decision',
    displayed: decisions[0] as Decision,
    // A step with stand-in responses does not match alone: it exists to test the decision after it.
    options: next ? decisions.slice(1) : decisions,
    getRoute: () => buildLookupRoute(next ? [decisions, next] : [decisions], policy),
  };
}

/** An expected decision whose route continues with the later steps of its trace. Each case keeps one, so it has no closure. */
class ExpectedTraceStep implements ExpectedDecision {
  readonly kind = 'decision';
  readonly options: Decision[];
  private readonly recordedCall: RecordedCall;
  private readonly policy: ToolPolicyResolver;
  private readonly getDecisions: DecisionsResolver;

  constructor(
    options: Decision[],
    recordedCall: RecordedCall,
    policy: ToolPolicyResolver,
    getDecisions: DecisionsResolver,
  ) {
    this.options = options;
    this.recordedCall = recordedCall;
    this.policy = policy;
    this.getDecisions = getDecisions;
  }

  get displayed(): Decision {
    return this.options[0] as Decision;
  }

  getRoute(): LookupRoute {
    return buildLookupRoute(this.listSteps(), this.policy);
  }

  private *listSteps(): Generator<Decision[]> {
    const { recordedCall } = this;
    yield this.options;
    for (let messageIndex = recordedCall.messageIndex + 1; ; messageIndex++) {
      const recorded = recordedCall.messages[messageIndex];
      if (recorded?.role !== 'assistant' || !recorded.by) return;
      const { decisions, next } = this.getDecisions({ ...recordedCall, messageIndex, recorded });
      yield decisions;
      if (next) yield next;
    }
  }
}

/** Returns whether `accepted` replaces a recorded action or reply with a lookup that has no stand-in response. */
export function hidesRecordedDecision(
  accepted: OverrideDecisions | undefined,
  { recorded }: RecordedCall,
  policy: ToolPolicyResolver,
): boolean {
  if (!accepted || accepted.next || isLookupStep(recorded, policy)) return false;
  return accepted.decisions.every((decision) => isLookupStep(decision, policy));
}

/** Returns the latest accepted override for each decision id. */
export function indexAcceptedOverrides(acceptances: Acceptance[]): Map<string, DecisionOverride & { at: string }> {
  return new Map(
    acceptances.flatMap(({ held, at }) => Object.entries(held).map(([id, each]) => [id, { ...each, at }])),
  );
}

/** Resolves a suite's expected decisions: an acceptance, else base's stored reference, else the recording. */
export class ExpectedDecisions {
  private readonly suite: Pick<Suite, 'acceptances' | 'references'>;
  private readonly accepted: Map<string, DecisionOverride & { at: string }>;

  constructor(suite: Pick<Suite, 'acceptances' | 'references'>) {
    this.suite = suite;
    this.accepted = indexAcceptedOverrides(suite.acceptances);
  }

  /** Returns the accepted or reference override, or undefined if the recording is expected. */
  getOverride(recordedCall: RecordedCall): DecisionOverride | undefined {
    const id = getDecisionId(recordedCall);
    const reference = this.suite.references.get(recordedCall.trace.id)?.held[id];
    return this.accepted.get(id) ?? (reference?.decisions.length ? reference : undefined);
  }

  /** Returns whether the request with `requestKey` is known to produce the expected decision. */
  isKnown(recordedCall: RecordedCall, requestKey: string): boolean {
    const id = getDecisionId(recordedCall);
    const references = this.suite.references.get(recordedCall.trace.id);
    const accepted = this.accepted.get(id);
    if (references?.held[id]?.madeFor === requestKey && (!accepted || accepted.at < references.at)) return true;
    return (this.getOverride(recordedCall) ?? recordedCall.call).madeFor === requestKey;
  }

  getAcceptance(recordedCall: RecordedCall): DecisionOverride | undefined {
    return this.accepted.get(getDecisionId(recordedCall));
  }

  /**
   * Of `recordedCalls`, which make the same request, returns the one whose decision is expected: the latest acceptance, else
   * the most frequent reference, else the most frequent recording. If any recorded decision passed, one outlier would
   * let a PR make it every time. `isUnanimous` is false if the calls disagree.
   */
  selectRepresentative(recordedCalls: [RecordedCall, ...RecordedCall[]]): {
    recordedCall: RecordedCall;
    isUnanimous: boolean;
  } {
    if (recordedCalls.length === 1) return { recordedCall: recordedCalls[0], isUnanimous: true };
    const getAcceptedAt = (recordedCall: RecordedCall): string =>
      this.accepted.get(getDecisionId(recordedCall))?.at ?? '';
    const latest = recordedCalls.reduce((left, right) => (getAcceptedAt(right) > getAcceptedAt(left) ? right : left));
    if (getAcceptedAt(latest)) return { recordedCall: latest, isUnanimous: true };
    const referenced = recordedCalls.filter((recordedCall) => this.getOverride(recordedCall));
    const groups = Map.groupBy(referenced.length > 0 ? referenced : recordedCalls, (recordedCall) =>
      stringifyCanonicalJson(
        (this.getOverride(recordedCall)?.decisions ?? [recordedCall.recorded]).map(toComparisonKey),
      ),
    );
    const largest = [...groups.values()].reduce((left, right) => (right.length > left.length ? right : left));
    return { recordedCall: largest[0] as RecordedCall, isUnanimous: groups.size === 1 };
  }

  /** Returns a function that builds a call's expected decision. `rename` applies the current tool and argument names. */
  createBuilder(
    rename: (decision: Decision) => Decision,
  ): (recordedCall: RecordedCall, policy: ToolPolicyResolver) => ExpectedDecision {
    const getDecisions: DecisionsResolver = (recordedCall) =>
      renameOverride(this.getOverride(recordedCall) ?? { decisions: [recordedCall.recorded] }, (decision) =>
        rename(omitReasoning(decision)),
      );
    return (recordedCall, policy) => {
      const override = getDecisions(recordedCall);
      return override.next
        ? buildExpectedDecision(override, policy)
        : new ExpectedTraceStep(override.decisions, recordedCall, policy, getDecisions);
    };
  }
}

export function renameOverride(
  { decisions, next }: OverrideDecisions,
  rename: (decision: Decision) => Decision,
): OverrideDecisions {
  return { decisions: decisions.map(rename), next: next?.map(rename) };
}

function toComparisonKey(decision: Decision): unknown[] {
  const calls = decision.calls.map((call) => [call.name, tryParseJson(call.arguments) ?? call.arguments]);
  return [decision.ending, calls.length > 0 ? calls : omitReasoning(decision).text.trim()];
}
