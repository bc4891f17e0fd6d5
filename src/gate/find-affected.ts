import type { Agent } from '../config/project.ts';
import { renameCall } from '../config/renames.ts';
import { formatCode, formatCodeList } from '../diff/differences.ts';
import {
  type AgentPair,
  buildReplayCases,
  type GatedSuite,
  groupCallsByAgent,
  listGatingCalls,
  type ReplayCase,
} from '../replay/build-cases.ts';
import { buildRequest } from '../replay/build-request.ts';
import { ExpectedDecisions, toExpectedCall } from '../replay/expected-decisions.ts';
import { findOmittedEdits } from '../replay/omitted-edits.ts';
import { findUnreachedEdits } from '../replay/unreached-edits.ts';
import type { SuiteFinding } from '../report/suite-findings.ts';
import { getDecisionId, type RecordedCall, type Trace } from '../trace/types.ts';
import { ignoreUserError, UserError } from '../util/errors.ts';
import { formatCount, truncateText } from '../util/text.ts';
import type { ConfigPair } from './load-configs.ts';

export interface AffectedCases {
  /** The number of gating decisions in the suite, affected or not. */
  decisionCount: number;
  cases: ReplayCase[];
  findings: SuiteFinding[];
  notes: string[];
}

/** Returns one finding for the PR's renames. They are applied to the expected calls, so no replay would show them. */
function findRenameFindings(
  { base, candidate }: AgentPair,
  recordedCalls: RecordedCall[],
  suite: GatedSuite,
): SuiteFinding[] {
  if (JSON.stringify(base.renames) === JSON.stringify(candidate.renames)) return [];
  const descriptions = new Set<string>();
  const traces = new Set<string>();
  const expected = new ExpectedDecisions(suite);
  for (const recordedCall of recordedCalls) {
    const { decisions = [], next = [] } = expected.getOverride(recordedCall) ?? {};
    const expectation = suite.labels.get(recordedCall.trace.id)?.expect?.[getDecisionId(recordedCall)];
    const expectedCalls = [recordedCall.recorded, ...decisions, ...next].flatMap(({ calls }) => calls);
    for (const call of expectation ? [...expectedCalls, toExpectedCall(expectation)] : expectedCalls) {
      const before = renameCall(call, base.renames);
      const after = renameCall(before, candidate.renames);
      if (after === before) continue;
      traces.add(recordedCall.trace.id);
      descriptions.add(
        after.name === before.name
          ? `arguments of ${formatCode(after.name)}`
          : `${formatCode(before.name)} to ${formatCode(after.name)}`,
      );
    }
  }
  if (descriptions.size === 0) return [];
  const detail = 'The renamed calls are compared under their new names, so any other change in them still shows.';
  const scope = JSON.stringify(candidate.renames);
  const subject = [...descriptions].sort().join(', ');
  return [
    {
      kind: 'renames',
      subjects: [subject],
      status: 'confirmed',
      title: `Renames ${subject}`,
      detail,
      traces: traces.size,
      scope,
    },
  ];
}

function isHealthy({ id }: Trace, { labels }: GatedSuite): boolean {
  return !labels.get(id)?.failure;
}

/** A trace recorded with the PR's prompt may lack a variable that base's prompt needs. It gates only after the merge. */
function canBuildRequest(base: Agent, recordedCall: RecordedCall): boolean {
  return ignoreUserError(() => buildRequest(base, recordedCall)) !== undefined;
}

/** Returns a finding if no healthy trace tests the agent, or no trace renders some of its edited prompt text. */
function findUntestedPromptEdits(
  { base, candidate }: AgentPair,
  recordedCalls: RecordedCall[],
  suite: GatedSuite,
): SuiteFinding[] {
  const fix = 'Add a trace that reaches it, or accept it untested.';
  // Failed runs alone do not test an edit.
  if (!recordedCalls.some(({ trace }) => isHealthy(trace, suite)))
    return [
      {
        kind: 'no-trace',
        subjects: [formatCode(base.name)],
        status: 'untested',
        title: `No trace tests the edit to the agent ${formatCode(base.name)}`,
        detail: fix,
      },
    ];
  const fragments = findUnreachedEdits(base, candidate, recordedCalls).map((fragment) =>
    truncateText(fragment.trim(), 64),
  );
  if (fragments.length === 0) return [];
  return [
    {
      kind: 'unreached-text',
      subjects: [formatCode(base.name)],
      status: 'untested',
      title: `Edited text in the prompt of ${formatCode(base.name)} reaches no trace`,
      detail: `${formatCodeList(fragments)}. ${fix}`,
    },
  ];
}

function reportOmittedEdits({ base, candidate }: AgentPair, recordedCalls: RecordedCall[]): SuiteFinding[] {
  return findOmittedEdits(base, candidate, recordedCalls).map(({ subject, location, advice, scope }) => ({
    kind: 'omitted-edit',
    subjects: [base.name, subject],
    status: 'untested',
    title: `No replay of ${formatCode(base.name)} contains the edit to ${formatCode(subject)} in ${formatCode(location)}`,
    detail: advice,
    scope,
  }));
}

/** Returns the calls that `--only` selects. Each entry is a trace id prefix, optionally followed by `:INDEX`. */
function selectCallsById(recordedCalls: RecordedCall[], only: string[]): RecordedCall[] {
  const matchesId = (recordedCall: RecordedCall, name: string): boolean => {
    const [traceIdPrefix = '', messageIndex] = name.split(':');
    return (
      recordedCall.trace.id.startsWith(traceIdPrefix) &&
      (messageIndex === undefined || getDecisionId(recordedCall).endsWith(`:${messageIndex}`))
    );
  };
  const unknownId = only.find((name) => !recordedCalls.some((recordedCall) => matchesId(recordedCall, name)));
  if (unknownId)
    throw new UserError(
      '--only',
      `"${unknownId}" names no change, trace or decision`,
      'Give a change id from the last report, or a trace or decision id from `replaygate suite list`.',
    );
  return recordedCalls.filter((recordedCall) => only.some((name) => matchesId(recordedCall, name)));
}

/** Throws unless `suite` has a trace that is not labeled as a failure. */
export function requireHealthyTrace(suite: GatedSuite, suiteDirectory: string): void {
  if (suite.traces.some((trace) => isHealthy(trace, suite))) return;
  throw new UserError(
    suiteDirectory,
    'the suite has no healthy run, so nothing can be tested',
    'Add runs with `replaygate import FILE`.',
  );
}

/** Returns the cases whose request the PR changes, and findings for the parts of the PR that none of them tests. */
export function findAffectedCases(
  { base, changedAgents }: Pick<ConfigPair, 'base' | 'changedAgents'>,
  suite: GatedSuite,
  only?: string[],
): AffectedCases {
  requireHealthyTrace(suite, base.suiteDir);
  const recordedCalls = listGatingCalls(suite);
  const groups = groupCallsByAgent(recordedCalls, base);
  const selectedCalls = only && new Set(selectCallsById(recordedCalls, only));
  const affected: AffectedCases = { decisionCount: recordedCalls.length, cases: [], findings: [], notes: [] };
  for (const arms of changedAgents) {
    const agentCalls = (groups.get(arms.base.name) ?? []).filter(
      (recordedCall) => !suite.newTraces?.has(recordedCall.trace.id) || canBuildRequest(arms.base, recordedCall),
    );
    affected.cases = affected.cases.concat(
      buildReplayCases(
        arms,
        selectedCalls ? agentCalls.filter((recordedCall) => selectedCalls.has(recordedCall)) : agentCalls,
        suite,
        base.settings,
      ),
    );
    if (!selectedCalls)
      affected.findings.push(
        ...findRenameFindings(arms, agentCalls, suite),
        ...findUntestedPromptEdits(arms, agentCalls, suite),
        ...reportOmittedEdits(arms, agentCalls),
      );
  }
  if (selectedCalls)
    affected.notes.push(
      `Only ${formatCount(selectedCalls.size, 'decision')} of ${recordedCalls.length} could be tried. Run the whole suite before you push.`,
    );
  for (const [name, calls] of groups) {
    if (base.agents.has(name) || calls.every(({ trace }) => suite.newTraces?.has(trace.id))) continue;
    affected.notes.push(
      `Not tested: ${formatCount(calls.length, 'decision')} of ${formatCode(name)}, an agent that the config no longer has. If it was renamed, add ${formatCode(`formerly: ${name}`)}.`,
    );
  }
  return affected;
}
