import { formatCode } from '../diff/differences.ts';
import { formatCount, truncateText } from '../util/text.ts';
import type { InputChange } from './types.ts';

const MAX_LINE_COUNT = 40;
const MAX_LINE_LENGTH = 240;

export function formatInputChangeTitle(changes: InputChange[]): string {
  const agents = [...new Set(changes.map(({ agent }) => formatCode(agent)))];
  return `What this PR changes in the model's input (${agents.join(', ')})`;
}

/** Returns `changes` as the lines of a short diff. Each line starts with `@@`, `-` or `+`. */
export function formatInputChangeLines(changes: InputChange[]): string[] {
  const lines = changes
    .flatMap(({ agent, part, lines }) => [`@@ ${agent}: ${part}`, ...lines])
    .map((line) => truncateText(line.replace(/[\r\n]/g, ' '), MAX_LINE_LENGTH));
  const omittedCount = lines.length - MAX_LINE_COUNT;
  return omittedCount > 0 ? [...lines.slice(0, MAX_LINE_COUNT), `@@ ${formatCount(omittedCount, 'more line')}`] : lines;
}
