import { closeSync, openSync, writeFileSync } from 'node:fs';

/** Writes `chunks` to `file`. `writeFile` would copy each to a buffer, which stays in memory until a collection. */
export function writeChunks(file: string, chunks: Iterable<string>): void {
  const fileDescriptor = openSync(file, 'w');
  try {
    for (const chunk of chunks) writeFileSync(fileDescriptor, chunk);
  } finally {
    closeSync(fileDescriptor);
  }
}
