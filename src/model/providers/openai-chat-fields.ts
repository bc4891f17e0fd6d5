import type { JsonObject } from '../../util/json.ts';
import { toObjects } from '../../util/json-access.ts';
import { ProviderError } from '../types.ts';
import type { ProviderRequest } from './provider-api.ts';

/** A field of assistant messages that some Chat Completions servers require and others reject. */
interface RequiredField {
  /** Matches the error of a server that requires it. */
  errorPattern: RegExp;
  value: JsonObject;
  isLastMessageOnly?: boolean;
}

const REQUIRED_FIELDS: RequiredField[] = [
  // Recorded reasoning follows from the recorded prompt, so a placeholder is sent. Kimi rejects an empty string.
  { errorPattern: /reasoning_content/, value: { reasoning_content: ' ' } },
  { errorPattern: /\bwith prefix\b/i, value: { prefix: true }, isLastMessageOnly: true },
];

/** The fields that each endpoint and model has required so far. */
const fieldsByModel = new Map<string, RequiredField[]>();

function getTargetMessages(body: JsonObject, { isLastMessageOnly }: RequiredField): JsonObject[] {
  return toObjects(body.messages)
    .slice(isLastMessageOnly ? -1 : 0)
    .filter(({ role }) => role === 'assistant');
}

/** Returns a copy of `body` with `field` in its target messages. */
function addField(body: JsonObject, field: RequiredField): JsonObject {
  const targets = new Set(getTargetMessages(body, field));
  const messages = toObjects(body.messages).map((message) =>
    targets.has(message) ? { ...message, ...field.value } : message,
  );
  return { ...body, messages };
}

/** Sends `body`, and again with each field that a rejection names. A gateway's model name does not identify the server. */
export async function sendWithRequiredFields(
  url: unknown,
  body: JsonObject,
  { request, send }: ProviderRequest,
): Promise<string> {
  const modelKey = `${request.endpoint.provider} ${request.endpoint.baseUrl} ${request.model}`;
  const fields = [...(fieldsByModel.get(modelKey) ?? [])];
  for (;;) {
    try {
      const response = await send(url, fields.reduce(addField, body));
      if (fields.length > 0) fieldsByModel.set(modelKey, fields);
      return response;
    } catch (error) {
      if (!(error instanceof ProviderError) || error.isRetryable) throw error;
      const missing = REQUIRED_FIELDS.find(
        (field) => !fields.includes(field) && field.errorPattern.test(error.message),
      );
      if (!missing || getTargetMessages(body, missing).length === 0) throw error;
      fields.push(missing);
    }
  }
}
