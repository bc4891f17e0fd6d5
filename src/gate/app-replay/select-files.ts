import { createFileFilter, isProjectDocument, isQuotedInSuite } from '../../agent-source/file-filter.ts';
import type { ConfigPair } from '../load-configs.ts';
import type { GateOptions } from '../options.ts';

const REPOSITORY_METADATA =
  /^\.github\/(workflows\/|ISSUE_TEMPLATE\/|[^/]+$)|(^|\/)(\.gitignore|\.editorconfig|CODEOWNERS|\.replaygate\/.*)$/;

/** Returns the changed files that the app might read. It returns none unless base's merged config has `app`. */
export function selectAppFiles(
  changedFiles: string[],
  { base, candidate, isBaseUnconfigured }: ConfigPair,
  options: Pick<GateOptions, 'base'>,
): string[] {
  if (!base.settings.app || isBaseUnconfigured || !candidate?.agents.size) return [];
  const { isIncluded } = createFileFilter(base, candidate);
  // The PR's `traces` is ignored here, or it could name the app's source directory.
  const isGateFile = (file: string): boolean => file === base.path || file.startsWith(`${base.suiteDir}/`);
  const isUnusedDocument = (file: string): boolean =>
    isProjectDocument(file) && !isQuotedInSuite(file, options.base, base.suiteDir);
  return changedFiles.filter(
    (file) => !isGateFile(file) && (isIncluded(file) || !(REPOSITORY_METADATA.test(file) || isUnusedDocument(file))),
  );
}
