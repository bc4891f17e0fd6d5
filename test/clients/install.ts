import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

export const PYTHON_PATH = join(import.meta.dirname, '.venv/bin/python');

/** Installs the SDKs into this directory, separately from the project's dependencies. */
export default function installClients() {
  const runProgram = (program, ...args) => execFileSync(program, args, { cwd: import.meta.dirname, stdio: 'inherit' });
  runProgram('npm', 'install', '--no-package-lock', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error');
  if (!existsSync(PYTHON_PATH)) runProgram('python3', '-m', 'venv', '.venv');
  runProgram(PYTHON_PATH, '-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', '-r', 'requirements.txt');
}
