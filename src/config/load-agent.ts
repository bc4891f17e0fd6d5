import * as z from 'zod';
import type { FileSource } from '../git/file-source.ts';
import { TemplateCompiler } from '../template/compiler.ts';
import { runWithinLimits } from '../template/limits.ts';
import { LANGUAGES, loadDoubleBraceStyle } from '../template/styles.ts';
import { jsonObjectSchema } from '../trace/schema.ts';
import { UserError } from '../util/errors.ts';
import {
  isObject,
  type Json,
  type JsonObject,
  stringifyCanonicalJson,
  stringifyJson,
  tryParseJson,
} from '../util/json.ts';
import { toObject } from '../util/json-access.ts';
import { computeHash } from '../util/text.ts';
import { locateEntry, type SourceText, validateValue } from '../util/validate.ts';
import { findAdjacentSettings } from './adjacent-settings.ts';
import { buildEndpoint, endpointFields, type Provider } from './endpoint.ts';
import { isReference, type ReferenceResolver } from './file-references.ts';
import type { Agent } from './project.ts';
import { compilePrompt, getPromptStructure, type Prompt } from './prompt/compile-prompt.ts';
import type { HeaderSettings } from './prompt/file-headers.ts';
import { PromptReader } from './prompt/prompt-reader.ts';
import { type CommandPolicy, checkCommandAllowed, runPromptCommand } from './prompt-command.ts';
import { formatRejectedValue } from './rejected-value.ts';
import { renamesSchema } from './renames.ts';
import { findOmittedFields, listUnsentTools, parseRequestSettings, requestFields } from './request-settings.ts';

const AGENT_KEYS_FIX = "docs/config.md lists an agent's keys.";

const agentSchema = z.strictObject({
  ...endpointFields,
  ...requestFields,
  prompt: z.unknown().optional(),
  template: z.enum(LANGUAGES).optional(),
  vars: jsonObjectSchema.optional(),
  renames: renamesSchema,
  formerly: z.union([z.string(), z.array(z.string())], 'expected a name or a list of names').default([]),
  command: z.string().min(1).optional(),
});
const requestSchema = z.object(requestFields);
const commandOutputSchema = z.strictObject({ ...requestFields, prompt: z.unknown().optional() });

/** An agent's entry in a config. */
export interface AgentEntry {
  name: string;
  keys: JsonObject;
  config: SourceText;
}

function locateAgentKey({ name, config }: AgentEntry, ...path: string[]): string {
  return locateEntry(config, ['agents', name, ...path]);
}

/** Compiles the entry's `prompt`, or else `printed`, the prompt that its command printed. */
export async function loadPrompt(
  entry: AgentEntry,
  provider: Provider,
  references: ReferenceResolver,
  printed?: Json,
): Promise<{ prompt?: Prompt; supplied: HeaderSettings; omittedFields: Agent['omittedFields'] }> {
  const { keys, config } = entry;
  const value = keys.prompt ?? printed;
  if (value === undefined) return { supplied: {}, omittedFields: new Map() };
  const reader = new PromptReader(references, provider);
  const getLocation = () => locateAgentKey(entry, 'prompt');
  const parts = await reader.readParts(value, { file: config.file, getLocation, isConfig: value === keys.prompt });
  const referencedVariables = Object.fromEntries(
    Object.entries(toObject(keys.vars)).filter(([, value]) => isReference(value)),
  );
  const constants = await references.resolve(referencedVariables, config.file, (path) =>
    locateAgentKey(entry, 'vars', ...path),
  );
  const language = LANGUAGES.find((name) => name === keys.template);
  const prompt = await compilePrompt(parts, language, new Map(Object.entries(toObject(constants))), references);
  return { prompt, supplied: reader.supplied, omittedFields: reader.omittedFields };
}

async function compileVariables(
  values: JsonObject,
  file: string,
  references: ReferenceResolver,
): Promise<Agent['vars']> {
  const vars: Agent['vars'] = new Map();
  for (const [name, value] of Object.entries(values)) {
    if (typeof value !== 'string' || !value.includes('{{')) vars.set(name, { value });
    else {
      const style = await loadDoubleBraceStyle();
      const nodes = runWithinLimits(file, () =>
        style({ file, text: value }, new TemplateCompiler(references.marks, references.read)),
      );
      vars.set(name, { template: nodes.filter((node) => node.kind !== 'text' || node.text) });
    }
  }
  return vars;
}

/** Runs `command`, and returns the agent keys that it printed. Output that is not a JSON object is the prompt. */
function loadCommandOutput(
  command: string,
  entry: AgentEntry,
  files: FileSource,
  commands?: CommandPolicy,
): JsonObject {
  const getLocation = () => locateAgentKey(entry, 'command');
  checkCommandAllowed(command, entry.name, commands, getLocation);
  const text = runPromptCommand(command, files, entry.config.file, getLocation);
  const value = tryParseJson(text);
  if (!text.trim() || (value === undefined && text.trimEnd().endsWith('}') && text.includes('"prompt":'))) {
    throw new UserError(
      getLocation(),
      `the command ${formatRejectedValue(command)} printed neither a prompt nor one JSON object`,
      'Send logs to standard error.',
    );
  }
  if (!isObject(value)) return { prompt: Array.isArray(value) ? value : text };
  const source = { file: `the output of the command at ${getLocation()}, line`, text };
  validateValue(
    commandOutputSchema,
    value,
    source,
    'It may print prompt, model, params, tools, tool-choice and response-format.',
    [],
    formatRejectedValue,
  );
  return value;
}

export async function loadAgent(
  entry: AgentEntry,
  files: FileSource,
  references: ReferenceResolver,
  commands?: CommandPolicy,
): Promise<Agent> {
  const { name, config } = entry;
  const entryPath = ['agents', name];
  const { prompt: _, ...rest } = entry.keys;
  const resolved = await references.resolve(rest, config.file, (path) => locateAgentKey(entry, ...path));
  const keys = validateValue(agentSchema, resolved, config, AGENT_KEYS_FIX, entryPath, formatRejectedValue);
  const printed = keys.command ? loadCommandOutput(keys.command, entry, files, commands) : {};
  const {
    prompt,
    supplied,
    omittedFields: messageFields,
  } = await loadPrompt(entry, keys.provider, references, printed.prompt);
  const merged = validateValue(
    requestSchema,
    { ...supplied, ...printed, ...keys },
    config,
    AGENT_KEYS_FIX,
    entryPath,
    formatRejectedValue,
  );
  const requestSettings = parseRequestSettings(merged, (key) => locateAgentKey(entry, key));
  const vars = await compileVariables({ ...toObject(supplied.vars), ...keys.vars }, config.file, references);
  const { provider, api, renames, command } = keys;
  const hashValue = (value: unknown, serialize = stringifyJson): string | undefined =>
    value === undefined ? undefined : computeHash(serialize(value));
  // The key order of a schema is visible to the model; that of parameters and renames is not.
  const keyHashes = {
    model: hashValue(requestSettings.model),
    params: hashValue(requestSettings.params, stringifyCanonicalJson),
    prompt: hashValue(prompt && getPromptStructure(prompt)),
    tools: hashValue(requestSettings.tools),
    'tool-choice': hashValue(requestSettings.toolChoice, stringifyCanonicalJson),
    'response-format': hashValue(requestSettings.responseFormat),
    vars: hashValue(Object.fromEntries(vars), stringifyCanonicalJson),
  };
  const omittedFields = new Map([...findOmittedFields(merged), ...messageFields]);
  // A command prints whatever the application reads.
  const adjacentSettings = await findAdjacentSettings(command ? {} : entry.keys, supplied, config.file, references);
  const replayFingerprint = computeHash(stringifyCanonicalJson([provider, api, renames, keyHashes]));
  const omitted = [[...omittedFields], [...adjacentSettings], prompt?.strippedTexts];
  return {
    name,
    location: locateAgentKey(entry),
    endpoint: buildEndpoint(keys),
    ...requestSettings,
    prompt,
    vars,
    renames,
    command,
    formerly: [keys.formerly].flat(),
    unsentTools: listUnsentTools((merged.tools as Json | undefined) ?? merged.params?.tools ?? []),
    omittedFields,
    adjacentSettings,
    keyHashes,
    replayFingerprint,
    fingerprint: computeHash(replayFingerprint, stringifyCanonicalJson(omitted)),
  };
}
