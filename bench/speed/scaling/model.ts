import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { type BenchmarkMessage, createDecision, PROMPT } from '../agent.ts';

/** The one line of the prompt on which the model's decisions depend. */
export const GUARDED_RULE = PROMPT.split('\n')[7] ?? '';

/** Returns the decision for a request that lacks `GUARDED_RULE`: one run in five has other writes and replies. */
function createRegressedDecision(runIndex: number, stepIndex: number): BenchmarkMessage {
  const isChanged = runIndex % 5 === 0 && stepIndex % 3 > 0;
  return createDecision(runIndex, isChanged ? stepIndex + 3 : stepIndex);
}

function createResponse(body: Buffer): BenchmarkMessage {
  if (body.includes('You compare two texts'))
    return { role: 'assistant', content: body.includes('Same meaning?"') ? 'No.' : 'facts' };
  const markerIndex = body.lastIndexOf('[[');
  if (markerIndex < 0) return { role: 'assistant', content: 'OK' };
  const marker = body.toString('latin1', markerIndex + 2, body.indexOf(']]', markerIndex));
  const [runIndex = 0, stepIndex = 0] = marker.split('.').map(Number);
  return (body.includes(GUARDED_RULE) ? createDecision : createRegressedDecision)(runIndex, stepIndex);
}

/** Starts a scripted model on loopback that can regress, and that also answers as the judge. */
export async function startModel(): Promise<{ url: string } & Disposable> {
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    const message = createResponse(body);
    const choices = [{ index: 0, message, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' }];
    const usage = { prompt_tokens: body.length >> 2, completion_tokens: 30 };
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ id: 'c', model: 'm', choices, usage }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
