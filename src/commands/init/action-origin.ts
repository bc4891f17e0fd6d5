import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { resolveCommit, tryRunGit } from '../../git/run-git.ts';
import { tryParseJson } from '../../util/json.ts';
import { getAtPath, toNonEmptyString } from '../../util/json-access.ts';

function formatActionReference(url: string | undefined, commit: string | undefined): string | undefined {
  const [, repository] = /(?:^|[/@])github\.com[/:]([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/.exec(url ?? '') ?? [];
  return repository && commit && `${repository}@${commit}`;
}

/** Returns `OWNER/REPO@COMMIT` if this program was installed or cloned from GitHub. */
export function findActionOrigin(): string | undefined {
  const packageDirectory = dirname(dirname(realpathSync(String(process.argv[1]))));
  const lockFile = join(dirname(packageDirectory), '.package-lock.json');
  if (existsSync(lockFile)) {
    const entry = getAtPath(
      tryParseJson(readFileSync(lockFile, 'utf8')),
      'packages',
      `node_modules/${basename(packageDirectory)}`,
      'resolved',
    );
    const [url, commit] = toNonEmptyString(entry)?.split('#') ?? [];
    return formatActionReference(url, commit);
  }
  // If the package has no .git, git would report on an enclosing repository.
  if (!existsSync(join(packageDirectory, '.git')) || !existsSync(join(packageDirectory, 'action.yml')))
    return undefined;
  return formatActionReference(
    tryRunGit(packageDirectory, ['remote', 'get-url', 'origin']),
    resolveCommit(packageDirectory, '@{upstream}') ?? resolveCommit(packageDirectory, 'HEAD'),
  );
}
