import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { getAtPath, toNonEmptyString, toObject, toObjects } from '../../util/json-access.ts';
import { UnreplayableLogError } from '../../wire/logged-call.ts';
import { MISSING_HISTORY_REASON } from '../../wire/pair-tool-results.ts';
import { readTranscripts, type TranscriptBuilder } from '../transcript.ts';
import type { EntryReader, ImportFormat } from './format.ts';

/** Items that are not a part of the conversation. */
const IGNORED_ITEM_TYPE = /^(ghost_snapshot|additional_tools|configuration_update|compaction_trigger)$/;

/** Converts an item of the Responses API. The text of a free-form tool becomes the argument `input`. */
function convertItem(item: JsonObject): JsonObject[] {
  const { type, input = null, action = null, output } = item;
  if (IGNORED_ITEM_TYPE.test(String(type))) return [];
  // Another agent's message is input to this one.
  if (type === 'agent_message') return [{ role: 'user', content: item.content ?? null }];
  if (type === 'custom_tool_call') return [{ ...item, type: 'function_call', arguments: { input } }];
  if (type === 'local_shell_call') return [{ ...item, type: 'function_call', name: 'local_shell', arguments: action }];
  if (type !== 'custom_tool_call_output' && type !== 'function_call_output') return [item];
  return [{ ...item, type: 'function_call_output', output: getAtPath(output, 'content') ?? output ?? null }];
}

const toHistory = (items: JsonObject[]) => items.map((item) => ({ ...item, weight: 0 }));
const isOutput = ({ type, role, weight }: JsonObject) =>
  weight !== 0 && (type === 'function_call' || role === 'assistant');

/** Returns `items` without the last `turnCount` user turns. A user message that starts with a tag is injected context. */
function rollBackTurns(items: JsonObject[], turnCount: number): JsonObject[] {
  const turnIndexes = items.flatMap(({ role, content }, index) =>
    role === 'user' && !/^(<\w|# AGENTS\.md)/.test(toNonEmptyString(getAtPath(content, 0, 'text')) ?? '')
      ? [index]
      : [],
  );
  return items.slice(0, turnIndexes[Math.max(0, turnIndexes.length - turnCount)]);
}

/** Returns a conversation for the start of the session, and for each compaction or rollback of its history. */
function splitSession(records: JsonObject[], session: JsonObject): TranscriptBuilder[] {
  const instructions = getAtPath(session.base_instructions, 'text') ?? null;
  const requestsByMessage = new Map<Json, JsonObject>();
  let request: JsonObject = {};
  let segment = { items: [] as JsonObject[], isComplete: records[0]?.type === 'session_meta' && !session.history_base };
  const segments = [segment];
  for (const { type, payload } of records) {
    const fields = toObject(payload);
    if (type === 'turn_context') {
      const { model = null, effort } = fields;
      request = { model, reasoning: effort ? { effort } : null };
    } else if (type === 'response_item') {
      for (const item of convertItem(fields)) {
        segment.items.push(item);
        requestsByMessage.set(item, request);
      }
    } else if (type === 'compacted') {
      const items = toObjects(fields.replacement_history).flatMap(convertItem);
      segment = { items: toHistory(items), isComplete: items.length > 0 };
      segments.push(segment);
    } else if (fields.type === 'thread_rolled_back') {
      segment = { ...segment, items: toHistory(rollBackTurns(segment.items, Number(fields.num_turns))) };
      segments.push(segment);
    }
  }
  return segments
    .filter(({ items }) => items.some(isOutput))
    .map(({ items, isComplete }) => () => {
      if (!isComplete) throw new UnreplayableLogError(MISSING_HISTORY_REASON);
      return { messages: items, request: { instructions }, requestsByMessage };
    });
}

const rolloutReader: EntryReader = {
  scope: 'file',
  readEntries(entries) {
    const records = entries.map(({ record }) => record);
    const session = toObject(records.find(({ type }) => type === 'session_meta')?.payload);
    const log = { session_id: session.id ?? null, timestamp: entries[0].record.timestamp ?? null };
    return readTranscripts(log, entries[0].location, splitSession(records, session));
  },
};

/** The rollout files of Codex. */
export const codex: ImportFormat = {
  readRecord(record, path) {
    // The first releases write bare items, which are a chat log, between a header and state records.
    const isLegacyHeader =
      record.id && record.timestamp && 'instructions' in record && !record.type && !record.messages && !record.input;
    if (record.record_type === 'state' || (isLegacyHeader && Object.keys(record).length <= 5)) return [];
    const isEntry = typeof record.type === 'string' && isObject(record.payload) && 'timestamp' in record;
    const isKnownType =
      /^(session_meta|response_item|event_msg|turn_context|compacted|world_state|token_usage_record|inter_agent_\w+|dynamic_tools_updated|security_risk_score|retained_context)$/.test(
        String(record.type),
      );
    return isEntry && isKnownType ? [{ path, kind: 'entry', reader: rolloutReader, record }] : undefined;
  },
};
