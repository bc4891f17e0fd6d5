// Doubles of the read APIs of tracing platforms, following the API descriptions in their Python SDKs.
// Each serves `runs`: `{ messages, tools, ageMs, environment }`, newest first, with OpenAI's messages.
import { paginateItems, startApiServer } from './server.ts';

/** Returns a root span for each run and a span for each model call, newest first. */
function listSpans(runs) {
  const nowMs = Date.now();
  return runs.flatMap(({ messages, tools, ageMs = 0, environment = 'production' }, runIndex) => {
    const traceId = `trace-${runIndex}`;
    const getTime = (index) => new Date(nowMs - 60_000 - ageMs - runIndex * 100 + index + 1).toISOString();
    const root = { traceId, environment, id: traceId, time: getTime(-1) };
    const calls = messages.flatMap((output, index) =>
      output.role === 'assistant'
        ? [{ ...root, id: `${traceId}-${index}`, time: getTime(index), input: messages.slice(0, index), output, tools }]
        : [],
    );
    return [root, ...calls].reverse();
  });
}

const rejectRequest = (status, message) => ({ status, body: { message } });

/** `GET /api/public/v2/observations`. */
export async function startLangfuse(runs, maxPageSize = 1000) {
  const spans = listSpans(runs).map((span) => ({ ...span, type: span.input ? 'GENERATION' : 'SPAN' }));
  const server = await startApiServer(({ url, headers }) => {
    if (headers.authorization !== `Basic ${btoa('pk-lf:sk-lf-secret')}`)
      return rejectRequest(401, 'Invalid credentials');
    if (url.pathname !== '/api/public/v2/observations') return rejectRequest(404, 'Not found');
    const { fields = 'core,basic', limit = 50, filter = '[]', ...query } = Object.fromEntries(url.searchParams);
    const conditions = JSON.parse(filter);
    if (limit > 1000 || conditions.some(({ column }) => !(column in spans[0])))
      return rejectRequest(400, 'Invalid request data');
    const matches = spans.filter(
      (span) =>
        !(span.time < query.fromStartTime || span.time >= query.toStartTime) &&
        span.type === (query.type ?? span.type) &&
        conditions.every(({ column, value }) => [value].flat().includes(span[column])),
    );
    const [page, cursor] = paginateItems(matches, query.cursor, Math.min(limit, maxPageSize));
    const data = page.map(({ id, traceId, type, time, input, output, tools }) => ({
      id,
      traceId,
      type,
      startTime: time,
      parentObservationId: input ? traceId : null,
      ...(fields.includes('io') && { input: JSON.stringify(input), output: JSON.stringify(output) }),
      ...(fields.includes('model') && input && { model: 'm', modelParameters: { temperature: 0.5 } }),
      ...(fields.includes('metadata') && {
        metadata: {
          'attributes.gen_ai.tool.definitions': JSON.stringify(tools)?.slice(0, query.expandMetadata ? undefined : 200),
        },
      }),
    }));
    return { body: { data, meta: { cursor } } };
  });
  const env = { LANGFUSE_BASE_URL: server.url, LANGFUSE_PUBLIC_KEY: 'pk-lf', LANGFUSE_SECRET_KEY: 'sk-lf-secret' };
  return Object.assign(server, { env });
}

/** `GET /api/v1/sessions` and `POST /api/v2/runs/query`. */
export async function startLangSmith(runs, maxPageSize = 1000) {
  const spans = listSpans(runs);
  const server = await startApiServer(({ url, headers, body }) => {
    if (headers['x-api-key'] !== 'lsv2-secret') return rejectRequest(403, 'Forbidden');
    if (url.pathname === '/api/v1/sessions')
      return { body: url.searchParams.get('name') === 'desk' ? [{ id: 'project-1' }] : [] };
    if (url.pathname !== '/api/v2/runs/query') return rejectRequest(404, 'Not found');
    const {
      page_size = 100,
      selects = ['ID'],
      min_start_time = new Date(Date.now() - 86_400_000).toISOString(),
    } = body;
    if (body.project_ids?.[0] !== 'project-1' || page_size > 1000) return rejectRequest(422, 'Invalid request');
    const matches = spans.filter(
      ({ time, environment }) =>
        !(time < min_start_time || time >= body.max_start_time) &&
        [undefined, `tags:${environment}`].includes(body.trace_filter),
    );
    const [page, next_cursor] = paginateItems(matches, body.cursor, Math.min(page_size, maxPageSize));
    const items = page.map(({ id, traceId, time, input, output, tools }) => {
      const run = {
        id,
        trace_id: traceId,
        run_type: input ? 'LLM' : 'CHAIN',
        start_time: time,
        parent_run_ids: input ? [traceId] : [],
        inputs: { messages: input },
        outputs: { choices: [{ message: output }] },
        metadata: { ls_model_name: 'm', ls_temperature: 0.5 },
        extra: { invocation_params: { tools } },
      };
      return Object.fromEntries(Object.entries(run).filter(([name]) => selects.includes(name.toUpperCase())));
    });
    return { body: { items, next_cursor } };
  });
  const env = {
    LANGSMITH_ENDPOINT: `${server.url}/api/v1`,
    LANGSMITH_API_KEY: 'lsv2-secret',
    LANGSMITH_PROJECT: 'desk',
  };
  return Object.assign(server, { env });
}

/** `GET /v1/projects/{name}/spans`. */
export async function startPhoenix(runs, maxPageSize = 1000) {
  const spans = listSpans(runs).map((span) => ({ ...span, kind: span.input ? 'LLM' : 'AGENT' }));
  const server = await startApiServer(({ url, headers }) => {
    if (headers.authorization !== 'Bearer phoenix-secret') return rejectRequest(401, 'Invalid token');
    if (url.pathname !== '/v1/projects/default/spans') return rejectRequest(404, 'Project not found');
    const { limit = 100, cursor, start_time, end_time, attribute, span_kind } = Object.fromEntries(url.searchParams);
    const traceIds = new Set(url.searchParams.getAll('trace_id'));
    const matches = spans.filter(
      ({ time, traceId, kind, environment }) =>
        !(time < start_time || time >= end_time) &&
        kind === (span_kind ?? kind) &&
        (traceIds.size === 0 || traceIds.has(traceId)) &&
        // Only a root has this attribute.
        (!attribute || (kind === 'AGENT' && attribute === `metadata.environment:${environment}`)),
    );
    const [page, next_cursor = null] = paginateItems(matches, cursor, Math.min(limit, maxPageSize));
    const data = page.map(({ id, traceId, kind, time, input, output, tools }) => ({
      context: { trace_id: traceId, span_id: id },
      span_kind: kind,
      parent_id: input ? traceId : null,
      start_time: time,
      attributes: input && {
        'input.value': JSON.stringify({ model: 'm', temperature: 0.5, messages: input, tools }),
        'output.value': JSON.stringify({ choices: [{ message: output }] }),
      },
    }));
    return { body: { data, next_cursor } };
  });
  return Object.assign(server, {
    env: { PHOENIX_COLLECTOR_ENDPOINT: `${server.url}/v1/traces`, PHOENIX_API_KEY: 'phoenix-secret' },
  });
}
