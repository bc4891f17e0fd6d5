import { spawnSync } from 'node:child_process';
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, posix } from 'node:path';
import { exportFiles } from '../git/export-files.ts';
import type { FileSource } from '../git/file-source.ts';
import { linkDependencies } from '../git/link-dependencies.ts';
import { MAX_PROMPT_LENGTH } from '../template/limits.ts';
import { UserError } from '../util/errors.ts';
import { truncateText } from '../util/text.ts';
import type { Project } from './project.ts';
import { formatRejectedValue } from './rejected-value.ts';

/** Allows only the command of the same agent in the project `from`, or no command at all. */
export type CommandPolicy = { from: Project | undefined } | 'never';

export class NewCommandError extends UserError {}

const TIMEOUT_SECONDS = 60;
/** The variables needed to start an interpreter. No others are inherited, so the command receives no key or token. */
const INHERITED_VARIABLES = [
  'PATH',
  'PATHEXT',
  'SystemRoot',
  'ComSpec',
  'LANG',
  'LC_ALL',
  'VIRTUAL_ENV',
  'LD_LIBRARY_PATH',
];

export function checkCommandAllowed(
  command: string,
  agentName: string,
  commands: CommandPolicy | undefined,
  getLocation: () => string,
): void {
  if (commands === 'never') {
    throw new UserError(
      getLocation(),
      `the command ${formatRejectedValue(command)} is not run, because it would execute a fork's code`,
      'Review the change, and then push it to a branch of this repository.',
    );
  }
  if (commands && commands.from?.agents.get(agentName)?.command !== command) {
    throw new NewCommandError(
      getLocation(),
      `the command ${formatRejectedValue(command)} is new or edited, and only the target branch's \`command:\` may run`,
      'Check it with `replaygate import --dry-run FILE`, and merge it in a separate PR.',
    );
  }
}

/** Runs `command` in the directory of `configPath`, at the revision of `files`, and returns its standard output. */
export function runPromptCommand(
  command: string,
  files: FileSource,
  configPath: string,
  getLocation: () => string,
): string {
  using tempDirectory = mkdtempDisposableSync(join(tmpdir(), 'replaygate-command-'));
  const configDirectory = posix.dirname(configPath);
  const exported = files.commit ? exportFiles(files.root, files.commit, tempDirectory.path) : undefined;
  const linkEnv = exported && linkDependencies(exported, configDirectory, tempDirectory.path);
  const tree = exported?.tree ?? files.root;
  const cwd = join(tree, configDirectory);
  const env = {
    ...Object.fromEntries(INHERITED_VARIABLES.map((name) => [name, process.env[name]])),
    HOME: tempDirectory.path,
    ...linkEnv,
    PYTHONPATH: [linkEnv?.PYTHONPATH ?? [], cwd, join(cwd, 'src'), tree, join(tree, 'src')].flat().join(delimiter),
    PYTHONDONTWRITEBYTECODE: '1',
    PYTHONUTF8: '1',
  };
  const limits = { timeout: TIMEOUT_SECONDS * 1000, killSignal: 'SIGKILL', maxBuffer: MAX_PROMPT_LENGTH } as const;
  const { error, status, stdout, stderr } = spawnSync(command, {
    shell: true,
    cwd,
    env,
    input: '',
    encoding: 'utf8',
    ...limits,
  });
  if (status === 0 && !error) return stdout;
  const cause = error ? error.message : truncateText(stderr.trim().split('\n').slice(-3).join(' / '), 400);
  throw new UserError(
    getLocation(),
    `the command failed${files.commit ? ` at commit ${files.commit.slice(0, 7)}` : ''} (${cause || `exit code ${status}`})`,
    `The command ${formatRejectedValue(command)} runs without API keys, and is limited to ${TIMEOUT_SECONDS} seconds and ${MAX_PROMPT_LENGTH / 1e6} MB of output. Install its dependencies in an earlier step, and build workspace packages in the command itself.`,
  );
}
