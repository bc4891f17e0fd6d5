import { parseConfig } from '../config/load-project.ts';
import { openRevision } from '../git/file-source.ts';
import { ignoreUserError } from '../util/errors.ts';
import type { ActionInputs } from './inputs.ts';

/** Returns the config at `baseCommit`, or undefined if it is absent or invalid. The gate reports both cases. */
export function readBaseConfig(
  { root, config }: Pick<ActionInputs, 'root' | 'config'>,
  baseCommit: string | undefined,
): ReturnType<typeof parseConfig> | undefined {
  return ignoreUserError(() => {
    const text = baseCommit && openRevision(root, baseCommit).read(config);
    return text ? parseConfig({ file: config, text }) : undefined;
  });
}
