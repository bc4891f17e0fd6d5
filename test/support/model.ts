import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const createReply = (content) => ({ role: 'assistant', content });

/** `call('refund', {id: 1}, 'notify', {})` makes two parallel calls. */
export function createCall(...pairs) {
  const tool_calls = [];
  for (let n = 0; n < pairs.length; n += 2) {
    const args = typeof pairs[n + 1] === 'string' ? pairs[n + 1] : JSON.stringify(pairs[n + 1]);
    tool_calls.push({ id: `call_${n}`, type: 'function', function: { name: pairs[n], arguments: args } });
  }
  return { role: 'assistant', content: null, tool_calls };
}

/**
 * A scripted Chat Completions server on loopback, closed when the test ends. `answer(body, request)` gives an assistant
 * message (which may carry `finish_reason` and `model`), or `{status, error}`.
 */
export async function startModel(answer) {
  const model = { url: '', requests: [], answer };
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    model.requests.push({ ...body, headers: request.headers });
    const {
      status = 200,
      error,
      finish_reason,
      model: served = body.model,
      ...message
    } = await model.answer(body, request);
    const choice = { index: 0, message, finish_reason: finish_reason ?? (message.tool_calls ? 'tool_calls' : 'stop') };
    const usage = { prompt_tokens: Math.ceil(JSON.stringify(body.messages).length / 4), completion_tokens: 20 };
    response.writeHead(status, { 'content-type': 'application/json' });
    response.end(JSON.stringify(status === 200 ? { id: 'c', model: served, choices: [choice], usage } : { error }));
  });
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  model.url = `http://127.0.0.1:${server.address().port}/v1`;
  return model;
}
