import { sanitizeLogText } from '../util/text.ts';

export interface JsonFlag {
  json?: boolean;
}

/** Prints `lines` to standard error, without control codes or workflow commands. */
export function printErrorLines(...lines: string[]): void {
  if (lines.length > 0) console.error(sanitizeLogText(lines.join('\n')));
}

export function shouldUseColor(): boolean {
  const { FORCE_COLOR, NO_COLOR } = process.env;
  return FORCE_COLOR ? FORCE_COLOR !== '0' : !NO_COLOR && process.stdout.isTTY === true;
}
