import { posix } from 'node:path';
import * as z from 'zod';
import type { FileSource } from '../git/file-source.ts';
import { jsonObjectSchema } from '../trace/schema.ts';
import { UserError } from '../util/errors.ts';
import { isObject } from '../util/json.ts';
import { locateEntry, type SourceText, validateValue } from '../util/validate.ts';
import { parseYaml } from '../util/yaml.ts';
import { listReferencedFiles, ReferenceResolver } from './file-references.ts';
import { type AgentEntry, loadAgent } from './load-agent.ts';
import type { Project } from './project.ts';
import type { CommandPolicy } from './prompt-command.ts';
import { formatRejectedValue } from './rejected-value.ts';
import { type Settings, settingsSchema } from './settings.ts';

export interface LoadProjectOptions {
  /** Restricts which `command:` may run. If omitted, any may run, which is safe only for the user's own files. */
  commands?: CommandPolicy;
}

const configSchema = settingsSchema.extend({
  agents: z
    .record(z.string(), jsonObjectSchema)
    .refine((agents) => Object.keys(agents).length > 0, 'expected at least one agent'),
});

/** Parses and validates `config` without resolving its references. */
export function parseConfig(config: SourceText): { settings: Settings; entries: AgentEntry[] } {
  const value = parseYaml(config.text, config.file) ?? {};
  const hasAgents = isObject(value) && configSchema.shape.agents.safeParse(value.agents).success;
  const example = hasAgents
    ? ''
    : 'A minimal config is `agents: {support: {provider: openai, prompt: file://prompt.md}}`. ';
  const fix = `${example}docs/config.md lists every key.`;
  const { agents, ...settings } = validateValue(configSchema, value, config, fix, [], formatRejectedValue);
  return { settings, entries: Object.entries(agents).map(([name, keys]) => ({ name, keys, config })) };
}

function createProject(config: SourceText, settings: Settings): Project {
  const path = config.file;
  const suiteDir = posix.join(posix.dirname(path), settings.traces).replace(/\/$/, '');
  if (posix.isAbsolute(settings.traces) || /^\.\.(\/|$)|(^|\/)\.git(\/|$)/i.test(suiteDir)) {
    throw new UserError(
      locateEntry(config, ['traces']),
      `the traces directory ${formatRejectedValue(settings.traces)} is outside the repository's files`,
      'Set `traces` to a relative path inside the repository, and not in .git.',
    );
  }
  return { path, suiteDir, settings, agents: new Map(), sources: new Map([[path, config.text]]) };
}

/** Returns a project with the settings of `config` and no agents, for a config whose agents must not be loaded. */
export function loadSettingsOnly(config: SourceText): Project {
  return createProject(config, parseConfig(config).settings);
}

/** Loads the config at `path` and every file that it references. Returns undefined if it does not exist. */
export async function loadProject(
  files: FileSource,
  path: string,
  options: LoadProjectOptions = {},
): Promise<Project | undefined> {
  const references = new ReferenceResolver(files);
  const text = references.read(path);
  if (text === undefined) return undefined;
  const config = { file: path, text };
  const { settings, entries } = parseConfig(config);
  const project = { ...createProject(config, settings), sources: references.sources };
  files.preload(entries.flatMap(({ keys }) => listReferencedFiles(keys, path)));
  for (const entry of entries)
    project.agents.set(entry.name, await loadAgent(entry, files, references, options.commands));
  return project;
}
