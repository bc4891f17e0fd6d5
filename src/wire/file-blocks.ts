import type { ContentPart } from '../trace/types.ts';
import type { JsonObject } from '../util/json.ts';
import { getOwnEntry, omitUndefined, toNonEmptyString, toObject } from '../util/json-access.ts';
import { UnreplayableLogError } from './logged-call.ts';

const MEDIA_TYPES_BY_FORMAT: Record<string, string> = {
  pdf: 'application/pdf',
  txt: 'text/plain',
  md: 'text/markdown',
  csv: 'text/csv',
  html: 'text/html',
  mp3: 'audio/mpeg',
};

/** What Langfuse, Braintrust and OpenInference log instead of a file's bytes. */
const OMITTED_CONTENT = /^(@@@langfuseMedia:|<omitted>$|__REDACTED__$)/;

/** Reads an image, audio or document block. Dialects differ only in the nesting and names of its fields. */
export function readFileBlock(block: JsonObject, kind: string): ContentPart {
  const outerFields: JsonObject = { ...block, ...toObject(block[kind]) };
  const fields: JsonObject = { ...outerFields, ...toObject(outerFields.source), ...toObject(outerFields.image) };
  const findString = (...keys: string[]) => keys.map((key) => toNonEmptyString(fields[key])).find(Boolean);
  const family = /image|audio|video/.exec(findString('modality') ?? kind)?.[0];
  const format = findString('format');
  const mediaType =
    findString('mediaType', 'media_type', 'mimeType', 'mime_type') ??
    getOwnEntry(MEDIA_TYPES_BY_FORMAT, format) ??
    (family ? `${family}/${format ?? '*'}` : 'application/pdf');
  const filename = findString('filename', 'name', 'title');
  const source =
    findString('url', 'uri', 'image_url', 'file_url', 'fileUri', 'file_uri') ??
    findString('data', 'file_data', 'bytes', 'base64', 'image', 'content');
  if (source === undefined || OMITTED_CONTENT.test(source))
    throw new UnreplayableLogError('a message holds a file whose content is not in the log');
  if (fields.type === 'text') return { type: 'text', text: source };
  const dataUrlMatch = /^data:([^;,]*)[^,]{0,200},/.exec(source.slice(0, 400));
  if (dataUrlMatch) {
    return omitUndefined({
      type: 'file',
      mediaType: dataUrlMatch[1] || mediaType,
      data: source.slice(dataUrlMatch[0].length),
      filename,
    });
  }
  const body = /^[a-z][a-z\d]{1,9}:/.test(source) ? { url: source } : { data: source };
  return omitUndefined({ type: 'file', mediaType, ...body, filename });
}
