import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { getErrorMessage, UserError } from '../util/errors.ts';
import { writeChunks } from '../util/write-chunks.ts';

export async function writeReportFile(file: string, content: string | Iterable<string>): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    writeChunks(file, typeof content === 'string' ? [content] : content);
  } catch (error) {
    throw new UserError(file, `the report could not be written (${getErrorMessage(error)})`, 'Give a writable path.');
  }
}
