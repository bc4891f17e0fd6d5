import { renameTool } from '../config/renames.ts';
import { isEmptyDecision } from '../model/response.ts';
import { getContentText, type Tool } from '../trace/types.ts';
import type { ReplayCase } from './build-cases.ts';
import { buildRequest } from './build-request.ts';
import type { CaseResult } from './replay-result.ts';
import type { ComparedSample } from './replay-session.ts';

/** Matches an application's response to a call of a tool that does not exist. */
const UNKNOWN_TOOL_RESPONSE = /error|unknown|invalid|not (found|a valid|available)|no such|not exist/i;

/**
 * Returns the name of a tool that the recorded decision called successfully, but that neither the trace nor either arm
 * declares. No sample can call it, so the arms would agree whatever the PR does. A name that several namespaces share
 * counts too, because a call does not store its namespace.
 */
export function findUndeclaredTool({ recordedCalls: [recordedCall], arms }: ReplayCase): string | undefined {
  const isDeclared = (tools: Tool[], name: string): boolean => tools.some((tool) => tool.name === name);
  const { tools } = recordedCall.call.setup;
  const isAmbiguous = (name: string): boolean =>
    new Set(tools?.filter((tool) => tool.name === name).map(({ namespace }) => namespace?.name)).size > 1;
  const isDeclaredByArm = (name: string): boolean =>
    Object.values(arms).some((agent) =>
      isDeclared(buildRequest(agent, recordedCall).tools, renameTool(name, agent.renames)),
    );
  return recordedCall.recorded.calls.find(
    ({ name, response = '', isError }) =>
      isAmbiguous(name) ||
      (tools &&
        !isDeclared(tools, name) &&
        !isError &&
        !UNKNOWN_TOOL_RESPONSE.test(getContentText(response).slice(0, 200)) &&
        !isDeclaredByArm(name)),
  )?.name;
}

/** Returns whether the provider rejected the request, or returned an unexpected empty response. */
export function isProviderFailure({ difference, sample, steps }: ComparedSample): boolean {
  return difference !== undefined && (!sample || steps.some(isEmptyDecision));
}

/** Returns whether the provider failed on the candidate's request and on base's too. */
export function isSharedFailure({ baseError, candidate, verdict }: CaseResult): boolean {
  return baseError !== undefined && candidate !== undefined && isProviderFailure(candidate) && verdict.base.draws === 0;
}
