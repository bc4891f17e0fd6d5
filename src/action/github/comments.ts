import { setTimeout } from 'node:timers/promises';
import { context } from '@actions/github';
import type { Verdict } from '../../report/types.ts';
import { computeHash } from '../../util/text.ts';
import { ACTIONS_BOT } from '../commits.ts';
import type { ActionInputs } from '../inputs.ts';
import { logInfo } from '../log.ts';
import { type GitHubClient, NO_RETRIES } from './client.ts';

export interface ReportComment {
  id: number;
  body: string;
  updatedAt: string;
  verdict: string;
}

/** The Action's report comments on a pull request, oldest first. */
export interface ReportComments {
  /** This config's. There is one, unless two runs posted at once. */
  own: ReportComment[];
  /** Those of other configs, and whether each is behind the same required check. */
  others: (ReportComment & { sharesCheck: boolean })[];
}

const MARKER = /^<!-- replaygate config=(\w+) check=(\w+) verdict=(\w+) -->/;
const MAX_POST_ATTEMPTS = 3;

const computeCheckId = ({ checkName }: Pick<ActionInputs, 'checkName'>): string => computeHash(checkName).slice(0, 8);

export function formatCommentMarker(inputs: ActionInputs, verdict: Verdict): string {
  return `<!-- replaygate config=${inputs.id} check=${computeCheckId(inputs)} verdict=${verdict} -->`;
}

/** Returns the login of the token's user or app. An app's token cannot request `/user`. */
async function getTokenLogin(client: GitHubClient): Promise<string | undefined> {
  const getAppLogin = async () =>
    (await client.graphql<{ viewer: { login: string } }>('{ viewer { login } }')).viewer.login;
  return client.users.getAuthenticated().then(
    ({ data }) => data.login,
    () => getAppLogin().catch(() => undefined),
  );
}

/** Lists the report comments. Anyone can type the marker, so the comment's author is checked too. */
export async function listReportComments(
  client: GitHubClient,
  inputs: ActionInputs,
  issue_number: number,
): Promise<ReportComments> {
  const comments = await client.paginate(client.issues.listComments, { ...context.repo, issue_number, per_page: 100 });
  const markedComments = comments.filter(({ body = '' }) => MARKER.test(body));
  const tokenLogin = markedComments.some(({ user }) => user?.login !== ACTIONS_BOT.login)
    ? await getTokenLogin(client)
    : undefined;
  const reportComments: ReportComments = { own: [], others: [] };
  for (const { id, body = '', user, updated_at } of markedComments) {
    if (!user || (user.login !== ACTIONS_BOT.login && user.login !== tokenLogin)) continue;
    const [, config, check, verdict = ''] = MARKER.exec(body) ?? [];
    const comment = { id, body, updatedAt: updated_at, verdict };
    if (config === inputs.id) reportComments.own.push(comment);
    else reportComments.others.push({ ...comment, sharesCheck: check === computeCheckId(inputs) });
  }
  return reportComments;
}

export interface CommentUpdate {
  number: number;
  /** The comment is written only while the pull request is at one of these. */
  heads: string[];
  /** If false, only an existing comment is updated. */
  shouldCreate: boolean;
  renderBody(): Promise<string>;
}

export async function upsertComment(
  client: GitHubClient,
  inputs: ActionInputs,
  { number, heads, shouldCreate, renderBody }: CommentUpdate,
): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const [existingComment, ...duplicates] = (await listReportComments(client, inputs, number)).own;
    if (!existingComment && !shouldCreate) return;
    const content = { ...context.repo, body: await renderBody() };
    const { data: pullRequest } = await client.pulls.get({ ...context.repo, pull_number: number });
    if (pullRequest.state === 'closed' || !heads.includes(pullRequest.head.sha))
      return logInfo('The pull request was closed or has a newer commit, so its comment is not updated.');
    if (existingComment) {
      await client.issues.updateComment({ ...content, comment_id: existingComment.id });
      for (const { id } of duplicates) await client.issues.deleteComment({ ...context.repo, comment_id: id });
      return;
    }
    try {
      await client.issues.createComment({ ...content, issue_number: number, ...NO_RETRIES });
      return;
    } catch (error) {
      // The comment may exist despite a 5xx response, so the next attempt lists the comments again.
      const isServerError = error instanceof Error && 'status' in error && Number(error.status) >= 500;
      if (!isServerError || attempt === MAX_POST_ATTEMPTS) throw error;
      await setTimeout(1000 * attempt);
    }
  }
}
