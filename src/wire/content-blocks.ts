import type { Content, ContentPart } from '../trace/types.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  getOwnEntry,
  type JsonField,
  omitUndefined,
  toArray,
  toNonEmptyString,
  toObject,
  toText,
} from '../util/json-access.ts';
import { readFileBlock } from './file-blocks.ts';
import {
  formatSafeName,
  type LoggedToolCall,
  MalformedLogError,
  type ToolTurn,
  UnreplayableLogError,
} from './logged-call.ts';

/** One block of a message's content, in any dialect. */
export type ContentBlock =
  | ContentPart
  | { type: 'refusal'; text: string }
  | { type: 'call'; call: LoggedToolCall }
  | { type: 'result'; result: ToolTurn };

type BlockReader = (block: JsonObject) => ContentBlock;

export function createToolCall(id: JsonField, name: JsonField, input: JsonField): LoggedToolCall {
  if (typeof name !== 'string' || name === '') {
    throw new MalformedLogError(
      'a tool call has no "name"',
      'Write it like {"id":"1","function":{"name":"get_order","arguments":"{}"}}, or remove the run.',
    );
  }
  return { id: toNonEmptyString(id), name, arguments: toText(input ?? '') || '{}' };
}

export function createToolResult(id: JsonField, name: JsonField, output: JsonField, isError = false): ToolTurn {
  return omitUndefined({
    role: 'tool',
    id: toNonEmptyString(id),
    name: toNonEmptyString(name),
    content: readResultContent(output),
    isError: isError || undefined,
  });
}

const createCallBlock = (...fields: Parameters<typeof createToolCall>): ContentBlock => ({
  type: 'call',
  call: createToolCall(...fields),
});
const createResultBlock = (...fields: Parameters<typeof createToolResult>): ContentBlock => ({
  type: 'result',
  result: createToolResult(...fields),
});
const readTextBlock: BlockReader = (block) => ({ type: 'text', text: toText(block.text ?? block.content ?? '') });
const createFileReaders = (...kinds: string[]) =>
  Object.fromEntries(kinds.map((kind): [string, BlockReader] => [kind, (block) => readFileBlock(block, kind)]));

const CONTENT_READERS: Record<string, BlockReader> = {
  text: readTextBlock,
  input_text: readTextBlock,
  output_text: readTextBlock,
  ...createFileReaders('image', 'image_url', 'input_image', 'audio', 'input_audio', 'file', 'input_file', 'document'),
  ...createFileReaders('blob', 'uri', 'binary', 'media', 'image-data', 'image-url', 'file-data', 'file-url'),
};

/** Readers for blocks that have a `type` field. */
const READERS_BY_TYPE: Record<string, BlockReader> = {
  ...CONTENT_READERS,
  // OpenAI
  refusal: (block) => ({ type: 'refusal', text: toText(block.refusal ?? '') }),
  function_call: (block) => createCallBlock(block.call_id ?? block.callId ?? block.id, block.name, block.arguments),
  function_call_output: (block) => createResultBlock(block.call_id, block.name, block.output),
  // The OpenAI Agents SDK for JavaScript
  function_call_result: ({ callId, name, output }) =>
    createResultBlock(callId, name, isObject(output) && isContentBlock(output) ? [output] : output),
  // Anthropic
  tool_use: (block) => createCallBlock(block.id, block.name, block.input),
  tool_result: (block) => createResultBlock(block.tool_use_id, undefined, block.content, block.is_error === true),
  // The Vercel AI SDK
  'tool-call': (block) => createCallBlock(block.toolCallId, block.toolName, block.input ?? block.args),
  'tool-result': ({ toolCallId, toolName, output, result: version4Result, isError }) =>
    createResultBlock(
      toolCallId,
      toolName,
      isObject(output) && 'value' in output ? output.value : (output ?? version4Result),
      isError === true || /^error/.test(toNonEmptyString(getAtPath(output, 'type')) ?? ''),
    ),
  // OpenTelemetry's GenAI conventions, and LangChain
  tool_call: (block) => createCallBlock(block.id, block.name, block.arguments ?? block.args),
  tool_call_response: (block) => createResultBlock(block.id, block.name, block.response ?? block.result),
};

const readGeminiCall = (fields: JsonObject) => createCallBlock(fields.id, fields.name, fields.args);
const readGeminiResult = (fields: JsonObject) => createResultBlock(fields.id, fields.name, fields.response);
const readGeminiFile = (fields: JsonObject) => readFileBlock(fields, 'file');

/** Readers for blocks whose single key names their kind. */
const READERS_BY_KEY: Record<string, BlockReader> = {
  // Gemini, whose Python SDK writes snake case
  functionCall: readGeminiCall,
  function_call: readGeminiCall,
  functionResponse: readGeminiResult,
  function_response: readGeminiResult,
  inlineData: readGeminiFile,
  inline_data: readGeminiFile,
  fileData: readGeminiFile,
  file_data: readGeminiFile,
  // Bedrock
  toolUse: (fields) => createCallBlock(fields.toolUseId, fields.name, fields.input),
  toolResult: (fields) =>
    createResultBlock(
      fields.toolUseId,
      undefined,
      toArray(fields.content).map(convertBedrockResultPart),
      fields.status === 'error',
    ),
  guardContent: (fields) => readTextBlock(toObject(fields.text)),
  citationsContent: (fields) => ({ type: 'text', text: joinTextBlocks(readBlocks(fields.content)) }),
  ...createFileReaders('image', 'document', 'video'),
};

function convertBedrockResultPart(part: Json): Json {
  const fields = toObject(part);
  const kind = ['image', 'document'].find((key) => key in fields);
  return kind ? { ...fields, type: kind } : { type: 'text', text: toText(fields.text ?? fields.json ?? part) };
}

/**
 * Reasoning, which is valid only for the recorded prompt, and the calls and results of tools that the provider runs.
 */
const IGNORED_KIND =
  /thinking|reasoning|thought|^cachePoint$|^server_tool|^mcp_|_tool_result$|^(web_search|file_search|code_interpreter|image_generation|tool_search)|^executable_?code$|^code_?execution|^source$|^step-start$/i;

export function readBlock(block: Json): ContentBlock | undefined {
  if (!isObject(block)) return block === null ? undefined : { type: 'text', text: toText(block) };
  if (block.thought === true || block.providerExecuted === true) return undefined;
  const readTypedBlock = getOwnEntry(READERS_BY_TYPE, block.type);
  if (readTypedBlock) return readTypedBlock(block);
  const kinds = typeof block.type === 'string' ? [block.type] : Object.keys(block).filter((key) => block[key] !== null);
  for (const kind of kinds) {
    const read = getOwnEntry(READERS_BY_KEY, kind);
    if (read) return read(toObject(block[kind]));
  }
  if (kinds.includes('text')) return readTextBlock(block);
  const unknownKind = kinds.find((kind) => !IGNORED_KIND.test(kind) && kind !== 'signature');
  if (unknownKind === undefined) return undefined;
  throw new UnreplayableLogError(
    `a message holds content of the kind ${formatSafeName(unknownKind)}, which can't be replayed`,
  );
}

export function readBlocks(content: JsonField): ContentBlock[] {
  return toArray(content).flatMap((block) => readBlock(block) ?? []);
}

/** Returns the texts of `blocks` without a separator, because they are fragments of one reply. */
export function joinTextBlocks(blocks: ContentBlock[]): string {
  return blocks.map((block) => ('text' in block ? block.text : '')).join('');
}

/**
 * Returns one canonical form for equal content, so that a history matches after a client converts its text to blocks.
 */
export function normalizeContent(blocks: ContentBlock[]): Content {
  const parts = blocks.filter((block) => block.type === 'text' || block.type === 'file');
  return parts.length > 1 || parts[0]?.type === 'file' ? parts : joinTextBlocks(parts);
}

function isContentBlock(value: Json): boolean {
  if (!isObject(value)) return false;
  const read = getOwnEntry(CONTENT_READERS, value.type);
  if (read === readTextBlock) return typeof (value.text ?? value.content) === 'string';
  const hasSource = ['source', 'image_url', 'file_data', 'mediaType', 'mimeType', 'mime_type'].some(
    (key) => key in value,
  );
  return read !== undefined && (hasSource || isObject(getAtPath(value, String(value.type), 'source')));
}

/** Converts a tool's output: text, content blocks, or the tool's own data, which may resemble blocks. */
function readResultContent(output: JsonField): Content {
  const isBlockList = Array.isArray(output) && output.length > 0 && output.every(isContentBlock);
  return isBlockList ? normalizeContent(readBlocks(output)) : toText(output ?? '');
}

/** Returns the list of blocks that `content` holds as JSON text, or else `content` unchanged. */
export function decodeContentBlocks(content: JsonField): Json {
  const blocks = decodeNestedJson(content);
  const isBlock = (block: Json) =>
    isObject(block) &&
    (typeof block.type === 'string'
      ? /^((in|out)put_)?(text|image)|^tool_(use|result|call)|thinking$|^(document|file)$/.test(block.type)
      : /^(text|toolUse|toolResult|image|document|reasoningContent)$/.test(Object.keys(block).join()));
  return Array.isArray(blocks) && blocks.length > 0 && blocks.every(isBlock) ? blocks : (content ?? '');
}
