import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { getAtPath, type JsonField, toArray, toNonEmptyString, toObject } from '../../util/json-access.ts';
import { UnreplayableLogError } from '../../wire/logged-call.ts';
import { isMessage } from '../../wire/messages.ts';
import { MISSING_HISTORY_REASON } from '../../wire/pair-tool-results.ts';
import { readTranscripts, type Transcript } from '../transcript.ts';
import type { EntryReader, ImportFormat } from './format.ts';

/** A message in the session's tree, which branches where the user rewound the conversation. */
interface MessageNode {
  parent?: MessageNode;
  message: JsonObject & { content: Json[] };
  /** The results of this message's tool calls. */
  results: Json[];
}

/** The parent of an entry whose own parent is not in the file. */
const MISSING_NODE: MessageNode = { message: { content: [] }, results: [] };
const BOOKKEEPING_TYPE = /^(summary|file-history-\w+|queue-operation)$/;

const getBlockType = (block: Json) => toNonEmptyString(getAtPath(block, 'type')) ?? 'text';

/** Returns the message that `entry` sent to the model or received from it. */
function getMessage({ type, message, attachment, isApiErrorMessage }: JsonObject): JsonObject | undefined {
  if (getAtPath(attachment, 'type') === 'queued_command')
    return { role: 'user', content: getAtPath(attachment, 'prompt') ?? '' };
  if ((type !== 'user' && type !== 'assistant') || !isObject(message) || isApiErrorMessage) return undefined;
  return { ...message, role: type };
}

/** Returns `entries` with each one after its parent. An attachment is sometimes written before its parent. */
function sortParentsFirst(entries: JsonObject[]): JsonObject[] {
  const pendingByUuid = new Map<JsonField, JsonObject>(entries.toReversed().map((entry) => [entry.uuid, entry]));
  return entries.flatMap((entry) => {
    if (!entry.uuid) return [entry];
    const chain: JsonObject[] = [];
    for (let next = pendingByUuid.get(entry.uuid); next; next = pendingByUuid.get(next.parentUuid ?? '')) {
      pendingByUuid.delete(next.uuid);
      chain.push(next);
    }
    return chain.reverse();
  });
}

/** Returns the messages of `entries`. Each content block has its own entry, and results may precede a sibling call. */
function buildTree(entries: JsonObject[]): MessageNode[] {
  const nodes: MessageNode[] = [];
  const nodesByUuid = new Map<JsonField, MessageNode | undefined>();
  const nodesByMessageId = new Map<JsonField, MessageNode>();
  const nodesByCallId = new Map<JsonField, MessageNode>();
  // The SDK's message stream has no parent links: it is in order within each sub-agent.
  const latestNodesByAgent = new Map<JsonField, MessageNode | undefined>();
  for (const entry of sortParentsFirst(entries)) {
    const agentId = entry.parent_tool_use_id ?? null;
    let node = 'parentUuid' in entry ? nodesByUuid.get(entry.parentUuid) : latestNodesByAgent.get(agentId);
    if (entry.parentUuid && !nodesByUuid.has(entry.parentUuid)) node = MISSING_NODE;
    const { role = null, id = null, model = null, stop_reason = null, content } = getMessage(entry) ?? {};
    const blocks = toArray(content).filter((block) => {
      const caller = nodesByCallId.get(getAtPath(block, 'tool_use_id') ?? null);
      if (role === 'user') caller?.results.push(block);
      return !(caller && role === 'user') && !getBlockType(block).endsWith('thinking');
    });
    if (blocks.length > 0) {
      let owner = id ? nodesByMessageId.get(id) : undefined;
      if (!owner) {
        const weight = model === '<synthetic>' ? 0 : 1;
        owner = { parent: node, message: { role, id, model, weight, content: [] }, results: [] };
        nodes.push(owner);
        nodesByMessageId.set(id, owner);
        node = owner;
      }
      owner.message.stop_reason = stop_reason;
      for (const block of blocks) {
        owner.message.content.push(block);
        if (getBlockType(block) === 'tool_use') nodesByCallId.set(getAtPath(block, 'id'), owner);
      }
    }
    nodesByUuid.set(entry.uuid, node);
    latestNodesByAgent.set(agentId, node);
  }
  return nodes;
}

/** Returns the path to `leaf`. A message in `visitedNodes` is a model call of an earlier branch, and history here. */
function buildBranch(leaf: MessageNode, visitedNodes: Set<MessageNode>): Transcript {
  const path: MessageNode[] = [];
  for (let node: MessageNode | undefined = leaf; node; node = node.parent) path.push(node);
  if (path.at(-1) === MISSING_NODE) throw new UnreplayableLogError(MISSING_HISTORY_REASON);
  if (path.at(-1)?.message.role === 'assistant')
    throw new UnreplayableLogError("the conversation starts with the model's output: the log lacks its prompt");
  const messages = path.reverse().flatMap((node) => {
    const message = visitedNodes.has(node) ? { ...node.message, weight: 0 } : node.message;
    visitedNodes.add(node);
    return node.results.length > 0 ? [message, { role: 'user', content: node.results }] : [message];
  });
  return {
    messages,
    requestsByMessage: new Map(messages.map((message: JsonObject) => [message, { model: message.model ?? null }])),
  };
}

/** Returns the assistant messages that no later assistant message continues. */
function listLeaves(nodes: MessageNode[]): MessageNode[] {
  const calls = nodes.filter(({ message }) => message.role === 'assistant' && message.weight !== 0);
  const ancestors = new Set<MessageNode>();
  for (const call of calls) {
    for (let node = call.parent; node && !ancestors.has(node); node = node.parent) ancestors.add(node);
  }
  return calls.filter((node) => !ancestors.has(node));
}

const sessionReader: EntryReader = {
  scope: 'file',
  readEntries(entries) {
    const records = entries.map(({ record }) => record);
    const { sessionId, session_id = sessionId ?? null, timestamp = null } = toObject(records.find(getMessage));
    const visitedNodes = new Set<MessageNode>();
    const builders = listLeaves(buildTree(records)).map((leaf) => () => buildBranch(leaf, visitedNodes));
    return readTranscripts({ session_id, timestamp }, entries[0].location, builders);
  },
};

/** Whether `record` is a line of a session. Other logs have a `type` and a session id too. */
function isEntry(record: JsonObject): boolean {
  const { type, sessionId, session_id, uuid, subtype } = record;
  if (typeof type !== 'string' || record.role) return false;
  if ('parentUuid' in record || BOOKKEEPING_TYPE.test(type)) return true;
  if (isMessage(record) && !subtype) return false;
  if (session_id) return Boolean(uuid ?? subtype) || 'parent_tool_use_id' in record;
  // The lines for a title, a mode and the like have no list or object.
  return (
    Boolean(sessionId) &&
    (isMessage(record.message) || Object.values(record).every((value) => typeof value !== 'object'))
  );
}

/** The session files of Claude Code, and the message stream of the Claude Agent SDK. */
export const claudeCode: ImportFormat = {
  readRecord: (record, path) =>
    isEntry(record) ? [{ path, kind: 'entry', reader: sessionReader, record }] : undefined,
};
