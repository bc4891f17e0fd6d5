import type { Project } from '../config/project.ts';
import { formatCode, formatCodeList } from '../diff/differences.ts';
import { collectRecordedTools, listConfiguredTools } from '../replay/known-tools.ts';
import type { Trace } from '../trace/types.ts';
import { locateEntry } from '../util/validate.ts';

/** Returns each tool name in an invariant, with its path in the config. */
function listInvariantTools({ settings }: Project): { name: string; path: PropertyKey[] }[] {
  return Object.entries(settings.rules).flatMap(([name, rule]) => {
    const { forbidden, requires = [] } = rule;
    if (!forbidden && requires.length === 0 && rule['max-calls'] === undefined) return [];
    const requiredTools = requires.map((each, index) => ({ name: each, path: ['rules', name, 'requires', index] }));
    return [{ name, path: ['rules', name] }, ...requiredTools];
  });
}

/**
 * Returns a warning for each tool in an invariant of `project` that no agent or trace has. Such an invariant never
 * blocks. `readTraces` is called only if the config does not list the tool.
 */
export function findUnknownRuleTools(project: Project, readTraces: () => Trace[]): string[] {
  const configuredTools = listConfiguredTools([...project.agents.values()]);
  const unlistedTools = listInvariantTools(project).filter(({ name }) => !configuredTools.includes(name));
  if (unlistedTools.length === 0) return [];
  const knownTools = collectRecordedTools(readTraces()).union(new Set(configuredTools));
  const config = { file: project.path, text: project.sources.get(project.path) ?? '' };
  return unlistedTools
    .filter(({ name }) => !knownTools.has(name))
    .map(({ name, path }) => {
      const location = formatCode(locateEntry(config, path));
      const examples = knownTools.size > 0 ? ` The tools are ${formatCodeList([...knownTools])}.` : '';
      return `${location}: no agent or trace has the tool ${formatCode(name)}, so this invariant checks nothing. Correct the name, or remove it.${examples}`;
    });
}
