import { formatCode } from '../diff/differences.ts';
import type { CauseAttribution, ChangeCause, SourceLocation } from './types.ts';

// The wording of a change's cause. File names and deleted text are untrusted.

const CAUSED_BY = {
  prompt: 'The edit to the prompt or tools causes this, not the new model.',
  model: 'The new model or its parameters cause this, not the edit to the prompt or tools.',
  either: 'The edit to the prompt or tools and the new model each cause this alone.',
  both: 'It takes the edit to the prompt or tools and the new model together to cause this.',
};

/** Returns `file:line` as a code span. A deleted line is given by its location on base. */
export function formatLocation(location: SourceLocation): string {
  const { file, line } = location.deleted ?? location;
  return `\`${file.replaceAll('`', '')}:${line}\`${location.deleted ? ' (deleted line)' : ''}`;
}

/** Returns the location of every edit that the change needs. */
export function listLocations(cause: ChangeCause): SourceLocation[] {
  return [cause, ...(cause.together ?? [])];
}

export function formatCause(cause: ChangeCause): string {
  return listLocations(cause).map(formatLocation).join(' with ');
}

/** Returns the sentences that explain what caused a change. */
export function describeCause({ cause, causedBy, inputCause }: CauseAttribution): string[] {
  const sentences = causedBy ? [CAUSED_BY[causedBy]] : [];
  if (inputCause) {
    const differences = inputCause.differences.map((text) => `\`${text.replaceAll('`', "'")}\``).join(' with ');
    sentences.push(
      `In the model's input, ${inputCause.weak ? 'weak evidence points to' : 'the cause is'} ${differences}.`,
    );
  }
  if (!cause) return sentences;
  const together = cause.together?.length ? `, together with ${cause.together.map(formatLocation).join(' and ')}` : '';
  return [
    ...sentences,
    `${cause.weak ? 'Weak evidence points to' : 'Caused by'} the edit at ${formatLocation(cause)}${together}.`,
    ...listLocations(cause).flatMap(({ deleted }) =>
      deleted?.text ? `Line ${deleted.line} was ${formatCode(deleted.text)}.` : [],
    ),
  ];
}

const MAX_ADVISED_LOCATIONS = 6;

/** Returns the advice to fix every cause of `regressions`, with the number of them that have no known cause. */
export function formatFixAdvice(regressions: CauseAttribution[]): string {
  const causes = regressions.flatMap(({ cause }) => cause ?? []);
  if (causes.length === 0) return 'Fix the edit';
  const collectLocations = (subset: ChangeCause[]): Set<string> =>
    new Set(subset.flatMap(listLocations).map(formatLocation));
  const strongLocations = collectLocations(causes.filter(({ weak }) => !weak));
  const locations = [...new Set([...strongLocations, ...collectLocations(causes)])];
  const phrases = locations
    .slice(0, MAX_ADVISED_LOCATIONS)
    .map((location) => (strongLocations.has(location) ? location : `${location} (weak evidence)`));
  if (locations.length > phrases.length) phrases.push(`${locations.length - phrases.length} more`);
  const unexplainedCount = regressions.length - causes.length;
  const unexplained =
    unexplainedCount > 0
      ? ` and whatever causes the other ${unexplainedCount > 1 ? `${unexplainedCount} regressions` : 'regression'}`
      : '';
  return `Fix the ${locations.length > 1 ? 'edits' : 'edit'} at ${new Intl.ListFormat('en-GB').format(phrases)}${unexplained}`;
}
