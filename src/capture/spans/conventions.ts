import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  getOwnEntry,
  type JsonField,
  toArray,
  toNonEmptyString,
  toObject,
  toObjects,
  toText,
} from '../../util/json-access.ts';
import { decodeContentBlocks } from '../../wire/content-blocks.ts';
import { getMessagesField } from '../../wire/request.ts';
import { type AttributeReader, createAttributeReader, nestAttributes, readIndexedList } from './attributes.ts';
import { SPAN_KINDS, type Span, type SpanEvent, type SpanFields, type SpanOperation } from './span.ts';

/** Returns the fields that one attribute convention defines for `span`. The parsers in `wire/` read their values. */
type ConventionReader = (getAttribute: AttributeReader, span: Span, parent?: Span) => SpanFields;

const toNonEmptyList = (list: Json[]) => (list.length > 0 ? list : undefined);
const toLowercaseText = (value: JsonField) => toNonEmptyString(decodeNestedJson(value))?.toLowerCase();
const parseSpanKind = (value: JsonField) =>
  toLowercaseText(value) ? (getOwnEntry(SPAN_KINDS, toLowercaseText(value)) ?? 'other') : undefined;
const omitNullish = (values: Record<string, JsonField>) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined && value !== null)) as JsonObject;

const readVercelAttributes: ConventionReader = (getAttribute, _span, parent) => {
  const operation = toNonEmptyString(getAttribute('ai.operationId'));
  if (!operation) return {};
  if (operation === 'ai.toolCall') {
    return {
      kind: 'tool',
      toolName: getAttribute('ai.toolCall.name'),
      toolCallId: getAttribute('ai.toolCall.id'),
      inputs: [getAttribute('ai.toolCall.args') ?? getAttribute('ai.toolCall.input')],
      outputs: [decodeNestedJson(getAttribute('ai.toolCall.result') ?? getAttribute('ai.toolCall.output'))],
    };
  }
  // The spans of `generateText`, `streamText` and similar functions only wrap the model calls.
  if (!/\.do(Generate|Stream)$/.test(operation)) return { kind: 'other' };
  const outputFields = omitNullish({
    content: getAttribute('ai.response.text') ?? getAttribute('ai.response.object') ?? getAttribute('ai.result.text'),
    toolCalls: getAttribute('ai.response.toolCalls') ?? getAttribute('ai.result.toolCalls'),
  });
  const schema = parent?.attributes['ai.schema'];
  return {
    kind: 'model',
    inputs: [getAttribute('ai.prompt.messages')],
    outputs: Object.keys(outputFields).length > 0 ? [{ role: 'assistant', ...outputFields }] : [],
    settings: omitNullish({
      model: getAttribute('ai.model.id'),
      tools: getAttribute('ai.prompt.tools'),
      tool_choice: getAttribute('ai.prompt.toolChoice'),
      seed: getAttribute('ai.settings.seed'),
      response_format: schema && { type: 'json_schema', schema },
    }),
    servedModel: getAttribute('ai.response.model'),
    finishReason: getAttribute('ai.response.finishReason'),
  };
};

function readOpenInferenceMessage(item: JsonObject): JsonObject {
  const message = nestAttributes(item.message);
  const contents = readIndexedList(message.contents).map((content) => {
    const part = nestAttributes(content.message_content);
    return part.image ? { type: 'image', url: getAtPath(nestAttributes(part.image), 'image', 'url') ?? null } : part;
  });
  const { function_call_name: name, function_call_arguments_json: text } = message;
  return {
    ...message,
    content: message.content ?? contents,
    tool_calls: readIndexedList(message.tool_calls).map((call) => nestAttributes(call.tool_call)),
    function_call: name ? omitNullish({ name, arguments: text }) : null,
  };
}

const readOpenInferenceAttributes: ConventionReader = (getAttribute, span) => {
  const kind = parseSpanKind(getAttribute('openinference.span.kind'));
  const [input, output] = [getAttribute('input.value'), getAttribute('output.value')];
  if (kind !== 'model')
    return kind ? { kind, toolName: getAttribute('tool.name'), inputs: [input], outputs: [output] } : {};
  const readMessages = (name: string) =>
    span.isPartial ? undefined : toNonEmptyList(readIndexedList(getAttribute(name)).map(readOpenInferenceMessage));
  const request = decodeNestedJson(input);
  const tools = readIndexedList(getAttribute('llm.tools')).map(
    (item) => getAtPath(nestAttributes(item.tool), 'json_schema') ?? null,
  );
  const inputMessages = readMessages('llm.input_messages');
  // Text in place of the messages is a placeholder, unless the indexed attributes have the same text.
  const prompt = isObject(request) ? getMessagesField(request) : undefined;
  const isPlaceholder =
    typeof decodeNestedJson(prompt) === 'string' &&
    inputMessages &&
    !toText(inputMessages).includes(toText([prompt ?? null]).slice(1, -1));
  const isResponse = ['choices', 'output', 'candidates', 'generations', 'stop_reason'].some((key) =>
    getAtPath(decodeNestedJson(output), key),
  );
  return {
    kind,
    // The raw request takes precedence, because the indexed attributes omit the fields that they do not define.
    inputs: isPlaceholder ? [inputMessages] : [prompt ? request : undefined, inputMessages, request],
    outputs: [isResponse ? output : undefined, readMessages('llm.output_messages'), output],
    settings: {
      ...omitNullish({ model: getAttribute('llm.model_name') }),
      ...toObject(decodeNestedJson(getAttribute('llm.invocation_parameters'))),
      ...omitNullish({ tools: toNonEmptyList(tools) }),
    },
    servedModel: getAttribute('llm.model_name'),
  };
};

const readMlflowAttributes: ConventionReader = (getAttribute) => ({
  kind: parseSpanKind(getAttribute('mlflow.spanType')),
  inputs: [getAttribute('mlflow.spanInputs')],
  outputs: [decodeNestedJson(getAttribute('mlflow.spanOutputs'))],
  settings: {
    ...toObject(decodeNestedJson(getAttribute('invocation_params'))),
    ...omitNullish({
      tools: getAttribute('mlflow.chat.tools'),
      model: decodeNestedJson(getAttribute('mlflow.llm.model')),
    }),
  },
});

/** Reads the attributes that Langfuse's SDKs export through OpenTelemetry. */
const readLangfuseAttributes: ConventionReader = (getAttribute) => ({
  kind: getOwnEntry(SPAN_KINDS, getAttribute('langfuse.observation.type')),
  inputs: [getAttribute('langfuse.observation.input')],
  outputs: [getAttribute('langfuse.observation.output')],
  settings: {
    ...toObject(decodeNestedJson(getAttribute('langfuse.observation.model.parameters'))),
    ...omitNullish({ model: getAttribute('langfuse.observation.model.name') }),
  },
});

const KINDS_BY_OPERATION: Record<string, SpanFields['kind']> = {
  chat: 'model',
  completion: 'model',
  text_completion: 'model',
  generate_content: 'model',
  execute_tool: 'tool',
  invoke_agent: 'agent',
  embeddings: 'other',
  embedding: 'other',
};

/** Returns the first choice if `messages` is a list of choices, because an agent continues with that one. */
function getFirstChoice(readMessages: JsonField): JsonField {
  const choices = decodeNestedJson(readMessages);
  return Array.isArray(choices) && choices.every((choice) => getAtPath(choice, 'finish_reason')) ? choices[0] : choices;
}

/** Reads the current GenAI conventions, and the attributes that all their versions share. */
const readGenAiAttributes: ConventionReader = (getAttribute) => {
  const pydantic = toObject(decodeNestedJson(getAttribute('model_request_parameters')));
  const { stop_sequences: stop, ...request } = toObject(getAttribute('gen_ai.request'));
  const input = getAttribute('gen_ai.input.messages');
  return {
    kind:
      getOwnEntry(KINDS_BY_OPERATION, getAttribute('gen_ai.operation.name') ?? getAttribute('llm.request.type')) ??
      (input ? 'model' : undefined),
    toolName: getAttribute('gen_ai.tool.name'),
    toolCallId: getAttribute('gen_ai.tool.call.id'),
    inputs: [input, getAttribute('gen_ai.tool.call.arguments') ?? getAttribute('tool_arguments')],
    outputs: [
      getFirstChoice(getAttribute('gen_ai.output.messages')),
      getAttribute('gen_ai.tool.call.result') ?? getAttribute('tool_response'),
    ],
    settings: {
      ...request,
      ...omitNullish({
        stop,
        system_prompt: decodeContentBlocks(getAttribute('gen_ai.system_instructions')) || undefined,
        tools:
          getAttribute('gen_ai.tool.definitions') ??
          toNonEmptyList([...toArray(pydantic.function_tools), ...toArray(pydantic.output_tools)]),
      }),
    },
    servedModel: getAttribute('gen_ai.response.model'),
    responseId: getAttribute('gen_ai.response.id'),
    finishReason: getAtPath(decodeNestedJson(getAttribute('gen_ai.response.finish_reasons')), 0),
  };
};

/** Reads the earliest GenAI conventions: one attribute for each field of each message, or one for all messages. */
const readIndexedGenAiAttributes: ConventionReader = (getAttribute, span) => {
  const readMessages = (name: string, role: string) => {
    if (typeof getAttribute(name) === 'string') return getAttribute(name);
    const readMessage = (message: JsonObject) => ({
      role,
      ...message,
      content: message.role === 'tool' ? (message.content ?? '') : decodeContentBlocks(message.content),
      tool_calls: readIndexedList(message.tool_calls),
    });
    return span.isPartial ? undefined : toNonEmptyList(readIndexedList(getAttribute(name)).map(readMessage));
  };
  const input = readMessages('gen_ai.prompt', 'user');
  const tools = readIndexedList(getAttribute('llm.request.functions')).map((tool) => ({
    type: 'function',
    function: tool,
  }));
  return {
    kind: input ? 'model' : undefined,
    inputs: [input],
    outputs: [getFirstChoice(readMessages('gen_ai.completion', 'assistant'))],
    settings: omitNullish({ tools: toNonEmptyList(tools) }),
  };
};

function readEventMessage({ name, body: eventBody }: SpanEvent): JsonObject {
  const body = toObject(decodeNestedJson(eventBody['gen_ai.event.content']) ?? eventBody);
  const role = /^gen_ai\.(\w+)\.message$/.exec(name)?.[1] ?? 'assistant';
  const message = isObject(decodeNestedJson(body.message))
    ? toObject(decodeNestedJson(body.message))
    : { content: body.message ?? null };
  const { content, ...rest }: JsonObject = body.message ? { ...body, ...message } : body;
  // A Bedrock tool message has text blocks without a `type`.
  const blocks = role === 'tool' && Array.isArray(content) ? content.map(addTextType) : decodeContentBlocks(content);
  return { ...rest, role, ...((content ?? rest.tool_calls) !== undefined && { content: blocks }) };
}

function addTextType(block: Json): Json {
  return Object.keys(toObject(block)).join() === 'text' ? { ...toObject(block), type: 'text' } : block;
}

/**
 * Reads the GenAI conventions of 2024: one event or log record for each message. Logfire stores them in one attribute.
 */
const readGenAiEvents: ConventionReader = (getAttribute, span) => {
  const attributeEvents = toObjects(decodeNestedJson(getAttribute('events'))).map((body) => ({
    name: toNonEmptyString(body['event.name']) ?? '',
    body,
  }));
  const events = [...span.events, ...attributeEvents];
  const input = events.filter(({ name }) => /^gen_ai\.\w+\.message$/.test(name)).map(readEventMessage);
  const choice = events.find(({ name }) => name === 'gen_ai.choice');
  // With content capture off, the events are still sent, empty.
  const hasContent = input.some(({ role, content }) => role !== 'assistant' && content !== undefined);
  return {
    kind: input.length > 0 ? 'model' : undefined,
    inputs: [hasContent ? input : undefined],
    outputs: [choice && readEventMessage(choice)],
  };
};

/** Reads the attributes of Google's Agent Development Kit. */
const readAdkAttributes: ConventionReader = (getAttribute) => {
  const request = decodeNestedJson(getAttribute('gcp.vertex.agent.llm_request'));
  if (getAtPath(request, 'contents')) {
    return { kind: 'model', inputs: [request], outputs: [getAttribute('gcp.vertex.agent.llm_response')] };
  }
  return {
    inputs: [getAttribute('gcp.vertex.agent.tool_call_args')],
    outputs: [getAttribute('gcp.vertex.agent.tool_response')],
  };
};

const readSpanName: ConventionReader = (_getAttribute, span) => ({
  kind: /^(agent_run|invoke_agent)\b/.test(span.name ?? '') ? 'agent' : undefined,
  toolName: span.name?.replace(/^(running tool:|execute_tool) /, ''),
});

const CONVENTION_READERS = [
  readVercelAttributes,
  readOpenInferenceAttributes,
  readMlflowAttributes,
  readLangfuseAttributes,
  readGenAiAttributes,
  readIndexedGenAiAttributes,
  readGenAiEvents,
  readAdkAttributes,
  readSpanName,
];

/** Returns the fields of `span`. Producers mix conventions, so each field is from the first reader that returns it. */
export function readSpanFields(span: Span, parent?: Span): SpanOperation['fields'] {
  const detailEvents = span.events.filter(({ name }) => /^gen_ai\.(client|content)\./.test(name));
  const getAttribute = createAttributeReader(
    Object.assign({}, ...detailEvents.map(({ body }) => body), span.attributes),
  );
  const candidates = [
    ...span.envelopeFields,
    ...CONVENTION_READERS.map((convention) => convention(getAttribute, span, parent)),
  ];
  const findFirst = <K extends keyof SpanFields>(key: K) => candidates.find((fields) => fields[key])?.[key];
  return {
    kind: findFirst('kind'),
    toolName: findFirst('toolName'),
    toolCallId: findFirst('toolCallId'),
    inputs: candidates.flatMap((fields) => fields.inputs ?? []),
    outputs: candidates.flatMap((fields) => fields.outputs ?? []),
    settings: Object.fromEntries(
      candidates.toReversed().flatMap(({ settings = {} }) => Object.entries(omitNullish(settings))),
    ),
    servedModel: findFirst('servedModel'),
    responseId: findFirst('responseId'),
    finishReason: findFirst('finishReason'),
    skipReason: findFirst('skipReason'),
  };
}
