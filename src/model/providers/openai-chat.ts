import { OpenAICompatibleChatLanguageModel } from '@ai-sdk/openai-compatible';
import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import { getOrCompute } from '../../util/get-or-compute.ts';
import type { JsonObject } from '../../util/json.ts';
import { toObjects } from '../../util/json-access.ts';
import { buildCallOptions } from './call-options.ts';
import { sendWithRequiredFields } from './openai-chat-fields.ts';
import { PLACEHOLDERS, type ProviderRequest } from './provider-api.ts';

const PLACEHOLDER_SIGNATURE = { google: { thought_signature: 'skip_thought_signature_validator' } };
const CHAT_URL = `${PLACEHOLDERS.baseURL}/chat/completions`;

/** By model name. Creating an SDK model costs as much CPU as the rest of a request. */
const models = new Map<string, OpenAICompatibleChatLanguageModel>();

function createModel(name: string): OpenAICompatibleChatLanguageModel {
  return new OpenAICompatibleChatLanguageModel(name, {
    provider: 'chat',
    url: () => CHAT_URL,
    supportsStructuredOutputs: true,
  });
}

async function buildBody(
  model: OpenAICompatibleChatLanguageModel,
  { request, params }: ProviderRequest,
): Promise<JsonObject> {
  const { endpoint, responseFormat } = request;
  const options = buildCallOptions(request, { hasTextOnlyResponses: true });
  if (responseFormat) options.providerOptions = { chat: { strictJsonSchema: responseFormat.strict ?? false } };
  const body = (await model.prepareRequest(options)).body as JsonObject;
  if (/gemini-[3-9]/.test(request.model)) {
    for (const message of toObjects(body.messages)) {
      for (const call of toObjects(message.tool_calls)) call.extra_content = PLACEHOLDER_SIGNATURE;
    }
  }
  // Chat stores nothing unless asked, and some compatible servers reject the field.
  return { ...body, ...params, ...(endpoint.provider !== 'openai-compatible' && { store: false }) };
}

/**
 * Calls Chat Completions, also for OpenAI and Azure: unlike @ai-sdk/openai, this SDK keeps roles and schemas as they
 * are. It also converts requests and responses without `fetch`, whose web streams cost more CPU than the conversion.
 */
export async function generateResponse(providerRequest: ProviderRequest): Promise<LanguageModelV4GenerateResult> {
  const { request, cache } = providerRequest;
  const model = getOrCompute(models, request.model, () => createModel(request.model));
  cache.body ??= await buildBody(model, providerRequest);
  const responseBody = JSON.parse(await sendWithRequiredFields(CHAT_URL, cache.body, providerRequest));
  const result = await model.convertResponse({ body: responseBody });
  result.response = { modelId: result.response?.modelId, body: responseBody };
  return result;
}
