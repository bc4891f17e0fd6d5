import { LineCounter, parseDocument } from 'yaml';
import { UserError } from '../../util/errors.ts';
import { type JsonObject, stringifyJson } from '../../util/json.ts';
import { getAtPath, type JsonField, toNonEmptyString, toObject, toObjects } from '../../util/json-access.ts';
import { checkYamlDepth } from '../../util/validate.ts';
import { createCallOrigin, RunAssembler } from '../../wire/assemble-runs.ts';
import { readExchange } from '../../wire/exchange.ts';
import type { ImportOutcome } from '../../wire/logged-call.ts';
import { decodeBody } from '../content-encoding.ts';
import { MAX_RECORD_BYTES } from '../json-records.ts';
import { formatIsoTime, parseTimestamp } from '../timestamps.ts';
import type { ImportFormat } from './format.ts';

/** Returns the recorded requests: `interactions` in Python's VCR, `http_interactions` in Ruby's. */
export function getInteractions(record: JsonObject): JsonField {
  const interactions = record.interactions ?? record.http_interactions;
  return getAtPath(interactions, 0, 'request') ? interactions : undefined;
}

/** Ruby writes `!binary` where YAML has `!!binary`. */
const RUBY_BINARY_TAG = { tag: '!binary', resolve: (text: string) => Buffer.from(text, 'base64') };

export function parseCassette(text: string, file: string): JsonObject {
  checkYamlDepth({ file, text });
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    intAsBigInt: true,
    uniqueKeys: false,
    customTags: [RUBY_BINARY_TAG],
    logLevel: 'error',
  });
  const [error] = document.errors;
  const fix = 'Correct the syntax, or record the cassette again.';
  // The parser's message is not shown, because it quotes unredacted text.
  if (error)
    throw new UserError(`${file}:${lineCounter.linePos(error.pos[0]).line}`, `invalid YAML (${error.code})`, fix);
  try {
    return toObject(document.toJS());
  } catch {
    throw new UserError(`${file}:1`, 'invalid YAML (an alias is undefined or expands too often)', fix);
  }
}

function getHeader(message: JsonObject, name: string): string | undefined {
  const [, value] = Object.entries(toObject(message.headers)).find(([key]) => key.toLowerCase() === name) ?? [];
  return toNonEmptyString(getAtPath(value, 0));
}

function readBody(message: JsonObject): Uint8Array | string {
  if (message.parsed_body) return stringifyJson(message.parsed_body);
  const base64 = toNonEmptyString(getAtPath(message.body, 'base64_string'));
  const body = base64
    ? Buffer.from(base64, 'base64')
    : (getAtPath(message.body, 'string') ?? message.body ?? message.content);
  if (!(body instanceof Uint8Array)) return typeof body === 'string' ? body : '';
  const encoding = getHeader(message, 'content-encoding');
  // Some recorders decompress a body and keep its `content-encoding` header.
  return (encoding && decodeBody(body, encoding, MAX_RECORD_BYTES)) || body;
}

const readCassette = (record: JsonObject, file: string) => readInteractions(toObjects(getInteractions(record)), file);

/** Returns the runs in `interactions`, which are HTTP requests with their responses in VCR's structure. */
export function readInteractions(interactions: JsonObject[], file: string): ImportOutcome[] {
  const assembler = new RunAssembler();
  const skips: ImportOutcome[] = [];
  for (const [index, interaction] of interactions.entries()) {
    const [request, response] = [toObject(interaction.request), toObject(interaction.response)];
    const location = `${file}, request ${index + 1}`;
    const url = toNonEmptyString(request.uri ?? request.url);
    if (!url || !interaction.response) {
      skips.push({
        place: location,
        skipped: 'the cassette is damaged: the request has no "uri" or no "response"',
      });
      continue;
    }
    const result = readExchange({
      url,
      request: readBody(request),
      status: Number(
        toNonEmptyString(getAtPath(response.status, 'code') ?? response.status_code ?? response.code) ?? 200,
      ),
      contentType: getHeader(response, 'content-type'),
      response: readBody(response),
    });
    const time = formatIsoTime(
      parseTimestamp(Date.parse(toNonEmptyString(interaction.recorded_at) ?? getHeader(response, 'date') ?? '')),
    );
    if (result && 'call' in result) assembler.add(result.call, createCallOrigin(location, time));
    else if (result) skips.push({ place: location, ...result });
  }
  const outcomes = [...skips, ...assembler.listRuns()];
  return outcomes.length > 0 ? outcomes : [{ place: file, skipped: 'the file contains no request to a model API' }];
}

/** The HTTP requests and responses that a VCR library recorded, as YAML or JSON. */
export const cassette: ImportFormat = {
  readRecord(record, path) {
    if (!getInteractions(record)) return undefined;
    return [{ path, kind: 'runs', readRuns: ({ file }) => readCassette(record, file) }];
  },

  readYaml(text, file) {
    return /^(http_)?interactions:/m.test(text) ? readCassette(parseCassette(text, file), file) : undefined;
  },
};
