import { rmSync } from 'node:fs';
import { join, posix } from 'node:path';
import { listGitPaths } from '../../git/run-git.ts';
import { listRecordedTexts } from '../../trace/recorded-texts.ts';
import { acceptanceFileSchema, decodeSuiteFile, traceFileSchema } from '../../trace/schema.ts';
import { getSuitePath, openSuiteLayer, parseSuitePath, type SuiteFileKind } from '../../trace/suite-reader.ts';
import { editSuite, findTraces, openSuite, type Workspace, type WorkspaceOptions } from '../workspace.ts';
import { getTraceId } from './stale-traces.ts';

export function removeFiles({ files, project }: Workspace, paths: string[]): void {
  for (const path of paths) rmSync(join(files.root, project.suiteDir, path), { force: true });
}

/**
 * Returns the shared files that may be deleted together with the traces `ids`. A committed one stays, because a trace
 * on another branch may refer to it and git would merge the deletion without a conflict. The exception is a prompt that
 * holds the values of a single run.
 */
function findRemovableSharedFiles({ files, project }: Workspace, ids: Set<string>): string[] {
  const { directory, paths } = openSuiteLayer(files, project.suiteDir);
  const tracePaths = paths
    .filter((path) => parseSuitePath(path)?.kind === 'trace')
    .map((path) => posix.join(directory, path));
  const traceIdsByPath = new Map<string, Set<string>>();
  const renderedPrompts = new Set<string>();
  for (const source of files.readAll(tracePaths)) {
    const { setups, bindings } = decodeSuiteFile(traceFileSchema, source);
    const hasRunValues = bindings.some((binding) => listRecordedTexts(binding).some(({ text }) => text.trim() !== ''));
    for (const { system, tools } of setups) {
      if (system && hasRunValues) renderedPrompts.add(system);
      for (const path of [system, tools].filter((sharedPath) => sharedPath !== undefined))
        traceIdsByPath.set(
          path,
          (traceIdsByPath.get(path) ?? new Set<string>()).add(posix.basename(source.file, '.json')),
        );
    }
  }
  const location = files.locate(posix.join(directory, 'shared'));
  const trackedPaths = new Set(
    listGitPaths(location.root, ['ls-files', '-z', '--', location.path]).map(
      (path) => `shared/${posix.basename(path)}`,
    ),
  );
  return [...traceIdsByPath]
    .filter(([path, traceIds]) => parseSuitePath(path)?.kind === 'shared' && [...traceIds].every((id) => ids.has(id)))
    .filter(([path, traceIds]) => !trackedPaths.has(path) || (renderedPrompts.has(path) && traceIds.size === 1))
    .map(([path]) => path);
}

/**
 * Removes the traces `ids` and the files that only they use, and returns the number of accepted decisions removed.
 * Trace files are deleted first, so an interruption leaves unused files and never an incomplete trace.
 */
export async function removeTraces(workspace: Workspace, ids: Set<string>): Promise<number> {
  const removeByKind = (kind: SuiteFileKind, names: Iterable<string>) =>
    removeFiles(
      workspace,
      Array.from(names, (name) => getSuitePath(kind, name)),
    );
  const sharedPaths = findRemovableSharedFiles(workspace, ids);
  for (const kind of ['trace', 'labels', 'references'] as const) removeByKind(kind, ids);

  const { files, directory, paths } = openSuiteLayer(workspace.files, workspace.project.suiteDir);
  const listPaths = (kind: SuiteFileKind): string[] => paths.filter((path) => parseSuitePath(path)?.kind === kind);
  const readSources = (kind: SuiteFileKind) =>
    files.readAll(listPaths(kind).map((path) => posix.join(directory, path)));

  let retiredCount = 0;
  const emptiedNames: string[] = [];
  await editSuite(workspace, (writer) => {
    for (const source of readSources('accepted')) {
      const acceptance = decodeSuiteFile(acceptanceFileSchema, source);
      const entries = Object.entries(acceptance.held);
      const remainingEntries = entries.filter(([decision]) => !ids.has(getTraceId(decision)));
      if (remainingEntries.length === entries.length) continue;
      retiredCount += entries.length - remainingEntries.length;
      const name = posix.basename(source.file, '.json');
      if (remainingEntries.length === 0) emptiedNames.push(name);
      else writer.putRecord('accepted', name, { ...acceptance, held: Object.fromEntries(remainingEntries) });
    }
  });
  removeByKind('accepted', emptiedNames);

  removeFiles(workspace, sharedPaths);
  return retiredCount;
}

/** Removes the traces whose ids start with `idPrefixes`. */
export async function removeNamedTraces(
  idPrefixes: string[],
  options: WorkspaceOptions,
): Promise<{ traceCount: number; retiredCount: number }> {
  const workspace = await openSuite(options);
  const ids = new Set(findTraces(workspace.suite, idPrefixes).map(({ id }) => id));
  return { traceCount: ids.size, retiredCount: await removeTraces(workspace, ids) };
}
