import type { JsonObject } from '../../util/json.ts';
import { sanitizeLogText, truncateText } from '../../util/text.ts';
import { ProviderError } from '../types.ts';

interface PathAndBody {
  path: string;
  body: JsonObject;
}

export const isClaudeOnVertex = (model: string): boolean => model.startsWith('claude');

/** Converts a request to Gemini's or Anthropic's own API to the request that Vertex AI expects. */
export function convertToVertexRequest({ path, body }: PathAndBody, model: string): PathAndBody {
  if (!isClaudeOnVertex(model)) return { path: `/publishers/google${path}`, body };
  // `model` becomes a part of the URL path, where it could send the token to another Google API.
  if (!/^[\w.@-]+$/.test(model)) {
    throw new ProviderError(
      'no-model',
      `"${sanitizeLogText(truncateText(model, 100))}" is not a valid Vertex AI model name. Expected a name such as claude-sonnet-5.`,
    );
  }
  const { model: _, ...fields } = body;
  return {
    path: `/publishers/anthropic/models/${model}:rawPredict`,
    body: { ...fields, anthropic_version: 'vertex-2023-10-16' },
  };
}
