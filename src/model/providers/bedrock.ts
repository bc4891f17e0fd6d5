import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import { isObject } from '../../util/json.ts';
import { toObjects } from '../../util/json-access.ts';
import { buildCallOptions } from './call-options.ts';
import {
  createInterceptingFetch,
  mergeParameters,
  nestParameters,
  PLACEHOLDERS,
  type ProviderRequest,
} from './provider-api.ts';

const INFERENCE_PARAMETER = /^(maxTokens|temperature|topP|stopSequences)$/;
const TOP_LEVEL_PARAMETER =
  /^((inference|guardrail|performance|output)Config|additionalModel\w+|serviceTier|requestMetadata)$/;
/** Older models reject a cache point. */
const CACHING_MODEL = /claude-(?!v2|instant|3-(haiku|sonnet|opus|5-sonnet))/;

function getParentKey(name: string): string | undefined {
  if (INFERENCE_PARAMETER.test(name)) return 'inferenceConfig';
  return TOP_LEVEL_PARAMETER.test(name) ? undefined : 'additionalModelRequestFields';
}

export async function generateResponse({
  request,
  params,
  shouldCacheHistory,
  send,
}: ProviderRequest): Promise<LanguageModelV4GenerateResult> {
  const { model, tools, toolChoice } = request;
  const fetch = createInterceptingFetch((url, body) => {
    const toolConfig = isObject(body.toolConfig) ? body.toolConfig : {};
    if (typeof toolChoice === 'object') toolConfig.toolChoice ??= { tool: toolChoice };
    if (CACHING_MODEL.test(model)) {
      for (const blocks of [
        toolConfig.tools,
        body.system,
        shouldCacheHistory && toObjects(body.messages).at(-1)?.content,
      ]) {
        if (Array.isArray(blocks) && blocks.length > 0) blocks.push({ cachePoint: { type: 'default' } });
      }
    }
    return send(url, mergeParameters(body, nestParameters(params, getParentKey)));
  });
  // Converse accepts tool calls in the history only if tools are declared. Otherwise the SDK would delete them.
  const hasTextOnlyCalls = tools.length === 0 || toolChoice === 'none';
  const options = buildCallOptions(request, {
    hasStrictTurns: true,
    hasTextOnlyCalls,
    blankResponsePlaceholder: '(empty)',
  });
  const result = await createAmazonBedrock({ ...PLACEHOLDERS, fetch })(model).doGenerate({
    ...options,
    // Given one tool's name, the SDK would declare no other.
    toolChoice: typeof toolChoice === 'object' ? undefined : options.toolChoice,
    providerOptions: { bedrock: { structuredOutputMode: 'outputFormat' } },
  });
  // Converse does not report the served model, and the SDK would return the requested name instead.
  return { ...result, response: undefined };
}
