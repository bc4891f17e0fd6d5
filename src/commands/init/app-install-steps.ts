import { posix } from 'node:path';
import { stringify } from 'yaml';
import { APPARMOR_COMMAND } from '../../app/sandbox/bubblewrap.ts';
import type { AppSettings } from '../../config/settings.ts';
import type { FileSource } from '../../git/file-source.ts';
import { ignoreUserError } from '../../util/errors.ts';

const SETUP_NODE_ACTION = 'actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0';
const SETUP_PYTHON_ACTION = 'actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0';
const DEFAULT_NODE_VERSION = '26';
const DEFAULT_PYTHON_VERSION = '3.15';

/** The install command of a project without `app.setup`, by its manifest. */
const MANIFEST_COMMANDS = { 'pyproject.toml': 'uv sync', 'package.json': 'npm install' };

const SANDBOX_STEP = `- name: Install the sandbox
  run: |
    command -v bwrap || { sudo apt-get update -q && sudo apt-get install -qy bubblewrap; }
    if grep -qs 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
      ${APPARMOR_COMMAND}
    fi`;

const quotePath = (path: string): string => `'${path.replaceAll("'", `'\\''`)}'`;

function listAncestors(directory: string): string[] {
  return directory === '.' ? ['.'] : [directory, ...listAncestors(posix.dirname(directory))];
}

/** Returns a step that sets up an interpreter, at the version in `versionFile` if there is one. */
function renderSetupStep(action: string, language: string, versionFile: string | undefined, version: string): string {
  const input = versionFile ? `version-file: ${JSON.stringify(versionFile)}` : `version: "${version}"`;
  return `- uses: ${action}\n  with:\n    ${language}-${input}`;
}

/** Returns the workflow steps, as YAML, that install the sandbox and the dependencies of the app that `config` sets. */
export function renderAppInstallSteps(files: FileSource, config: string, app: AppSettings): string[] {
  const configDirectory = posix.dirname(config);
  const commandText = `${app.run} && ${app.setup ?? ''}`;
  const commandDirectories = [...commandText.matchAll(/\bcd '?([^'&]+?)'? &&/g)].map(([, path = '']) =>
    posix.join(configDirectory, path),
  );
  const directories = [...commandDirectories, ...listAncestors(configDirectory)];
  const readFile = (path: string): string | undefined => ignoreUserError(() => files.read(path));
  const listFiles = (...names: string[]): string[] =>
    directories
      .flatMap((directory) => names.map((name) => posix.join(directory, name)))
      .filter((path) => readFile(path) !== undefined);

  const [manifest] = app.setup ? [] : listFiles(...Object.keys(MANIFEST_COMMANDS));
  const setup = manifest ? MANIFEST_COMMANDS[posix.basename(manifest) as keyof typeof MANIFEST_COMMANDS] : app.setup;
  const setupDirectory = manifest ? posix.dirname(manifest) : configDirectory;
  const usesProgram = (pattern: string): boolean =>
    new RegExp(`(^|[\\s(/])(${pattern})( |$)`).test(`${app.run} ${setup}`);
  const pinPackageManager = (name: string): string => {
    const manifestText = listFiles('package.json').map(readFile).join('');
    const version = new RegExp(`"packageManager":\\s*"${name}@([\\d.]+)`).exec(manifestText)?.[1];
    return version ? `${name}@${version}` : name;
  };
  const toolCommands = [
    ...['uv', 'poetry', 'pipenv'].filter(usesProgram).map((name) => `pipx install ${name}`),
    ...['pnpm', 'bun'].filter(usesProgram).map((name) => `npm install --global ${pinPackageManager(name)}`),
  ];
  const renderStep = (step: object): string => stringify([step], { lineWidth: 0 }).trimEnd();
  const usesPython = usesProgram('python3?|pip3?|pytest|poetry|pipenv') && !usesProgram('uv');
  return [
    app.sandbox && SANDBOX_STEP,
    usesProgram('node|np[mx]|pnpm|yarn|bun|tsx') &&
      renderSetupStep(SETUP_NODE_ACTION, 'node', listFiles('.nvmrc', '.node-version')[0], DEFAULT_NODE_VERSION),
    usesPython &&
      renderSetupStep(SETUP_PYTHON_ACTION, 'python', listFiles('.python-version')[0], DEFAULT_PYTHON_VERSION),
    toolCommands.length > 0 && renderStep({ name: 'Install the package managers', run: toolCommands.join('\n') }),
    setup &&
      renderStep({
        name: "Install the app's dependencies",
        // The sandbox mounts dependencies read-only, so no run could cache their bytecode.
        ...(usesProgram('uv') && { env: { UV_COMPILE_BYTECODE: '1' } }),
        run: [
          `test -f ${quotePath(config)} || exit 0 # base has no config yet`,
          ...(setupDirectory === '.' ? [] : [`cd ${quotePath(setupDirectory)}`]),
          `${setup}\n`,
        ].join('\n'),
      }),
  ].filter((step) => typeof step === 'string');
}
