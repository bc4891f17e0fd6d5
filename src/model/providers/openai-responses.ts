import { createOpenAI } from '@ai-sdk/openai';
import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import type { Tool } from '../../trace/types.ts';
import type { JsonObject } from '../../util/json.ts';
import { toObjects } from '../../util/json-access.ts';
import { buildCallOptions } from './call-options.ts';
import { usesResponsesApi } from './parameters.ts';
import { createInterceptingFetch, mergeParameters, PLACEHOLDERS, type ProviderRequest } from './provider-api.ts';

/** Converts Chat's parameters, which a config without `api` may use. Responses has no `seed`, and samples need none. */
function renameChatParameters({
  max_tokens,
  max_completion_tokens,
  reasoning_effort,
  verbosity,
  seed: _,
  ...params
}: JsonObject): JsonObject {
  const limit = max_completion_tokens ?? max_tokens;
  const renamed: JsonObject = {};
  if (limit !== undefined) renamed.max_output_tokens = limit;
  if (reasoning_effort !== undefined) renamed.reasoning = { effort: reasoning_effort };
  if (verbosity !== undefined) renamed.text = { verbosity };
  return mergeParameters(renamed, params);
}

/** Moves each function of `body.tools` into its namespace, and names that namespace in the history's calls. */
function applyNamespaces(body: JsonObject, tools: Tool[]): void {
  const membersByNamespace = new Map<string, JsonObject[]>();
  body.tools = toObjects(body.tools).flatMap((declaration, index): JsonObject[] => {
    const namespace = tools[index]?.namespace;
    if (!namespace) return [declaration];
    if (membersByNamespace.get(namespace.name)?.push(declaration)) return [];
    const members = [declaration];
    membersByNamespace.set(namespace.name, members);
    return [{ type: 'namespace', name: namespace.name, description: namespace.description ?? '', tools: members }];
  });
  for (const item of toObjects(body.input)) {
    const namespace = item.type === 'function_call' && tools.find(({ name }) => name === item.name)?.namespace;
    if (namespace) item.namespace = namespace.name;
  }
}

export function generateResponse({
  request,
  params,
  send,
}: ProviderRequest): PromiseLike<LanguageModelV4GenerateResult> {
  const { endpoint, tools, responseFormat, paramsFrom } = request;
  const isWrittenForResponses = usesResponsesApi(request) || (endpoint.api === 'responses' && !paramsFrom);
  const fetch = createInterceptingFetch((url, body) => {
    for (const [index, tool] of toObjects(body.tools).entries()) {
      // The SDK rewrites schemas.
      tool.parameters = tools[index]?.parameters ?? {};
      // Only this API makes a tool strict by default, which makes its optional arguments required.
      if (tools[index]?.strict === undefined && isWrittenForResponses) delete tool.strict;
      else tool.strict ??= false;
    }
    if (tools.some(({ namespace }) => namespace)) applyNamespaces(body, tools);
    return send(url, { ...mergeParameters(body, endpoint.api ? params : renameChatParameters(params)), store: false });
  });
  return createOpenAI({ ...PLACEHOLDERS, fetch })
    .responses(request.model)
    .doGenerate({
      ...buildCallOptions(request, {}),
      providerOptions: { openai: { strictJsonSchema: responseFormat?.strict ?? false } },
    });
}
