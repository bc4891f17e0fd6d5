import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { decodeBody } from '../../capture/content-encoding.ts';
import type { Trace } from '../../trace/types.ts';
import { isObject, stringifyJson, tryParseJson } from '../../util/json.ts';
import { toNonEmptyString } from '../../util/json-access.ts';
import { detectModelApi } from '../../wire/exchange.ts';
import { catchUnreplayable } from '../../wire/logged-call.ts';
import { readRequest } from '../../wire/request.ts';
import type { AppCapture } from '../types.ts';
import { Replayer, type ReplayProxyOptions } from './replayer.ts';
import { type EncodedResponse, RESPONSE_ENCODERS } from './responses.ts';
import { listUnsentFields } from './unsent-fields.ts';

export interface ReplayProxy {
  handleRequest: RequestListener;
  /** Returns what the proxy has received so far, redacted. */
  getCapture(): AppCapture;
}

const MAX_BODY_BYTES = 64 * 2 ** 20;

/** Returns the decompressed body of `request`, or undefined if it exceeds `MAX_BODY_BYTES` or cannot be decompressed. */
async function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of request) {
    byteCount += chunk.length;
    if (byteCount <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (byteCount > MAX_BODY_BYTES) return undefined;
  const encoding = request.headers['content-encoding'] ?? 'identity';
  return encoding === 'identity' ? Buffer.concat(chunks) : decodeBody(Buffer.concat(chunks), encoding, MAX_BODY_BYTES);
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(stringifyJson(body));
}

/** Sends an error whose `status` the SDKs do not retry, in the format whose message they display. */
function sendError(response: ServerResponse, status: 400 | 404, message: string): void {
  sendJson(response, status, { error: { type: 'replaygate', code: status, message: `replaygate replay: ${message}` } });
}

function sendEvents(response: ServerResponse, events: EncodedResponse['events']): void {
  const lines = events.map((event) => {
    if (typeof event === 'string') return `data: ${event}\n\n`;
    return `${'type' in event ? `event: ${event.type}\n` : ''}data: ${stringifyJson(event)}\n\n`;
  });
  response.writeHead(200, { 'content-type': 'text/event-stream' }).end(lines.join(''));
}

/** Creates the handler that answers one run of the app from `traces`, and captures its requests. It calls no model. */
export function createReplayProxy(traces: Trace[], options: ReplayProxyOptions = {}): ReplayProxy {
  const replayer = new Replayer(traces, options);
  let conversationCount = 0;

  function rejectRequest(response: ServerResponse, reason: string): void {
    replayer.answerUnreadableRequest(reason);
    sendError(response, 400, reason);
  }

  function routeRequest(
    { method, url = '' }: IncomingMessage,
    bytes: Buffer | undefined,
    response: ServerResponse,
  ): void {
    const api = method === 'POST' ? detectModelApi(url) : undefined;
    if (!api) {
      if (method === 'POST' && /\/conversations(?:\?|$)/.test(url))
        sendJson(response, 200, {
          id: `conv_${++conversationCount}`,
          object: 'conversation',
          created_at: 1,
          metadata: {},
        });
      else sendError(response, 404, 'only model calls are recorded. Mock this endpoint in `app.run`.');
      return;
    }
    const encodeResponse = api.isInteraction ? undefined : RESPONSE_ENCODERS[api.dialect];
    const body = bytes && tryParseJson(bytes.toString());
    if (!encodeResponse || !isObject(body)) {
      rejectRequest(
        response,
        encodeResponse
          ? `its body is not a JSON object of at most ${MAX_BODY_BYTES / 2 ** 20} MB`
          : `app replay does not support the ${api.isInteraction ? 'Interactions' : api.dialect} API`,
      );
      return;
    }
    const answer = catchUnreplayable(() => {
      const request = readRequest({ model: api.model ?? null, ...body }, api.dialect);
      return { output: replayer.answerRequest(request, listUnsentFields(body)), tools: request.setup.tools };
    });
    const { output, tools = [] } =
      'skipped' in answer ? { output: replayer.answerUnreadableRequest(answer.skipped) } : answer;
    const model = toNonEmptyString(body.model) ?? api.model ?? '';
    const encoded = encodeResponse({ ...output.turn, id: output.id, model, tools });
    if (body.stream === true || /[?&]alt=sse\b/.test(url)) sendEvents(response, encoded.events);
    // Without `alt=sse`, Gemini streams one JSON list.
    else sendJson(response, 200, url.includes(':streamGenerateContent') ? encoded.events : encoded.body);
  }

  return {
    async handleRequest(request, response) {
      try {
        routeRequest(request, await readBody(request), response);
      } catch (error) {
        // The error's message may quote the request, which is unredacted.
        if (request.complete)
          rejectRequest(response, `reading it threw ${error instanceof Error ? error.name : 'an error'}`);
        else response.destroy();
      }
    },
    getCapture: () => replayer.captureBuilder.buildCapture(),
  };
}
