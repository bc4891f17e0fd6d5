import * as z from 'zod';
import type { Tool, ToolCall } from '../trace/types.ts';
import { isObject, type JsonObject, stringifyJson, tryParseJson } from '../util/json.ts';
import { getOwnEntry } from '../util/json-access.ts';
import type { Renames } from './project.ts';

/** Returns `call` with `renames` applied, or the same object if none applies. */
export function renameCall(call: ToolCall, renames: Renames): ToolCall {
  const name = renameTool(call.name, renames);
  const names = getOwnEntry(renames.arguments, name);
  const values = names && tryParseJson(call.arguments);
  if (!names || !isObject(values) || !Object.keys(values).some((key) => getOwnEntry(names, key))) {
    return name === call.name ? call : { ...call, name };
  }
  return { ...call, name, arguments: stringifyJson(renameKeys(values, names)) };
}

export function renameTool(name: string, renames: Renames): string {
  return getOwnEntry(renames.tools, name) ?? name;
}

function renameKeys(values: JsonObject, names: Record<string, string>): JsonObject {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [getOwnEntry(names, key) ?? key, value]));
}

/** Returns the recorded definition `tool` with `renames` applied, or the same object if none applies. */
export function renameDefinition(tool: Tool, renames: Renames): Tool {
  const name = renameTool(tool.name, renames);
  const names = getOwnEntry(renames.arguments, name) ?? {};
  const { properties, required } = tool.parameters;
  if (!isObject(properties) || !Object.keys(properties).some((key) => getOwnEntry(names, key))) {
    return name === tool.name ? tool : { ...tool, name };
  }
  const parameters: JsonObject = { ...tool.parameters, properties: renameKeys(properties, names) };
  if (Array.isArray(required)) parameters.required = required.map((key) => getOwnEntry(names, String(key)) ?? key);
  return { ...tool, name, parameters };
}

const MAX_CHAIN_LENGTH = 100;

/** Maps each old name to its final name. With `a: b` and `b: c`, both map to `c`, so that renaming is idempotent. */
const renameMapSchema = z.record(z.string(), z.string().min(1)).transform((names, context) => {
  const resolveName = (name: string, depth = 0): string => {
    const next = getOwnEntry(names, name) ?? name;
    if (depth === MAX_CHAIN_LENGTH)
      context.addIssue({ code: 'custom', message: 'the rename is part of a cycle', input: next, path: [name] });
    return next === name || depth === MAX_CHAIN_LENGTH ? name : resolveName(next, depth + 1);
  };
  return Object.fromEntries(
    Object.keys(names).flatMap((name) => (resolveName(name) === name ? [] : [[name, resolveName(name)]])),
  );
});

export const renamesSchema = z
  .strictObject({ tools: renameMapSchema.default({}), arguments: z.record(z.string(), renameMapSchema).default({}) })
  .transform((renames): Renames => {
    const byNewName = new Map<string, Record<string, string>>();
    for (const [tool, names] of Object.entries(renames.arguments)) {
      const name = renameTool(tool, renames);
      byNewName.set(name, { ...byNewName.get(name), ...names });
    }
    return { tools: renames.tools, arguments: Object.fromEntries(byNewName) };
  })
  .prefault({});
