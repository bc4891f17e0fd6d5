import * as z from 'zod';
import { jsonObjectSchema } from '../trace/schema.ts';
import type { Tool } from '../trace/types.ts';
import { UserError } from '../util/errors.ts';
import { isObject, type Json, type JsonObject, stringifyCanonicalJson } from '../util/json.ts';
import { omitUndefined, toArray } from '../util/json-access.ts';
import { MalformedLogError } from '../wire/logged-call.ts';
import { readRequestSettings, readTools } from '../wire/request-settings.ts';
import { findOmittedChoiceFields, findOmittedFormatFields, findOmittedToolFields } from './omitted-fields.ts';
import type { Agent } from './project.ts';
import { formatRejectedValue } from './rejected-value.ts';

/** The request keys other than the prompt, in the syntax of any provider's API. */
export const requestFields = {
  model: z.string().min(1).optional(),
  params: jsonObjectSchema.optional(),
  tools: z.union([z.array(z.unknown()), jsonObjectSchema], 'expected a list of tools').optional(),
  'tool-choice': z.union([z.string(), jsonObjectSchema], 'expected auto, none, required or {name: TOOL}').optional(),
  'response-format': z
    .union([z.enum(['text', 'json']), jsonObjectSchema], 'expected text, json or a schema')
    .optional(),
};
type RequestKeys = z.infer<z.ZodObject<typeof requestFields>>;
export type AgentRequestSettings = Pick<Agent, 'model' | 'params' | 'tools' | 'toolChoice' | 'responseFormat'>;

/** The `parameters` of a tool that is configured by name only, and so refers to the recorded tool of that name. */
export const AS_RECORDED: JsonObject = { $comment: 'as recorded' };

const TOOL_FIX = 'Write a tool like {"name": "get_order", "description": "...", "parameters": {"type": "object"}}.';

function listToolEntries(value: Json): Json[] {
  // An MCP server lists its tools under `tools`; code often keeps them by name.
  const listNamedTools = (tools: JsonObject): Json[] =>
    Object.entries(tools).map(([name, tool]) => (isObject(tool) ? { name, ...tool } : null));
  const list = isObject(value)
    ? (value.tools ?? (value.name || value.function ? [value] : listNamedTools(value)))
    : value;
  return Array.isArray(list) ? list.flat() : [null];
}

/**
 * Returns the entries of a valid `tools` value that no replay sends, such as custom and provider-executed tools, as
 * canonical JSON. An edit to one is untested.
 */
export function listUnsentTools(value: Json): string[] {
  return listToolEntries(value).flatMap((entry) => {
    if (!isObject(entry)) return [];
    if (entry.type === 'namespace') return listUnsentTools(toArray(entry.tools));
    // Gemini's own tools may share an entry with the functions.
    const { functionDeclarations, function_declarations, ...rest } = entry;
    const isSent =
      functionDeclarations || function_declarations ? Object.keys(rest).length === 0 : readTools([entry])?.length;
    return isSent ? [] : stringifyCanonicalJson(rest);
  });
}

function parseTools(value: Json, location: string): Tool[] {
  const tools = listToolEntries(value).flatMap((entry, index): Tool[] => {
    if (typeof entry === 'string') return [{ name: entry, parameters: AS_RECORDED }];
    if (!isObject(entry) || Object.keys(entry).length === 0)
      throw new UserError(
        location,
        `tool ${index + 1} is ${formatRejectedValue(entry ?? (Array.isArray(value) ? null : value))}, expected a tool name or definition`,
        TOOL_FIX,
      );
    try {
      const parsedTools = readTools([entry]) ?? [];
      // An entry with another `type` is executed by the provider, and is intentionally omitted.
      if (parsedTools.length === 0 && !entry.type && entry.description)
        throw new MalformedLogError('it has no "name"', TOOL_FIX);
      return parsedTools.map((tool) =>
        isObject(entry.annotations) ? { ...tool, annotations: entry.annotations } : tool,
      );
    } catch (error) {
      throw error instanceof MalformedLogError
        ? new UserError(
            location,
            `tool ${index + 1}: ${error.message} (received ${formatRejectedValue(entry)})`,
            TOOL_FIX,
          )
        : error;
    }
  });
  const names = new Set<string>();
  for (const { name } of tools) {
    if (names.has(name)) throw new UserError(location, `two tools are named "${name}"`, 'Rename or remove one.');
    names.add(name);
  }
  return tools;
}

/** Returns the response format that `value` specifies, or null for plain text. */
function parseResponseFormat(value: Json): AgentRequestSettings['responseFormat'] {
  if (value === 'json') return {};
  if (!isObject(value) || value.type === 'text') return null;
  const wrapped = /^json/.test(String(value.type))
    ? value
    : { ...(value.schema ? value : { schema: value }), type: 'json_schema' };
  return readRequestSettings({ response_format: wrapped }).responseFormat;
}

/** Returns the fields of `keys` that `parseRequestSettings` omits, by the definition that contains them. */
export function findOmittedFields({ params = {}, ...keys }: RequestKeys): Agent['omittedFields'] {
  return new Map([
    ...findOmittedToolFields(listToolEntries((keys.tools as Json | undefined) ?? params.tools ?? [])),
    ['tool-choice', findOmittedChoiceFields(keys['tool-choice'] ?? params.tool_choice ?? null)],
    ['response-format', findOmittedFormatFields(keys['response-format'] ?? params.response_format ?? null)],
  ]);
}

/** Converts a quoted numeric parameter to a number. Settings files often quote them, and providers reject strings. */
function coerceNumericParameter([name, value]: [string, Json]): [string, Json] {
  const isNumber = /^(temperature|seed|top_?[pk]|max\w*tokens|\w+penalty)$/i.test(name);
  return [name, isNumber && typeof value === 'string' && /^-?\d*\.?\d+$/.test(value) ? Number(value) : value];
}

/**
 * Parses the request keys. `params` may contain all arguments of an SDK call; those that have their own config key are
 * extracted.
 */
export function parseRequestSettings(keys: RequestKeys, getLocation: (key: string) => string): AgentRequestSettings {
  const { model, tools, tool_choice, response_format, stream: _, ...params } = keys.params ?? {};
  const list = (keys.tools as Json | undefined) ?? tools;
  const choice = keys['tool-choice'] ?? tool_choice;
  const format = keys['response-format'] ?? response_format;
  const toolChoice = choice === undefined ? undefined : readRequestSettings({ tool_choice: choice }).toolChoice;
  if (choice !== undefined && !toolChoice) {
    throw new UserError(
      getLocation('tool-choice'),
      `${formatRejectedValue(choice)} is not a valid tool choice`,
      'Write auto, none, required or {name: TOOL}.',
    );
  }
  return {
    ...omitUndefined({
      model: keys.model ?? (typeof model === 'string' ? model : undefined),
      params: keys.params && Object.fromEntries(Object.entries(params).map(coerceNumericParameter)),
      tools: list === undefined ? undefined : parseTools(list, getLocation('tools')),
      toolChoice,
    }),
    responseFormat: format === undefined ? undefined : parseResponseFormat(format),
  };
}
