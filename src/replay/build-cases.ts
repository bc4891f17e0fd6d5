import { type Agent, findAgent, type Project } from '../config/project.ts';
import type { Settings, Tier } from '../config/settings.ts';
import { getDefectKey } from '../diff/defects/types.ts';
import { isLookupOrScratch } from '../diff/lookup-route.ts';
import { createToolPolicyResolver, type ToolPolicyResolver } from '../diff/tool-policy.ts';
import { computeRequestKey } from '../model/request-key.ts';
import type { ModelRequest } from '../model/types.ts';
import type { Acceptance, Expectation } from '../trace/annotations.ts';
import type { Suite } from '../trace/suite-reader.ts';
import { type Decision, getDecisionId, listRecordedCalls, type RecordedCall, type Trace } from '../trace/types.ts';
import type { Arm, PlanCase } from '../verdict/types.ts';
import { buildRequest } from './build-request.ts';
import {
  buildExpectedDecision,
  type ExpectedBehavior,
  type ExpectedDecision,
  ExpectedDecisions,
  hidesRecordedDecision,
  indexAcceptedOverrides,
  renameDecision,
  renameExpectation,
  renameOverride,
  toExpectedCall,
} from './expected-decisions.ts';
import { omitUnknownRequiredTools } from './known-tools.ts';

export type AgentPair = Record<Arm, Agent>;

/** One request to replay, with every recorded decision that makes it. */
export interface ReplayCase extends PlanCase {
  recordedCalls: [RecordedCall, ...RecordedCall[]];
  arms: AgentPair;
  /** The key of each arm's request. */
  keys: Record<Arm, string>;
  policy: ToolPolicyResolver;
  /** The tiers in which a change blocks the merge. */
  blockingTiers: Tier[];
  expected: ExpectedBehavior;
  /** The decision that an acceptance added by the PR expects. */
  accepted?: ExpectedDecision;
  /** The key of the candidate request that `accepted` was made for. */
  acceptedForKey?: string;
  /** The keys of the defects that the PR accepts at this decision. */
  acceptedDefectKeys?: string[];
  /** An accepted lookup replaces the recorded decision, which is therefore not tested. */
  isHiddenByAcceptance: boolean;
}

/** Base's suite, with the PR's new traces and acceptances. */
export interface GatedSuite extends Suite {
  newTraces?: Set<string>;
  newAcceptances?: Acceptance[];
}

/** Returns the calls that gate: all of a healthy run's, and those of a failed run that have an expectation. */
export function listGatingCalls(suite: Suite, traces: Trace[] = suite.traces): RecordedCall[] {
  return traces.flatMap((trace) => {
    const label = suite.labels.get(trace.id);
    return listRecordedCalls(trace).filter(
      (recordedCall) => recordedCall.call.binding && (!label?.failure || label.expect?.[getDecisionId(recordedCall)]),
    );
  });
}

/** Groups `recordedCalls` by the current name of their agent, or by the bound name if the config has no such agent. */
export function groupCallsByAgent(recordedCalls: RecordedCall[], { agents }: Project): Map<string, RecordedCall[]> {
  return Map.groupBy(recordedCalls, ({ call }) => {
    const boundName = call.binding?.agent as string;
    return findAgent(agents, boundName)?.name ?? boundName;
  });
}

function expectsAction(expected: ExpectedBehavior, policy: ToolPolicyResolver): boolean {
  const calls = expected.kind === 'decision' ? expected.displayed.calls : [toExpectedCall(expected)];
  return calls.some((call) => !isLookupOrScratch(call, policy));
}

/** Returns the keys of the defects that `acceptances` cover, by decision id. */
function indexAcceptedDefects(acceptances: Acceptance[]): Map<string, string[]> {
  const keysById = new Map<string, string[]>();
  for (const [id, defects] of acceptances.flatMap((acceptance) => Object.entries(acceptance.defects ?? {})))
    keysById.set(id, [...(keysById.get(id) ?? []), ...defects.map(getDefectKey)]);
  return keysById;
}

/** The recorded calls that build the same pair of requests. */
interface RequestGroup extends Pick<ReplayCase, 'recordedCalls' | 'keys' | 'policy'> {
  expectation?: Expectation;
}

/**
 * Returns one agent's replay cases: the calls whose request differs between the arms or, with `shouldIncludeUnchanged`,
 * all. Requests are discarded once keyed, and rebuilt to be sent: a large suite's would not fit in memory.
 */
export function buildReplayCases(
  arms: AgentPair,
  recordedCalls: RecordedCall[],
  suite: GatedSuite,
  settings: Settings,
  shouldIncludeUnchanged = false,
): ReplayCase[] {
  const hasEndpointChanged = arms.base.endpoint.baseUrl !== arms.candidate.endpoint.baseUrl;
  const isNew = (recordedCall: RecordedCall): boolean => suite.newTraces?.has(recordedCall.trace.id) ?? false;
  const rules = omitUnknownRequiredTools(settings.rules, [arms.base, arms.candidate], suite.traces);
  const getPolicy = createPolicyCache(rules, arms);
  const groups = new Map<string, RequestGroup>();
  for (const recordedCall of [...recordedCalls.filter((each) => !isNew(each)), ...recordedCalls.filter(isNew)]) {
    const base = buildRequest(arms.base, recordedCall);
    const candidate = buildRequest(arms.candidate, recordedCall);
    const keys = { base: computeRequestKey(base), candidate: computeRequestKey(candidate) };
    if (keys.base === keys.candidate && !hasEndpointChanged && !shouldIncludeUnchanged) continue;
    const expectation = suite.labels.get(recordedCall.trace.id)?.expect?.[getDecisionId(recordedCall)];
    const key = keys.base + keys.candidate + (expectation ? getDecisionId(recordedCall) : '');
    if (!groups.get(key)?.recordedCalls.push(recordedCall))
      groups.set(key, { recordedCalls: [recordedCall], keys, policy: getPolicy(base, candidate), expectation });
  }

  const expected = new ExpectedDecisions(suite);
  const newOverrides = indexAcceptedOverrides(suite.newAcceptances ?? []);
  const acceptedDefects = indexAcceptedDefects(suite.newAcceptances ?? []);
  const rename = (decision: Decision): Decision =>
    renameDecision(renameDecision(decision, arms.base.renames), arms.candidate.renames);
  const buildExpected = expected.createBuilder(rename);
  return Array.from(groups.values(), ({ recordedCalls, keys, policy, expectation }) => {
    const [first, ...duplicates] = recordedCalls;
    // A trace that the PR adds can't widen what base's traces expect of the same request.
    const peers = duplicates.filter((recordedCall) => isNew(recordedCall) === isNew(first));
    const { recordedCall, isUnanimous } = expected.selectRepresentative([first, ...peers]);
    const accepted = recordedCalls.map((recordedCall) => newOverrides.get(getDecisionId(recordedCall))).find(Boolean);
    const expectedBehavior: ExpectedBehavior = expectation
      ? { ...renameExpectation(expectation, rename), kind: 'expectation' }
      : buildExpected(recordedCall, policy);
    return {
      recordedCalls,
      arms,
      keys,
      policy,
      blockingTiers: settings['block-on'],
      expected: expectedBehavior,
      accepted: accepted && buildExpectedDecision(renameOverride(accepted, rename), policy),
      acceptedForKey: accepted?.madeFor,
      acceptedDefectKeys:
        acceptedDefects.size > 0
          ? recordedCalls.flatMap((each) => acceptedDefects.get(getDecisionId(each)) ?? [])
          : undefined,
      isAction: expectsAction(expectedBehavior, policy),
      isBaseKnown: !expectation && isUnanimous && expected.isKnown(recordedCall, keys.base),
      isHiddenByAcceptance: hidesRecordedDecision(
        accepted ?? expected.getAcceptance(recordedCall),
        recordedCall,
        policy,
      ),
    };
  });
}

/** Returns the replay cases of `recordedCalls` with `project` on both arms. */
export function buildBaseCases(project: Project, suite: Suite, recordedCalls: RecordedCall[]): ReplayCase[] {
  const groups = groupCallsByAgent(recordedCalls, project);
  return [...project.agents.values()].flatMap((agent) =>
    buildReplayCases({ base: agent, candidate: agent }, groups.get(agent.name) ?? [], suite, project.settings, true),
  );
}

/** Returns a function that resolves the tool policy for two requests. Consecutive calls with the same tools share one. */
function createPolicyCache(
  rules: Settings['rules'],
  arms: AgentPair,
): (base: ModelRequest, candidate: ModelRequest) => ToolPolicyResolver {
  let cached: { parts: unknown[]; policy: ToolPolicyResolver } | undefined;
  return (base, candidate) => {
    const parts = [base.tools, base.responseFormat, candidate.tools, candidate.responseFormat];
    if (!cached?.parts.every((part, index) => part === parts[index])) {
      cached = {
        parts,
        policy: createToolPolicyResolver(rules, pickSchemas(base), pickSchemas(candidate), arms.candidate.renames),
      };
    }
    return cached.policy;
  };
}

/** Returns only the schemas of a request. A policy lives for the whole run, and must not retain the messages. */
function pickSchemas({ tools, responseFormat }: ModelRequest): Pick<ModelRequest, 'tools' | 'responseFormat'> {
  return { tools, responseFormat };
}
