import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const BIN_DIRECTORY = join(import.meta.dirname, '.venv/bin');

/** Installs uv and adds it to `PATH`. It installs and runs each Python example. */
export default function installUv() {
  process.env.PATH += `${delimiter}${BIN_DIRECTORY}`;
  if (existsSync(join(BIN_DIRECTORY, 'uv'))) return;
  const options = { cwd: import.meta.dirname, stdio: 'inherit' };
  execFileSync('python3', ['-m', 'venv', '.venv'], options);
  execFileSync(join(BIN_DIRECTORY, 'pip'), ['install', '--quiet', '--disable-pip-version-check', 'uv'], options);
}
