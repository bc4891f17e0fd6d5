import { brotliDecompressSync, unzipSync } from 'node:zlib';

/** Returns `body` decoded from the HTTP content `encoding`, or undefined if it is invalid or decodes to over `maxBytes`. */
export function decodeBody(body: Uint8Array, encoding: string, maxBytes: number): Buffer | undefined {
  try {
    return (encoding === 'br' ? brotliDecompressSync : unzipSync)(body, { maxOutputLength: maxBytes });
  } catch {
    return undefined;
  }
}
