import { lstatSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { parseEnv } from 'node:util';
import { canCreatePath, type FileExport } from '../../git/export-files.ts';
import { filterUntrackedPaths, listExtraEntries } from './dependencies.ts';
import { hasSecretName, PLACEHOLDER, type VariableFilter, type Variables } from './environment.ts';

const DOTENV_FILE = /(^|\/)\.env(\.(local|dev|development|test|testing|prod|production|staging|ci))*$/;
const EXAMPLE_FILE = /(^|\/)\.env\.(example|sample|template)$/;

export interface DotenvFiles {
  /** By path, the settings of each dotenv file, with placeholders for its secrets. */
  settingsByPath: Map<string, Variables>;
  /** A placeholder for each secret that an example file lists where there is no dotenv file, as in a fresh clone. */
  exampleSecrets: Variables;
}

function readDotenvFile(file: string): NodeJS.Dict<string> {
  return parseEnv(readFileSync(file, 'utf8').trim());
}

function formatDotenvLine(name: string, value: string): string {
  if (/^[\w.,:/@+-]*$/.test(value)) return `${name}=${value}\n`;
  const quote = ['"', "'", '`'].find((character) => !value.includes(character)) ?? '';
  return `${name}=${quote}${value}${quote}\n`;
}

/** Reads the export's dotenv files, and the checkout's untracked ones, which every arm shares. */
export function readDotenvFiles({ root, tree, paths }: FileExport, filterVariables: VariableFilter): DotenvFiles {
  const findExportedFiles = (pattern: RegExp): string[] =>
    paths.filter((path) => pattern.test(path) && lstatSync(join(tree, path)).isFile());
  const extraPaths = listExtraEntries(root, paths).filter(
    (path) => DOTENV_FILE.test(path) && statSync(join(root, path), { throwIfNoEntry: false })?.isFile(),
  );
  const untrackedPaths = filterUntrackedPaths(root, extraPaths).filter((path) => canCreatePath(tree, path));
  const readSettings = (directory: string, path: string): [string, Variables] => [
    path,
    filterVariables(readDotenvFile(join(directory, path))),
  ];
  const settingsByPath = new Map([
    ...findExportedFiles(DOTENV_FILE).map((path) => readSettings(tree, path)),
    ...untrackedPaths.map((path) => readSettings(root, path)),
  ]);
  const configuredDirectories = untrackedPaths.map(posix.dirname);
  const exampleNames = findExportedFiles(EXAMPLE_FILE)
    .filter((path) => !configuredDirectories.includes(posix.dirname(path)))
    .flatMap((path) => Object.keys(readDotenvFile(join(tree, path))))
    .filter((name) => hasSecretName(name) && !name.startsWith('AZURE_'));
  return { settingsByPath, exampleSecrets: Object.fromEntries(exampleNames.map((name) => [name, PLACEHOLDER])) };
}

/** Writes the dotenv files to `tree`. They get `overrides` too, since a loader may prefer them to the environment. */
export function writeDotenvFiles(tree: string, { settingsByPath }: DotenvFiles, overrides: NodeJS.Dict<string>): void {
  for (const [path, settings] of settingsByPath) {
    const lines = Object.keys(settings).map((name) => {
      const value = Object.hasOwn(overrides, name) ? overrides[name] : settings[name];
      return value === undefined ? '' : formatDotenvLine(name, value);
    });
    writeFileSync(join(tree, path), lines.join(''));
  }
}
