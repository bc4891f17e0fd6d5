import { UserError } from '../../util/errors.ts';
import { getAtPath, type JsonField, toNonEmptyString } from '../../util/json-access.ts';
import { type Platform, requireVariable } from './platform.ts';

const SELECTED_FIELDS = 'ID NAME RUN_TYPE START_TIME ERROR EXTRA METADATA INPUTS OUTPUTS PARENT_RUN_IDS TRACE_ID'.split(
  ' ',
);

export const langSmith: Platform = {
  getEndpoint(env) {
    const apiKey =
      env.LANGSMITH_API_KEY?.trim() || env.LANGCHAIN_API_KEY?.trim() || requireVariable(env, 'LANGSMITH_API_KEY');
    const baseUrl = env.LANGSMITH_ENDPOINT || env.LANGCHAIN_ENDPOINT || 'https://api.smith.langchain.com';
    return {
      baseUrl: baseUrl.replace(/\/api(\/v1)?\/?$/, ''),
      urlVariable: 'LANGSMITH_ENDPOINT',
      keyVariables: 'LANGSMITH_API_KEY and LANGSMITH_WORKSPACE_ID',
      headers: {
        'x-api-key': apiKey,
        ...(env.LANGSMITH_WORKSPACE_ID && { 'x-tenant-id': env.LANGSMITH_WORKSPACE_ID }),
      },
      secrets: [apiKey],
    };
  },

  async *fetchSpans(client, { startTime, endTime, project, filter, maxTraceCount }, env) {
    const name = project || env.LANGSMITH_PROJECT || env.LANGCHAIN_PROJECT || 'default';
    const projects = await client.fetchJson({ path: '/api/v1/sessions', query: { name, limit: 1 } });
    const projectId = toNonEmptyString(getAtPath(projects, 0, 'id'));
    if (!projectId)
      throw new UserError('--project', `LangSmith has no project "${name}"`, 'Give the name of a tracing project.');
    const query = {
      project_ids: [projectId],
      min_start_time: startTime,
      max_start_time: endTime,
      trace_filter: filter,
      selects: SELECTED_FIELDS,
    };
    const pages = client.fetchPages({
      createRequest: (cursor, pageSize) => ({
        path: '/api/v2/runs/query',
        body: { ...query, cursor, page_size: pageSize },
      }),
      itemsKey: 'items',
      cursorPath: ['next_cursor'],
    });
    // A query takes only one trace id. Runs come newest first, so a trace is complete with its root.
    const traceIds = new Set<JsonField>();
    const incompleteTraceIds = new Set<JsonField>();
    for await (const page of pages) {
      yield page.filter(({ id, trace_id, parent_run_ids }) => {
        if (!traceIds.has(trace_id) && traceIds.size < maxTraceCount) {
          traceIds.add(trace_id);
          incompleteTraceIds.add(trace_id);
        }
        if (id === trace_id || !getAtPath(parent_run_ids, 0)) incompleteTraceIds.delete(trace_id);
        return traceIds.has(trace_id);
      });
      // A root may be missing, so a page without any run of these traces also ends the query.
      const hasSelectedRun = page.length === 0 || page.some(({ trace_id }) => traceIds.has(trace_id));
      if (traceIds.size === maxTraceCount && (incompleteTraceIds.size === 0 || !hasSelectedRun)) return;
    }
  },
};
