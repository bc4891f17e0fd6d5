import type { JsonObject } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, toNonEmptyString, toObject, toObjects } from '../../util/json-access.ts';
import { parseTimestamp } from '../timestamps.ts';
import { readInteractions } from './cassette.ts';
import type { ImportFormat } from './format.ts';

/** Returns a body as VCR stores it. Polly writes a compressed body as a JSON list of base64 or hex chunks. */
function convertBody({ text, encoding, _isBinary }: JsonObject): JsonObject {
  const chunks = encoding === 'base64' || _isBinary ? decodeNestedJson(text) : undefined;
  if (chunks === undefined) return { string: text ?? '' };
  const bytes = [chunks].flat().map((chunk) => Buffer.from(String(chunk), encoding === 'base64' ? 'base64' : 'hex'));
  return { base64_string: Buffer.concat(bytes).toString('base64') };
}

/** Converts an entry to a VCR interaction. */
function convertEntry({ request, response, startedDateTime = null }: JsonObject): JsonObject {
  const { status = null, headers, content } = toObject(response);
  const headerEntries = toObjects(headers).map(({ name, value = null }) => [toNonEmptyString(name) ?? '', value]);
  return {
    recorded_at: startedDateTime,
    request: { url: getAtPath(request, 'url') ?? null, body: convertBody(toObject(getAtPath(request, 'postData'))) },
    response: {
      status_code: status,
      headers: { 'content-type': getAtPath(content, 'mimeType') ?? null, ...Object.fromEntries(headerEntries) },
      body: convertBody(toObject(content)),
    },
  };
}

/** An HTTP archive from a browser, a proxy or Polly. */
export const har: ImportFormat = {
  readRecord({ log }, path) {
    const entries = getAtPath(log, 'entries');
    if (!Array.isArray(entries) || !(getAtPath(log, 'version') ?? getAtPath(entries, 0, 'request'))) return undefined;
    const getStartMs = ({ startedDateTime }: JsonObject) => parseTimestamp(startedDateTime) ?? 0;
    // Polly sorts entries by the hash of their request.
    const sortedEntries = toObjects(entries)
      .filter(({ request }) => getAtPath(request, 'method') !== 'OPTIONS')
      .sort((a, b) => getStartMs(a) - getStartMs(b));
    return [{ path, kind: 'runs', readRuns: ({ file }) => readInteractions(sortedEntries.map(convertEntry), file) }];
  },
};
