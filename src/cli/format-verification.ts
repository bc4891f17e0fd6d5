import type { AppVerification } from '../commands/record/verify-app.ts';
import { formatCount } from '../util/text.ts';

const MAX_LISTED_DIFFERENCES = 5;
const MOCK_ADVICE =
  'A replay has no network, no secrets and no git-ignored files except dependencies. Mock what the app needs there ' +
  'inside app.run, and run `replaygate record`. Until then, edits to the files that it reads are untested.';

/** Returns lines that say whether the app reproduces its recording and, if not, where it differs. */
export function formatVerification(verification: AppVerification): string[] {
  if (verification.status === 'not-run') return [`The app was not replayed: ${verification.reason}`];
  const { failure, differences, unmatchedRequests } = verification;
  const unmatchedLines = unmatchedRequests.map((description) => `Not in the recording: ${description}`);
  const isReproduced = !failure && differences.length === 0;
  const lines = [
    ...Map.groupBy(differences, ({ difference }) => difference)
      .entries()
      .map(
        ([difference, group]) => `${formatCount(group.length, 'call')} (first ${group[0]?.decisionId}): ${difference}`,
      ),
    ...unmatchedLines,
  ];
  const omittedCount = lines.splice(MAX_LISTED_DIFFERENCES).length;
  return [
    isReproduced ? 'The app reproduces its recording.' : 'The app does not reproduce its recording.',
    ...[...(failure?.split('\n') ?? []), ...lines, ...(omittedCount > 0 ? [`And ${omittedCount} more.`] : [])].map(
      (line) => `  ${line}`,
    ),
    ...(isReproduced ? [] : [MOCK_ADVICE]),
  ];
}
