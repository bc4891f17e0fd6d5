import type { Dialect } from '../../trace/types.ts';
import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { getAtPath } from '../../util/json-access.ts';
import { sanitizeLogText, truncateText } from '../../util/text.ts';
import { buildNameSet, normalizeParameterName } from '../../wire/parameter-names.ts';
import { getReasoningEffort, isOpenAiReasoningModel, isSamplingAccepted } from '../model-capabilities.ts';
import { type ModelRequest, ProviderError } from '../types.ts';

/** Parameters for how a response is delivered, stored or counted. They do not affect the decision, and are dropped. */
const DELIVERY_PARAMETERS = buildNameSet(
  'stream stream_options n candidate_count store metadata background cache_control diagnostics',
);

/** These would replace the replayed request, reach state at the provider, or have it run a tool. */
const FORBIDDEN_PARAMETERS = buildNameSet(`model model_id models fallbacks preset api_base base_url api_key
  messages input contents prompt prompt_variables system system_instruction instructions
  conversation previous_response_id cached_content container thread resumption fallback_credit_token
  tools functions tool_config mcp_servers plugins connectors data_sources search_parameters
  web_search web_search_options enable_search enable_web_search enable_code_interpreter compound_custom venice_parameters`);

/** Objects whose members a provider or a gateway treats as parameters too. */
export const PARAMETER_CONTAINERS = buildNameSet(
  'extra_body google generation_config inference_config additional_model_request_fields',
);

/** Models that search or run code without being given a tool, and names that stand for a stored configuration. */
const TOOL_RUNNING_MODEL =
  /:online\b|-search(-|$)|deep-research|(^|\/)sonar(-|$)|(^|\/)compound(-|$)|@preset\/|:prompt\//i;

/** Parameters that have the same meaning in every API, with each API's name for them. */
const PORTABLE_PARAMETERS: Record<string, Partial<Record<Dialect, string>>> = {
  limit: {
    'openai-chat': 'max_tokens',
    'openai-responses': 'max_output_tokens',
    anthropic: 'max_tokens',
    gemini: 'maxOutputTokens',
    bedrock: 'maxTokens',
  },
  temperature: {
    'openai-chat': 'temperature',
    'openai-responses': 'temperature',
    anthropic: 'temperature',
    gemini: 'temperature',
    bedrock: 'temperature',
  },
  topP: { 'openai-chat': 'top_p', 'openai-responses': 'top_p', anthropic: 'top_p', gemini: 'topP', bedrock: 'topP' },
  topK: { anthropic: 'top_k', gemini: 'topK' },
  stop: { 'openai-chat': 'stop', anthropic: 'stop_sequences', gemini: 'stopSequences', bedrock: 'stopSequences' },
};

/** Whether `name` is any API's parameter for the maximum number of output tokens. */
export function isOutputTokenLimit(name: string): boolean {
  return /^max(completion|output)?tokens$/.test(normalizeParameterName(name));
}

/** Whether the application is known to call the Responses API, from its recording or its configured parameters. */
export function usesResponsesApi({ params, paramsFrom, recordedDialect }: ModelRequest): boolean {
  if ((paramsFrom ?? recordedDialect) === 'openai-responses') return true;
  return !paramsFrom && ['max_output_tokens', 'reasoning', 'text'].some((name) => name in params);
}

/** Returns the maximum number of output tokens that `params` sets, under any API's name. */
export function getOutputTokenLimit(params: JsonObject): number | undefined {
  const value = Object.entries(params).find(([name, value]) => value !== null && isOutputTokenLimit(name))?.[1];
  return typeof value === 'number' ? value : undefined;
}

/** Returns the recorded `params` converted to `dialect`, without those that `model` is known to reject. */
function convertRecordedParameters(request: ModelRequest, dialect: Dialect): JsonObject {
  const { params, endpoint, underlyingModel: model = request.model } = request;
  const recordedValues = new Map(
    Object.entries(params).map(([name, value]) => [normalizeParameterName(name), value ?? undefined]),
  );
  const isReasoningModel = isOpenAiReasoningModel(model);
  const effort = getReasoningEffort(params);
  const isClaude = model.includes('claude');
  const canSample = isSamplingAccepted(model, effort);
  const temperature = recordedValues.get('temperature');
  const stop = recordedValues.get('stop') ?? recordedValues.get('stopsequences');
  const maxTemperature = isClaude || dialect === 'bedrock' ? 1 : 2;
  const values: Record<string, Json | undefined> = {
    limit: getOutputTokenLimit(params),
    temperature: canSample && typeof temperature === 'number' ? Math.min(temperature, maxTemperature) : undefined,
    topK: canSample ? recordedValues.get('topk') : undefined,
    topP: canSample && !(isClaude && temperature !== undefined) ? recordedValues.get('topp') : undefined,
    stop: stop === undefined || isReasoningModel ? undefined : [stop].flat(),
  };
  const converted: JsonObject = {};
  for (const [portableName, value] of Object.entries(values)) {
    const needsCompletionTokens =
      portableName === 'limit' && dialect === 'openai-chat' && endpoint.provider !== 'openai-compatible';
    const name = needsCompletionTokens ? 'max_completion_tokens' : PORTABLE_PARAMETERS[portableName]?.[dialect];
    if (name && value !== undefined) converted[name] = value;
  }
  // OpenAI's two APIs also share these parameters.
  if (dialect.startsWith('openai') && isReasoningModel && effort) {
    Object.assign(converted, dialect === 'openai-chat' ? { reasoning_effort: effort } : { reasoning: { effort } });
  }
  const verbosity = params.verbosity ?? getAtPath(params.text, 'verbosity');
  if (dialect.startsWith('openai') && isReasoningModel && verbosity) {
    Object.assign(converted, dialect === 'openai-chat' ? { verbosity } : { text: { verbosity } });
  }
  if (/openai|anthropic/.test(dialect) && params.parallel_tool_calls === false) converted.parallel_tool_calls = false;
  return converted;
}

function filterParameters(params: JsonObject, request: ModelRequest): JsonObject {
  const keptEntries = Object.entries(params).flatMap(([name, value]): [string, Json][] => {
    const key = normalizeParameterName(name);
    if (DELIVERY_PARAMETERS.has(key) || (key === 'model' && value === request.model)) return [];
    if (!FORBIDDEN_PARAMETERS.has(key))
      return [[name, PARAMETER_CONTAINERS.has(key) && isObject(value) ? filterParameters(value, request) : value]];
    if (request.paramsFrom) return [];
    // Dropping a configured parameter silently would pass an untested edit.
    throw new ProviderError(
      'rejected',
      `The parameter "${sanitizeLogText(truncateText(name, 60))}" can't be replayed: it would replace a part of the request, use state at the provider or run a tool there. Remove it from params.`,
    );
  });
  return Object.fromEntries(keptEntries);
}

/** Returns the parameters to send, under `dialect`'s names. Throws if the model or a parameter cannot be replayed. */
export function translateParameters(request: ModelRequest, dialect: Dialect): JsonObject {
  if (TOOL_RUNNING_MODEL.test(request.model)) {
    throw new ProviderError(
      'rejected',
      `The model "${sanitizeLogText(truncateText(request.model, 100))}" runs tools at the provider, which a replay never does. Use a model without built-in tools.`,
    );
  }
  const isForeign = request.paramsFrom !== undefined && request.paramsFrom !== dialect;
  return isForeign ? convertRecordedParameters(request, dialect) : filterParameters(request.params, request);
}
