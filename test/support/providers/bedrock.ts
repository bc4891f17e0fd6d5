import { checkClaude, checkKeys, checkPairs, extractText, parseArguments, toList } from './meaning.ts';

function parseTurns(role, { text, toolUse, toolResult, image, document }) {
  if (toolUse) return { call: toolUse.name, args: toolUse.input };
  if (image || document) return { file: (image ?? document).source.bytes };
  if (!toolResult) return text === undefined ? [] : { [role]: text };
  const { content } = toolResult;
  const files = content.filter((block) => block.image || block.document);
  return [
    { result: content[0].json ?? parseArguments(extractText(content)) },
    ...files.map((file) => parseTurns(role, file)),
  ];
}

export const bedrock = {
  buildError: (message) => ({ message }),
  blocks: ({ toolConfig, system, messages }) =>
    [...toList(toolConfig?.tools), ...toList(system), ...messages.flatMap(({ content }) => content)].flatMap(
      (block, index, all) => (block.cachePoint ? [] : { block, isMarked: Boolean(all[index + 1]?.cachePoint) }),
    ),
  read({ model, ...body }, checkRule) {
    const { messages, toolConfig, additionalModelRequestFields: fields = {} } = body;
    const knownKeys = `messages system toolConfig inferenceConfig additionalModelRequestFields guardrailConfig
      additionalModelResponseFieldPaths`;
    checkKeys(body, knownKeys, checkRule);
    checkKeys(body.inferenceConfig, 'maxTokens temperature topP stopSequences', checkRule);
    for (const tool of toList(toolConfig?.tools)) checkKeys(tool, 'toolSpec cachePoint', checkRule);
    const blocks = messages.flatMap(({ content }) => content);
    const inputs = blocks.filter(({ toolUse }) => toolUse).map(({ toolUse }) => toolUse.input);
    checkRule(toolConfig || inputs.length === 0, 'toolConfig must be defined when using toolUse blocks');
    const leafBlocks = blocks.flatMap((block) => block.toolResult?.content ?? block);
    checkRule(
      leafBlocks.every(({ text }) => text === undefined || text.trim()),
      'the text field is blank',
    );
    const listIds = (message, key) => toList(message?.content).flatMap((block) => block[key]?.toolUseId ?? []);
    for (const [index, message] of messages.entries()) {
      checkRule(message.role === (index % 2 ? 'assistant' : 'user'), 'roles must alternate, starting with the user');
      checkPairs(listIds(message, 'toolUse'), listIds(messages[index + 1], 'toolResult'), /^[\w-]{1,64}$/, checkRule);
    }
    const [mode] = Object.keys(toolConfig?.toolChoice ?? {});
    if (model.includes('claude')) {
      checkClaude(
        { model, ...body.inferenceConfig, ...fields, choice: mode, lastRole: messages.at(-1)?.role, inputs },
        checkRule,
      );
    } else {
      checkRule(!blocks.some((block) => block.cachePoint), 'this model does not support prompt caching');
    }
    return {
      system: extractText(body.system),
      turns: messages.flatMap(({ role, content }) => content.flatMap((block) => parseTurns(role, block))),
      tools: toList(toolConfig?.tools)
        .flatMap((tool) => tool.toolSpec ?? [])
        .map(({ name, description, inputSchema }) => ({
          name,
          description: description || undefined,
          schema: inputSchema.json,
        })),
      choice: toolConfig?.toolChoice?.tool?.name ?? mode?.replace('any', 'required'),
      schema: fields.output_config?.format?.schema,
    };
  },
  write: ({ text, calls, reasoning, finish, usage }) => ({
    output: {
      message: {
        role: 'assistant',
        content: [
          ...toList(reasoning).map((text) => ({ reasoningContent: { reasoningText: { text } } })),
          { text },
          ...calls.map(({ name, input }) => ({ toolUse: { toolUseId: 't', name, input } })),
        ],
      },
    },
    stopReason: finish ?? (calls.length > 0 ? 'tool_use' : 'end_turn'),
    usage: {
      inputTokens: usage.input - usage.cacheRead - usage.cacheWrite,
      cacheReadInputTokens: usage.cacheRead,
      cacheWriteInputTokens: usage.cacheWrite,
      outputTokens: usage.output,
      totalTokens: usage.input + usage.output,
    },
  }),
};
