import { carryChanges } from '../../app/carry/carry-changes.ts';
import type { CapturedRequest, RequestPair } from '../../app/types.ts';
import type { Provider } from '../../config/endpoint.ts';
import { type Agent, findAgent, type Project } from '../../config/project.ts';
import { type AgentPair, type GatedSuite, groupCallsByAgent, listGatingCalls } from '../../replay/build-cases.ts';
import { buildRequest } from '../../replay/build-request.ts';
import { type Dialect, getDecisionId, type RecordedCall } from '../../trace/types.ts';
import { ignoreUserError } from '../../util/errors.ts';

/** An agent whose requests the PR changes in the app. */
export interface CapturedAgent {
  /** Both arms return `pairs` from `buildRequest`. */
  arms: AgentPair;
  /** By decision id: the app's requests, then those carried to imported traces. */
  pairs: Map<string, RequestPair>;
  /** The imported decisions to which the changes could not be carried. */
  conflicts: { recordedCall: RecordedCall; conflict: string }[];
  /** How many of `pairs` were carried. */
  carriedCount: number;
  /** The API that the candidate calls, if it belongs to another provider than the config's. Nothing is replayed then. */
  unconfiguredDialect?: Dialect;
}

const DIALECTS: Record<Provider, RegExp> = {
  'openai-compatible': /^openai/,
  openai: /^openai/,
  azure: /^openai/,
  anthropic: /^anthropic/,
  gemini: /^gemini/,
  vertex: /^(gemini|anthropic)$/,
  bedrock: /^(bedrock|anthropic)/,
};

/** Returns `carried` with the parts that `agent`'s config supplies, since a template is exact where a merge is not. */
function applyConfiguredParts(
  agent: Agent,
  { settings, messages }: CapturedRequest,
  recordedCall: RecordedCall,
  isEdited: (part: string) => boolean,
): CapturedRequest {
  const request = ignoreUserError(() => buildRequest(agent, recordedCall));
  if (!request) return { settings, messages };
  const { system, tools, model, params, paramsFrom, toolChoice, responseFormat } = request;
  return {
    messages: agent.prompt ? request.messages : messages,
    settings: {
      ...settings,
      ...(isEdited('prompt') && { system }),
      ...(isEdited('tools') && { tools }),
      ...(isEdited('model') && { model }),
      ...(isEdited('params') && { params, dialect: paramsFrom }),
      ...(isEdited('tool-choice') && { toolChoice }),
      ...(isEdited('response-format') && { responseFormat }),
    },
  };
}

function isEditedInConfig({ base, candidate }: AgentPair, part: string): boolean {
  return (part === 'prompt' ? [part, 'vars'] : [part]).some((key) => base.keyHashes[key] !== candidate.keyHashes[key]);
}

/**
 * Carries `appPairs` to an imported call. A part that the config supplies comes from the config, unless only the app's
 * code changes it: then the change is carried to the config's value.
 */
function buildImportedPair(
  appPairs: RequestPair[],
  recordedCall: RecordedCall,
  arms: AgentPair,
): ReturnType<typeof carryChanges> {
  const { base, candidate } = arms;
  const isEdited = (part: string): boolean => isEditedInConfig(arms, part);
  const recorded = { settings: recordedCall.call.setup, messages: [] };
  const { settings } = applyConfiguredParts(base, recorded, recordedCall, (part) => base.keyHashes[part] !== undefined);
  const call = { ...recordedCall.call, setup: settings };
  const carried = carryChanges(appPairs, { ...recordedCall, call }, candidate.renames);
  if (!carried || 'conflict' in carried) return carried;
  return {
    base: applyConfiguredParts(base, carried.base, recordedCall, isEdited),
    candidate: applyConfiguredParts(candidate, carried.candidate, recordedCall, isEdited),
  };
}

function captureAgent(
  arms: AgentPair,
  recordedCalls: RecordedCall[],
  changedRequests: Map<string, RequestPair>,
): CapturedAgent | undefined {
  const pairs = new Map<string, RequestPair>();
  for (const decisionId of recordedCalls.map(getDecisionId)) {
    const pair = changedRequests.get(decisionId);
    if (pair) pairs.set(decisionId, pair);
  }
  const appPairs = [...pairs.values()];
  if (appPairs.length === 0) return undefined;
  const unconfiguredDialect = appPairs.find(
    ({ base, candidate: { settings } }) =>
      settings.dialect !== base.settings.dialect &&
      !DIALECTS[arms.candidate.endpoint.provider].test(settings.dialect ?? ''),
  )?.candidate.settings.dialect;
  if (unconfiguredDialect) return { arms, pairs, conflicts: [], carriedCount: 0, unconfiguredDialect };

  // The template renders its own edit, so merging that edit could only conflict.
  const carriedPairs = isEditedInConfig(arms, 'prompt')
    ? appPairs.map(({ base, candidate }) => ({
        base,
        candidate: { ...candidate, settings: { ...candidate.settings, system: base.settings.system } },
      }))
    : appPairs;
  const conflicts: CapturedAgent['conflicts'] = [];
  for (const recordedCall of recordedCalls.filter(({ trace }) => !trace.captured.app)) {
    const carried = buildImportedPair(carriedPairs, recordedCall, arms);
    if (carried && 'conflict' in carried) conflicts.push({ recordedCall, ...carried });
    else if (carried) pairs.set(getDecisionId(recordedCall), carried);
  }
  return {
    arms: {
      base: { ...arms.base, getCapturedRequest: (decisionId) => pairs.get(decisionId)?.base },
      candidate: { ...arms.candidate, getCapturedRequest: (decisionId) => pairs.get(decisionId)?.candidate },
    },
    pairs,
    conflicts,
    carriedCount: pairs.size - appPairs.length,
  };
}

/** Returns the agents that `changedRequests` belong to, with those changes carried to their imported traces. */
export function applyCaptures(
  base: Project,
  candidate: Project,
  suite: GatedSuite,
  changedRequests: Map<string, RequestPair>,
): CapturedAgent[] {
  if (changedRequests.size === 0) return [];
  const groups = groupCallsByAgent(listGatingCalls(suite), base);
  return [...base.agents.values()].flatMap((agent) => {
    const candidateAgent = findAgent(candidate.agents, agent.name);
    const arms = candidateAgent && { base: agent, candidate: candidateAgent };
    return (arms && captureAgent(arms, groups.get(agent.name) ?? [], changedRequests)) ?? [];
  });
}
