import type { Dialect, RequestSettings, ResponseFormat, Tool, ToolChoice } from '../trace/types.ts';
import { isObject, type JsonObject } from '../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  getOwnEntry,
  type JsonField,
  omitUndefined,
  toArray,
  toNonEmptyString,
  toObject,
} from '../util/json-access.ts';
import { readClientTool } from './client-tools.ts';
import { MalformedLogError, readAtKey } from './logged-call.ts';
import { buildNameSet, normalizeParameterName } from './parameter-names.ts';

/** Returns `schema` as JSON Schema. Gemini's own schema format has upper-case type names. */
function convertGeminiSchema(schema: JsonObject): JsonObject {
  const convertEntry = ([key, value]: [string, JsonField]): [string, JsonField] => {
    if (key === 'type' && typeof value === 'string') return [key, value.toLowerCase()];
    if (key === 'anyOf') return [key, toArray(value).map((item) => convertGeminiSchema(toObject(item)))];
    if (key === 'items') return [key, convertGeminiSchema(toObject(value))];
    if (key !== 'properties') return [key, value];
    return [
      key,
      Object.fromEntries(
        Object.entries(toObject(value)).map(([name, property]) => [name, convertGeminiSchema(toObject(property))]),
      ),
    ];
  };
  if (!/^[A-Z]+$/.test(toNonEmptyString(schema.type) ?? '') && !schema.anyOf) return schema;
  return Object.fromEntries(Object.entries(schema).map(convertEntry)) as JsonObject;
}

const SCHEMA_KEYS = ['parameters', 'input_schema', 'inputSchema', 'parametersJsonSchema', 'parameters_json_schema'];

/** Returns the tools in one definition. A tool that the provider runs is omitted, because a replay would run it. */
function readTool(value: JsonField): Tool[] {
  const definition = toObject(decodeNestedJson(value));
  const declarations = definition.functionDeclarations ?? definition.function_declarations;
  if (declarations) return toArray(declarations).flatMap(readTool);
  if (definition.type === 'namespace') {
    const namespace = omitUndefined({
      name: toNonEmptyString(definition.name) ?? '',
      description: toNonEmptyString(definition.description),
    });
    return toArray(definition.tools)
      .flatMap(readTool)
      .map((tool) => ({ ...tool, namespace }));
  }
  const clientTool = readClientTool(definition);
  if (clientTool) return [clientTool];
  const tool = toObject(definition.function ?? definition.toolSpec ?? definition);
  const schema = decodeNestedJson(SCHEMA_KEYS.map((key) => tool[key]).find(Boolean));
  const isFunction = definition.type === 'function' || definition.function !== undefined;
  if (!isFunction && !schema && (definition.type || !tool.name)) return [];
  const name = toNonEmptyString(tool.name);
  if (!name) {
    throw new MalformedLogError(
      'a tool has no "name"',
      'Write it like {"type":"function","function":{"name":"get_order"}}.',
    );
  }
  const parameters = definition.toolSpec ? decodeNestedJson(getAtPath(schema, 'json')) : schema;
  return [
    omitUndefined({
      name,
      description: toNonEmptyString(tool.description),
      parameters: isObject(parameters) ? convertGeminiSchema(parameters) : { type: 'object', properties: {} },
      strict: typeof tool.strict === 'boolean' ? tool.strict : undefined,
    }),
  ];
}

export function readTools(value: JsonField): Tool[] | undefined {
  if (value === undefined || value === null) return undefined;
  return readAtKey('tools', () =>
    toArray(decodeNestedJson(value)).flatMap((tool, index) => readAtKey(index, () => readTool(tool))),
  );
}

const TOOL_CHOICES: Record<string, ToolChoice> = { auto: 'auto', none: 'none', required: 'required', any: 'required' };

function readToolChoice(value: JsonField): ToolChoice | undefined {
  const choice = toObject(value);
  const allowed = toArray(choice.allowedFunctionNames ?? choice.allowed_function_names);
  const modeName = toNonEmptyString(value) ?? toNonEmptyString(choice.mode ?? choice.type) ?? Object.keys(choice)[0];
  const mode = getOwnEntry(TOOL_CHOICES, modeName?.toLowerCase());
  const onlyAllowedName = mode === 'required' && allowed.length === 1 ? allowed[0] : undefined;
  const name = toNonEmptyString(
    getAtPath(choice.function ?? choice.tool ?? choice, 'name') ?? choice.toolName ?? onlyAllowedName,
  );
  return name ? { name } : mode;
}

function readResponseFormat(fields: JsonObject): ResponseFormat | undefined {
  if ((fields.responseMimeType ?? fields.response_mime_type) === 'application/json') {
    const schema =
      fields.responseJsonSchema ?? fields.response_json_schema ?? fields.responseSchema ?? fields.response_schema;
    return isObject(schema) ? { schema: convertGeminiSchema(schema) } : {};
  }
  const format = toObject(
    decodeNestedJson(fields.response_format ?? fields.output_format) ??
      getAtPath(fields.text ?? fields.output_config, 'format') ??
      getAtPath(fields.outputConfig, 'textFormat'),
  );
  if (!toNonEmptyString(format.type)?.startsWith('json')) return undefined;
  const { name, strict, ...rest } = toObject(
    format.json_schema ?? getAtPath(format, 'structure', 'jsonSchema') ?? format,
  );
  const schema = decodeNestedJson(rest.schema);
  return omitUndefined({
    name: toNonEmptyString(name),
    schema: isObject(schema) ? schema : undefined,
    strict: typeof strict === 'boolean' ? strict : undefined,
  });
}

/** Request fields that are read elsewhere, concern transport, or would make the provider run a tool. */
const NON_PARAMETER_FIELDS =
  buildNameSet(`model modelId messages input contents system instructions systemInstruction prompt
  tools functions toolConfig tool_choice function_call response_format output_format outputConfig responseMimeType
  responseSchema responseJsonSchema generationConfig inferenceConfig
  stream stream_options store n candidateCount user metadata requestMetadata labels include id background
  previous_response_id conversation safety_identifier prompt_cache_key prompt_cache_retention prompt_cache_options
  cache_control cachedContent anthropic_version anthropic_beta betas additionalModelResponseFieldPaths usage
  api_key extra_headers headers web_search_options mcp_servers container plugins`);

/** The parameters to read from a tracing log, which mixes them with unrelated metadata. */
const KNOWN_PARAMETERS =
  buildNameSet(`temperature top_p top_k min_p max_tokens max_completion_tokens max_output_tokens stop
  stop_sequences seed frequency_penalty presence_penalty repetition_penalty logit_bias parallel_tool_calls reasoning
  reasoning_effort verbosity text truncation thinking thinkingConfig output_config safetySettings
  additionalModelRequestFields chat_template_kwargs`);

function readParams(fields: JsonObject, isVerbatim: boolean): JsonObject | undefined {
  const entries = Object.entries(fields).flatMap(([name, value]): [string, JsonField][] => {
    if (
      isVerbatim
        ? NON_PARAMETER_FIELDS.has(normalizeParameterName(name))
        : !KNOWN_PARAMETERS.has(normalizeParameterName(name))
    )
      return [];
    // In a tracing log, a hyphenated name is metadata: no API accepts it.
    if (value === null || value === undefined || (!isVerbatim && name.includes('-'))) return [];
    const parsedValue = isVerbatim ? value : parseLoggedValue(name, value);
    if (!isObject(parsedValue))
      return name === 'text' || toArray(parsedValue).length === 0 ? [] : [[name, parsedValue]];
    // `format` is the response format, which is kept apart.
    const memberEntries = Object.entries(parsedValue).filter(([key, member]) => member !== null && key !== 'format');
    return memberEntries.length > 0 ? [[name, Object.fromEntries(memberEntries)]] : [];
  });
  const params = omitUndefined(Object.fromEntries(entries)) as JsonObject;
  return isVerbatim || Object.keys(params).length > 0 ? params : undefined;
}

/** Parses a parameter value that a tracing tool converted to a string, including Python's `None`. */
function parseLoggedValue(name: string, value: JsonField): JsonField {
  if (typeof value !== 'string') return value;
  if (/^(None|null|NOT_GIVEN|)$/.test(value)) return undefined;
  if (/^(true|false)$/i.test(value)) return value.toLowerCase() === 'true';
  return name === 'stop' || Number.isNaN(Number(value)) ? decodeNestedJson(value) : Number(value);
}

/**
 * Returns the settings of `request`, without its prompt and messages. Pass `dialect` for a verbatim request body: all
 * its fields were then sent, and no others. In a tracing log, an absent field may have been sent but not logged.
 */
export function readRequestSettings(request: JsonObject, dialect?: Dialect): RequestSettings {
  const fields: JsonObject = {
    ...request,
    ...toObject(request.config),
    ...toObject(request.generationConfig ?? request.generation_config ?? request.inferenceConfig),
  };
  // A `ToolChoice` has no such option, so it is kept under OpenAI's name.
  if (getAtPath(decodeNestedJson(fields.tool_choice), 'disable_parallel_tool_use') === true)
    fields.parallel_tool_calls = false;
  const toolConfig = toObject(fields.toolConfig ?? fields.tool_config);
  return omitUndefined({
    tools: readTools(fields.tools ?? fields.functions ?? toolConfig.tools) ?? (dialect && []),
    toolChoice: readToolChoice(
      decodeNestedJson(fields.tool_choice ?? fields.function_call) ??
        toolConfig.toolChoice ??
        toolConfig.functionCallingConfig ??
        toolConfig.function_calling_config,
    ),
    responseFormat: readResponseFormat(fields),
    model: toNonEmptyString(fields.model ?? fields.modelId ?? fields.model_name ?? fields.model_id),
    params: readParams(fields, dialect !== undefined),
    dialect: dialect ?? inferDialect(fields),
  });
}

/** Returns the API that the fields of a logged request indicate. The default is OpenAI's Chat Completions. */
function inferDialect(fields: JsonObject): Dialect {
  if (fields.contents) return 'gemini';
  if (fields.inferenceConfig || fields.modelId) return 'bedrock';
  if (fields.system || fields.thinking || fields.stop_sequences) return 'anthropic';
  return fields.instructions || fields.max_output_tokens || fields.reasoning ? 'openai-responses' : 'openai-chat';
}
