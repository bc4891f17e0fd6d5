import { catchUserError, UserError } from '../util/errors.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { toObject } from '../util/json-access.ts';
import { splitFrontMatter } from '../util/yaml.ts';
import { readRequestSettings } from '../wire/request-settings.ts';
import {
  CODE_FILE,
  DATA_FILE,
  type FileReference,
  isReference,
  parseReference,
  type ReferenceResolver,
} from './file-references.ts';
import type { HeaderSettings } from './prompt/file-headers.ts';

/**
 * A request setting in the same mapping as a value that the agent references. The application probably sends it too.
 */
export interface AdjacentSetting {
  file: string;
  key: string;
  value: Json;
  /** True if a reference or a prompt file's header supplies this setting, so that its edits are replayed. */
  isSupplied: boolean;
}

/** The keys of an agent that are not generation parameters, by normalized name. */
const REQUEST_KEYS = new Map(
  Object.entries({ model: 'model', tools: 'tools', toolchoice: 'tool-choice', responseformat: 'response-format' }),
);
const PARAMETER_MAPPING =
  /^(model|llm|generation|inference|sampling)?(params|parameters|options|settings|config|kwargs)$|^(generation|sampling)$/;

export function normalizeSettingName(name: string): string {
  return name.replace(/[_-]/g, '').toLowerCase();
}

function findReferences(value: Json | undefined): string[] {
  if (isReference(value)) return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(findReferences) : [];
}

/** Returns the mapping that contains the referenced key; for a whole file, its top level or its front matter. */
async function readContainer(reference: FileReference, references: ReferenceResolver): Promise<Json | undefined> {
  const { file, key } = reference;
  if (CODE_FILE.test(file)) return undefined;
  const parentKey = key?.replace(/(^|\.)[^.]*$/, '') || undefined;
  const readValue = async () =>
    parentKey || DATA_FILE.test(file)
      ? references.readValue({ ...reference, key: parentKey })
      : splitFrontMatter(references.readText(reference), file).parseHeader();
  const container = await catchUserError(readValue());
  return container instanceof UserError ? undefined : container;
}

function findSettings(container: JsonObject): [string, Json][] {
  return Object.entries(container).flatMap(([key, value]): [string, Json][] => {
    const name = normalizeSettingName(key);
    if (REQUEST_KEYS.has(name)) return [[key, value]];
    if (PARAMETER_MAPPING.test(name)) return findSettings(toObject(value));
    const parsed = name === 'functions' ? undefined : readRequestSettings({ [name]: value }).params?.[name];
    return parsed === undefined ? [] : [[key, parsed]];
  });
}

/** Returns the settings that are adjacent to the references in `keys`, by normalized name. */
export async function findAdjacentSettings(
  keys: JsonObject,
  supplied: HeaderSettings,
  configFile: string,
  references: ReferenceResolver,
): Promise<Map<string, AdjacentSetting>> {
  const isSupplied = (name: string): boolean => {
    const key = REQUEST_KEYS.get(name);
    const configuredValue = keys[key ?? 'params'];
    if (configuredValue === undefined)
      return supplied[(key ?? 'params') as keyof HeaderSettings] !== undefined && key !== undefined;
    if (key) return findReferences(configuredValue).length > 0;
    return (
      isObject(configuredValue) &&
      Object.entries(configuredValue).some(
        ([parameterName, value]) => normalizeSettingName(parameterName) === name && isReference(value),
      )
    );
  };
  const settings = new Map<string, AdjacentSetting>();
  for (const text of new Set(
    findReferences([keys.model ?? null, keys.params ?? null, keys.prompt ?? null, keys.tools ?? null]),
  )) {
    const reference = parseReference(text, configFile, () => configFile);
    // `supplied` already contains this header's settings, under the provider's parameter names.
    if (supplied.params && findReferences(keys.prompt).includes(text)) continue;
    for (const [key, value] of findSettings(toObject(await readContainer(reference, references)))) {
      const name = normalizeSettingName(key);
      if (!settings.has(name)) settings.set(name, { file: reference.file, key, value, isSupplied: isSupplied(name) });
    }
  }
  return settings;
}
