import { posix } from 'node:path';
import { isReference, parseReference } from '../config/file-references.ts';
import { parseConfig } from '../config/load-project.ts';
import type { Project } from '../config/project.ts';
import { type FileSource, openWorkingTree } from '../git/file-source.ts';
import { openSuiteLayer, parseSuitePath, readSuite } from '../trace/suite-reader.ts';
import { listRecordedCalls, type RequestSettings, type Tool } from '../trace/types.ts';
import { isObject, type Json, tryParseJson } from '../util/json.ts';

/** A `file://` reference of the config. */
export interface BoundReference {
  agent: string;
  file: string;
  key?: string;
}

/** What the recorded requests contain, by which the code that builds them is recognized. */
export interface RequestSignature {
  /** The distinct lines of the system prompts, the most frequent first. */
  promptLines: string[];
  toolNames: Set<string>;
  toolDescriptions: string[];
  models: Set<string>;
}

const MAX_PROMPT_LINES = 5000;
/** Prompts and tools are read from all of the suite's shared files. Traces only add model names and unlogged tools. */
const SAMPLED_TRACE_COUNT = 16;

export function sampleEvenly<T>(items: T[], count: number): T[] {
  const step = Math.ceil(items.length / count);
  return items.filter((_, index) => index % step === 0);
}

export function createSignature(
  requestSettings: Pick<RequestSettings, 'system' | 'tools' | 'model'>[],
  calledTools: string[],
): RequestSignature {
  const lineCounts = new Map<string, number>();
  for (const prompt of new Set(requestSettings.map(({ system }) => system))) {
    for (const line of prompt?.split('\n') ?? []) lineCounts.set(line.trim(), (lineCounts.get(line.trim()) ?? 0) + 1);
  }
  const tools = [...new Set(requestSettings.flatMap((setup) => setup.tools ?? []))];
  return {
    promptLines: [...lineCounts]
      .sort(([, a], [, b]) => b - a)
      .flatMap(([line]) => line || [])
      .slice(0, MAX_PROMPT_LINES),
    toolNames: new Set([...tools.map(({ name }) => name), ...calledTools]),
    toolDescriptions: [...new Set(tools.flatMap(({ description }) => description?.trim() || []))],
    models: new Set(requestSettings.flatMap(({ model }) => model ?? [])),
  };
}

/** Reads the first suite that has traces: base's, the candidate's, or an untracked one in the checkout. */
export function readSignature(arms: { files: FileSource; project: Project }[]): RequestSignature {
  const requestSettings: RequestSettings[] = arms.flatMap(({ project }) =>
    Array.from(project.agents.values(), ({ model, tools }) => ({ model, tools })),
  );
  const checkout = arms.slice(0, 1).map(({ files, project }) => ({ files: openWorkingTree(files.root), project }));
  for (const { files, project } of [...arms, ...checkout]) {
    const layer = openSuiteLayer(files, project.suiteDir);
    const getPaths = (kind: string): string[] => layer.paths.filter((path) => parseSuitePath(path)?.kind === kind);
    if (getPaths('trace').length === 0) continue;
    const paths = [...getPaths('shared'), ...sampleEvenly(getPaths('trace'), SAMPLED_TRACE_COUNT)];
    const sources = [...layer.files.readAll(paths.map((path) => posix.join(layer.directory, path)))];
    for (const { file, text } of sources) {
      const shared = posix.basename(posix.dirname(file)) === 'shared' ? tryParseJson(text) : undefined;
      if (isObject(shared) && Array.isArray(shared.lines)) requestSettings.push({ system: shared.lines.join('\n') });
      if (isObject(shared) && Array.isArray(shared.tools))
        requestSettings.push({ tools: shared.tools as unknown as Tool[] });
    }
    const sourcesByFile = new Map(sources.map((source) => [source.file, source]));
    const readAll = (names: string[]) => names.flatMap((name) => sourcesByFile.get(name) ?? []);
    const recordedCalls = readSuite({ ...layer, paths, files: { ...layer.files, readAll } }).traces.flatMap(
      listRecordedCalls,
    );
    const calledTools = recordedCalls.flatMap(({ recorded }) => recorded.calls.map(({ name }) => name));
    return createSignature([...requestSettings, ...recordedCalls.map(({ call }) => call.setup)], calledTools);
  }
  return createSignature(requestSettings, []);
}

export function listBoundReferences({ path, sources }: Project): BoundReference[] {
  const collect = (value: Json): string[] =>
    isReference(value) ? [value] : typeof value === 'object' && value ? Object.values(value).flatMap(collect) : [];
  return parseConfig({ file: path, text: sources.get(path) ?? '' }).entries.flatMap(({ name, keys }) =>
    collect(keys).map((text) => {
      const { file, key } = parseReference(text, path, () => path);
      return { agent: name, file, key };
    }),
  );
}
