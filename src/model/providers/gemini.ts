import { createGoogleGenerativeAI } from '@ai-sdk/google';
import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import { isObject, type JsonObject, tryParseJson } from '../../util/json.ts';
import { toObjects } from '../../util/json-access.ts';
import { sanitizeLogText, truncateText } from '../../util/text.ts';
import { ProviderError } from '../types.ts';
import { buildCallOptions } from './call-options.ts';
import {
  createInterceptingFetch,
  mergeParameters,
  nestParameters,
  PLACEHOLDERS,
  type ProviderRequest,
} from './provider-api.ts';

const TOP_LEVEL_PARAMETER = /^(generation_?config|safety_?settings|service_?tier|labels)$/i;

/** Removes the SDK's wrapper from each tool response in `body`, so that an object is sent as it was recorded. */
function unwrapResponses(body: JsonObject): void {
  for (const { functionResponse } of toObjects(body.contents).flatMap(({ parts }) => toObjects(parts))) {
    if (!isObject(functionResponse) || !isObject(functionResponse.response)) continue;
    const output = String(functionResponse.response.content);
    // Gemini interprets `$ref` as a reference to an attached file.
    const value = output.includes('"$ref"') ? undefined : tryParseJson(output);
    functionResponse.response = isObject(value) ? value : { output };
  }
}

export function generateResponse({
  request,
  params,
  send,
}: ProviderRequest): PromiseLike<LanguageModelV4GenerateResult> {
  const { model, tools, responseFormat } = request;
  // `model` becomes a part of the URL path, where it could send the key to another Google API.
  if (!/^((models|tunedModels)\/)?\w[\w.-]*$/.test(model)) {
    throw new ProviderError(
      'no-model',
      `"${sanitizeLogText(truncateText(model, 100))}" is not a valid Gemini model name. Expected a name such as gemini-2.5-flash.`,
    );
  }
  const fetch = createInterceptingFetch((url, body) => {
    unwrapResponses(body);
    // The SDK would cut schemas down to OpenAPI's keywords, and an edit to any other would go untested.
    for (const [index, tool] of toObjects(toObjects(body.tools)[0]?.functionDeclarations).entries()) {
      delete tool.parameters;
      tool.parametersJsonSchema = tools[index]?.parameters ?? {};
    }
    const allParams = { ...(responseFormat?.schema && { responseJsonSchema: responseFormat.schema }), ...params };
    const nested = nestParameters(allParams, (name) =>
      TOP_LEVEL_PARAMETER.test(name) ? undefined : 'generationConfig',
    );
    return send(url, mergeParameters(body, nested));
  });
  return createGoogleGenerativeAI({ ...PLACEHOLDERS, fetch })(model).doGenerate({
    ...buildCallOptions(
      { ...request, tools: tools.map((tool) => ({ ...tool, parameters: {} })) },
      { hasStrictTurns: true },
    ),
    responseFormat: responseFormat && { type: 'json' },
  });
}
