import type { Renames } from '../../config/project.ts';
import { renameCall } from '../../config/renames.ts';
import { isSameModel } from '../../replay/recorded-request.ts';
import type { Message, RecordedCall, RequestSettings, Run, Tool } from '../../trace/types.ts';
import { omitUndefined } from '../../util/json-access.ts';
import { getRecordedRequest } from '../alignment/recorded-request.ts';
import { isEqualJson } from '../compare/reconcile-request.ts';
import type { ArmValues } from '../compare/reconcile-text.ts';
import type { RequestPair } from '../types.ts';
import {
  type DistinctEdits,
  getUserText,
  listDistinctEdits,
  selectAgentEdits,
  selectTemplateEdits,
} from './agent-edits.ts';
import { MergeConflictError, mergeText, mergeValue } from './merge.ts';

type SettingsPair = ArmValues<RequestSettings>;

const editsByPairs = new WeakMap<RequestPair[], DistinctEdits>();

function mergeTools(base: Tool[], candidate: Tool[], recorded: Tool[]): Tool[] {
  if (isEqualJson(base, candidate)) return recorded;
  if (isEqualJson(base, recorded)) return candidate;
  const findTool = (tools: Tool[], name: string): Tool | undefined => tools.find((tool) => tool.name === name);
  return [...new Set([...recorded, ...candidate].map(({ name }) => name))].flatMap((name) => {
    const [baseTool, candidateTool, recordedTool] = [base, candidate, recorded].map((tools) => findTool(tools, name));
    // The PR removed the tool, or the recorded run was not offered it.
    if (baseTool && (!candidateTool || !recordedTool)) return [];
    return mergeValue(baseTool, candidateTool, recordedTool, `the tool ${name}`) ?? [];
  });
}

/** Returns both arms' settings for `recordedCall`. What its log omits is taken from base. */
function mergeSettings({ base, candidate }: SettingsPair, { call }: RecordedCall<Run>): SettingsPair {
  const { setup } = call;
  const usesBaseParams = !setup.params || base.dialect !== candidate.dialect;
  const editedParams = Object.entries(base.params ?? {}).filter(
    ([key, value]) => !isEqualJson(value, candidate.params?.[key]),
  );
  const recorded: RequestSettings = omitUndefined({
    ...base,
    ...omitUndefined({ ...setup, model: setup.model ?? call.servedModel }),
    ...(usesBaseParams
      ? { params: base.params, dialect: base.dialect }
      : { params: { ...Object.fromEntries(editedParams), ...setup.params } }),
  });
  const isBaseModel = base.model !== candidate.model && isSameModel(recorded.model ?? '', base.model ?? '');
  const merged: RequestSettings = {
    system:
      mergeText(base.system ?? '', candidate.system ?? '', recorded.system ?? '', 'the system prompt') || undefined,
    tools: mergeTools(base.tools ?? [], candidate.tools ?? [], recorded.tools ?? []),
    toolChoice: mergeValue(base.toolChoice, candidate.toolChoice, recorded.toolChoice, 'the tool choice'),
    responseFormat: mergeValue(
      base.responseFormat,
      candidate.responseFormat,
      recorded.responseFormat,
      'the response format',
    ),
    model: isBaseModel
      ? candidate.model
      : mergeValue([base.model], [candidate.model], [recorded.model], 'the model')[0],
    params: mergeValue(base.params, candidate.params, recorded.params, 'params'),
    dialect: usesBaseParams ? candidate.dialect : recorded.dialect,
  };
  return { base: { ...recorded, tools: recorded.tools ?? [] }, candidate: omitUndefined(merged) };
}

/** Returns the one change that `results` make, or undefined if they make none. Throws if they make several. */
function getSingleChange<T>(results: ArmValues<T>[]): ArmValues<T> | undefined {
  const [change, ...others] = results.filter(({ base, candidate }) => !isEqualJson(base, candidate));
  if (others.some(({ candidate }) => !isEqualJson(candidate, change?.candidate)))
    throw new MergeConflictError("the PR changes this agent's request differently in different scenarios");
  return change;
}

function mergeRequest(
  edits: DistinctEdits,
  recordedCall: RecordedCall<Run>,
  renames?: Renames,
): RequestPair | undefined {
  const { settings: recorded, messages } = getRecordedRequest(recordedCall);
  const settings = getSingleChange(
    selectAgentEdits(edits.settings, recorded).map((edit) => mergeSettings(edit, recordedCall)),
  );
  const messageEdits = selectAgentEdits(edits.userMessages, recorded);
  const editedMessages = messages.map((message): Message => {
    const text = getUserText(message);
    if (!text) return message;
    const change = getSingleChange(
      selectTemplateEdits(messageEdits, text).map(({ base, candidate }) => ({
        base: text,
        candidate: mergeText(base, candidate, text, 'a user message'),
      })),
    );
    return change ? { role: 'user', content: change.candidate } : message;
  });
  if (!settings && editedMessages.every((message, index) => message === messages[index])) return undefined;
  const renameCalls = (message: Message): Message =>
    renames && message.role === 'assistant'
      ? { ...message, calls: message.calls.map((call) => renameCall(call, renames)) }
      : message;
  // Fields that the log omits are taken from an app request of the agent.
  const unedited = { ...messageEdits[0]?.settings, ...omitUndefined(recorded) };
  return {
    base: { settings: settings?.base ?? unedited, messages },
    candidate: { settings: settings?.candidate ?? unedited, messages: editedMessages.map(renameCalls) },
  };
}

/**
 * Carries the PR's edits of prompt wording, tools, model, parameters and response format to an imported call.
 * Returns undefined if no edit in `pairs` applies to the call's agent. Pass the same `pairs` array for every call.
 * @param renames applied to the calls in the candidate's history
 */
export function carryChanges(
  pairs: RequestPair[],
  recordedCall: RecordedCall<Run>,
  renames?: Renames,
): RequestPair | { conflict: string } | undefined {
  const edits = editsByPairs.get(pairs) ?? listDistinctEdits(pairs);
  editsByPairs.set(pairs, edits);
  try {
    return mergeRequest(edits, recordedCall, renames);
  } catch (error) {
    if (error instanceof MergeConflictError) return { conflict: error.message };
    throw error;
  }
}
