import type { JsonObject } from '../util/json.ts';
import { omitUndefined, toObject } from '../util/json-access.ts';
import { createCallOrigin } from '../wire/assemble-runs.ts';
import { formatIsoTime, parseTimestamp } from './timestamps.ts';

export const parseLogTime = (log: JsonObject) =>
  parseTimestamp(log.timestamp ?? log.created_at ?? log.created ?? log.startTime);

/** Returns the location, time and metadata of a chat log or call log. The metadata includes the ids of `log`. */
export function createLogOrigin(log: JsonObject, location: string): ReturnType<typeof createCallOrigin> {
  const { id, trace_id, session_id, conversation_id, metadata } = log;
  const ids = omitUndefined({ id, trace_id, session_id, conversation_id }) as JsonObject;
  return createCallOrigin(location, formatIsoTime(parseLogTime(log)), { ...ids, ...toObject(metadata) });
}
