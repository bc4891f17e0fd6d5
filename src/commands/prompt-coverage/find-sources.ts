import type { Project } from '../../config/project.ts';
import type { FileSource } from '../../git/file-source.ts';
import { tryRunGitBinary } from '../../git/run-git.ts';
import type { AgentRule } from '../../prompt-coverage/run-search.ts';
import { ignoreUserError } from '../../util/errors.ts';

const MAX_FILE_COUNT = 20;
const MAX_PATTERN_COUNT = 200;
/** Up to five words, which source code writes without an escape and usually on one line. */
const PLAIN_PHRASE = /[A-Za-z]+(?: [A-Za-z]+){2,4}/;

/**
 * Returns the texts in which `rules` may be written, by path: the files that the config references and, for text that
 * is recorded or that an app builds, the files of the repository with the most matching lines.
 */
export function findRuleSources(rules: AgentRule[], project: Project, files: FileSource): Map<string, string> {
  const sources = new Map(project.sources);
  const patterns = rules
    .filter(({ owner: { agent }, tool }) => project.settings.app || !(tool ? agent.tools : agent.prompt))
    .flatMap(({ literal }) => PLAIN_PHRASE.exec(literal)?.[0] ?? [])
    .slice(0, MAX_PATTERN_COUNT);
  if (patterns.length === 0) return sources;
  const args = [
    'grep',
    '--untracked',
    '-I',
    '-c',
    '-z',
    '-F',
    '-f',
    '-',
    '--',
    `:(exclude,literal)${project.suiteDir}`,
  ];
  const output = tryRunGitBinary(files.root, args, { input: patterns.join('\n') })?.toString() ?? '';
  const matches = Array.from(output.matchAll(/([^\0\n]+)\0(\d+)\n/g), ([, file = '', count]) => ({ file, count }))
    // Exports and earlier reports repeat the prompt.
    .filter(({ file }) => !/\.(jsonl|ndjson|log|har|csv|html)$/.test(file))
    .sort((left, right) => Number(right.count) - Number(left.count));
  for (const { file } of matches.slice(0, MAX_FILE_COUNT)) {
    const text = ignoreUserError(() => files.read(file));
    if (text !== undefined) sources.set(file, text);
  }
  return sources;
}
