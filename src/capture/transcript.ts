import type { Message } from '../trace/types.ts';
import type { Json, JsonObject } from '../util/json.ts';
import { catchUnreplayable, type ImportOutcome } from '../wire/logged-call.ts';
import { readConversation } from './formats/chat-log.ts';
import { createLogOrigin } from './log-origin.ts';

/** One conversation of a session, in any dialect that `wire/` reads. */
export interface Transcript {
  /** An assistant message with `weight: 0` is history, and not a model call. */
  messages: Json[];
  /** The request fields of every call, such as `model`, `instructions` and `tools`. */
  request?: JsonObject;
  /** The request fields that differ between calls, by the assistant message that the call returned. */
  requestsByMessage?: Map<Json, JsonObject>;
}

/** Returns a transcript, or throws an `UnreplayableLogError`. */
export type TranscriptBuilder = () => Transcript;

/**
 * Returns one run with the replayable conversations of `builders`, and a skipped outcome for each of the others.
 * @param log the run's ids and timestamp
 */
export function readTranscripts(log: JsonObject, location: string, builders: TranscriptBuilder[]): ImportOutcome[] {
  const conversations: Message[][] = [];
  const outcomes: ImportOutcome[] = [];
  for (const buildTranscript of builders.length > 0 ? builders : [(): Transcript => ({ messages: [] })]) {
    const result = catchUnreplayable(() => {
      const { messages, request, requestsByMessage } = buildTranscript();
      return readConversation({ ...request, messages }, 'messages', requestsByMessage);
    });
    if ('skipped' in result) outcomes.push({ place: location, ...result });
    else conversations.push(result);
  }
  if (conversations.length === 0) return outcomes;
  const { captured, metadata = {} } = createLogOrigin(
    Object.fromEntries(Object.entries(log).filter(([, value]) => value !== null)),
    location,
  );
  return [...outcomes, { place: location, run: { captured, metadata, conversations } }];
}
