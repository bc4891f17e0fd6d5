import { checkKeys, checkPairs, extractText, parseArguments, toList } from './meaning.ts';

const SHARED_KEYS = `model tools tool_choice parallel_tool_calls temperature top_p store stream service_tier user
  prompt_cache_key`;

function checkModel(body, effort, checkRule) {
  checkRule(body.store === false, 'the fake provider requires store: false');
  checkRule(
    toList(body.tools).every(({ type }) => type === 'function' || type === 'namespace'),
    'the fake provider runs no provider-side tool',
  );
  const limits = [body.max_tokens, body.max_completion_tokens, body.max_output_tokens];
  checkRule(limits.filter((limit) => limit !== undefined).length < 2, 'only one token limit may be set');
  checkRule(!limits.includes(null), 'a token limit must be an integer');
  checkKeys(body.reasoning, 'effort summary', checkRule);
  if (/^(o\d|gpt-[5-9])/.test(body.model)) {
    checkRule(body.top_p === undefined || effort === 'none', 'top_p is not supported');
    checkRule(body.max_tokens === undefined, 'use max_completion_tokens');
    checkRule([undefined, 1].includes(body.temperature) || effort === 'none', 'temperature is not supported');
  }
}

function parseTurns(role, content) {
  return toList(content).flatMap((part) => {
    const file = part.image_url?.url ?? part.image_url ?? part.file?.file_data ?? part.file_data ?? part.file_url;
    if (file) return { file: file.replace(/^data:.*?,/, '') };
    return extractText(part) ? { [role === 'developer' ? 'system' : role]: extractText(part) } : [];
  });
}

function buildParsedRequest(turns, tools, choice, schema) {
  const start = turns.findIndex((turn) => !('system' in turn));
  return {
    system: turns
      .slice(0, start)
      .map((turn) => turn.system)
      .join('\n\n'),
    turns: turns.slice(start),
    tools: tools.map(({ name, description, parameters }) => ({
      name,
      description: description || undefined,
      schema: parameters,
    })),
    choice: choice?.function?.name ?? choice?.name ?? choice,
    schema,
  };
}

const buildError = (message) => ({ error: { message, type: 'invalid_request_error' } });

export const chat = {
  buildError,
  read(body, checkRule, provider) {
    const { messages } = body;
    if (provider !== 'openai-compatible') {
      const chatKeys = `messages max_tokens max_completion_tokens stop seed reasoning_effort response_format verbosity
        frequency_penalty presence_penalty`;
      checkKeys(body, `${SHARED_KEYS} ${chatKeys}`, checkRule);
      checkModel(body, body.reasoning_effort, checkRule);
      const isRecentModel = /^gpt-(5\.[4-9]|6)/.test(body.model);
      checkRule(
        !isRecentModel || !body.tools || body.reasoning_effort === 'none',
        'use Responses for tools with reasoning',
      );
    }
    checkRule(body.tools?.length !== 0 && (body.tools || !body.tool_choice), 'tool_choice needs tools');
    const turns = messages.flatMap((message, index) => {
      if (message.role === 'tool') return { result: parseArguments(extractText(message.content)) };
      const calls = toList(message.tool_calls);
      const results = messages.slice(index + 1, index + 1 + calls.length).map((next) => next.tool_call_id);
      // Mistral's rule, the strictest.
      checkPairs(
        calls.map(({ id }) => id),
        results,
        /^[a-zA-Z0-9]{9}$/,
        checkRule,
      );
      checkRule(
        !body.model.includes('gemini-3') || !calls[0] || calls[0].extra_content,
        'thought signature is missing',
      );
      return [
        ...parseTurns(message.role, message.content),
        ...calls.map((call) => ({ call: call.function.name, args: parseArguments(call.function.arguments) })),
      ];
    });
    const tools = toList(body.tools).map((tool) => tool.function);
    return buildParsedRequest(turns, tools, body.tool_choice, body.response_format?.json_schema?.schema);
  },
  write: ({ text, calls, reasoning, finish, model, usage }) => ({
    model,
    choices: [
      {
        message: {
          role: 'assistant',
          content: text || null,
          reasoning_content: reasoning,
          tool_calls: calls.map(({ name, args }) => ({ id: '', function: { name, arguments: args } })),
        },
        finish_reason: finish ?? (calls.length > 0 ? 'tool_calls' : 'stop'),
      },
    ],
    usage: { prompt_tokens: usage.input, completion_tokens: usage.output },
  }),
};

export const responses = {
  buildError,
  read(body, checkRule) {
    checkKeys(body, `${SHARED_KEYS} input instructions max_output_tokens reasoning text truncation include`, checkRule);
    checkModel(body, body.reasoning?.effort, checkRule);
    const input = typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : body.input;
    const listCallIds = (type) => input.filter((item) => item.type === type).map((item) => item.call_id);
    checkPairs(listCallIds('function_call'), listCallIds('function_call_output'), /^[\w-]{1,64}$/, checkRule);
    const turns = input.flatMap((item) => {
      checkRule(!item.id && item.type !== 'reasoning', 'items are not kept when store is false');
      if (item.type === 'function_call') return { call: item.name, args: parseArguments(item.arguments) };
      if (item.type !== 'function_call_output') return item.role ? parseTurns(item.role, item.content) : [];
      return [
        { result: parseArguments(extractText(item.output)) },
        ...parseTurns('user', item.output).filter((turn) => turn.file),
      ];
    });
    return buildParsedRequest(
      [...parseTurns('system', body.instructions), ...turns],
      toList(body.tools),
      body.tool_choice,
      body.text?.format?.schema,
    );
  },
  write: ({ text, calls, reasoning, finish, model, usage }) => ({
    id: 'resp_1',
    created_at: 1,
    model,
    status: finish ? 'incomplete' : 'completed',
    incomplete_details: finish && { reason: finish },
    output: [
      ...toList(reasoning).map((text) => ({
        type: 'reasoning',
        id: 'rs_1',
        summary: [{ type: 'summary_text', text }],
      })),
      { type: 'message', id: 'msg_1', role: 'assistant', content: [{ type: 'output_text', text, annotations: [] }] },
      ...calls.map(({ name, args }) => ({ type: 'function_call', id: 'fc_1', call_id: 'c', name, arguments: args })),
    ],
    usage: { input_tokens: usage.input, output_tokens: usage.output },
  }),
};
