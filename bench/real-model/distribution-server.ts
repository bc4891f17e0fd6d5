// An OpenAI-compatible server that samples from a real model's stored distributions, so that a gate repeats at no cost.
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { getErrorMessage } from '../../src/util/errors.ts';
import { getOrCompute } from '../../src/util/get-or-compute.ts';
import { stringifyCanonicalJson, tryParseJson } from '../../src/util/json.ts';
import { toObject } from '../../src/util/json-access.ts';
import { computeHash } from '../../src/util/text.ts';
import { createSeededRandom } from '../../src/verdict/simulated-cases.ts';
import { type ChatRequest, postJson, readCompletions, type WeightedCompletion } from './token-tree.ts';

const TOOL_CALL_PATTERN = /<tool_call>(.*?)(?:<\/tool_call>|$)/gs;

/** Returns the assistant message that a completion's `text` stands for. */
export function parseCompletion(text: string) {
  const toolCalls = [...text.matchAll(TOOL_CALL_PATTERN)].map(([, callJson = ''], index) => {
    const { name = '', arguments: args } = toObject(tryParseJson(callJson));
    const call = { name, arguments: args === undefined ? callJson : stringifyCanonicalJson(args) };
    return { id: `call_${index}`, type: 'function', function: call };
  });
  return { role: 'assistant', content: text.replace(TOOL_CALL_PATTERN, '').trim(), tool_calls: toolCalls };
}

/** Reads each request's distribution from llama-server once, and keeps it in a file. */
export class DistributionStore {
  private readonly serverUrl: string;
  private readonly file: string;
  private readonly distributions = new Map<string, Promise<WeightedCompletion[]>>();

  constructor(serverUrl: string, file: string) {
    this.serverUrl = serverUrl;
    this.file = file;
    for (const line of existsSync(file) ? readFileSync(file, 'utf8').trimEnd().split('\n') : []) {
      const { key, completions } = JSON.parse(line);
      this.distributions.set(key, Promise.resolve(completions));
    }
  }

  getCompletions({ messages, tools, temperature, max_tokens }: ChatRequest): Promise<WeightedCompletion[]> {
    const request = { messages, tools, temperature, max_tokens };
    const key = computeHash(stringifyCanonicalJson(request));
    return getOrCompute(this.distributions, key, async () => {
      const completions = await (temperature ? readCompletions(this.serverUrl, request) : this.readGreedily(request));
      appendFileSync(this.file, `${JSON.stringify({ key, input: messages.at(-1)?.content, completions })}\n`);
      return completions;
    });
  }

  /** The judge runs at temperature 0, so it has one completion. */
  private async readGreedily(request: ChatRequest): Promise<WeightedCompletion[]> {
    const url = new URL('/v1/chat/completions', this.serverUrl);
    const { choices } = await postJson<{ choices: [{ message: { content: string } }] }>(url, request);
    return [{ text: choices[0].message.content, probability: 1 }];
  }
}

/** Returns the text of the completion at `quantile`, a number from 0 to 1. */
function selectText(completions: WeightedCompletion[], quantile: number): string {
  let cumulativeProbability = 0;
  for (const { text, probability } of completions) {
    cumulativeProbability += probability;
    if (quantile < cumulativeProbability) return text;
  }
  return completions[0]?.text ?? '';
}

/** Starts a server on loopback that answers each chat request with a seeded draw from `getCompletions`. */
export async function startDistributionServer(getCompletions: (request: ChatRequest) => Promise<WeightedCompletion[]>) {
  const random = createSeededRandom(1);
  const server = createServer(async (request, response) => {
    response.setHeader('content-type', 'application/json');
    try {
      const completions = await getCompletions((await json(request)) as ChatRequest);
      const message = parseCompletion(selectText(completions, random()));
      const choice = { index: 0, message, finish_reason: message.tool_calls.length > 0 ? 'tool_calls' : 'stop' };
      response.end(JSON.stringify({ choices: [choice], usage: { prompt_tokens: 600, completion_tokens: 20 } }));
    } catch (error) {
      response.writeHead(400).end(JSON.stringify({ error: { message: getErrorMessage(error) } }));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
