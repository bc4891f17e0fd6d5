import type { Project } from '../../config/project.ts';
import { computeRequestKey } from '../../model/request-key.ts';
import type { ModelRequest } from '../../model/types.ts';
import { buildRequest } from '../../replay/build-request.ts';
import { listRecordedCalls, type Run } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { listHealthyTraces, type SuiteWorkspace } from '../workspace.ts';
import { listReplayableDecisions, type ReplayableDecision } from './tool-usage.ts';

/** Returns undefined if the current config cannot build the request, as when its prompt needs a new variable. */
export function tryBuildRequest({ agent, recordedCall }: ReplayableDecision): ModelRequest | undefined {
  try {
    return buildRequest(agent, recordedCall);
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

/** Whether the current config builds exactly the requests that `run` was recorded with. */
export function matchesCurrentConfig(run: Run, project: Project): boolean {
  const decisions = listReplayableDecisions(run, project);
  const isCurrent = (decision: ReplayableDecision): boolean => {
    const request = tryBuildRequest(decision);
    return request !== undefined && computeRequestKey(request) === decision.recordedCall.call.madeFor;
  };
  return (
    decisions.length === listRecordedCalls(run).filter(({ call }) => call.binding).length && decisions.every(isCurrent)
  );
}

export function getTraceId(decisionId: string): string {
  return decisionId.slice(0, decisionId.lastIndexOf(':'));
}

/** Returns the ids of the healthy traces that have an accepted change or were recorded with another config. */
export function findStaleTraces({ suite, project }: SuiteWorkspace): Set<string> {
  const acceptedTraceIds = new Set(suite.acceptances.flatMap(({ held }) => Object.keys(held).map(getTraceId)));
  const stale = listHealthyTraces(suite).filter(
    (trace) => acceptedTraceIds.has(trace.id) || !matchesCurrentConfig(trace, project),
  );
  return new Set(stale.map(({ id }) => id));
}
