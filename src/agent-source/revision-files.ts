import { execFile } from 'node:child_process';
import { lstatSync, readFileSync } from 'node:fs';
import type { FileSource } from '../git/file-source.ts';
import { listGitPaths, runGitBinary } from '../git/run-git.ts';
import { UserError } from '../util/errors.ts';

/** A commit, or the working tree where `commit` is absent. */
export type Revision = Pick<FileSource, 'root' | 'commit'>;

const normalizeSource = (text: string): string => text.replace(/^\ufeff/, '').replaceAll('\r\n', '\n');
const CAT_FILE = ['cat-file', '--batch', '--buffer'];
/** A larger file is represented by its size or object id, which is enough to report it as changed. */
const MAX_TEXT_BYTES = 16 * 2 ** 20;

/** Runs git while this process loads modules and the config, which keeps an unaffected PR quick. */
function runGitAsync(cwd: string, args: string[], input?: string): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const { stdin } = execFile(
      'git',
      args,
      { cwd, encoding: 'buffer', maxBuffer: 2 ** 30 },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        reject(
          new UserError(
            `git ${args[0]}`,
            stderr.toString().trim() || error.message,
            'Check the repository with `git status`.',
          ),
        );
      },
    );
    // A write fails only if git has exited, which the callback reports.
    stdin?.on('error', () => {}).end(input);
  });
}

/** The files that differ between two revisions. It needs no history, so a shallow checkout is enough. */
export async function listChangedFiles(base: Revision, candidate: Revision): Promise<string[]> {
  const commits = [base.commit, candidate.commit].flatMap((commit) => commit ?? []);
  const outputs = await Promise.all([
    runGitAsync(base.root, ['diff', '-z', '--name-only', '--no-renames', ...commits, '--']),
    candidate.commit ? '' : runGitAsync(base.root, ['ls-files', '-z', '--others', '--exclude-standard']),
  ]);
  return [...new Set(outputs.flatMap((output) => output.toString().split('\0')).filter(Boolean))];
}

/** Each file of the revision, with its object id where the revision is a commit. */
export function listFiles({ root, commit }: Revision): Map<string, string | undefined> {
  if (!commit) return new Map(listGitPaths(root, ['ls-files', '-z']).map((file) => [file, undefined]));
  return new Map(
    listGitPaths(root, ['ls-tree', '-r', '-z', commit]).map((entry) => {
      const tabIndex = entry.indexOf('\t');
      return [entry.slice(tabIndex + 1), entry.slice(entry.lastIndexOf(' ', tabIndex) + 1, tabIndex)];
    }),
  );
}

/**
 * The text of each of `files` that exists, with `\n` line ends. Unlike `FileSource.readAll`, it accepts any bytes: a file
 * that is not the agent's must not fail the check.
 */
export function readTexts({ root, commit }: Revision, files: string[]): Map<string, string> {
  const texts = new Map<string, string>();
  if (!commit) {
    for (const file of files) {
      try {
        const path = `${root}/${file}`;
        const stats = lstatSync(path);
        if (!stats.isFile()) continue;
        texts.set(file, stats.size > MAX_TEXT_BYTES ? String(stats.size) : normalizeSource(readFileSync(path, 'utf8')));
      } catch (error) {
        if (!/^E(NOENT|NOTDIR)$/.test((error as NodeJS.ErrnoException).code ?? '')) throw error;
      }
    }
    return texts;
  }
  const names = files.filter((file) => !file.includes('\n'));
  if (names.length === 0) return texts;
  const input = names.map((file) => `${commit}:${file}\n`).join('');
  return parseBatchOutput(names, runGitBinary(root, CAT_FILE, { input }));
}

/** `readTexts` for the many files of a repository, which `listFiles` gave `objectIds` for. */
export async function readAllTexts(
  revision: Revision,
  files: string[],
  objectIds: Map<string, string | undefined>,
): Promise<Map<string, string>> {
  if (!revision.commit) return readTexts(revision, files);
  const input = files.map((file) => `${objectIds.get(file)}\n`).join('');
  return parseBatchOutput(files, await runGitAsync(revision.root, CAT_FILE, input));
}

function parseBatchOutput(names: string[], output: Buffer): Map<string, string> {
  const texts = new Map<string, string>();
  let offset = 0;
  for (const file of names) {
    const headerEnd = output.indexOf(10, offset);
    const [, objectId = '', type, size] = /^(\w+) (\w+) (\d+)$/.exec(output.toString('utf8', offset, headerEnd)) ?? [];
    offset = headerEnd + 1;
    if (Number(size) > MAX_TEXT_BYTES) texts.set(file, objectId);
    else if (type === 'blob') texts.set(file, normalizeSource(output.toString('utf8', offset, offset + Number(size))));
    if (size) offset += Number(size) + 1;
  }
  return texts;
}
