import { resolveModelOptions } from '../../commands/model-options.ts';
import { runSampleBase } from '../../commands/sample-base/run-sample-base.ts';
import { getConfigDirectory } from '../../commands/workspace.ts';
import { findConfig } from '../../config/find-config.ts';
import { openWorkingTree } from '../../git/file-source.ts';
import { formatSampleBase } from '../../report/sample-base.ts';
import { ensureStateDirectory } from '../../trace/suite-writer.ts';
import { UserError } from '../../util/errors.ts';
import { printJson, printLines } from '../../util/terminal.ts';
import { buildModelOptions, type ModelFlags } from '../model-options.ts';
import { printErrorLines } from '../output.ts';

export async function handleSampleBase(flags: ModelFlags): Promise<void> {
  if (!flags.cache) throw new UserError('--no-cache', '`sample-base` only fills the cache', 'Remove the flag.');
  const location = findConfig(process.cwd(), flags.config);
  const result = await runSampleBase({
    ...resolveModelOptions(buildModelOptions(flags), ensureStateDirectory(getConfigDirectory(location))),
    config: location.path,
    files: openWorkingTree(location.root),
  });
  if (flags.json) printJson(result);
  else printLines(formatSampleBase(result));
  printErrorLines(...result.problems);
  process.exitCode = result.problems.length > 0 ? 2 : 0;
}
