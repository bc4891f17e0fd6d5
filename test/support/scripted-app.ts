import { once } from 'node:events';
import { createServer } from 'node:http';
import { compareCaptures } from '../../src/app/compare/compare-captures.ts';
import { createReplayProxy } from '../../src/app/proxy/replay-proxy.ts';
import { createRedactor } from '../../src/capture/redact/redactor.ts';
import { createCallOrigin, RunAssembler } from '../../src/wire/assemble-runs.ts';
import { readExchange } from '../../src/wire/exchange.ts';

// An app here is `async (complete) => ...`, where `complete(body)` returns the message of a Chat Completions response.

export const redactor = await createRedactor({ patterns: [], keys: [], keep: [], ownText: [] });

export function defineTool(name, properties = {}, description = `Runs ${name}.`) {
  return { type: 'function', function: { name, description, parameters: { type: 'object', properties } } };
}

export function createCall(name, values) {
  return {
    content: null,
    tool_calls: [{ id: 'c1', type: 'function', function: { name, arguments: JSON.stringify(values) } }],
  };
}

/** Runs an agent's tool loop for each of `userMessages`, and returns the conversation. */
export async function runAgent(complete, { system, tools, runTool, ...fields }, ...userMessages) {
  const messages = [];
  for (const content of userMessages) {
    messages.push({ role: 'user', content });
    do {
      const prompt = system ? [{ role: 'system', content: system }] : [];
      const message = await complete({ model: 'gpt-4o', tools, ...fields, messages: [...prompt, ...messages] });
      messages.push(message);
      for (const { id, function: call } of message.tool_calls ?? []) {
        const result = runTool(call.name, JSON.parse(call.arguments));
        messages.push({
          role: 'tool',
          tool_call_id: id,
          content: typeof result === 'string' ? result : JSON.stringify(result),
        });
      }
    } while (messages.at(-1).role === 'tool');
  }
  return messages;
}

export function createTraces(outcomes) {
  return outcomes.map(({ run }, index) => ({ ...redactor.redact(run), id: `t${index}` }));
}

/** Returns the redacted traces of `app`, whose model is `chooseMessage(body)`. */
export async function recordApp(app, chooseMessage) {
  const assembler = new RunAssembler();
  await app(async (body) => {
    const message = { role: 'assistant', ...chooseMessage(body) };
    const [request, response] = [body, { choices: [{ message }] }].map((value) => JSON.stringify(value));
    assembler.add(
      readExchange({ url: '/chat/completions', status: 200, request, response }).call,
      createCallOrigin('app'),
    );
    return message;
  });
  return createTraces(assembler.listRuns());
}

/** Serves a replay proxy on loopback during `run(origin)`, and returns its capture and the result of `run`. */
export async function serveProxy(traces, run, options = {}) {
  const proxy = createReplayProxy(traces, { redactor, ...options });
  const server = createServer(proxy.handleRequest);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const result = await run(`http://127.0.0.1:${server.address().port}`);
    return { result, capture: JSON.parse(JSON.stringify(proxy.getCapture())) };
  } finally {
    server.close().closeAllConnections();
  }
}

export const postJson = (url, body) => fetch(url, { method: 'POST', body: JSON.stringify(body) });

export function replayApp(traces, app, options = {}) {
  const createClient = (origin) => async (body) =>
    (await (await postJson(`${origin}/v1/chat/completions`, body)).json()).choices[0].message;
  return serveProxy(traces, (origin) => app(createClient(origin)), options);
}

/** Replays base, the candidate and base again, and returns the comparison with the candidate's capture and result. */
export async function compareApps(traces, baseApp, candidateApp, options = {}) {
  const first = await replayApp(traces, baseApp, options);
  const candidate = await replayApp(traces, candidateApp, options);
  const second = await replayApp(traces, baseApp, options);
  return {
    ...candidate,
    ...compareCaptures({ traces, base: [first.capture, second.capture], candidate: candidate.capture }),
  };
}

export const NO_DIFFERENCE = {
  changedRequests: new Map(),
  droppedDecisionIds: [],
  addedRequests: [],
  unreproduced: [],
  outdated: [],
};
