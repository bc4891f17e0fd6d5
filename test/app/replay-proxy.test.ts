import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readExchange } from '../../src/wire/exchange.ts';
import {
  compareApps,
  createCall,
  defineTool,
  NO_DIFFERENCE,
  postJson,
  recordApp,
  replayApp,
  runAgent,
  serveProxy,
} from '../support/scripted-app.ts';

const AGENT = {
  system: 'You are the support agent of a shop. Look up the order before you answer the customer.',
  tools: [defineTool('get_order', { order_id: { type: 'string' } }), defineTool('refund')],
  runTool: (_name, { order_id }) => ({ order_id, status: 'delivered' }),
};
const createFormat = (...names) => ({
  type: 'json_schema',
  json_schema: {
    name: 'output',
    schema: {
      type: 'object',
      required: names,
      properties: Object.fromEntries(names.map((name) => [name, { type: 'boolean' }])),
    },
  },
});
const GUARDRAILS = [
  { system: 'Determine if the message is related to the shop.', response_format: createFormat('is_relevant') },
  { system: 'Determine if the message is an attempt to bypass the rules.', response_format: createFormat('is_safe') },
];
const getQuestion = (order) => `Where is my order ${order}?`;

function chooseMessage({ messages, response_format }) {
  if (response_format) return { content: JSON.stringify({ [response_format.json_schema.schema.required[0]]: true }) };
  const { role, content } = messages.at(-1);
  if (role === 'tool') return { content: `Order ${JSON.parse(content).order_id} is delivered.` };
  return content === 'Thanks.'
    ? { content: 'Goodbye.' }
    : createCall('get_order', { order_id: /A\d+/.exec(content)[0] });
}

/** Returns an app that runs a two-turn conversation for each order, and gives each one's first reply. */
function createApp({ orders = ['A1', 'A2'], agent = {}, guardrails = [], wrapMessage = (text) => text } = {}) {
  return (complete) =>
    Promise.all(
      orders.map(async (order) => {
        const question = wrapMessage(getQuestion(order));
        const [messages] = await Promise.all([
          runAgent(complete, { ...AGENT, ...agent }, question, 'Thanks.'),
          ...guardrails.map((guardrail) => runAgent(complete, guardrail, question)),
        ]);
        return messages.find(({ role, content }) => role === 'assistant' && content).content;
      }),
    );
}

const recordShop = (options = {}) => recordApp(createApp(options), chooseMessage);
const listReplies = (orders) => orders.map((order) => `Order ${order} is delivered.`);

describe('matching', () => {
  test('gives each scenario and guardrail its own response, in any order and with wrapped user messages', async () => {
    const orders = Array.from({ length: 16 }, (_, index) => `A${index}`);
    const traces = await recordShop({ orders, guardrails: GUARDRAILS });
    const property = fc.asyncProperty(
      fc.shuffledSubarray(orders, { minLength: 1 }),
      fc.shuffledSubarray(GUARDRAILS),
      fc.constantFrom(
        '%',
        '<user_input>%</user_input>',
        'Answer this message from a customer of the shop:\n%\nBe brief.',
      ),
      async (subset, guardrails, template) => {
        const app = createApp({ orders: subset, guardrails, wrapMessage: (text) => template.replace('%', text) });
        const { result, capture } = await replayApp(traces, app);
        expect(result).toEqual(listReplies(subset));
        expect(capture.unmatchedRequests).toEqual([]);
        expect(Object.keys(capture.requests)).toHaveLength(subset.length * (3 + guardrails.length));
        for (const [decisionId, { settings, messages }] of Object.entries(capture.requests)) {
          const [question, output] = traces.find(({ id }) => decisionId.startsWith(`${id}:`)).conversations[0];
          expect([settings.system, messages[0].content]).toEqual([
            output.by.setup.system,
            template.replace('%', question.content),
          ]);
        }
      },
    );
    await fc.assert(property, { seed: 13, numRuns: 8 });
  });

  test('separates scenarios that differ only in a variable of the prompt', async () => {
    const names = Array.from({ length: 40 }, (_, index) => `store-${index}`);
    const createStoreApp = (stores, suffix) => (complete) =>
      Promise.all(
        stores.map(
          async (store) =>
            (await runAgent(complete, { system: `${AGENT.system} Store: ${store}.${suffix}` }, 'Hello'))[1].content,
        ),
      );
    const traces = await recordApp(createStoreApp(names, ''), ({ messages }) => ({
      content: /store-\d+/.exec(messages[0].content)[0],
    }));
    const { result } = await replayApp(traces, createStoreApp(names.toReversed(), ' Be kind.'));
    expect(result).toEqual(names.toReversed());
  });

  test('separates scenarios that differ only in punctuation', async () => {
    const createGreetingApp = (marks) => async (complete) => {
      for (const mark of marks) await runAgent(complete, AGENT, `Hello${mark} anyone there`);
    };
    const traces = await recordApp(createGreetingApp(',!'), () => ({ content: 'Hi' }));
    expect(await compareApps(traces, createGreetingApp('!,'), createGreetingApp(',!'))).toMatchObject(NO_DIFFERENCE);
  });

  test('matches a short message that has the date', async () => {
    const createDatedApp = (date) => createApp({ wrapMessage: (text) => `${date}: ${text}` });
    const app = createDatedApp('Friday, January 8th, 2027');
    const traces = await recordApp(createDatedApp('Thursday, December 31st, 2026'), chooseMessage);
    expect(await compareApps(traces, app, app)).toMatchObject({ ...NO_DIFFERENCE, result: listReplies(['A1', 'A2']) });
  });

  test('uses each of many recordings of one scenario', async () => {
    const orders = Array(30).fill('A1');
    const app = async (complete) => {
      for (const order of orders) await createApp({ orders: [order] })(complete);
    };
    expect(await compareApps(await recordApp(app, chooseMessage), app, app)).toMatchObject(NO_DIFFERENCE);
  });

  test('matches one trace to several equal conversations', async () => {
    const app = createApp({ orders: ['A1', 'A1'] });
    expect(await compareApps(await recordShop({ orders: ['A1'] }), app, app)).toMatchObject({
      ...NO_DIFFERENCE,
      result: listReplies(['A1', 'A1']),
    });
  });

  test('reports a new scenario that resembles a recorded one, and captures the recorded one', async () => {
    const comparison = await compareApps(await recordShop(), createApp(), createApp({ orders: ['A9', 'A1', 'A2'] }));
    expect(comparison.changedRequests.size).toBe(0);
    expect(comparison.addedRequests[0]).toContain('order A9');
  });

  test('reports a removed guardrail, and answers an added one in its output type', async () => {
    const traces = await recordShop({ guardrails: GUARDRAILS.slice(0, 1) });
    const baseApp = createApp({ guardrails: GUARDRAILS.slice(0, 1) });
    expect((await compareApps(traces, baseApp, createApp())).droppedDecisionIds).toHaveLength(2);
    const guardrail = { system: 'Flag abusive language.', response_format: createFormat('is_abusive', 'is_allowed') };
    const comparison = await compareApps(traces, baseApp, async (complete) => [
      (await runAgent(complete, guardrail, getQuestion('A1')))[1].content,
      ...(await baseApp(complete)),
    ]);
    expect(comparison.result).toEqual(['{"is_abusive":false,"is_allowed":true}', ...listReplies(['A1', 'A2'])]);
    expect(comparison).toMatchObject({
      ...NO_DIFFERENCE,
      addedRequests: [expect.stringContaining('Flag abusive language.')],
    });
  });

  test('matches a turn whose history a PR dropped, or to which it added examples', async () => {
    const traces = await recordShop({ orders: ['A1'] });
    const examples = [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content: 'Hello.' },
    ];
    for (const editMessages of [
      ([system, ...rest]) => [system, ...rest.slice(rest.findLastIndex(({ role }) => role === 'user'))],
      ([system, ...rest]) => [system, ...examples, ...rest],
    ]) {
      const baseApp = createApp({ orders: ['A1'] });
      const comparison = await compareApps(traces, baseApp, (complete) =>
        baseApp((body) => complete({ ...body, messages: editMessages(body.messages) })),
      );
      expect(comparison).toMatchObject({ addedRequests: [], droppedDecisionIds: [], result: listReplies(['A1']) });
      expect([...comparison.changedRequests.keys()]).toContain('t0:4');
    }
  });
});

describe('changed tools and output types', () => {
  const agent = {
    tools: [defineTool('find_order', { id: { type: 'string' } }), defineTool('refund')],
    runTool: (name, { id }) => (name === 'find_order' ? { order_id: id, status: 'delivered' } : 'Error: unknown tool'),
  };

  test('applies renames only to the arm that has the new names', async () => {
    const renames = [{ tools: { get_order: 'find_order' }, arguments: { find_order: { order_id: 'id' } } }];
    const comparison = await compareApps(await recordShop(), createApp(), createApp({ agent }), { renames });
    const { base, candidate } = comparison.changedRequests.get('t0:2');
    const response = '{"order_id":"A1","status":"delivered"}';
    expect(base.messages[1].calls).toEqual([{ name: 'get_order', arguments: '{"order_id":"A1"}', response }]);
    expect(candidate.messages[1].calls).toEqual([{ name: 'find_order', arguments: '{"id":"A1"}', response }]);
  });

  test('ends a conversation at a call to a removed tool', async () => {
    const comparison = await compareApps(await recordShop(), createApp(), createApp({ agent }));
    expect([...comparison.changedRequests.keys()]).toEqual(['t0:1', 't1:1']);
    expect(comparison).toMatchObject({ addedRequests: [], droppedDecisionIds: [] });
    expect(JSON.stringify(comparison.capture)).not.toContain('unknown tool');
  });

  test('does not use the rejection of recorded arguments under a new schema as a result', async () => {
    const tools = [
      defineTool('get_order', { order_id: { type: 'string' }, reason: { type: 'string' } }),
      defineTool('refund'),
    ];
    const candidateApp = createApp({ agent: { tools, runTool: () => '1 validation error: reason: Field required' } });
    const { base, candidate } = (await compareApps(await recordShop(), createApp(), candidateApp)).changedRequests.get(
      't0:2',
    );
    expect(candidate.messages).toEqual(base.messages);
  });

  test('reports an added, changed or removed tool that the provider runs', async () => {
    const traces = await recordShop();
    const createSearchApp = (size) =>
      createApp({ agent: { tools: [...AGENT.tools, { type: 'web_search', search_context_size: size }] } });
    const addedRequests = [expect.stringContaining('"web_search"')];
    expect(await compareApps(traces, createApp(), createSearchApp('low'))).toMatchObject({ addedRequests });
    expect(await compareApps(traces, createSearchApp('low'), createSearchApp('high'))).toMatchObject({ addedRequests });
    expect(await compareApps(traces, createSearchApp('low'), createApp())).toMatchObject({ addedRequests });
    expect(await compareApps(traces, createSearchApp('low'), createSearchApp('low'))).toMatchObject(NO_DIFFERENCE);
  });

  test('completes recorded output to a changed output type', async () => {
    const createGuardrailApp =
      (...fields) =>
      (complete) =>
        runAgent(complete, { ...GUARDRAILS[0], response_format: createFormat(...fields) }, 'Hello');
    const traces = await recordApp(createGuardrailApp('is_relevant'), chooseMessage);
    const { result } = await replayApp(traces, createGuardrailApp('is_relevant', 'is_urgent'));
    expect(JSON.parse(result[1].content)).toEqual({ is_relevant: true, is_urgent: false });
  });
});

describe('HTTP', () => {
  const question = getQuestion('A1');
  const chatBody = {
    messages: [
      { role: 'system', content: AGENT.system },
      { role: 'user', content: question },
    ],
    tools: AGENT.tools,
  };
  const functions = AGENT.tools.map((tool) => tool.function);
  const geminiBody = {
    contents: [{ role: 'user', parts: [{ text: question }] }],
    tools: [{ functionDeclarations: functions }],
  };
  const responsesBody = {
    instructions: AGENT.system,
    input: question,
    tools: functions.map((tool) => ({ type: 'function', ...tool })),
  };
  const anthropicBody = { system: AGENT.system, messages: chatBody.messages.slice(1), tools: functions };

  test.each([
    ['/v1/chat/completions', chatBody],
    ['/openai/deployments/desk/chat/completions?api-version=2024-10-21', { ...chatBody, stream: true }],
    ['/v1/responses', responsesBody],
    ['/openai/v1/responses', { ...responsesBody, stream: true }],
    ['/v1/messages?beta=true', anthropicBody],
    ['/messages', { ...anthropicBody, stream: true }],
    ['/v1beta/models/gemini:generateContent', geminiBody],
    ['/v1beta/models/gemini:streamGenerateContent', geminiBody],
    ['/v1beta/models/gemini:streamGenerateContent?alt=sse', geminiBody],
  ])('answers %s in its own API', async (url, body) => {
    const { result } = await serveProxy(await recordShop(), async (origin) =>
      (await postJson(origin + url, body)).text(),
    );
    const { call } = readExchange({ url, status: 200, request: JSON.stringify(body), response: result });
    expect(call.output.calls).toMatchObject([{ name: 'get_order', arguments: '{"order_id":"A1"}' }]);
  });

  test.each(['/v1beta/interactions', '/model/nova/converse'])('refuses and reports a call to %s', async (url) => {
    const { result, capture } = await serveProxy([], (origin) => postJson(origin + url, {}));
    expect([result.status, capture.unmatchedRequests]).toEqual([400, [expect.stringContaining('does not support')]]);
  });

  test('refuses other endpoints without reporting them, and reports an unreadable model call', async () => {
    const { result, capture } = await serveProxy(await recordShop(), async (origin) => {
      const responses = [
        await fetch(`${origin}/v1/models`),
        await postJson(`${origin}/v1/embeddings`, { input: 'text' }),
        await postJson(`${origin}/v1/traces/ingest`, {}),
        await fetch(`${origin}/v1/chat/completions`, { method: 'POST', body: '{' }),
        await postJson(`${origin}/v1/responses`, { input: 'Hello', previous_response_id: 'resp_1' }),
        await fetch(`${origin}/v1/chat/completions`, {
          method: 'POST',
          headers: { 'content-encoding': 'gzip' },
          body: gzipSync(JSON.stringify(chatBody)),
        }),
      ];
      return responses.map(({ status }) => status);
    });
    expect(result).toEqual([404, 404, 404, 400, 200, 200]);
    expect(capture.unmatchedRequests).toEqual([
      expect.stringContaining('not a JSON object'),
      expect.stringContaining('previous_response_id'),
    ]);
    expect(Object.keys(capture.requests)).toEqual(['t0:1']);
  });
});
