import { normalizeLineEnds, ReferenceResolver } from '../config/file-references.ts';
import { type AgentEntry, loadPrompt } from '../config/load-agent.ts';
import { parseConfig } from '../config/load-project.ts';
import type { Project } from '../config/project.ts';
import { getPromptStructure, type Prompt } from '../config/prompt/compile-prompt.ts';
import { CommitTree } from '../git/commit-tree.ts';
import { type FileSource, openRevision } from '../git/file-source.ts';
import { resolveCommit, tryRunGit } from '../git/run-git.ts';
import { ignoreUserError } from '../util/errors.ts';
import { stringifyJson } from '../util/json.ts';

export const MAX_HISTORY_COMMITS = 100;

/** Returns the latest commits that touched `paths`, and every name that each of those files has had. */
function readFileHistory({ root, commit = 'HEAD' }: FileSource, paths: string[]) {
  const runGitLog = (...args: string[]) =>
    (tryRunGit(root, ['--literal-pathspecs', 'log', `-${MAX_HISTORY_COMMITS}`, '-z', commit, ...args]) ?? '')
      .split('\0')
      .map((line) => line.trim())
      .filter(Boolean);
  if (!resolveCommit(root, commit)) return { namesByPath: new Map<string, string[]>(), commits: [] };
  // A path behind a symlink or in a submodule has no commits of its own.
  const tree = new CommitTree(root, commit);
  const storedPaths = paths.flatMap((source) => {
    const { path, submodule, symlinks } = tree.resolvePath(source);
    return [submodule?.path ?? path, ...symlinks];
  });
  const namesByPath = new Map(
    paths.map((path) => [path, [...new Set([path, ...runGitLog('--follow', '--name-only', '--format=', '--', path)])]]),
  );
  return { namesByPath, commits: runGitLog('--format=%H', '--', ...storedPaths, ...[...namesByPath.values()].flat()) };
}

/** Returns each agent's earlier prompts, newest first. It runs no prompt command, and skips unreadable versions. */
export async function loadPromptHistory(project: Project, files: FileSource): Promise<Map<string, Prompt[]>> {
  const parseAgentEntries = (text?: string): AgentEntry[] =>
    text ? parseConfig({ file: project.path, text: normalizeLineEnds(text) }).entries : [];
  const currentEntries = parseAgentEntries(project.sources.get(project.path));
  const agents = [...project.agents.values()].filter(({ prompt }) => prompt);
  const versions = new Map(agents.map(({ name }): [string, Prompt[]] => [name, []]));
  const seenKeys = new Set(
    agents.map(({ name, prompt }) => stringifyJson([name, prompt && getPromptStructure(prompt)])),
  );
  const { namesByPath, commits } = readFileHistory(files, [...project.sources.keys()]);
  for (const commit of commits) {
    const revision = openRevision(files.root, commit, { canFetch: false });
    const textsByPath = ignoreUserError(
      () => new Map(Array.from(revision.readAll([...namesByPath.values()].flat()), ({ file, text }) => [file, text])),
    );
    const read = (path: string) =>
      namesByPath.has(path)
        ? namesByPath
            .get(path)
            ?.map((name) => textsByPath?.get(name))
            .find(Boolean)
        : revision.read(path);
    const references = new ReferenceResolver({ read });
    // The config may be newer than the prompt, or may have referred to another file.
    const entries = [...(ignoreUserError(() => parseAgentEntries(read(project.path))) ?? []), ...currentEntries];
    for (const entry of entries) {
      const provider = project.agents.get(entry.name)?.endpoint.provider;
      const prompt = provider && (await ignoreUserError(() => loadPrompt(entry, provider, references)))?.prompt;
      const versionKey = stringifyJson([entry.name, prompt && getPromptStructure(prompt)]);
      if (prompt && !seenKeys.has(versionKey)) versions.get(entry.name)?.push(prompt);
      seenKeys.add(versionKey);
    }
  }
  return versions;
}
