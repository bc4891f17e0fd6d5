import { existsSync } from 'node:fs';
import { isAbsolute, join, posix, relative, sep } from 'node:path';
import { loadSecretFinder } from '../../capture/redact/secrets.ts';
import { tryRunGit } from '../../git/run-git.ts';
import { UserError } from '../../util/errors.ts';

/** The install command of each lockfile. Of one language's lockfiles in a directory, the first is used. */
const SETUP_COMMANDS = {
  python: {
    'uv.lock': 'uv sync --frozen',
    'poetry.lock': 'POETRY_VIRTUALENVS_IN_PROJECT=true poetry install',
    'Pipfile.lock': 'PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev',
    'requirements.txt': 'python3 -m venv .venv && .venv/bin/pip install -r requirements.txt',
  },
  node: {
    'pnpm-lock.yaml': 'pnpm install --frozen-lockfile',
    'yarn.lock': 'yarn install --frozen-lockfile',
    'bun.lock': 'bun install --frozen-lockfile',
    'package-lock.json': 'npm ci',
  },
};
const PYTHON_COMMAND = /\b(python[\d.]*|pytest|uv|poetry|pipenv)\b|\.py\b/;
const NODE_COMMAND = /\b(node|npm|npx|pnpm|yarn|bun|tsx|vitest|jest)\b|\.[cm]?[jt]s\b/;
const SECRET_VARIABLE = /KEY|TOKEN|SECRET|PASSWORD/i;
const MIN_SECRET_LENGTH = 12;

function quoteArgument(argument: string): string {
  if (/^[\w@%+=:,./-]+$/.test(argument)) return argument;
  if (process.platform === 'win32') return `"${argument.replaceAll('"', '\\"')}"`;
  return `'${argument.replaceAll("'", `'\\''`)}'`;
}

const getRelativePath = (from: string, to: string): string => relative(from, to).replaceAll(sep, '/');

/** Returns `command`, given in `workingDirectory`, as a shell command for `configDirectory` in any clone of `root`. */
export async function buildRunCommand(
  command: string[],
  root: string,
  workingDirectory: string,
  configDirectory: string,
): Promise<string> {
  const commandText = command.join(' ');
  const hasEnvironmentSecret = Object.entries(process.env).some(
    ([name, value = '']) =>
      SECRET_VARIABLE.test(name) && value.length >= MIN_SECRET_LENGTH && commandText.includes(value),
  );
  if (hasEnvironmentSecret || (await loadSecretFinder())(commandText).length > 0) {
    throw new UserError(
      'init',
      'the command contains a secret, and would be written to the config',
      'Export the secret as an environment variable instead.',
    );
  }
  const toPortablePath = (argument: string): string =>
    isAbsolute(argument) && argument.startsWith(root + sep)
      ? `./${getRelativePath(workingDirectory, argument)}`
      : argument;
  // A single argument with spaces is a shell command that the user quoted.
  const isShellCommand = command.length === 1 && !existsSync(commandText);
  const run = isShellCommand ? commandText : command.map(toPortablePath).map(quoteArgument).join(' ');
  const directory = getRelativePath(configDirectory, workingDirectory);
  return directory ? `cd ${quoteArgument(directory)} && ${run}` : run;
}

/** Returns the shell command that installs the dependencies of `run`, from the nearest lockfiles that git may track. */
export function findSetupCommand(
  run: string,
  root: string,
  workingDirectory: string,
  configDirectory: string,
): string | undefined {
  const findForLanguage = (commands: Record<string, string>): string[] => {
    for (let path = getRelativePath(root, workingDirectory) || '.'; ; path = posix.dirname(path)) {
      const directory = join(root, path);
      const [, command] =
        Object.entries(commands).find(
          ([name]) => existsSync(join(directory, name)) && tryRunGit(directory, ['check-ignore', name]) === undefined,
        ) ?? [];
      const target = getRelativePath(configDirectory, directory);
      if (command) return [target ? `(cd ${quoteArgument(target)} && ${command})` : command];
      if (path === '.') return [];
    }
  };
  const [isPython, isNode] = [PYTHON_COMMAND.test(run), NODE_COMMAND.test(run)];
  const commands = [
    ...(isPython || !isNode ? findForLanguage(SETUP_COMMANDS.python) : []),
    ...(isNode || !isPython ? findForLanguage(SETUP_COMMANDS.node) : []),
  ];
  return commands.join(' && ') || undefined;
}
