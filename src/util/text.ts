import { hash } from 'node:crypto';
import { UserError } from './errors.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function decodeText(bytes: Uint8Array, location: string): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new UserError(
      location,
      'this is not UTF-8 text',
      'Save the file as UTF-8 (not UTF-16 or a Windows code page).',
    );
  }
}

/** Returns the first 128 bits of the SHA-256 of `parts`, in hex. */
export function computeHash(...parts: string[]): string {
  return hash('sha256', parts.join('\0')).slice(0, 32);
}

/** Returns `count` with its noun: "1 trace", "1,204 traces". */
export function formatCount(count: number, noun: string, plural = `${noun}s`): string {
  return `${formatInteger(count)} ${count === 1 ? noun : plural}`;
}

/** Returns `value` rounded, with thousands separators. `toLocaleString` would load ICU at startup. */
export function formatInteger(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function truncateText(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Makes untrusted `text` safe for a terminal or a CI log, by neutralizing control codes and workflow commands. */
export function sanitizeLogText(text: string): string {
  return text
    .replace(/\r\n?/g, '\n')
    .replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd')
    .replace(/^([^\S\n\u2028\u2029]*):(?=:)/gm, '$1:\u200b')
    .replace(/##(?=(vso)?\[)/g, '##\u200b');
}
