import { findAgent, type Project } from '../config/project.ts';
import { computeRequestKey } from '../model/request-key.ts';
import { buildRequest } from '../replay/build-request.ts';
import type { Acceptance } from '../trace/annotations.ts';
import { getDecisionId, listRecordedCalls, type Trace } from '../trace/types.ts';

/** Returns the acceptances whose edit is in `base`: base sends a request for which they were made. */
export function findMergedAcceptances(acceptances: Acceptance[], traces: Trace[], base: Project): Acceptance[] {
  const recordedCalls = new Map(
    traces.flatMap(listRecordedCalls).map((recordedCall) => [getDecisionId(recordedCall), recordedCall]),
  );
  return acceptances.filter(({ held }) =>
    Object.entries(held).some(([id, { madeFor }]) => {
      const recordedCall = recordedCalls.get(id);
      const agent = recordedCall?.call.binding && findAgent(base.agents, recordedCall.call.binding.agent);
      return recordedCall && agent && computeRequestKey(buildRequest(agent, recordedCall)) === madeFor;
    }),
  );
}
