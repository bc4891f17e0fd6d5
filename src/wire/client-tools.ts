import type { Tool } from '../trace/types.ts';
import type { JsonObject } from '../util/json.ts';
import { getOwnEntry, toNonEmptyString } from '../util/json-access.ts';

const STRING_SCHEMA = { type: 'string' };
const NUMBER_SCHEMA = { type: 'number' };
const INTEGER_ARRAY_SCHEMA = { type: 'array', items: { type: 'integer' } };
const FILE_PROPERTIES = {
  command: STRING_SCHEMA,
  path: STRING_SCHEMA,
  view_range: INTEGER_ARRAY_SCHEMA,
  file_text: STRING_SCHEMA,
  old_str: STRING_SCHEMA,
  new_str: STRING_SCHEMA,
  insert_line: NUMBER_SCHEMA,
  insert_text: STRING_SCHEMA,
};

/**
 * Tools that Anthropic defines and the application runs, by type without its date. A request holds no schema for them.
 * These permissive ones serve comparisons and other providers.
 */
const CLIENT_TOOLS: Record<string, { description: string; properties: JsonObject }> = {
  bash: {
    description: 'Runs a command in a bash session.',
    properties: { command: STRING_SCHEMA, restart: { type: 'boolean' } },
  },
  text_editor: {
    description: 'Views and edits files. `command` is view, create, str_replace or insert.',
    properties: FILE_PROPERTIES,
  },
  memory: {
    description:
      'Views and edits files under /memories. `command` is view, create, str_replace, insert, delete or rename.',
    properties: { ...FILE_PROPERTIES, old_path: STRING_SCHEMA, new_path: STRING_SCHEMA },
  },
  computer: {
    description: 'Controls the screen, mouse and keyboard. `action` is such as screenshot, left_click, type or key.',
    properties: {
      action: STRING_SCHEMA,
      coordinate: INTEGER_ARRAY_SCHEMA,
      start_coordinate: INTEGER_ARRAY_SCHEMA,
      region: INTEGER_ARRAY_SCHEMA,
      text: STRING_SCHEMA,
      key: STRING_SCHEMA,
      duration: NUMBER_SCHEMA,
      scroll_direction: STRING_SCHEMA,
      scroll_amount: NUMBER_SCHEMA,
    },
  },
};

/** Returns undefined for any other definition, including a tool that the provider runs. */
export function readClientTool(definition: JsonObject): Tool | undefined {
  const builtInTool = getOwnEntry(CLIENT_TOOLS, /^(\w+)_\d{8}$/.exec(toNonEmptyString(definition.type) ?? '')?.[1]);
  const name = toNonEmptyString(definition.name);
  if (!builtInTool || !name) return undefined;
  // A replay sets its own cache marks, and has neither tool search nor code execution to load or call a tool.
  const {
    name: _name,
    cache_control: _cache,
    defer_loading: _defer,
    allowed_callers: _callers,
    ...anthropic
  } = definition;
  return {
    name,
    description: builtInTool.description,
    parameters: { type: 'object', properties: builtInTool.properties },
    anthropic,
  };
}
