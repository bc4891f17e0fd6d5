import type { Dialect, ModelCall, RecordedCall, RequestSettings, Run, Tool, ToolCall } from '../trace/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { isObject, type Json, type JsonObject, stringifyCanonicalJson, tryParseJson } from '../util/json.ts';
import { getOwnEntry, toObject } from '../util/json-access.ts';
import { buildNameSet, normalizeParameterName } from '../wire/parameter-names.ts';
import { getReasoningEffort, isOpenAiReasoningModel, isSamplingAccepted } from './model-capabilities.ts';
import { isOutputTokenLimit } from './providers/parameters.ts';

/*
 * Tracing tools log parameters under their own names, add defaults, and log values that the SDK then removes. The
 * recorded call succeeded, so whatever its API or its model rejects was not sent as logged. Traces store the log as it
 * is, so that their ids are stable, and the corrections here apply to every stored trace.
 */

export type SentSettings = Pick<RequestSettings, 'params' | 'dialect'>;

/** Langfuse logs each of these for every OpenAI call, with this value if the application set none. */
const LANGFUSE_DEFAULTS: JsonObject = { temperature: 1, top_p: 1, frequency_penalty: 0, presence_penalty: 0 };

const OPENAI_MODEL = /^(ft:)?(gpt-(?!oss)|chatgpt|o\d)/;
const SAMPLING_PARAMETERS = buildNameSet('temperature top_p top_k frequency_penalty presence_penalty');
const CHAT_ONLY_PARAMETERS = buildNameSet('seed stop frequency_penalty presence_penalty logit_bias');

/** Parameters that only one API defines. They correct the default dialect of a log. */
const DIALECTS_BY_PARAMETER: Record<string, Dialect> = {
  thinkingconfig: 'gemini',
  additionalmodelrequestfields: 'bedrock',
  text: 'openai-responses',
  truncation: 'openai-responses',
};

/** By normalized name. Gemini accepts several spellings, and Bedrock is identified only by its own request shape. */
const API_NAMES: Record<string, string> = {
  topp: 'top_p',
  topk: 'top_k',
  frequencypenalty: 'frequency_penalty',
  presencepenalty: 'presence_penalty',
  reasoningeffort: 'reasoning_effort',
  paralleltoolcalls: 'parallel_tool_calls',
};

/** Langfuse logs an absent limit as infinity, which JSON stores as null or as text. */
const isUnset = (value: Json): boolean => value === null || /^inf(inity)?$/i.test(isObject(value) ? '' : String(value));

function removeInventedValues(params: JsonObject): JsonObject {
  const hasDefaults = Object.keys(LANGFUSE_DEFAULTS).every((name) => name in params);
  return Object.fromEntries(
    Object.entries(params).filter(
      ([name, value]) => !isUnset(value) && !(hasDefaults && getOwnEntry(LANGFUSE_DEFAULTS, name) === value),
    ),
  );
}

/** Converts OpenTelemetry's `reasoning.level`, which also made the importer infer the Responses API. */
function convertReasoningLevel(params: JsonObject, dialect: Dialect, model: string): Required<SentSettings> {
  const { reasoning, ...rest } = params;
  const loggedLevel = toObject(reasoning).level;
  if (typeof loggedLevel !== 'string') return { params, dialect };
  const level = loggedLevel.toLowerCase();
  const isDefault = level === 'provider-default';
  if (model.includes('claude')) {
    const isEffort = /^(low|medium|x?high|max)$/.test(level);
    return { params: isEffort ? { output_config: { effort: level }, ...rest } : rest, dialect: 'anthropic' };
  }
  if (model.includes('gemini')) {
    const isLevel = /^(minimal|low|medium|high)$/.test(level) && !/gemini-[12]/.test(model);
    return { params: isLevel ? { thinkingConfig: { thinkingLevel: level }, ...rest } : rest, dialect: 'gemini' };
  }
  return { params: isDefault ? rest : { reasoning_effort: level, ...rest }, dialect: 'openai-chat' };
}

function getTokenLimitName(params: JsonObject, dialect: Dialect, model: string): string {
  if (dialect === 'openai-responses') return 'max_output_tokens';
  if (dialect === 'anthropic') return 'max_tokens';
  const isReasoningModel = OPENAI_MODEL.test(model) && isOpenAiReasoningModel(model);
  return isReasoningModel || 'max_completion_tokens' in params ? 'max_completion_tokens' : 'max_tokens';
}

/** Returns the entry for one logged parameter under the name that `dialect` uses. */
function renameParameter(
  [name, value]: [string, Json],
  { params, dialect }: Required<SentSettings>,
  model: string,
): [string, Json] {
  const key = normalizeParameterName(name);
  if (dialect === 'gemini' || dialect === 'bedrock') {
    if (key === 'stop') return ['stopSequences', [value].flat()];
    if (dialect === 'bedrock') return [isOutputTokenLimit(name) ? 'maxTokens' : name, value];
    return [isOutputTokenLimit(name) && key !== 'maxoutputtokens' ? 'maxOutputTokens' : name, value];
  }
  if (isOutputTokenLimit(name)) return [getTokenLimitName(params, dialect, model), value];
  if (key === 'stop' || key === 'stopsequences')
    return dialect === 'anthropic' ? ['stop_sequences', [value].flat()] : ['stop', value];
  if (dialect === 'openai-responses' && key === 'reasoningeffort')
    return ['reasoning', { effort: value, ...toObject(params.reasoning) }];
  if (dialect === 'openai-responses' && key === 'verbosity')
    return ['text', { verbosity: value, ...toObject(params.text) }];
  return [getOwnEntry(API_NAMES, key) ?? name, value];
}

function isRejected(
  [name, value]: [string, Json],
  { params, dialect }: Required<SentSettings>,
  model: string,
): boolean {
  const key = normalizeParameterName(name);
  // A gateway, whose model names have a prefix, accepts what the model rejects.
  const isOpenAi = OPENAI_MODEL.test(model);
  if (!isOpenAi && !model.startsWith('claude')) return false;
  if (CHAT_ONLY_PARAMETERS.has(key) && (dialect === 'anthropic' || dialect === 'openai-responses')) return true;
  if (isOpenAi && (key === 'topk' || (key === 'temperature' && value === 1))) return key === 'topk';
  return SAMPLING_PARAMETERS.has(key) && !isSamplingAccepted(model, getReasoningEffort(params));
}

function computeSentSettings({ setup, servedModel }: ModelCall): SentSettings {
  if (!setup.params || !setup.dialect) return { params: setup.params, dialect: setup.dialect };
  // The requested name may be a deployment's, which does not identify the model.
  const model = servedModel ?? setup.model ?? '';
  const logged = convertReasoningLevel(removeInventedValues(setup.params), setup.dialect, model);
  if (logged.dialect === 'openai-chat') {
    const dialects = Object.keys(logged.params).map((name) =>
      getOwnEntry(DIALECTS_BY_PARAMETER, normalizeParameterName(name)),
    );
    logged.dialect = dialects.find(Boolean) ?? logged.dialect;
  }
  const { dialect } = logged;
  const entries = Object.entries(logged.params).map((entry) => renameParameter(entry, logged, model));
  const renamed = { params: Object.fromEntries(entries), dialect };
  return { params: Object.fromEntries(entries.filter((entry) => !isRejected(entry, renamed, model))), dialect };
}

const sentSettingsBySetup = new WeakMap<RequestSettings, SentSettings>();

/** Returns the parameters that `call` was sent, as far as its log shows, and the API whose names they have. */
export function getSentSettings(call: ModelCall): SentSettings {
  return getOrCompute(sentSettingsBySetup, call.setup, () => computeSentSettings(call));
}

const EMPTY_SCHEMA = stringifyCanonicalJson({ type: 'object', properties: {} });

const isNameOnly = (tool: Tool) => !tool.description && stringifyCanonicalJson(tool.parameters) === EMPTY_SCHEMA;
const hasArguments = (call: ToolCall) => Object.keys(toObject(tryParseJson(call.arguments))).length > 0;

/**
 * Returns the call's tools, or undefined if its log has only their names, which is OpenTelemetry's default. A tool
 * without arguments is logged in the same way, so the conversation must show a call with an argument.
 */
export function getLoggedTools({ call, messages }: RecordedCall<Run>): Tool[] | undefined {
  const { tools } = call.setup;
  if (!tools?.length || !tools.every(isNameOnly)) return tools;
  return messages.some((message) => message.role === 'assistant' && message.calls.some(hasArguments))
    ? undefined
    : tools;
}
