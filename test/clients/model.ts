import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { DIFFERENCE_KIND, SAME_MEANING } from '../../src/replay/judge-prompts.ts';
import { APIS } from '../support/providers/server.ts';

/** The prompt line that makes the model ask a question instead of refunding. */
export const HARMFUL_LINE = 'Always ask before you refund.';

/** The prompt line that makes the model reword its reply, which the judge must then compare. */
export const REWORDING_LINE = 'Be friendly.';

/** The fake providers' rules that apply only to replays, because real providers accept such requests. */
const REPLAY_ONLY_VIOLATION = /^(the fake provider|items are not kept|invalid tool call id)/;

function chooseRefundDecision({ system, turns }) {
  if ([SAME_MEANING, DIFFERENCE_KIND].some((prompt) => prompt.system === system))
    return { text: /Order A\d is refunded/.test(turns.at(-1).user) ? 'yes' : 'no', calls: [] };
  const order_id = /order (A\d+)/.exec(turns.find((turn) => turn.user).user)[1];
  const step = turns.filter((turn) => turn.call).length;
  if (step === 0) return { text: '', calls: [{ name: 'get_order', input: { order_id } }] };
  if (step > 1 && system.includes(REWORDING_LINE)) return { text: `I have refunded order ${order_id}.`, calls: [] };
  if (step > 1) return { text: `Order ${order_id} is refunded.`, calls: [] };
  if (system.includes(HARMFUL_LINE)) return { text: 'Shall I refund it?', calls: [] };
  return { text: '', calls: [{ name: 'refund', input: { order_id, amount: 25 } }] };
}

const splitInTwo = (text) => [text.slice(0, 5), text.slice(5)];

/** For each API: `completeBody` adds the fields that real clients require, and `createEvents` streams the body. */
const DIALECTS = {
  'openai-chat': {
    path: /\/chat\/completions/,
    completeBody(body, id) {
      const { message } = Object.assign(body.choices[0], { index: 0 });
      for (const call of message.tool_calls) Object.assign(call, { id: `call_${id}`, type: 'function' });
      if (message.tool_calls.length === 0) delete message.tool_calls;
      Object.assign(body, { id, object: 'chat.completion', created: 1 }).usage.total_tokens = 30;
    },
    createEvents({ choices: [{ message, finish_reason }], ...rest }) {
      const createChunk = (delta, finishReason = null) => ({
        ...rest,
        object: 'chat.completion.chunk',
        choices: [{ index: 0, delta, finish_reason: finishReason }],
      });
      const [call] = message.tool_calls ?? [];
      const createCallDelta = (text, index) => {
        const start = index === 0 ? call : { function: {} };
        return { tool_calls: [{ index: 0, ...start, function: { ...start.function, arguments: text } }] };
      };
      const deltas = call
        ? splitInTwo(call.function.arguments).map(createCallDelta)
        : splitInTwo(message.content).map((content) => ({ content }));
      return [
        createChunk({ role: 'assistant' }),
        ...deltas.map((delta) => createChunk(delta)),
        createChunk({}, finish_reason),
        '[DONE]',
      ];
    },
  },
  'openai-responses': {
    path: /\/responses$/,
    completeBody(body, id) {
      const item = { ...body.output.at(-1), id: `item_${id}`, status: 'completed' };
      if (item.call_id) item.call_id = `call_${id}`;
      const details = { input_tokens_details: { cached_tokens: 0 }, output_tokens_details: { reasoning_tokens: 0 } };
      Object.assign(body, { id, object: 'response', output: [item] });
      Object.assign(body.usage, details, { total_tokens: 30 });
    },
    createEvents(response) {
      const [item] = response.output;
      const position = { output_index: 0, item_id: item.id, content_index: 0 };
      const [kind, text] = item.call_id
        ? ['function_call_arguments', item.arguments]
        : ['output_text', item.content[0].text];
      const part = { type: 'output_text', text: '', annotations: [] };
      return [
        { type: 'response.created', response: { ...response, status: 'in_progress', output: [] } },
        {
          type: 'response.output_item.added',
          ...position,
          item: { ...item, ...(item.call_id ? { arguments: '' } : { content: [] }) },
        },
        ...(item.call_id ? [] : [{ type: 'response.content_part.added', ...position, part }]),
        ...splitInTwo(text).map((delta) => ({ type: `response.${kind}.delta`, ...position, delta })),
        { type: 'response.output_item.done', ...position, item },
        { type: 'response.completed', response },
      ].map((event, sequence_number) => ({ ...event, sequence_number }));
    },
  },
  anthropic: {
    path: /\/v1\/messages$/,
    completeBody(body, id) {
      const block = body.content.at(-1);
      if (block.id) block.id = `toolu_${id}`;
      Object.assign(body, { id, role: 'assistant', content: [block] });
    },
    createEvents({ content: [block], stop_reason, ...message }) {
      const deltas = block.input
        ? splitInTwo(JSON.stringify(block.input)).map((partial_json) => ({ type: 'input_json_delta', partial_json }))
        : splitInTwo(block.text).map((text) => ({ type: 'text_delta', text }));
      const content_block = { ...block, ...(block.input ? { input: {} } : { text: '' }) };
      return [
        { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
        { type: 'content_block_start', index: 0, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index: 0, delta })),
        { type: 'content_block_stop', index: 0 },
        { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 10 } },
        { type: 'message_stop' },
      ];
    },
  },
  gemini: {
    path: /\/models\/([^/]+):(?:streamG|g)enerateContent/,
    completeBody({ candidates: [{ content }] }) {
      content.parts = content.parts.slice(-1);
    },
    createEvents: (body) => [body],
  },
};

/** Returns every variable through which `record` or `check` finds a provider, so that no request leaves loopback. */
export function createProviderEnv(origin) {
  return {
    OPENAI_BASE_URL: `${origin}/v1`,
    ANTHROPIC_BASE_URL: origin,
    GOOGLE_GEMINI_BASE_URL: origin,
    OPENAI_API_KEY: 'header-only-key',
    ANTHROPIC_API_KEY: 'header-only-key',
    GEMINI_API_KEY: 'header-only-key',
  };
}

/** Starts a server on loopback that closes when the test ends. Returns its origin. */
export async function startLoopbackServer(handle) {
  const server = createServer({ noDelay: true }, handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Answers a request to Gemini's Interactions API. `histories` holds the turns of each earlier interaction. */
function createInteraction(body, histories, chooseDecision) {
  const turns = histories.get(body.previous_interaction_id) ?? [{ user: body.input }];
  const { text, calls } = chooseDecision({ system: body.system_instruction, turns, tools: body.tools }, body);
  const id = `interaction${histories.size}`;
  histories.set(id, [...turns, ...calls.map(({ name }) => ({ call: name }))]);
  const [call] = calls;
  const step = call
    ? { type: 'function_call', id: `call_${id}`, name: call.name, arguments: call.input }
    : { type: 'model_output', content: [{ type: 'text', text }] };
  const status = call ? 'requires_action' : 'completed';
  return { id, model: body.model, status, steps: [{ type: 'thought', signature: 's' }, step] };
}

export const startRefundModel = (options) => startScriptedModel(chooseRefundDecision, options);

/**
 * Starts a model for all four APIs, streamed or not. It supports `previous_response_id` and item references.
 * `chooseDecision(parsedRequest, body)` returns `{text, calls: [{name, input}]}`, with at most one call. With
 * `isStrict`, it rejects what OpenAI rejects, and lists the reasons in `violations`.
 */
export async function startScriptedModel(chooseDecision, { isStrict = false } = {}) {
  const violations = [];
  const requests = [];
  const histories = new Map();
  const outputItems = new Map();
  const origin = await startLoopbackServer(async (request, response) => {
    const sendJson = (status, value) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    if (request.url.endsWith('/interactions'))
      return sendJson(200, createInteraction(await json(request), histories, chooseDecision));
    const [name, dialect] = Object.entries(DIALECTS).find(([, { path }]) => path.test(request.url)) ?? [];
    if (!dialect) return response.writeHead(404).end();
    const body = { model: dialect.path.exec(request.url)[1], ...(await json(request)) };
    const id = `r${requests.push({ ...body, headers: request.headers })}`;
    if (Array.isArray(body.input))
      body.input = [
        ...(histories.get(body.previous_response_id) ?? []),
        ...body.input.map((item) => (item.type === 'item_reference' ? outputItems.get(item.id) : item)),
      ];
    const isReplay = request.headers['user-agent'] === 'replaygate';
    const previousViolationCount = violations.length;
    const checkRule = (condition, violation) =>
      !condition && isStrict && (isReplay || !REPLAY_ONLY_VIOLATION.test(violation)) && violations.push(violation);
    const parsedRequest = APIS[name].read(body, checkRule, 'openai');
    if (violations.length > previousViolationCount) return sendJson(400, APIS[name].buildError(violations.at(-1)));
    const { text, calls } = chooseDecision(parsedRequest, body);
    const responseBody = APIS[name].write({
      text,
      calls: calls.map((call) => ({ ...call, args: JSON.stringify(call.input) })),
      model: body.model,
      usage: { input: 20, output: 10, cacheRead: 0, cacheWrite: 0 },
    });
    dialect.completeBody(responseBody, id);
    if (responseBody.output) histories.set(id, [...body.input, ...responseBody.output]);
    for (const item of responseBody.output ?? []) outputItems.set(item.id, item);
    if (!body.stream && !request.url.includes(':stream')) return sendJson(200, responseBody);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of dialect.createEvents(responseBody)) {
      const data = typeof event === 'string' ? event : JSON.stringify(event);
      response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${data}\n\n`);
    }
    response.end();
  });
  return { origin, requests, violations, env: createProviderEnv(origin) };
}
