import { posix } from 'node:path';
import type { MarkTable, Role } from '../../template/nodes.ts';
import { getErrorMessage, UserError } from '../../util/errors.ts';
import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, toArray, toNonEmptyString, toObject } from '../../util/json-access.ts';
import type { Provider } from '../endpoint.ts';
import type { ReferenceResolver } from '../file-references.ts';

/** The agent keys that a prompt file's header supplies. The config's own keys take precedence. */
export type HeaderSettings = { [key in 'model' | 'params' | 'tools' | 'response-format' | 'vars']?: Json };

const CHAT_NAMES = new Map(
  Object.entries({
    maxOutputTokens: 'max_tokens',
    stopSequences: 'stop',
    maxCompletionTokens: 'max_completion_tokens',
  }),
);

/** Converts `parameters` to the names of `provider`. Prompt file formats use Gemini's names for every provider. */
function convertParameterNames(provider: Provider, parameters: Json | undefined): JsonObject | undefined {
  if (!isObject(parameters) || provider === 'gemini' || provider === 'vertex')
    return isObject(parameters) ? parameters : undefined;
  const convertName = (name: string) => {
    if (provider === 'bedrock') return name === 'maxOutputTokens' ? 'maxTokens' : name;
    const chatName = provider === 'anthropic' && name === 'stopSequences' ? undefined : CHAT_NAMES.get(name);
    return chatName ?? name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  };
  return Object.fromEntries(Object.entries(parameters).map(([name, value]) => [convertName(name), value]));
}

/** Removes a gateway prefix, as in `openai/gpt-4o`, unless `provider` is `openai-compatible`. */
function convertModelName(provider: Provider, name: Json | undefined): string | undefined {
  return provider === 'openai-compatible' ? toNonEmptyString(name) : toNonEmptyString(name)?.replace(/^[\w-]+\//, '');
}

export function parseGitHubHeader(file: JsonObject, provider: Provider): HeaderSettings {
  const type = file.responseFormat;
  return {
    model: convertModelName(provider, file.model),
    params: convertParameterNames(provider, file.modelParameters),
    'response-format': toNonEmptyString(type)?.startsWith('json')
      ? { type: String(type), json_schema: decodeNestedJson(file.jsonSchema) ?? null }
      : undefined,
  };
}

export async function parseDotpromptHeader(
  header: JsonObject,
  file: string,
  provider: Provider,
): Promise<HeaderSettings> {
  const { format, schema } = toObject(header.output);
  const supplied: HeaderSettings = {
    model: convertModelName(provider, header.model),
    params: convertParameterNames(provider, header.config),
    tools: header.tools,
    vars: getAtPath(header.input, 'default') ?? undefined,
  };
  // A schema's name refers to code, so that format stays as recorded.
  if (!isObject(schema))
    return format === 'json' && !schema ? { ...supplied, 'response-format': { type: 'json_object' } } : supplied;
  const { picoschema } = await import('./picoschema.ts');
  const converted = await picoschema(schema).catch((error) => {
    throw new UserError(
      file,
      `the output schema is not valid (${getErrorMessage(error)})`,
      'Fix `output.schema` in the front matter.',
    );
  });
  return { ...supplied, 'response-format': { type: 'json_schema', schema: converted } };
}

const JSON_TYPES = new Map<unknown, string>(Object.entries({ float: 'number' }));

/** Converts a Prompty tool whose `parameters` is a list of `{name, kind}` entries to one with a JSON Schema. */
function convertPromptyTool(tool: Json): Json {
  if (!isObject(tool) || !Array.isArray(tool.parameters)) return tool;
  const parameters = tool.parameters.map(toObject);
  const properties = parameters.map(({ name, kind = 'string', description, enumValues }) => [
    name,
    {
      type: JSON_TYPES.get(kind) ?? kind,
      ...(description && { description }),
      ...(enumValues && { enum: enumValues }),
    },
  ]);
  const required = parameters.flatMap(({ name, required }) => (required ? String(name) : []));
  return { ...tool, parameters: { type: 'object', properties: Object.fromEntries(properties), required } };
}

export async function parsePromptyHeader(
  header: JsonObject,
  file: string,
  provider: Provider,
  references: ReferenceResolver,
): Promise<HeaderSettings> {
  /** Resolves `${file:PATH}`. Returns undefined for `${env:NAME}`, so that the recorded value is used. */
  const resolve = async (value: Json | undefined): Promise<Json | undefined> => {
    const [, kind, name = ''] = /^\$\{(env|file):(.*)\}$/i.exec(toNonEmptyString(value) ?? '') ?? [];
    if (!kind) return value;
    const path = posix.join(posix.dirname(file), name.trim());
    return kind.toLowerCase() === 'file' ? references.readValue({ file: path, getLocation: () => file }) : undefined;
  };
  const model = toObject(header.model);
  const { azure_deployment, name } = toObject(model.configuration);
  const parameters = await resolve(model.parameters ?? model.options);
  const params: [string, Json][] = [];
  for (const [key, value] of Object.entries(toObject(parameters))) {
    const resolved = await resolve(value);
    if (resolved !== undefined) params.push([key, resolved]);
  }
  const inputs = isObject(header.inputs)
    ? Object.entries(header.inputs)
    : toArray(header.inputs).map((input) => [getAtPath(input, 'name'), input]);
  const defaults = inputs
    .map(([input, definition]) => [input, getAtPath(definition, 'default')])
    .filter(([, value]) => value !== undefined);
  const tools = await resolve(header.tools);
  return {
    model: await resolve(toNonEmptyString(header.model) ?? model.id ?? azure_deployment ?? name),
    params: parameters === undefined ? undefined : convertParameterNames(provider, Object.fromEntries(params)),
    tools: Array.isArray(tools) ? tools.map(convertPromptyTool) : undefined,
    vars: Object.fromEntries(defaults),
  };
}

/**
 * Replaces Prompty's role lines, such as `user:`, with role marks. Removes loops that print the conversation history.
 */
export function markPromptyRoles(body: string, marks: MarkTable): string {
  return body
    .replace(/\{%-?\s*for\b[^%]{0,200}%\}\s*\{\{[^{}]{0,80}role[^{}]{0,20}\}\}:[^%]{0,400}%-?\s*endfor\s*-?%\}/g, '')
    .replace(/^[ \t]*(?:#[ \t]*)?(system|user|assistant)[ \t]*:[ \t]*$/gim, (_, role) =>
      marks.mark({ kind: 'role', role: role.toLowerCase() as Role }),
    );
}
