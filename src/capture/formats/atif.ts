import type { Json, JsonObject } from '../../util/json.ts';
import { getAtPath, type JsonField, toNonEmptyString, toObject, toObjects } from '../../util/json-access.ts';
import { UnreplayableLogError } from '../../wire/logged-call.ts';
import { readTranscripts, type TranscriptBuilder } from '../transcript.ts';
import type { ImportFormat } from './format.ts';

/** Returns `content`. An image or an audio clip is a path, which is readable only if it is a URL. */
function convertContent(content: JsonField): Json {
  if (!Array.isArray(content)) return content ?? '';
  return toObjects(content).map(({ type = null, text = null, source }): Json => {
    const { media_type = null, path } = toObject(source);
    if (type === 'text') return { type, text };
    return { type, media_type, url: /^(https?|data):/.test(String(path)) ? String(path) : null };
  });
}

/** Returns the messages of `step`. An observation that answers no tool call reaches the model as user input. */
function convertStep(step: JsonObject): JsonObject[] {
  const calls = toObjects(step.tool_calls);
  const observations = toObjects(getAtPath(step.observation, 'results')).flatMap(
    ({ source_call_id = null, content }): JsonObject[] => {
      if (calls.length > 0) return [{ role: 'tool', tool_call_id: source_call_id, content: convertContent(content) }];
      return content ? [{ role: 'user', content: convertContent(content) }] : [];
    },
  );
  const content = convertContent(step.message);
  if (step.source !== 'agent') return [{ role: step.source ?? null, content }, ...observations];
  // A step that has only reasoning is a fragment of the next one.
  if (content === '' && calls.length === 0) return observations;
  const message = {
    role: 'assistant',
    content,
    tool_calls: calls.map(({ tool_call_id = null, function_name = null, arguments: input = null }) => ({
      id: tool_call_id,
      name: function_name,
      input,
    })),
    weight: step.is_copied_context || (step.llm_call_count ?? 1) !== 1 ? 0 : 1,
  };
  return [message, ...observations];
}

/** Whether `step` rewrites the history. Before ATIF 1.7, that is a system step that refers to a summarizing agent. */
function isHistoryBoundary({ source, extra, observation }: JsonObject): boolean {
  const management = getAtPath(extra, 'context_management');
  if (management) return getAtPath(management, 'boundary') !== 'append';
  return source === 'system' && getAtPath(observation, 'results', 0, 'subagent_trajectory_ref') !== undefined;
}

/** Returns the summary that replaces the history at the boundary `step`. */
function convertSummary(step: JsonObject): JsonObject[] {
  const [, ...summary] = convertStep(step);
  if (summary.length > 0 && getAtPath(step.extra, 'context_management', 'boundary') === 'replace') return summary;
  throw new UnreplayableLogError('the agent compacted its history, so the input of its later calls is not in the log');
}

/** Returns a conversation for the start of `trajectory`, for each compaction, and for each embedded sub-agent. */
function listTranscripts(trajectory: JsonObject): TranscriptBuilder[] {
  const { name, model_name = null, tool_definitions: tools = null } = toObject(trajectory.agent);
  // OpenHands logs internal events, which the model does not see, as further system steps.
  const allSteps = toObjects(trajectory.steps).filter(
    (step, index) => !(name === 'openhands' && index > 0 && step.source === 'system' && !isHistoryBoundary(step)),
  );
  const systemSteps = allSteps.slice(
    0,
    allSteps.findIndex((step) => step.source !== 'system' || isHistoryBoundary(step)),
  );
  const segments: { boundary?: JsonObject; steps: JsonObject[] }[] = [{ steps: [] }];
  for (const step of allSteps) {
    if (isHistoryBoundary(step)) segments.push({ boundary: step, steps: [] });
    else segments.at(-1)?.steps.push(step);
  }
  const builders = segments
    .filter(({ steps }) => steps.some(({ source }) => source === 'agent'))
    .map(({ boundary, steps }) => () => {
      const requestsByMessage = new Map<Json, JsonObject>();
      const messages = boundary ? [...systemSteps.flatMap(convertStep), ...convertSummary(boundary)] : [];
      for (const step of steps) {
        const request = { model: step.model_name ?? model_name, reasoning_effort: step.reasoning_effort ?? null };
        for (const message of convertStep(step)) {
          messages.push(message);
          requestsByMessage.set(message, request);
        }
      }
      return { messages, request: { tools }, requestsByMessage };
    });
  return [...builders, ...toObjects(trajectory.subagent_trajectories).flatMap(listTranscripts)];
}

/** Harbor's Agent Trajectory Interchange Format. */
export const atif: ImportFormat = {
  readRecord(record, path) {
    if (!toNonEmptyString(record.schema_version)?.startsWith('ATIF')) return undefined;
    const log = { session_id: record.session_id ?? null, timestamp: getAtPath(record.steps, 0, 'timestamp') ?? null };
    return [
      { path, kind: 'runs', readRuns: ({ location }) => readTranscripts(log, location, listTranscripts(record)) },
    ];
  },
};
