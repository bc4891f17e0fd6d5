import { diffWordsWithSpace } from 'diff';
import { type InputDifference, listInputDifferences } from '../../cause/input-differences.ts';
import { listLineEdits, type TextVersions } from '../../cause/line-edits.ts';
import type { InputChange } from '../../report/types.ts';
import { formatCount, truncateText } from '../../util/text.ts';
import type { CapturedAgent } from './apply-captures.ts';

const MAX_PART_COUNT = 30;
const MAX_LINES_PER_PART = 20;
const MAX_LINE_LENGTH = 230;
const CONTEXT_LENGTH = 60;

/** Returns the `-` and `+` line of `edit`. A long line starts shortly before its first difference. */
function formatLineEdit({ before, after }: TextVersions): string[] {
  const [firstPart] = diffWordsWithSpace(before ?? '', after ?? '', { maxEditLength: 200 }) ?? [];
  const sharedLength = firstPart && !firstPart.added && !firstPart.removed ? firstPart.value.length : 0;
  const isLong = Math.max(before?.length ?? 0, after?.length ?? 0) > MAX_LINE_LENGTH;
  const start = isLong ? Math.max(0, sharedLength - CONTEXT_LENGTH) : 0;
  const formatSide = (sign: string, text: string | undefined): string[] =>
    text === undefined ? [] : [`${sign} ${start > 0 ? '…' : ''}${truncateText(text.slice(start), MAX_LINE_LENGTH)}`];
  return [...formatSide('-', before), ...formatSide('+', after)];
}

function formatDifferences(differences: InputDifference[]): string[] {
  const edits = differences.flatMap(({ part, before, after }) => listLineEdits(part, before, after));
  // An edit of blank lines or trailing whitespace has no line edit.
  const lines = (edits.length > 0 ? edits : differences).slice(0, MAX_LINES_PER_PART).flatMap(formatLineEdit);
  const omittedCount = edits.length - MAX_LINES_PER_PART;
  return omittedCount > 0 ? [...lines, `+ … and ${formatCount(omittedCount, 'more edited line')}`] : lines;
}

/** Returns a short diff of each part of the app's requests that the PR changes. */
export function summarizeInputChanges(agents: CapturedAgent[]): InputChange[] {
  const changes = agents.flatMap(({ arms, pairs, carriedCount }) => {
    const differences = listInputDifferences(pairs.values().take(pairs.size - carriedCount));
    return Array.from(
      Map.groupBy(differences, ({ part }) => part),
      ([part, group]) => ({ agent: arms.candidate.name, part, lines: formatDifferences(group) }),
    );
  });
  return changes.slice(0, MAX_PART_COUNT);
}
