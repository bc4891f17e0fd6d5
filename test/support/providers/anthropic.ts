import { checkClaude, checkKeys, checkPairs, extractText, parseArguments, toList } from './meaning.ts';

const toBlocks = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : toList(content));

function parseTurns(role, block) {
  if (block.type === 'text') return { [role]: block.text };
  if (block.type === 'tool_use') return { call: block.name, args: block.input };
  if (block.source) return { file: block.source.data ?? block.source.url };
  if (block.type !== 'tool_result') return [];
  const files = toBlocks(block.content).filter(({ source }) => source);
  return [{ result: parseArguments(extractText(block.content)) }, ...files.flatMap((file) => parseTurns(role, file))];
}

export const anthropic = {
  buildError: (message) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),
  /** In the order in which they are cached. */
  blocks: (body) =>
    [...toList(body.tools), ...toBlocks(body.system), ...body.messages.flatMap(({ content }) => toBlocks(content))].map(
      ({ cache_control, ...block }) => ({ block, isMarked: Boolean(cache_control) }),
    ),
  read(body, checkRule, _provider, headers = {}) {
    const { messages, tool_choice: choice } = body;
    const knownKeys = `model max_tokens system messages tools tool_choice temperature top_p top_k stop_sequences thinking
      output_config service_tier`;
    const betaKeys = headers['anthropic-beta']?.includes('context-management-2025-06-27') ? ' context_management' : '';
    checkKeys(body, knownKeys + betaKeys, checkRule);
    checkRule(body.max_tokens > 0, 'max_tokens is required');
    checkRule(
      toList(body.tools).every((tool) =>
        tool.type
          ? /^(bash|text_editor|memory|computer)_\d{8}$/.test(tool.type) && !tool.input_schema
          : tool.input_schema,
      ),
      'the fake provider runs no provider-side tool',
    );
    const blocks = messages.flatMap(({ content }) => toBlocks(content));
    checkRule(
      blocks.every(({ type, text }) => type !== 'text' || text.trim()),
      'text blocks must not be blank',
    );
    checkRule(!blocks.some(({ type }) => type.endsWith('thinking')), 'the signature is bound to another prefix');
    const listIds = (message, key) => toBlocks(message?.content).flatMap((block) => block[key] ?? []);
    for (const [index, message] of messages.entries()) {
      checkRule(
        message.role !== 'system' && message.content.length > 0,
        'a message needs content, from user or assistant',
      );
      checkPairs(listIds(message, 'id'), listIds(messages[index + 1], 'tool_use_id'), /^[\w-]{1,64}$/, checkRule);
    }
    const inputs = blocks.filter(({ type }) => type === 'tool_use').map(({ input }) => input);
    const lastRole = messages.at(-1)?.role;
    checkClaude({ ...body, topP: body.top_p, topK: body.top_k, choice: choice?.type, lastRole, inputs }, checkRule);
    return {
      system: toBlocks(body.system).map(extractText).join('\n\n'),
      turns: messages.flatMap(({ role, content }) => toBlocks(content).flatMap((block) => parseTurns(role, block))),
      tools: toList(body.tools).map(({ name, description, input_schema }) => ({
        name,
        description: description || undefined,
        schema: input_schema,
      })),
      choice: choice?.name ?? choice?.type.replace('any', 'required'),
      schema: body.output_config?.format?.schema,
    };
  },
  write: ({ text, calls, reasoning, finish, model, usage }) => ({
    type: 'message',
    id: 'msg_1',
    model,
    content: [
      ...toList(reasoning).map((thinking) => ({ type: 'thinking', thinking, signature: 's' })),
      { type: 'text', text },
      ...calls.map(({ name, input }) => ({ type: 'tool_use', id: 'toolu_1', name, input })),
    ],
    stop_reason: finish ?? (calls.length > 0 ? 'tool_use' : 'end_turn'),
    usage: {
      input_tokens: usage.input - usage.cacheRead - usage.cacheWrite,
      cache_read_input_tokens: usage.cacheRead,
      cache_creation_input_tokens: usage.cacheWrite,
      output_tokens: usage.output,
    },
  }),
};
