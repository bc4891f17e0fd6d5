import { getAtPath, toNonEmptyString } from '../../util/json-access.ts';
import type { ApiRequest } from './api-client.ts';
import { fetchWholeTraces, type Platform, requireVariable } from './platform.ts';

export const phoenix: Platform = {
  getEndpoint(env) {
    const apiKey = env.PHOENIX_API_KEY?.trim();
    return {
      baseUrl: requireVariable(env, 'PHOENIX_COLLECTOR_ENDPOINT').replace(/\/v1\/traces\/?$/, ''),
      urlVariable: 'PHOENIX_COLLECTOR_ENDPOINT',
      keyVariables: 'PHOENIX_API_KEY',
      headers: apiKey ? { authorization: `Bearer ${apiKey}` } : ({} as Record<string, string>),
      secrets: apiKey ? [apiKey] : [],
    };
  },

  fetchSpans(client, { startTime, endTime, project, filter, maxTraceCount }, env) {
    const name = project || env.PHOENIX_PROJECT || env.PHOENIX_PROJECT_NAME || 'default';
    const path = `/v1/projects/${encodeURIComponent(name)}/spans`;
    const fetchPages = (query: ApiRequest['query']) =>
      client.fetchPages({
        createRequest: (cursor, limit) => ({ path, query: { ...query, cursor, limit } }),
        itemsKey: 'data',
        cursorPath: ['next_cursor'],
      });
    const matches = fetchPages({
      start_time: startTime,
      end_time: endTime,
      sort: 'start_time',
      ...(filter ? { attribute: filter } : { span_kind: 'LLM' }),
    });
    return fetchWholeTraces(
      matches,
      ({ context }) => toNonEmptyString(getAtPath(context, 'trace_id')),
      maxTraceCount,
      (traceIds) => fetchPages({ trace_id: traceIds }),
    );
  },
};
