import { posix } from 'node:path';
import type { Project } from '../config/project.ts';
import { tryRunGitBinary } from '../git/run-git.ts';
import { type Revision, readTexts } from './revision-files.ts';

const TEST_OR_GENERATED =
  /(^|\/)(tests?|__tests__|__mocks__|e2e|cypress|evals?|benchmarks?|fixtures|testdata|node_modules|vendor|dist|\.?venv|\.next|\.replaygate)\/|(^|\/)(test_[^/]*|conftest|tests)\.py$|_(test|spec)\.\w+$|\.(test|spec|mock|stories|min|d)\.[cm]?[jt]sx?$|Tests?\.(java|kt|cs)$/;
const NEVER_READ_BY_AGENT =
  /(^|\/)(package(-lock)?\.json|pnpm-lock\.yaml|[^/]*\.lock|pyproject\.toml|tsconfig[^/]*\.json|\.git\w+|\.github\/workflows\/.*)$|\.(s?css|svg|png|jpe?g|gif|webp|ico|woff2?|ttf|mp[34]|zip|gz|pyc)$/i;
const PROJECT_DOCUMENT = /(^|\/)(readme|changelog|contributing|licen[cs]e|security|code_of_conduct)(\.(md|rst|txt))?$/i;

export const isProjectDocument = (file: string): boolean => PROJECT_DOCUMENT.test(file);

/** Which files may be part of the agent's source, by path alone. */
export interface FileFilter {
  isEligible(file: string): boolean;
  /** `watch.include` matches it. */
  isIncluded(file: string): boolean;
}

/** `watch` comes from the first of `projects`. */
export function createFileFilter(...projects: [Project, ...Project[]]): FileFilter {
  const [{ path, settings }] = projects;
  const directory = posix.dirname(path);
  const createMatcher = (patterns: string[]): ((file: string) => boolean) => {
    const globs = patterns.map((pattern) => {
      const glob = posix.join(directory, pattern).replace(/\/$/, '');
      return { glob, prefix: glob.replace(/[*?[{(!].*/s, '') };
    });
    return (file) =>
      globs.some(
        ({ glob, prefix }) =>
          `${file}/`.startsWith(`${glob}/`) || (file.startsWith(prefix) && posix.matchesGlob(file, glob)),
      );
  };
  const isIncluded = createMatcher(settings.watch.include);
  const isExcluded = createMatcher(settings.watch.exclude);
  return {
    isIncluded,
    isEligible(file) {
      if (projects.some((each) => file === each.path || file.startsWith(`${each.suiteDir}/`))) return false;
      if (file.includes('.replaygate/') || isExcluded(file)) return false;
      if (projects.some(({ sources }) => sources.has(file)) || isIncluded(file)) return true;
      const relativePath = file.startsWith(`${directory}/`) ? file.slice(directory.length + 1) : file;
      return !TEST_OR_GENERATED.test(relativePath) && !NEVER_READ_BY_AGENT.test(file);
    },
  };
}

/** Whether a suite file in `directory` contains one of the first long lines of `file`. */
export function isQuotedInSuite(file: string, revision: Revision, directory: string): boolean {
  const lines = (readTexts(revision, [file]).get(file) ?? '').split('\n').map((line) => line.trim());
  const patterns = lines
    .filter((line) => line.length >= 20)
    .slice(0, 50)
    .map((line) => JSON.stringify(line).slice(1, -1));
  const args = ['grep', '-qF', '--untracked', '--no-exclude-standard', '-f', '-', '--', directory];
  return patterns.length > 0 && tryRunGitBinary(revision.root, args, { input: patterns.join('\n') }) !== undefined;
}

/** The changed files that need analysis. A README does only if the agent was seen to send it. */
export function selectChangedFiles(
  files: string[],
  baseRevision: Revision,
  base: Project,
  candidate: Project,
): string[] {
  const { isEligible, isIncluded } = createFileFilter(base, candidate);
  return files.filter(
    (file) =>
      isEligible(file) &&
      (!isProjectDocument(file) || isIncluded(file) || isQuotedInSuite(file, baseRevision, `${base.suiteDir}/shared`)),
  );
}
