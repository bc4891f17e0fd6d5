import { createErrorResponse, serveGit } from './server.ts';

export const BOT = { login: 'github-actions[bot]', id: 41898282, type: 'Bot' };
export const createUser = (login) => ({ login, id: 100 + login.length, type: 'User' });

const REPO = '/api/v3/repos/{owner}/{repo}';

function createPageResponse(items, { query, url }, wrapItems = (pageItems) => pageItems) {
  const [pageSize, pageNumber] = [Math.min(Number(query.per_page ?? 30), 100), Number(query.page ?? 1)];
  const nextUrl = new URL(url);
  nextUrl.searchParams.set('page', pageNumber + 1);
  const headers = items.length > pageNumber * pageSize ? { link: `<${nextUrl}>; rel="next"` } : {};
  return { body: wrapItems(items.slice((pageNumber - 1) * pageSize, pageNumber * pageSize)), headers };
}

/** The part of GitHub's REST API that the Action uses, and git over HTTP, for a private repository. */
export function createApiRoutes(fakeGitHub) {
  const getToken = ({ headers: { authorization = '' } }) => {
    const [scheme, value = ''] = authorization.split(' ');
    return fakeGitHub.tokens.get(/^basic$/i.test(scheme) ? atob(value).split(':')[1] : value);
  };
  const requirePermission = (permission, handle) => (call) => {
    const [scope, level] = permission.split(': ');
    const token = getToken(call.request);
    if (!token) return createErrorResponse(401, 'Bad credentials');
    const granted = { metadata: 'read', ...token.permissions }[scope];
    if (granted !== 'write' && granted !== level)
      return createErrorResponse(403, 'Resource not accessible by integration');
    return handle({ ...call, user: token.user ?? BOT });
  };
  const createGitHandler = (permission) =>
    requirePermission(permission, ({ request, raw }) =>
      request.rawHeaders.filter((name) => /^authorization$/i.test(name)).length > 1
        ? createErrorResponse(400, 'Duplicate header: "Authorization"')
        : serveGit(fakeGitHub.root, request, raw),
    );
  const createCommentHandler = (handle) =>
    requirePermission('pull-requests: write', (call) =>
      call.body?.body.length > 65_536
        ? createErrorResponse(422, 'Body is too long (maximum is 65536 characters)')
        : handle(call),
    );
  const findComment = (id) => fakeGitHub.comments.find((each) => each.id === Number(id));

  return {
    'GET /{owner}/{repo}/info/refs': createGitHandler('contents: read'),
    'POST /{owner}/{repo}/git-upload-pack': createGitHandler('contents: read'),
    'POST /{owner}/{repo}/git-receive-pack': createGitHandler('contents: write'),
    'GET /api/v3/user': requirePermission('metadata: read', ({ user }) =>
      user.type === 'Bot' ? createErrorResponse(403, 'Resource not accessible by integration') : { body: user },
    ),
    'POST /api/graphql': requirePermission('metadata: read', ({ user }) => ({
      body: { data: { viewer: { login: user.login } } },
    })),
    [`GET ${REPO}/pulls/{pull_number}`]: requirePermission('pull-requests: read', () => ({ body: fakeGitHub.pull() })),
    [`GET ${REPO}/collaborators/{username}/permission`]: requirePermission('metadata: read', ({ username }) => {
      const role_name = fakeGitHub.roles[username] ?? 'read';
      const permission = { maintain: 'write', triage: 'read' }[role_name] ?? role_name;
      return { body: { permission, role_name, user: createUser(username) } };
    }),
    [`GET ${REPO}/issues/{issue_number}/comments`]: requirePermission('pull-requests: read', (call) =>
      createPageResponse(fakeGitHub.comments, call),
    ),
    [`POST ${REPO}/issues/{issue_number}/comments`]: createCommentHandler(({ body, user }) => ({
      status: 201,
      body: fakeGitHub.addComment(body.body, user),
    })),
    [`PATCH ${REPO}/issues/comments/{comment_id}`]: createCommentHandler(({ comment_id, body }) => ({
      body: Object.assign(findComment(comment_id), { body: body.body, updated_at: fakeGitHub.now() }),
    })),
    [`DELETE ${REPO}/issues/comments/{comment_id}`]: createCommentHandler(({ comment_id }) => {
      fakeGitHub.comments.splice(fakeGitHub.comments.indexOf(findComment(comment_id)), 1);
      return { status: 204 };
    }),
    [`POST ${REPO}/statuses/{sha}`]: requirePermission('statuses: write', ({ sha, body, user }) => {
      if (body.description.length > 140)
        return createErrorResponse(422, 'description is too long (maximum is 140 characters)');
      const status = { id: fakeGitHub.statuses.length + 1, ...body, creator: user };
      fakeGitHub.statuses.unshift({ sha, status });
      return { status: 201, body: status };
    }),
    [`GET ${REPO}/commits/{ref}/statuses`]: requirePermission('statuses: read', (call) =>
      createPageResponse(
        fakeGitHub.statuses.filter(({ sha }) => sha === call.ref).map(({ status }) => status),
        call,
      ),
    ),
    [`GET ${REPO}/actions/runs`]: requirePermission('actions: read', (call) => {
      const runs = fakeGitHub.checks.filter(({ head_sha }) => head_sha === call.query.head_sha).toReversed();
      const workflowRuns = runs.map(({ id, head_sha, conclusion }) => ({
        id,
        head_sha,
        conclusion,
        status: 'completed',
        workflow_id: 1,
        head_repository: { full_name: fakeGitHub.pull().head.repo.full_name },
      }));
      return createPageResponse(workflowRuns, call, (workflow_runs) => ({ total_count: runs.length, workflow_runs }));
    }),
    [`GET ${REPO}/actions/runs/{run_id}/jobs`]: requirePermission('actions: read', ({ run_id }) => {
      const { id, conclusion } = fakeGitHub.checks.find((check) => check.id === Number(run_id));
      return { body: { total_count: 1, jobs: [{ id, name: 'replaygate', status: 'completed', conclusion }] } };
    }),
    [`GET ${REPO}/actions/runs/{run_id}/artifacts`]: requirePermission('actions: read', (call) => {
      const artifacts = fakeGitHub.artifacts.flatMap(({ name, runId, bytes }, index) =>
        runId === Number(call.run_id) ? { id: index + 1, name, expired: false, size_in_bytes: bytes.length } : [],
      );
      return createPageResponse(artifacts, call, (page) => ({ total_count: artifacts.length, artifacts: page }));
    }),
    [`POST ${REPO}/actions/jobs/{job_id}/rerun`]: requirePermission('actions: write', ({ job_id }) => {
      fakeGitHub.reruns.push(fakeGitHub.checks.find(({ id }) => id === Number(job_id)));
      return { status: 201, body: {} };
    }),
    [`GET ${REPO}/actions/artifacts/{artifact_id}/{archive_format}`]: requirePermission(
      'actions: read',
      ({ artifact_id, url }) =>
        fakeGitHub.artifacts[artifact_id - 1]
          ? { status: 302, headers: { location: `${url.origin}/account/container/${artifact_id}` } }
          : createErrorResponse(410, 'Artifact has expired'),
    ),
  };
}
