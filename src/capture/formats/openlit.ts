import type { JsonObject } from '../../util/json.ts';
import { decodeNestedJson, getOwnEntry, type JsonField } from '../../util/json-access.ts';
import type { SpanOperation } from '../spans/span.ts';
import { findLogged } from '../spans/tool-spans.ts';
import type { ImportFormat } from './format.ts';

type TextMessage = { role: string; content: string };

const TOOL_CALL_LOST_REASON = 'the prompt was logged as "role: text" lines, which omit tool calls; upgrade OpenLIT';
const IMAGE_LOST_REASON = 'the prompt was logged as "role: text" lines, which omit images; upgrade OpenLIT';
const AMBIGUOUS_REASON =
  'the prompt was logged as "role: text" lines whose message boundaries are ambiguous; upgrade OpenLIT';

/** What OpenLIT logs for a parameter that the request did not set. */
const UNSET_VALUES: Record<string, number> = {
  max_tokens: -1,
  frequency_penalty: 0,
  presence_penalty: 0,
  temperature: 1,
  top_p: 1,
};

function removeUnsetParameters(settings: JsonObject): JsonObject {
  const isUnset = (name: string, value: JsonField) =>
    getOwnEntry(UNSET_VALUES, name) === Number(value) || value === '{"arrayValue":{}}';
  return Object.fromEntries(
    Object.entries(settings).filter(([name, value]) => typeof value === 'object' || !isUnset(name, value)),
  );
}

const isTranscript = (input: JsonField): input is string =>
  typeof input === 'string' && /^(system|developer|user|assistant): /.test(input);

function parseTranscript(transcript: string): TextMessage[] {
  return transcript.split(/\n(?=(?:system|developer|user|assistant|tool|function): )/).map((entry) => {
    const role = entry.slice(0, entry.indexOf(':'));
    // A list of content parts is logged as `text: a, text: b`.
    const content = entry.slice(role.length + 2);
    return { role, content: content.startsWith('text: ') ? content.slice(6).replaceAll(', text: ', '\n') : content };
  });
}

const isToolResult = (message?: TextMessage) => message?.role === 'tool' || message?.role === 'function';
const isToolCallPlaceholder = (text: JsonField) =>
  typeof text === 'string' && /^(None|\[\d+ tool call\(s\)\]|)$/.test(text);

function findSkipReason(messages: TextMessage[]): string | undefined {
  // An item of the Responses API that has no role, such as a function call, is logged as an empty user message.
  const isToolCall = ({ role, content }: TextMessage) =>
    role === 'assistant' ? isToolCallPlaceholder(content) : !content;
  if (messages.some((message) => isToolResult(message) || isToolCall(message))) return TOOL_CALL_LOST_REASON;
  if (messages.some(({ content }) => /(^|, )image_url: /.test(content))) return IMAGE_LOST_REASON;
  // A message that quotes a `user: ` line splits in two, which breaks the alternation of roles.
  const roles = messages.map(({ role }) => role[0]).join('');
  return /^[sd]*a?(ua)*u$/.test(roles) ? undefined : AMBIGUOUS_REASON;
}

/** OpenLIT logs a call's messages as one string of `role: text` lines, and only the text of its output. */
export const openLit: ImportFormat = {
  normalizeTrace(operations) {
    const modelCalls = operations.filter(({ fields }) => fields.kind === 'model');
    const callsById = new Map(modelCalls.map((operation) => [operation.span.id, operation]));
    const toolCallRemarks = new Set<JsonField>();
    const transcribed: SpanOperation[] = [];
    for (const operation of modelCalls) {
      const { span, fields } = operation;
      if ('is_stream' in fields.settings) fields.settings = removeUnsetParameters(fields.settings);
      const transcript = fields.inputs.find(isTranscript);
      if (transcript === undefined) continue;
      fields.inputs = fields.inputs.filter((input) => !isTranscript(input));
      if (fields.inputs.some((input) => Array.isArray(decodeNestedJson(input)))) continue;
      // A framework's span around this one has the messages, but not the parameters.
      const wrapper = callsById.get(span.parentId ?? '')?.fields;
      if (wrapper) wrapper.settings = { ...fields.settings, ...wrapper.settings };
      const messages = parseTranscript(transcript);
      fields.inputs = [messages];
      fields.skipReason = findSkipReason(messages);
      for (const [index, { role, content }] of messages.entries()) {
        if (role === 'assistant' && isToolResult(messages[index + 1])) toolCallRemarks.add(content);
      }
      transcribed.push(operation);
    }
    for (const { fields } of transcribed) {
      const output = findLogged(fields.outputs);
      if (isToolCallPlaceholder(output) || toolCallRemarks.has(output)) fields.skipReason = TOOL_CALL_LOST_REASON;
    }
    return undefined;
  },
};
