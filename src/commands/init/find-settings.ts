import {
  formatReference,
  isAuxiliaryFile,
  type ReferenceTarget,
  type RepositoryIndex,
} from '../../binding/repository-index.ts';
import { parseRequestSettings } from '../../config/request-settings.ts';
import { isSameModel } from '../../replay/recorded-request.ts';
import type { RecordedCall, Run } from '../../trace/types.ts';
import { ignoreUserError } from '../../util/errors.ts';
import { isObject, type Json, type JsonObject, stringifyCanonicalJson } from '../../util/json.ts';
import { findLargestGroup } from '../largest-group.ts';

const MAX_FILES = 8;

export function findMostCommon<T>(values: (T | undefined)[]): T | undefined {
  const definedValues = values.filter((value) => value !== undefined);
  return findLargestGroup(definedValues, (value) => stringifyCanonicalJson(value)).at(-1);
}

export function listRecordedToolNames(recordedCalls: RecordedCall<Run>[]): string[] {
  const tools = recordedCalls.flatMap(({ call, recorded }) => [...(call.setup.tools ?? []), ...recorded.calls]);
  return [...new Set(tools.map(({ name }) => name))];
}

/** Whether the agent's code reads the value at `target`. */
type UsageFilter = (target: ReferenceTarget) => boolean;

async function listUsedLiterals(repository: RepositoryIndex, files: string[], isUsed: UsageFilter) {
  const literals = [];
  for (const file of new Set(files))
    literals.push(...(await repository.listEntries(file)).filter((entry) => entry.isFixed && isUsed(entry)));
  return literals.sort((a, b) => Number(isAuxiliaryFile(a)) - Number(isAuxiliaryFile(b)));
}

/** Returns the location of the tool list whose names overlap most with the recorded tools, by at least half. */
export async function findTools(
  repository: RepositoryIndex,
  recordedCalls: RecordedCall<Run>[],
  isUsed: UsageFilter,
): Promise<ReferenceTarget | undefined> {
  const names = listRecordedToolNames(recordedCalls);
  const hasSchemas = recordedCalls.some(({ call }) => call.setup.tools);
  const files = repository.rankFiles((text) => names.filter((name) => text.includes(name)).length, MAX_FILES);
  let best: { target: ReferenceTarget; overlap: number } | undefined;
  for (const { value, ...target } of await listUsedLiterals(repository, files, isUsed)) {
    if (typeof value !== 'object' || value === null) continue;
    const { tools = [] } =
      (await ignoreUserError(() => parseRequestSettings({ tools: value }, () => target.file))) ?? {};
    // A list of names without schemas is not a tool list.
    if (
      !tools.some(({ parameters }) => isObject(parameters.properties) && Object.keys(parameters.properties).length > 0)
    )
      continue;
    const sharedCount = tools.filter(({ name }) => names.includes(name)).length;
    // Without schemas a recording shows only the tools that were called.
    const overlap = sharedCount / (hasSchemas ? names.length + tools.length - sharedCount : names.length);
    if (overlap > (best?.overlap ?? 0.5) || (overlap === 0.5 && !best)) best = { target, overlap };
  }
  return best?.target;
}

const normalizeLastKey = ({ key = '' }: ReferenceTarget) => key.replace(/.*\./, '').replace(/[_-]/g, '').toLowerCase();

/**
 * Returns the literal that names the `recorded` model or, if none was recorded, the only model that the repository
 * names.
 */
export async function findModel(
  repository: RepositoryIndex,
  recorded: string | undefined,
  nearbyFiles: string[],
  isUsed: UsageFilter,
): Promise<(ReferenceTarget & { value: Json }) | undefined> {
  const modelPrefix = recorded?.replace(/[-@][\d-]{4,}$/, '');
  const files = repository.rankFiles(
    (text) => Number(modelPrefix ? text.includes(modelPrefix) : /\bmodel["']?\s*[:=]/i.test(text)),
    MAX_FILES,
  );
  const values = await listUsedLiterals(repository, [...nearbyFiles, ...files], isUsed);
  const modelLiterals = values.filter(
    (literal) =>
      typeof literal.value === 'string' && /model/.test(normalizeLastKey(literal)) && !isAuxiliaryFile(literal),
  );
  const matches = modelLiterals
    .filter(({ value }) => !recorded || isSameModel(String(value), recorded))
    .sort((a, b) => Number(b.value === recorded) - Number(a.value === recorded));
  return recorded || new Set(matches.map(({ value }) => value)).size === 1 ? matches[0] : undefined;
}

/** Returns the value for `params:`, or undefined if `nearbyFiles` set none of the `recorded` parameters. */
export async function findParams(
  repository: RepositoryIndex,
  recorded: JsonObject,
  nearbyFiles: string[],
  configPath: string,
  isUsed: UsageFilter,
): Promise<Json | undefined> {
  if (Object.keys(recorded).length === 0) return undefined;
  const values = await listUsedLiterals(repository, nearbyFiles, isUsed);
  // Reference a whole mapping only if it equals the recorded parameters: any other key in it, such as a timeout, would
  // be sent too.
  const exactMapping = values.find(
    ({ key, value }) => key && stringifyCanonicalJson(value) === stringifyCanonicalJson(recorded),
  );
  if (exactMapping) return formatReference(exactMapping, configPath);
  const enclosingMapping = values.find(
    ({ value }) =>
      isObject(value) &&
      Object.entries(recorded).every(
        ([name, recordedValue]) => stringifyCanonicalJson(value[name]) === stringifyCanonicalJson(recordedValue),
      ),
  );
  const entries = Object.entries(recorded).map(([name, recordedValue]): [string, Json] => {
    const matchesParam = (literal: ReferenceTarget & { value: Json }) =>
      normalizeLastKey(literal).endsWith(normalizeLastKey({ file: '', key: name })) &&
      stringifyCanonicalJson(literal.value) === stringifyCanonicalJson(recordedValue);
    const key = enclosingMapping?.key ? `${enclosingMapping.key}.${name}` : name;
    const target =
      values.find((literal) => literal.file === enclosingMapping?.file && literal.key === key) ??
      values.find(matchesParam);
    return [name, target ? formatReference(target, configPath) : recordedValue];
  });
  return entries.some(([name, value]) => value !== recorded[name]) ? Object.fromEntries(entries) : undefined;
}
