import { UserError } from '../../util/errors.ts';
import type { JsonObject } from '../../util/json.ts';
import type { ApiClient, ApiEndpoint } from './api-client.ts';

/** Which traces to read from a platform. */
export interface TraceQuery {
  /** The inclusive lower bound of a span's start, in ISO 8601. */
  startTime: string;
  /** The exclusive upper bound. It keeps pages stable while new spans arrive. */
  endTime: string;
  project?: string;
  /** In the platform's own syntax. */
  filter?: string;
  maxTraceCount: number;
}

/** A tracing service from which `--from` reads. Its records have a format in `../formats/`. */
export interface Platform {
  /** Returns the endpoint and credentials that the variables of the platform's own SDK name. */
  getEndpoint(env: NodeJS.ProcessEnv): ApiEndpoint;
  /** Yields pages with the spans of the newest traces that match `query`. */
  fetchSpans(client: ApiClient, query: TraceQuery, env: NodeJS.ProcessEnv): AsyncIterable<JsonObject[]>;
}

export function requireVariable(env: NodeJS.ProcessEnv, name: string): string {
  const value = env[name]?.trim();
  if (!value)
    throw new UserError('--from', `${name} is not set`, 'Set it as you do for the SDK that sends the traces.');
  return value;
}

/** The number of trace ids in one query. It keeps a URL under 8 KB. */
const TRACE_IDS_PER_QUERY = 100;

/**
 * Yields all spans of the first `maxTraceCount` traces that have a span in `matches`. A filter or a time bound matches
 * single spans, so `fetchTraces` requests each trace as a whole.
 */
export async function* fetchWholeTraces(
  matches: AsyncIterable<JsonObject[]>,
  getTraceId: (span: JsonObject) => string | undefined,
  maxTraceCount: number,
  fetchTraces: (traceIds: string[]) => AsyncIterable<JsonObject[]>,
): AsyncGenerator<JsonObject[]> {
  const traceIds = new Set<string>();
  for await (const page of matches) {
    for (const id of page.map(getTraceId)) if (id && traceIds.size < maxTraceCount) traceIds.add(id);
    if (traceIds.size === maxTraceCount) break;
  }
  const pendingIds = [...traceIds];
  while (pendingIds.length > 0) yield* fetchTraces(pendingIds.splice(0, TRACE_IDS_PER_QUERY));
}
