import { isObject, type JsonObject, tryParseJson } from '../util/json.ts';
import { toNonEmptyString, toObject } from '../util/json-access.ts';
import { UnreplayableLogError } from './logged-call.ts';

export const INCOMPLETE_STREAM_REASON = "the response's stream ended before the model had finished";

export function parseServerSentEvents(text: string): JsonObject[] {
  return text.split(/\r?\n\r?\n/).flatMap((event) => {
    const lines = event.split(/\r?\n/).filter((line) => line.startsWith('data:'));
    const data = lines.map((line) => line.slice(5).trim()).join('\n');
    if (data === '') return [];
    const value = data === '[DONE]' ? { done: true } : tryParseJson(data);
    if (!isObject(value)) throw new UnreplayableLogError(INCOMPLETE_STREAM_REASON);
    return [value];
  });
}

/** A frame is its length, its headers' length and a checksum; then the headers, the payload and another checksum. */
const PRELUDE_BYTES = 12;
const CHECKSUM_BYTES = 4;

/** Parses Bedrock's binary event stream. Each event is returned as `{[type]: payload}`, as in AWS's SDKs. */
export function parseAwsEvents(bytes: Buffer): JsonObject[] {
  const events: JsonObject[] = [];
  for (let rest = bytes; rest.length > 0;) {
    const length = rest.length < PRELUDE_BYTES ? 0 : rest.readUInt32BE(0);
    if (length < PRELUDE_BYTES + CHECKSUM_BYTES || length > rest.length)
      throw new UnreplayableLogError(INCOMPLETE_STREAM_REASON);
    const payloadStart = PRELUDE_BYTES + rest.readUInt32BE(4);
    const headers = rest.subarray(PRELUDE_BYTES, payloadStart);
    const payload = toObject(tryParseJson(rest.toString('utf8', payloadStart, length - CHECKSUM_BYTES)));
    const type = readStringHeader(headers, ':event-type');
    // InvokeModel wraps the model's own events in chunks. A frame without a type is an exception.
    const chunk = type === 'chunk' && Buffer.from(toNonEmptyString(payload.bytes) ?? '', 'base64').toString();
    events.push(chunk ? toObject(tryParseJson(chunk)) : { [type ?? 'error']: payload });
    rest = rest.subarray(length);
  }
  return events;
}

/** A text header is its name, the byte 7, its value's length in two bytes, and its value. */
function readStringHeader(headers: Buffer, name: string): string | undefined {
  const start = headers.indexOf(`${name}\x07`) + name.length + 3;
  if (start < name.length + 3 || start > headers.length) return undefined;
  return headers.toString('utf8', start, start + headers.readUInt16BE(start - 2));
}
