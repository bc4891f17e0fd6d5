import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { toArray, toObject } from '../util/json-access.ts';
import { readTools } from '../wire/request-settings.ts';

// Fields of a tool, a tool choice, a response format or a prompt message that an application sends and a replay omits.

const SENT_TOOL_FIELDS =
  /^(type|name|description|strict|function|toolSpec|parameters(JsonSchema|_json_schema)?|input_?schema)$/i;
/** Caching hints, and MCP metadata that is for the client. No model reads them. */
const CLIENT_TOOL_FIELDS = /^(cache_control|annotations|title|icons|outputSchema|execution|_meta|\$comment)$/;

/** The fields of a prompt message that a replay sends, and those that no model reads. */
const SENT_OR_CLIENT_MESSAGE_FIELDS = /^(role|content|text|type|id|cache_control|\$comment)$/;

function selectFields(fields: JsonObject, isOmitted: (key: string, value: Json) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([key, value]) => value !== null && isOmitted(key, value)));
}

/** Returns the omitted fields of each function tool in `entries`, under the label `tools.NAME`. */
export function findOmittedToolFields(entries: Json[]): [string, JsonObject][] {
  return entries.filter(isObject).flatMap((entry): [string, JsonObject][] => {
    const declarations = entry.functionDeclarations ?? entry.function_declarations;
    if (declarations) return findOmittedToolFields(toArray(declarations));
    if (entry.type === 'namespace') return findOmittedToolFields(toArray(entry.tools));
    const fields = { ...entry, ...toObject(entry.function ?? entry.toolSpec) };
    const omitted = selectFields(fields, (key) => !SENT_TOOL_FIELDS.test(key) && !CLIENT_TOOL_FIELDS.test(key));
    return (readTools([entry]) ?? []).map(({ name, anthropic = {} }) => [
      `tools.${name}`,
      selectFields(omitted, (key) => !Object.hasOwn(anthropic, key)),
    ]);
  });
}

export function findOmittedChoiceFields(choice: Json): JsonObject {
  const isSingleName = (key: string, value: Json) =>
    /^allowed_?function_?names$/i.test(key) &&
    toArray(value).length === 1 &&
    /^any$/i.test(String(toObject(choice).mode));
  // `false` is the default of every flag, such as `disable_parallel_tool_use`.
  return selectFields(
    toObject(choice),
    (key, value) =>
      value !== false &&
      !/^(type|mode|name|toolName|function|tool|auto|any|none)$/.test(key) &&
      !isSingleName(key, value),
  );
}

export function findOmittedFormatFields(format: Json): JsonObject {
  const wrapper = toObject(toObject(format).json_schema ?? format);
  // Without `schema`, the value is a bare JSON Schema, which is sent whole.
  return wrapper.schema ? selectFields(wrapper, (key) => !/^(type|name|schema|strict)$/.test(key)) : {};
}

/** Returns the fields of a prompt's `message` that a replay omits, such as `name`. */
export function findOmittedMessageFields(message: Json): JsonObject {
  return selectFields(toObject(message), (key) => !SENT_OR_CLIENT_MESSAGE_FIELDS.test(key));
}
