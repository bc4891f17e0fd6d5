import { unescape as decodePercentEscapes } from 'node:querystring';
import type { Dialect } from '../trace/types.ts';
import { isObject, type JsonObject, tryParseJson } from '../util/json.ts';
import { toObjects } from '../util/json-access.ts';
import { convertInteractionRequest, convertInteractionResponse, foldInteractionStream } from './gemini-interactions.ts';
import { catchUnreplayable, type LoggedCall, UnreplayableLogError } from './logged-call.ts';
import { readRequest } from './request.ts';
import { FAILED_CALL_REASON, readResponse } from './response.ts';
import { parseAwsEvents, parseServerSentEvents } from './stream-events.ts';
import { foldStream } from './streams.ts';

/** One HTTP request and its response, with any content encoding undone. Headers and query strings are never kept. */
export interface HttpExchange {
  /** A whole URL, or its path. */
  url: string;
  request: Uint8Array | string;
  status: number;
  contentType?: string;
  response: Uint8Array | string;
}

const INTERACTIONS_PATH = /(?:^|\/v1(?:alpha|beta)?\d?|\/locations\/[^/]+)\/interactions$/;

/** A pattern's group is the model, for the APIs that name it in the path. */
const MODEL_API_PATHS: [RegExp, Dialect][] = [
  [/(?:\/deployments\/([^/]+))?\/chat\/completions$/, 'openai-chat'],
  [/\/responses$/, 'openai-responses'],
  [/\/v1\/messages$|^\/messages$/, 'anthropic'],
  [/\/anthropic\/models\/([^/:]+):(?:streamRaw|raw)Predict$/, 'anthropic'],
  [/\/model\/([^/]*anthropic[^/]*)\/invoke(?:-with-response-stream)?$/, 'anthropic'],
  [/\/([^/:]+):(?:streamG|g)enerateContent$/, 'gemini'],
  [INTERACTIONS_PATH, 'gemini'],
  [/\/model\/(.+)\/converse(?:-stream)?$/, 'bedrock'],
];

export interface ModelApi {
  dialect: Dialect;
  model?: string;
  /** Set for Gemini's Interactions API, whose bodies differ from those of `generateContent`. */
  isInteraction?: boolean;
}

/** Returns the model API that `url` calls, or undefined for other endpoints, such as embeddings. */
export function detectModelApi(url: string): ModelApi | undefined {
  const [path = ''] = url.slice(0, 2000).split('?');
  for (const [pattern, dialect] of MODEL_API_PATHS) {
    const match = pattern.exec(path.replace(/\/$/, ''));
    if (match && pattern === INTERACTIONS_PATH) return { dialect, isInteraction: true };
    if (match) return { dialect, model: match[1] && decodePercentEscapes(match[1]) };
  }
  return undefined;
}

const decodeBody = (body: Uint8Array | string) => (typeof body === 'string' ? body : new TextDecoder().decode(body));

function parseResponseBody(
  { response, contentType = '' }: HttpExchange,
  { dialect, isInteraction }: ModelApi,
): JsonObject {
  if (contentType.includes('amazon.eventstream')) return foldStream(parseAwsEvents(Buffer.from(response)), dialect);
  const text = decodeBody(response);
  const body = tryParseJson(text);
  if (isInteraction)
    return convertInteractionResponse(isObject(body) ? body : foldInteractionStream(parseServerSentEvents(text)));
  // Without `alt=sse`, Gemini streams one JSON list.
  return isObject(body) ? body : foldStream(body ? toObjects(body) : parseServerSentEvents(text), dialect);
}

/** Returns the model call in `exchange`, or the reason to skip it. Returns undefined if it is not a model call. */
export function readExchange(exchange: HttpExchange): { call: LoggedCall } | { skipped: string } | undefined {
  const api = detectModelApi(exchange.url);
  if (!api) return undefined;
  return catchUnreplayable(() => {
    if (exchange.status < 200 || exchange.status > 299)
      throw new UnreplayableLogError(`${FAILED_CALL_REASON} (HTTP ${exchange.status})`);
    const body = tryParseJson(decodeBody(exchange.request));
    if (!isObject(body)) throw new UnreplayableLogError("the request's body is not a JSON object");
    // Azure routes by the deployment in the path, and ignores the body's `model`.
    const fields = api.isInteraction
      ? convertInteractionRequest(body)
      : { ...body, model: api.model ?? body.model ?? null };
    const request = readRequest(fields, api.dialect);
    const response = readResponse(parseResponseBody(exchange, api));
    if (!response) throw new UnreplayableLogError('the response holds no message');
    return { call: { ...request, ...response } };
  });
}
