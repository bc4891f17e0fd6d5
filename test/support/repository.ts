import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const testDirectory = process.env.REPLAYGATE_TEST_DIR;
export const DIST_DIRECTORY = join(testDirectory, 'dist');

export const CORPUS_DIRECTORY = resolve(import.meta.dirname, '../../../shared/corpus');
/** For `describe.skipIf(isCorpusMissing)`. */
export const isCorpusMissing = !existsSync(CORPUS_DIRECTORY);

/** No key, proxy or git setting of the machine reaches a test. */
export const CLEAN_ENV = {
  PATH: process.env.PATH,
  HOME: testDirectory,
  NODE_COMPILE_CACHE: join(testDirectory, 'compile-cache'),
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

export function createTempDirectory() {
  return mkdtempSync(join(testDirectory, 'work-'));
}

/** Starts a built program. `done` resolves to its exit code and output. */
export function startProgram(program, args, { cwd, env = {}, input = '' } = {}) {
  const child = spawn(process.execPath, [join(DIST_DIRECTORY, program), ...args], {
    cwd,
    env: { ...CLEAN_ENV, ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const done = new Promise((finish) => child.on('close', (code) => finish({ code, ...output })));
  return { child, done };
}

/** A real git repository on branch `main`. Values that are not text are written as JSON; null removes a file. */
export function createRepository(files = {}, dir = createTempDirectory()) {
  const repository = {
    dir,
    git: (...args) => execFileSync('git', args, { cwd: dir, env: CLEAN_ENV, encoding: 'utf8', stdio: 'pipe' }).trim(),
    read: (path) => readFileSync(join(dir, path), 'utf8'),
    write(changes) {
      for (const [path, content] of Object.entries(changes)) {
        const file = join(dir, path);
        mkdirSync(dirname(file), { recursive: true });
        if (content === null) rmSync(file, { recursive: true });
        else
          writeFileSync(
            file,
            typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2),
          );
      }
    },
    commit(changes = {}) {
      repository.write(changes);
      repository.git('add', '-A');
      repository.git('commit', '-q', '--allow-empty', '-m', 'change');
      return repository.git('rev-parse', 'HEAD');
    },
    cli: (args, options = {}) => startProgram('cli.js', args, { cwd: dir, ...options }).done,
  };
  repository.git('init', '-q', '-b', 'main');
  repository.write(files);
  return repository;
}
