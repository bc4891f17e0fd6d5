import { createReadStream, existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { UserError } from '../util/errors.ts';

export interface InputFile {
  /** The path as given on the command line, or joined to the directory that was given. */
  file: string;
  /** Whether the file was found in a directory. Such a file is skipped, not rejected, if its format is unknown. */
  isFromDirectory: boolean;
}

const LOG_FILE_PATTERN = /\.(json|jsonl|ndjson|traj|har|csv|tsv|ya?ml)(\.gz)?$|\.gz$/i;

export const isLogFile = (file: string) => LOG_FILE_PATTERN.test(file);

function* walkDirectory(directory: string): Generator<InputFile> {
  const entries = readdirSync(directory, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const entry of entries) {
    const file = join(directory, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) yield* walkDirectory(file);
    else if (statSync(file, { throwIfNoEntry: false })?.isFile()) yield { file, isFromDirectory: true };
  }
}

/** Returns the files that `inputs` name, with directories expanded recursively. `-` is standard input. */
export function listInputFiles(inputs: string[]): InputFile[] {
  return inputs.flatMap((file) => {
    if (file === '-') return [{ file, isFromDirectory: false }];
    if (!existsSync(file))
      throw new UserError(file, 'no such file or directory', 'Pass a log file, a directory, or - for standard input.');
    return statSync(file).isDirectory() ? [...walkDirectory(file)] : [{ file, isFromDirectory: false }];
  });
}

export const formatInputName = (file: string) => (file === '-' ? 'stdin' : file);

/** Returns the first item of `source` that satisfies `isMatch`, and an iterable of all items from the start. */
export async function peekStream<T>(
  source: AsyncIterable<T>,
  isMatch: (item: T) => boolean,
): Promise<[T | undefined, AsyncIterable<T>]> {
  const iterator = source[Symbol.asyncIterator]();
  const bufferedItems: T[] = [];
  let next = await iterator.next();
  for (; !next.done; next = await iterator.next()) {
    bufferedItems.push(next.value);
    if (isMatch(next.value)) break;
  }
  async function* iterateAll() {
    yield* bufferedItems;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return [next.done ? undefined : next.value, iterateAll()];
}

/** Yields the bytes of `file`, decompressed if they are gzip. */
export async function* readBytes(file: string): AsyncGenerator<Buffer> {
  const stream = file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 2 ** 18 });
  const [head, chunks] = await peekStream<Buffer>(stream, () => true);
  if (head?.[0] !== 0x1f) return yield* chunks;
  try {
    yield* pipeline(chunks, createGunzip({ chunkSize: 2 ** 18 }), () => {});
  } catch {
    throw new UserError(formatInputName(file), 'the gzip data is corrupt or truncated', 'Export or download it again.');
  }
}
