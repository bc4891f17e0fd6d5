import { UserError } from '../../util/errors.ts';
import { stringifyJson, tryParseJson } from '../../util/json.ts';
import { toNonEmptyString } from '../../util/json-access.ts';
import type { ApiClient, ApiRequest } from './api-client.ts';
import { fetchWholeTraces, type Platform, requireVariable } from './platform.ts';

function fetchObservations(client: ApiClient, query: ApiRequest['query']) {
  return client.fetchPages({
    createRequest: (cursor, limit) => ({ path: '/api/public/v2/observations', query: { ...query, cursor, limit } }),
    itemsKey: 'data',
    cursorPath: ['meta', 'cursor'],
  });
}

/** How long before `--since` a trace that matches may have started. Without a bound, the server scans all its data. */
const MAX_TRACE_DURATION_MS = 86_400_000;

export const langfuse: Platform = {
  getEndpoint(env) {
    const secretKey = requireVariable(env, 'LANGFUSE_SECRET_KEY');
    const token = Buffer.from(`${requireVariable(env, 'LANGFUSE_PUBLIC_KEY')}:${secretKey}`).toString('base64');
    return {
      baseUrl: env.LANGFUSE_BASE_URL || env.LANGFUSE_HOST || 'https://cloud.langfuse.com',
      urlVariable: 'LANGFUSE_BASE_URL',
      keyVariables: 'LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY',
      headers: { authorization: `Basic ${token}` },
      secrets: [secretKey, token],
    };
  },

  fetchSpans(client, { startTime, endTime, project, filter, maxTraceCount }) {
    if (project) throw new UserError('--project', "Langfuse's keys select the project", 'Remove this flag.');
    if (filter && !Array.isArray(tryParseJson(filter))) {
      throw new UserError(
        '--filter',
        "Langfuse's filter is a JSON list of conditions",
        `Write it like '[{"type":"string","column":"environment","operator":"=","value":"production"}]'.`,
      );
    }
    const matches = fetchObservations(client, {
      fields: 'core',
      type: filter ? undefined : 'GENERATION',
      fromStartTime: startTime,
      toStartTime: endTime,
      filter,
    });
    return fetchWholeTraces(
      matches,
      ({ traceId }) => toNonEmptyString(traceId),
      maxTraceCount,
      (traceIds) =>
        fetchObservations(client, {
          fields: 'core,basic,io,metadata,model',
          // Metadata holds tool schemas. With any key here, the server does not truncate values to 200 characters.
          expandMetadata: 'attributes,tools',
          fromStartTime: new Date(Date.parse(startTime) - MAX_TRACE_DURATION_MS).toISOString(),
          filter: stringifyJson([{ type: 'stringOptions', column: 'traceId', operator: 'any of', value: traceIds }]),
        }),
    );
  },
};
