import { stripVTControlCharacters } from 'node:util';
import { createRedactor } from '../../capture/redact/redactor.ts';
import type { AppRunOptions } from '../types.ts';
import type { ProcessFailure } from './run-process.ts';

const MAX_LINE_COUNT = 20;
const MAX_TAIL_LENGTH = 2000;

/** Returns the reason why the command at the config's `key` failed, and the redacted end of its output. */
export async function describeFailure(
  key: string,
  { reason, output }: ProcessFailure,
  redact: AppRunOptions['redact'],
): Promise<string> {
  const text = stripVTControlCharacters(output).trim();
  if (!text) return `\`${key}\` ${reason}, with no output`;
  const rules = typeof redact === 'object' ? redact : { patterns: [], keys: [], keep: [] };
  const redactor = await createRedactor({ ...rules, ownText: [] });
  const { metadata } = redactor.redact({ captured: { from: key, at: '' }, metadata: { text }, conversations: [] });
  const tail = String(metadata.text).split('\n').slice(-MAX_LINE_COUNT).join('\n');
  return `\`${key}\` ${reason}. The end of its output:\n${tail.slice(-MAX_TAIL_LENGTH)}`;
}
