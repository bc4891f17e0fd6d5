import { formatCodeList } from '../diff/differences.ts';
import { computeRequestKey } from '../model/request-key.ts';
import type { ReplayCase } from '../replay/build-cases.ts';
import { buildRequest } from '../replay/build-request.ts';
import { hasSameModel } from '../replay/plan-runner.ts';
import type { ModelCause } from '../report/groups.ts';
import { getDecisionId } from '../trace/types.ts';
import { computeHash } from '../util/text.ts';
import type { Arm } from '../verdict/types.ts';

/** Returns the distinct models that `arm` sends `cases` to. */
export function listModels(cases: ReplayCase[], arm: Arm): string[] {
  return [...new Set(cases.map(({ arms, recordedCalls }) => buildRequest(arms[arm], recordedCalls[0]).model))].sort();
}

function differsOnlyInModel({ arms, recordedCalls: [recordedCall], keys }: ReplayCase): boolean {
  const { endpoint, model, params } = buildRequest(arms.candidate, recordedCall);
  return computeRequestKey({ ...buildRequest(arms.base, recordedCall), endpoint, model, params }) === keys.candidate;
}

/** Returns the model swap as a cause, or undefined if both arms send every case to the same model and endpoint. */
export function findModelCause(cases: ReplayCase[]): ModelCause | undefined {
  const swappedCases = cases.filter((replayCase) => !hasSameModel(replayCase));
  if (swappedCases.length === 0) return undefined;
  const [before, after] = (['base', 'candidate'] as const).map((arm) => formatCodeList(listModels(swappedCases, arm)));
  const decisionIds = new Set(
    swappedCases.filter(differsOnlyInModel).map(({ recordedCalls }) => getDecisionId(recordedCalls[0])),
  );
  return {
    title: before === after ? `The new endpoint of ${after}` : `The model swap from ${before} to ${after}`,
    requestsKey: computeHash(
      cases
        .map(({ keys }) => keys.base + keys.candidate)
        .sort()
        .join(),
      ...new Set(cases.map(({ arms }) => arms.candidate.endpoint.baseUrl ?? '')),
    ),
    // A suite-wide change lists no decision, and concerns all of them.
    isOnlyEdit: ({ decisions }) =>
      decisions.length > 0
        ? decisions.every(({ ids }) => ids.some((id) => decisionIds.has(id)))
        : decisionIds.size === cases.length,
  };
}
