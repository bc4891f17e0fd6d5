import { normalizeLineEnds } from '../config/file-references.ts';
import { getProviderFields } from '../model/request-key.ts';
import { getLoggedTools, getSentSettings } from '../model/sent-settings.ts';
import type { ModelRequest } from '../model/types.ts';
import type { RecordedCall, Run, Tool } from '../trace/types.ts';
import { stringifyCanonicalJson } from '../util/json.ts';

const SNAPSHOT_SUFFIX = /[-@](\d{4}-\d\d-\d\d|\d{8}|\d{3,4})$/;

/** Returns whether two names are equal, or are an alias and its dated snapshot. Two snapshots are different models. */
export function isSameModel(left: string, right: string): boolean {
  const isAliasOf = (alias: string, name: string) =>
    alias.replace(/-latest$/, '') === name.replace(SNAPSHOT_SUFFIX, '');
  return left === right || isAliasOf(left, right) || isAliasOf(right, left);
}

const toolKeys = new WeakMap<Tool[], string>();

function getToolsKey(tools: Tool[]): string {
  const key =
    toolKeys.get(tools) ??
    stringifyCanonicalJson(
      tools.map((tool) => [
        tool.name,
        tool.description ?? '',
        tool.parameters,
        tool.strict ?? false,
        ...getProviderFields(tool),
      ]),
    );
  toolKeys.set(tools, key);
  return key;
}

/** Returns whether `request` equals the recorded request in every field that was logged. */
export function matchesRecording(request: ModelRequest, recordedCall: RecordedCall<Run>): boolean {
  const { call, messages, messageIndex } = recordedCall;
  const { system, model, params, toolChoice, responseFormat } = call.setup;
  const tools = getLoggedTools(recordedCall);
  const recordedModels = [model, call.servedModel].flatMap((name) => name ?? []);
  const isAsLogged = (logged: unknown, sent: unknown) =>
    logged === undefined || stringifyCanonicalJson(logged) === stringifyCanonicalJson(sent);
  return (
    (system === undefined || normalizeLineEnds(system).trim() === normalizeLineEnds(request.system ?? '').trim()) &&
    request.messages.length === messageIndex &&
    request.messages.every((message, index) => message === messages[index]) &&
    (tools === undefined || getToolsKey(tools) === getToolsKey(request.tools)) &&
    (recordedModels.length === 0 ||
      request.model === model ||
      isSameModel(request.model, String(recordedModels.at(-1)))) &&
    (isAsLogged(params, request.params) || isAsLogged(getSentSettings(call).params, request.params)) &&
    isAsLogged(toolChoice, request.toolChoice) &&
    isAsLogged(responseFormat, request.responseFormat)
  );
}
