import type { Renames } from '../../config/project.ts';
import { renameCall } from '../../config/renames.ts';
import {
  type Decision,
  extractDecision,
  type RecordedCall,
  type RequestSettings,
  type Tool,
  type ToolCall,
} from '../../trace/types.ts';
import {
  isObject,
  type Json,
  type JsonObject,
  stringifyCanonicalJson,
  stringifyJson,
  tryParseJson,
} from '../../util/json.ts';
import { getAtPath, getOwnEntry, type JsonField, toArray, toObject } from '../../util/json-access.ts';

const PLACEHOLDER_TEXT = 'replaygate has no recorded response for this request.';
const MAX_SCHEMA_DEPTH = 12;
/** The names under which frameworks offer structured output as a tool. */
const OUTPUT_TOOL_NAME = /^(?:final_?(?:result|answer|output)|json$)/i;
/** A guardrail's field that lets the scenario continue if it is true. */
const APPROVAL_FIELD = /(?<!un|ir|in|dis)(?:safe|relevant|valid|allowed|approved|passed)/i;

const findTool = (tools: Tool[] | undefined, name: string): Tool | undefined =>
  tools?.find((tool) => tool.name === name);

/** Returns `value` with a placeholder for each required property that it lacks, at any depth. */
function completeValue(value: JsonField, schemaField: JsonField, root: JsonObject, path: string[] = []): Json {
  const schema = toObject(schemaField);
  if (path.length > MAX_SCHEMA_DEPTH) return value ?? null;
  const alternatives = toArray(schema.anyOf ?? schema.oneOf ?? schema.allOf);
  const resolved = typeof schema.$ref === 'string' ? getAtPath(root, ...schema.$ref.split('/').slice(1)) : undefined;
  if (resolved) return completeValue(value, resolved, root, [...path, path.at(-1) ?? '']);
  if (Array.isArray(value)) return value.map((item) => completeValue(item, schema.items, root, [...path, '']));
  if (value !== undefined && (!isObject(value) || alternatives.length > 0)) return value;
  if (alternatives.length > 0) return completeValue(value, alternatives[0], root, [...path, path.at(-1) ?? '']);
  const constant = schema.default ?? schema.const ?? toArray(schema.enum)[0];
  if (value === undefined && constant !== undefined) return constant;
  const placeholders: Record<string, Json> = {
    string: PLACEHOLDER_TEXT,
    number: schema.minimum ?? 0,
    integer: schema.minimum ?? 0,
    boolean: APPROVAL_FIELD.test(path.at(-1) ?? ''),
    array: [],
    null: null,
  };
  const placeholder = getOwnEntry(placeholders, toArray(schema.type)[0]);
  if (value === undefined && placeholder !== undefined) return placeholder;
  const [fields, properties] = [toObject(value), toObject(schema.properties)];
  const keys = new Set([...Object.keys(fields), ...toArray(schema.required).map(String)]);
  return Object.fromEntries(
    [...keys]
      .filter((key) => schema.additionalProperties !== false || Object.hasOwn(properties, key))
      .map((key) => [key, completeValue(getOwnEntry(fields, key), getOwnEntry(properties, key), root, [...path, key])]),
  );
}

const completeJson = (value: JsonField, schema: JsonObject = {}): string =>
  stringifyJson(completeValue(value, schema, schema));

/** Returns a final answer that the app can parse, so that its later scenarios run. */
export function createPlaceholderDecision({ tools = [], toolChoice, responseFormat }: RequestSettings): Decision {
  const outputTool =
    typeof toolChoice === 'object'
      ? findTool(tools, toolChoice.name)
      : tools.find(({ name }) => OUTPUT_TOOL_NAME.test(name));
  if (outputTool)
    return { text: '', calls: [{ name: outputTool.name, arguments: completeJson(undefined, outputTool.parameters) }] };
  return { text: responseFormat ? completeJson(undefined, responseFormat.schema) : PLACEHOLDER_TEXT, calls: [] };
}

/** Returns `call` under the names that `tools` has. An arm that precedes a rename keeps the recorded names. */
function applyRenames(call: ToolCall, tools: Tool[] | undefined, renames: Renames[]): ToolCall {
  const countKnownNames = ({ name, arguments: text }: ToolCall): number => {
    const tool = findTool(tools, name);
    const keys = Object.keys(toObject(tryParseJson(text)));
    return tool ? 1 + keys.filter((key) => Object.hasOwn(toObject(tool.parameters.properties), key)).length : 0;
  };
  return renames
    .map((agentRenames) => renameCall(call, agentRenames))
    .flatMap((renamed) => [renamed, { ...call, name: renamed.name }, { ...renamed, name: call.name }])
    .reduce((best, renamed) => (countKnownNames(renamed) > countKnownNames(best) ? renamed : best), call);
}

/** Returns the recorded decision with `renames` applied, or undefined if it calls a tool that `settings` removed. */
export function renameDecision(
  { recorded, call }: RecordedCall,
  { tools }: RequestSettings,
  renames: Renames[],
): Decision | undefined {
  const decision = extractDecision(recorded);
  const calls = decision.calls.map((toolCall) => applyRenames(toolCall, tools, renames));
  // A tool that the recorded request lacked too was the model's invention, and its error is part of the recording.
  const callsRemovedTool = calls.some(({ name }) => !findTool(tools, name) && findTool(call.setup.tools, name));
  return callsRemovedTool ? undefined : { ...decision, calls };
}

/** Whether the schema of the tool `name` in `live` differs from the recorded one, so that recorded arguments may be invalid. */
export function hasChangedSchema(name: string, live: RequestSettings, recorded: RequestSettings): boolean {
  const [liveSchema, recordedSchema] = [live, recorded].map(({ tools }) => findTool(tools, name)?.parameters);
  return stringifyCanonicalJson(liveSchema) !== stringifyCanonicalJson(recordedSchema);
}

/** Returns `decision` with its structured output completed to a changed output type, which the app validates. */
export function conformOutput(decision: Decision, live: RequestSettings, recorded: RequestSettings): Decision {
  const calls = decision.calls.map((call) => {
    const isOutput = OUTPUT_TOOL_NAME.test(call.name) || typeof live.toolChoice === 'object';
    if (!isOutput || !hasChangedSchema(call.name, live, recorded)) return call;
    return {
      ...call,
      arguments: completeJson(tryParseJson(call.arguments), findTool(live.tools, call.name)?.parameters),
    };
  });
  const format = live.responseFormat;
  const isChanged =
    format && calls.length === 0 && stringifyCanonicalJson(format) !== stringifyCanonicalJson(recorded.responseFormat);
  return {
    ...decision,
    calls,
    text: isChanged ? completeJson(tryParseJson(decision.text), format.schema) : decision.text,
  };
}
