import { isObject, type Json, type JsonObject, stringifyCanonicalJson } from '../../util/json.ts';
import {
  getAtPath,
  type JsonField,
  toArray,
  toNonEmptyString,
  toObject,
  toObjects,
  toText,
} from '../../util/json-access.ts';
import { catchUnreplayable, type ImportOutcome, UnreplayableLogError } from '../../wire/logged-call.ts';
import { readTranscripts, type Transcript, type TranscriptBuilder } from '../transcript.ts';
import type { DetectedItem, ImportFormat } from './format.ts';

/** Returns the field `name` of `value`. ADK writes snake case or camel case, depending on the command. */
function getField(value: JsonField, name: string): JsonField {
  return (
    getAtPath(value, name) ??
    getAtPath(
      value,
      name.replace(/_(.)/g, (_match, letter) => letter.toUpperCase()),
    )
  );
}

const isEvent = (value: Json) =>
  isObject(value) && typeof value.author === 'string' && getField(value, 'invocation_id') !== undefined;
const getFunction = (part: Json) => getField(part, 'function_call') ?? getField(part, 'function_response');

/** Returns the parts that a model sees. The framework itself makes the `adk_request_*` calls. */
const listParts = ({ content }: JsonObject) =>
  toObjects(getAtPath(content, 'parts')).filter(
    (part) =>
      !part.thought && part.text !== '' && !String(getAtPath(getFunction(part), 'name')).startsWith('adk_request_'),
  );

/** Returns another agent's `part` as ADK presents it: as text from the user. */
function describePart(author: JsonField, part: JsonObject): JsonObject {
  const { name, args, response } = toObject(getFunction(part));
  if (part.text) return { text: `[${author}] said: ${part.text}` };
  if (getField(part, 'function_call'))
    return { text: `[${author}] called tool \`${name}\` with parameters: ${toText(args ?? {})}` };
  return name ? { text: `[${author}] \`${name}\` tool returned result: ${toText(response)}` } : part;
}

const isModelOutput = (event: JsonObject) =>
  event.author !== 'user' &&
  getAtPath(event.content, 'role') !== 'user' &&
  !listParts(event).some((part) => getField(part, 'function_response'));

/** Returns the conversation of `agent`, which sees the events of its own branch and of that branch's ancestors. */
function buildTranscript(allEvents: JsonObject[], agent: JsonField, details: JsonField): Transcript {
  const events = allEvents.slice(0, allEvents.findLastIndex(({ author }) => author === agent) + 1);
  const agentBranch = `${events.at(-1)?.branch}.`;
  const requestsByMessage = new Map<Json, JsonObject>();
  const messages = events
    .filter(
      ({ branch, author }) =>
        !branch || author === agent || !events.at(-1)?.branch || agentBranch.startsWith(`${branch}.`),
    )
    .map((event): JsonObject => {
      const parts = listParts(event);
      if (event.author !== agent && event.author !== 'user')
        return {
          role: 'user',
          parts: [{ text: 'For context:' }, ...parts.map((part) => describePart(event.author, part))],
        };
      if (!isModelOutput(event)) return { role: 'user', parts };
      const model = getField(event, 'model_version') ?? null;
      const message = { role: 'model', parts, model, finish_reason: getField(event, 'finish_reason') ?? null };
      requestsByMessage.set(message, { model });
      return message;
    });
  const request = {
    system_instruction: getAtPath(details, 'instructions') || null,
    tools: getField(details, 'tool_declarations') ?? null,
  };
  return { messages, request, requestsByMessage };
}

/** Returns a conversation for each agent. `agentDetails` has the instructions and tools of each, if they were logged. */
function listTranscripts(allEvents: JsonObject[], agentDetails?: JsonField): TranscriptBuilder[] {
  const rewriteIndex = allEvents.findIndex(
    ({ actions }) => getField(actions, 'compaction') ?? getField(actions, 'rewind_before_invocation_id'),
  );
  const hasContent = (event: JsonObject) => !event.partial && listParts(event).length > 0;
  const events = allEvents.slice(0, rewriteIndex < 0 ? undefined : rewriteIndex).filter(hasContent);
  const agents = new Set(events.filter(isModelOutput).map(({ author }) => author));
  const builders = [...agents].map(
    (agent) => () => buildTranscript(events, agent, getAtPath(agentDetails, String(agent))),
  );
  if (rewriteIndex < 0 || !allEvents.slice(rewriteIndex).some(hasContent)) return builders;
  const rejectRemainder = () => {
    throw new UnreplayableLogError(
      'the session was compacted or rewound, so the input of its later calls is not in the log',
    );
  };
  return [...builders, rejectRemainder];
}

/** Returns the events for the flat lists of an eval case, which do not say which calls one model call made. */
function convertToolUses(data: JsonField, author: Json): JsonObject[] {
  const [calls, responses] = [toArray(getField(data, 'tool_uses')), toArray(getField(data, 'tool_responses'))];
  if (calls.length > 1) {
    throw new UnreplayableLogError(
      responses.length < calls.length
        ? 'an eval case lists tool calls without their responses; save the session instead'
        : 'an eval case lists tool calls without saying which were parallel; save the session instead',
    );
  }
  return [
    ...calls.map((call) => ({ author, content: { parts: [{ function_call: call }] } })),
    ...responses.map((response) => ({ author, content: { parts: [{ function_response: response }] } })),
  ];
}

function listEvalEvents(invocations: JsonObject[]): JsonObject[] {
  const getLoggedEvents = (invocation: JsonObject) =>
    toObjects(getField(getField(invocation, 'intermediate_data'), 'invocation_events'));
  let author = invocations.flatMap(getLoggedEvents)[0]?.author ?? 'agent';
  return invocations.flatMap((invocation) => {
    const events = [
      ...getLoggedEvents(invocation),
      ...convertToolUses(getField(invocation, 'intermediate_data'), author),
    ];
    // The final response has no author: it is from the last agent, or from the one that it transferred to.
    for (const event of events) {
      const transfer = listParts(event)
        .map(getFunction)
        .find((call) => getAtPath(call, 'name') === 'transfer_to_agent');
      if (isModelOutput(event)) author = getField(getAtPath(transfer, 'args'), 'agent_name') ?? event.author ?? author;
    }
    const finalEvent = {
      author,
      content: { parts: getAtPath(getField(invocation, 'final_response'), 'parts') ?? null },
    };
    const isRepeated =
      stringifyCanonicalJson(listParts(events.at(-1) ?? {})) === stringifyCanonicalJson(listParts(finalEvent));
    return [
      { author: 'user', content: getField(invocation, 'user_content') ?? null },
      ...events,
      ...(isRepeated ? [] : [finalEvent]),
    ];
  });
}

const isLegacyTurn = (value: Json) => isObject(value) && 'query' in value && 'expected_tool_use' in value;

/** Converts a turn of the eval format of ADK 0.x to an invocation. */
function convertLegacyTurn({ query = null, reference, expected_tool_use }: JsonObject): JsonObject {
  const uses = toObjects(expected_tool_use).map(
    ({ tool_name: name = null, tool_input: args = null, mock_tool_output: response }) => ({ name, args, response }),
  );
  return {
    user_content: { parts: [{ text: query }] },
    final_response: { parts: [{ text: reference ?? '' }] },
    intermediate_data: {
      tool_uses: uses.map(({ name, args }) => ({ name, args })),
      tool_responses: uses.flatMap(({ name, response }) => (response === undefined ? [] : [{ name, response }])),
    },
  };
}

function readEvalCase(evalCase: JsonObject, location: string): ImportOutcome[] {
  const invocations = toObjects(evalCase.conversation);
  const log = {
    id: getField(evalCase, 'eval_id') ?? null,
    timestamp: getField(invocations[0], 'creation_timestamp') ?? null,
  };
  const agentDetails = getField(getField(invocations.at(-1), 'app_details'), 'agent_details');
  const events = catchUnreplayable(() => listEvalEvents(invocations));
  return 'skipped' in events
    ? [{ place: location, ...events }]
    : readTranscripts(log, location, listTranscripts(events, agentDetails));
}

function createSessionItem(events: JsonObject[], id: JsonField, path: PropertyKey[]): DetectedItem {
  const log = { session_id: toNonEmptyString(id) ?? null, timestamp: events[0]?.timestamp ?? null };
  return { path, kind: 'runs', readRuns: ({ location }) => readTranscripts(log, location, listTranscripts(events)) };
}

/** Sessions and eval sets of Google's Agent Development Kit. */
export const adk: ImportFormat = {
  readList(list, path) {
    if (list.some(isEvent)) return [createSessionItem(toObjects(list), undefined, path)];
    if (!list.some(isLegacyTurn)) return undefined;
    const evalCase = { conversation: toObjects(list).map(convertLegacyTurn) };
    return [{ path, kind: 'runs', readRuns: ({ location }) => readEvalCase(evalCase, location) }];
  },

  readRecord(record, path) {
    if (toArray(record.events).some(isEvent)) return [createSessionItem(toObjects(record.events), record.id, path)];
    const evalCases = getField(record, 'eval_cases');
    if (!evalCases && !getField(getAtPath(record.conversation, 0), 'user_content')) return undefined;
    return toObjects(evalCases ?? record).map((evalCase, index) => ({
      path: evalCases ? [...path, 'eval_cases', index] : path,
      kind: 'runs',
      readRuns: ({ location }) => readEvalCase(evalCase, location),
    }));
  },
};
