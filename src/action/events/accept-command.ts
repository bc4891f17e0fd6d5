import { existsSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import {
  buildAcceptance,
  parseSavedReport,
  type SavedChange,
  type SavedReport,
} from '../../commands/accept/build-acceptance.ts';
import { listTierAcceptances, matchesIdPrefix, selectChanges } from '../../commands/accept/select-changes.ts';
import { isBrokenInvariant } from '../../diff/defects/types.ts';
import { SIGNING_KEY_VARIABLE } from '../../model/credential-variables.ts';
import type { Report } from '../../report/types.ts';
import { encodeSuiteFile } from '../../trace/schema.ts';
import { getSuitePath } from '../../trace/suite-reader.ts';
import { ignoreUserError, UserError } from '../../util/errors.ts';
import { computeHash } from '../../util/text.ts';
import type { GitHubUser } from '../commits.ts';
import type { ReportComment } from '../github/comments.ts';
import type { EmbeddedReport } from '../signed-report.ts';

/** A `/replaygate` comment. */
export interface CommentCommand {
  subcommand: string;
  args: string[];
  author: GitHubUser;
  /** The comment's creation time, by GitHub's clock. */
  createdAt: string;
}

/** The report that the pull request showed before the command. */
export interface PreviousReport {
  comment?: ReportComment;
  embeddedReport?: EmbeddedReport;
  /** False if the jobs share no secret, so that anyone who can edit the comment could have written `embeddedReport`. */
  isAuthenticated: boolean;
  /** Downloads the report's artifact once, and returns its directory. */
  downloadFiles(): Promise<string>;
}

export function createRefusalError({ subcommand }: CommentCommand, problem: string, fix: string): UserError {
  return new UserError(`\`/replaygate ${subcommand}\``, problem, fix);
}

async function loadShownReport(
  command: CommentCommand,
  { comment, embeddedReport, downloadFiles }: PreviousReport,
): Promise<SavedReport> {
  if (!comment)
    throw createRefusalError(command, 'there is no report to accept from', 'Wait for the check to comment.');
  if (Date.parse(comment.updatedAt) > Date.parse(command.createdAt))
    throw createRefusalError(
      command,
      'the report changed after this command was written',
      'Read the new report, and comment again.',
    );
  if (!embeddedReport) {
    const problem = 'the report was edited, or was written by a job with other keys';
    throw createRefusalError(command, problem, 'Comment `/replaygate run` for a new one.');
  }
  if (embeddedReport.report) return embeddedReport.report;
  const file = join(await downloadFiles(), 'report.json');
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  if (computeHash(text) === embeddedReport.digest) return parseSavedReport({ file, text });
  const problem = 'the report is too large for its comment, and its artifact could not be downloaded';
  throw createRefusalError(
    command,
    problem,
    'Run `replaygate check` and `replaygate accept` on the branch, and push the result.',
  );
}

function matchesChange(report: SavedReport, selector: string): boolean {
  return ignoreUserError(() => selectChanges(report, [selector])) !== undefined;
}

/** Returns the changes of `report` that have the ids of `selectedChanges`. An id is a hash of what the change accepts. */
function reproduceChanges(
  command: CommentCommand,
  selectedChanges: { id: string }[],
  report: Report,
): { suiteDir?: string; changes: SavedChange[] } {
  const reproducedChanges = [...report.changes, ...listTierAcceptances(report.groups)];
  const changes = selectedChanges.map(({ id }) => {
    const change = reproducedChanges.find((candidate) => candidate.id === id && candidate.acceptable);
    if (change) return change;
    throw createRefusalError(
      command,
      `the report is unsigned, and testing the pull request again did not reproduce the change ${id}`,
      `Comment \`/replaygate run\` for a new report, or give both jobs a ${SIGNING_KEY_VARIABLE} secret.`,
    );
  });
  return { suiteDir: report.suiteDir, changes };
}

/**
 * Returns, by path, the files that `replaygate accept` would write for the report that the commenter saw. With
 * `hasOtherConfigs`, arguments that match none of its changes are left to the other configs' jobs.
 */
export async function buildAcceptanceFiles(
  command: CommentCommand,
  previousReport: PreviousReport,
  hasOtherConfigs: boolean,
  recomputeReport: () => Promise<Report>,
): Promise<Map<string, string>> {
  const args = command.args.map((argument) => argument.replace(/^--all$/, 'all'));
  if (args.length === 0)
    throw createRefusalError(command, 'no change is named', 'Give ids from the report, a tier, or `all`.');
  if (hasOtherConfigs && !previousReport.comment) return new Map();
  const report = await loadShownReport(command, previousReport);
  const { changes: selectedChanges } = selectChanges(
    report,
    hasOtherConfigs ? args.filter((argument) => matchesChange(report, argument)) : args,
  );
  const { suiteDir = '', changes } =
    previousReport.isAuthenticated || selectedChanges.length === 0
      ? { suiteDir: previousReport.embeddedReport?.suiteDir, changes: selectedChanges }
      : reproduceChanges(command, selectedChanges, await recomputeReport());
  // An unsigned report may have been edited to hide that a change is a broken invariant.
  const isCovered = (change: SavedChange): boolean =>
    !isBrokenInvariant(change) || args.some((argument) => matchesIdPrefix(change.id, argument.toLowerCase()));
  return new Map(
    changes
      .filter(isCovered)
      .map((change) => [
        posix.join(suiteDir, getSuitePath('accepted', change.id)),
        encodeSuiteFile(buildAcceptance(change, { by: command.author.login })),
      ]),
  );
}
