import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setOutput } from '@actions/core';
import type { GateResult } from '../gate/run-gate.ts';
import { listRegressions } from '../report/finalize-report.ts';
import { renderMarkdown } from '../report/markdown.ts';
import { type AcceptHint, formatAdvice, formatCliAcceptHint, formatHeadline, listNotes } from '../report/messages.ts';
import { renderTerminal } from '../report/terminal.ts';
import { EXIT_CODES, type Report } from '../report/types.ts';
import { stringifyJson } from '../util/json.ts';
import { computeHash, truncateText } from '../util/text.ts';
import { writeChunks } from '../util/write-chunks.ts';
import { uploadArtifact } from './github/artifact.ts';
import { type GitHubClient, getRunUrl } from './github/client.ts';
import { formatCommentMarker, upsertComment } from './github/comments.ts';
import type { StatusTarget } from './github/commit-status.ts';
import type { ActionInputs } from './inputs.ts';
import { logInfo, tryWithWarning, writeAnnotation, writeSummary } from './log.ts';
import { deriveSigningKey } from './signing-key.ts';

/** The pull request to comment on. */
export interface CommentTarget extends StatusTarget {
  client: GitHubClient;
  /** The token can push to its branch. */
  canPush: boolean;
  /** The commit that `head` has just replaced, which GitHub's API may still return briefly. */
  previousHead?: string;
}

const MAX_COMMENT_LENGTH = 65_000;
/** GitHub shows ten annotations of each level, and the verdict uses one. */
const MAX_CAUSE_ANNOTATIONS = 9;

const formatCommentHint: AcceptHint = (selector) => `comment \`/replaygate accept ${selector}\``;
const formatDownloadHint: AcceptHint = (selector) =>
  `download the full report, run \`replaygate accept --report report.json ${selector === 'all' ? '--all' : selector}\` and commit the result`;

export function getSignatureScope({ id }: Pick<ActionInputs, 'id'>, number: number): string {
  return `${id} ${number}`;
}

export function needsComment(report: Report): boolean {
  return report.verdict !== 'unaffected' || listNotes(report).length > 0;
}

export function saveReport(outputDirectory: string, report: object): string {
  const [file, text] = [join(outputDirectory, 'report.json'), stringifyJson(report)];
  writeFileSync(file, text);
  setOutput('report', file);
  return text;
}

async function saveFiles(
  inputs: ActionInputs,
  outputDirectory: string,
  { report, getDetails }: GateResult,
  accept: AcceptHint,
) {
  const digest = computeHash(
    (await tryWithWarning('write the report', () => saveReport(outputDirectory, report))) ?? '',
  );
  if (inputs.shard || report.counts.affected + report.changes.length === 0) return { digest };
  await tryWithWarning('write the page', async () => {
    const file = join(outputDirectory, 'report.html');
    writeChunks(file, (await import('../report/html/page.ts')).renderHtml(report, getDetails(), accept));
    setOutput('page', file);
  });
  const artifact = await uploadArtifact(inputs, outputDirectory);
  if (artifact) setOutput('report-url', artifact.url);
  return { digest, artifact };
}

function annotateCauses({ changes }: Report): void {
  for (const { title, cause, blocking } of changes.filter((change) => change.cause).slice(0, MAX_CAUSE_ANNOTATIONS)) {
    const text = `${cause?.weak ? 'This edit may cause' : 'This edit causes'} a change. ${title}`;
    writeAnnotation(blocking ? 'error' : 'warning', text, { file: cause?.file, startLine: cause?.line });
  }
}

/**
 * Writes the outputs, log, summary, artifact and comment, and returns the exit code. A failure to write one of them
 * does not change the verdict.
 */
export async function publishResult(
  inputs: ActionInputs,
  outputDirectory: string,
  result: GateResult,
  target?: CommentTarget,
): Promise<number> {
  const { report } = result;
  setOutput('verdict', report.verdict);
  setOutput('regressions', listRegressions(report.changes).length);
  logInfo(renderTerminal(report, false));
  const files = await saveFiles(
    inputs,
    outputDirectory,
    result,
    target?.canPush ? formatCommentHint : formatDownloadHint,
  );
  const reportUrl = files.artifact?.url;
  const createSignature = async ({ number }: CommentTarget) => {
    const signing = { scope: getSignatureScope(inputs, number), key: deriveSigningKey(inputs, report.base.commit) };
    return (await import('./signed-report.ts')).signReport(signing, report, files);
  };
  const signature = target && needsComment(report) ? await createSignature(target) : undefined;
  const accept =
    target?.canPush && signature?.isAcceptable
      ? formatCommentHint
      : reportUrl
        ? formatDownloadHint
        : formatCliAcceptHint;
  await writeSummary(renderMarkdown(report, { accept, reportUrl }));

  if (target && !inputs.shard) {
    const renderBody = async (): Promise<string> => {
      const marker = formatCommentMarker(inputs, report.verdict);
      const footer = `<sub>Commit ${target.head.slice(0, 7)} · [log](${getRunUrl()})</sub>\n\n${(signature ?? (await createSignature(target))).line}`;
      const limit = MAX_COMMENT_LENGTH - marker.length - footer.length;
      return `${marker}\n${truncateText(renderMarkdown(report, { accept, reportUrl, limit }), limit)}\n${footer}`;
    };
    const update = {
      number: target.number,
      heads: [target.head, target.previousHead ?? ''],
      shouldCreate: needsComment(report),
      renderBody,
    };
    // A fork's run cannot comment, whatever permissions the workflow grants.
    const permission = target.canPush ? 'pull-requests: write' : undefined;
    await tryWithWarning('comment', () => upsertComment(target.client, inputs, update), permission);
  }

  const exitCode = report.shard?.complete ? 0 : EXIT_CODES[report.verdict];
  if (exitCode > 0) writeAnnotation('error', `${formatHeadline(report)}. ${formatAdvice(report, accept)}`);
  annotateCauses(report);
  return exitCode;
}
