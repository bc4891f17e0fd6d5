const LOCKFILE =
  /(^|\/)((uv|poetry|pdm|Pipfile|yarn|bun)\.lock|bun\.lockb|pylock(\.[^/]+)?\.toml|(package-lock|npm-shrinkwrap)\.json|pnpm-lock\.yaml|((dev|test|prod)[-_])?requirements([^/]*|\/[^/]+)\.(txt|lock))$/;

/** Whether one of `changedFiles` pins the versions of Python or JavaScript dependencies. */
export function hasLockfileChange(changedFiles: string[]): boolean {
  return changedFiles.some((path) => LOCKFILE.test(path));
}
