import { formatCode } from '../diff/differences.ts';
import type { CaseResult, ReplayResult } from '../replay/replay-result.ts';
import type { SuiteFinding } from '../report/suite-findings.ts';
import { getDecisionId, type RecordedCall } from '../trace/types.ts';
import { formatCount } from '../util/text.ts';

const MAX_LISTED_DECISIONS = 10;

function describeCause({ undeclaredTool, baseError }: CaseResult): { cause: string; advice: string } | undefined {
  if (undeclaredTool) {
    return {
      cause: `the recorded tool ${formatCode(undeclaredTool)} has no unique function declaration`,
      advice: 'Import the runs again, or declare the tool as a function with a unique name.',
    };
  }
  if (baseError?.kind === 'empty') {
    return { cause: 'the provider returns empty responses on base', advice: baseError.message };
  }
  if (baseError?.kind !== 'rejected') return undefined;
  return {
    cause: "the provider rejects base's request",
    advice: `${baseError.message} Fix the config or remove the traces on the base branch.`,
  };
}

/** Returns one acceptable finding for each cause that prevents a replay whatever the PR changes. */
export function findUnreplayable(replay: ReplayResult): { findings: SuiteFinding[]; decisionCount: number } {
  const groups = new Map<string, { advice: string; recordedCalls: RecordedCall[] }>();
  for (const result of replay.cases) {
    const reason = result.verdict.state === 'unsampled' && describeCause(result);
    if (!reason) continue;
    const group = groups.get(reason.cause) ?? { advice: reason.advice, recordedCalls: [] };
    group.recordedCalls.push(...result.replayCase.recordedCalls);
    groups.set(reason.cause, group);
  }
  const findings = Array.from(groups, ([cause, { advice, recordedCalls }]): SuiteFinding => {
    const ids = recordedCalls
      .slice(0, MAX_LISTED_DECISIONS)
      .map((recordedCall) => formatCode(getDecisionId(recordedCall)));
    return {
      kind: 'unreplayable',
      subjects: [recordedCalls.map(getDecisionId).join()],
      status: 'untested',
      title: `${formatCount(recordedCalls.length, 'decision')} cannot be replayed: ${cause}`,
      detail: `${advice} Affected: ${ids.join(', ')}${recordedCalls.length > ids.length ? ' and others' : ''}.`,
      traces: new Set(recordedCalls.map(({ trace }) => trace)).size,
    };
  });
  return {
    findings,
    decisionCount: [...groups.values()].reduce((sum, { recordedCalls }) => sum + recordedCalls.length, 0),
  };
}
