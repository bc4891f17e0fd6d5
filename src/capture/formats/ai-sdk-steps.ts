import type { Json, JsonObject } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, toArray, toObject, toObjects } from '../../util/json-access.ts';
import { getMessagesField } from '../../wire/request.ts';
import type { SpanOperation } from '../spans/span.ts';
import { findLogged } from '../spans/tool-spans.ts';
import type { ImportFormat } from './format.ts';

function getToolResults(step: JsonObject): JsonObject[] {
  const parts = toObjects(step.content).filter(({ type }) => type === 'tool-result' || type === 'tool-error');
  const results = parts.length > 0 ? parts : toObjects(step.toolResults);
  return results.map(({ output = null, result = output, error = null, ...part }) => ({
    ...part,
    type: 'tool-result',
    output:
      part.type === 'tool-error'
        ? { type: 'error-text', value: getAtPath(error, 'message') ?? error }
        : { type: 'json', value: result },
  }));
}

function getAssistantMessage(step: JsonObject): JsonObject {
  const content = toObjects(step.content).filter(({ type }) => type !== 'tool-result' && type !== 'tool-error');
  return {
    role: 'assistant',
    content: content.length > 0 ? content : (step.text ?? ''),
    toolCalls: step.toolCalls ?? [],
  };
}

/** Returns one model call for each of `steps`, and one tool span for each result of the last step. */
function expandSteps({ span, fields }: SpanOperation, steps: JsonObject[]): SpanOperation[] {
  const input = decodeNestedJson(findLogged(fields.inputs));
  const request = toObject(input);
  const prompt = getMessagesField(request) ?? input;
  const history: Json[] = typeof prompt === 'string' ? [{ role: 'user', content: prompt }] : [...toArray(prompt)];
  const modelCalls = steps.map((step, index): SpanOperation => {
    const inputs = [{ ...request, messages: [...history] }];
    const results = getToolResults(step);
    history.push(getAssistantMessage(step), ...(results.length > 0 ? [{ role: 'tool', content: results }] : []));
    return {
      span: { ...span, id: `${span.id}/${index}` },
      fields: { ...fields, inputs, outputs: [step], finishReason: null },
    };
  });
  const toolCalls = getToolResults(steps.at(-1) ?? {}).map(
    ({ toolName, toolCallId, input, output }, index): SpanOperation => ({
      span: { ...span, id: `${span.id}/tool/${index}` },
      fields: {
        kind: 'tool',
        toolName,
        toolCallId,
        inputs: [input],
        outputs: [getAtPath(output, 'value')],
        settings: {},
      },
    }),
  );
  return [...modelCalls, ...toolCalls];
}

/** A span whose output is the result of the Vercel AI SDK's `generateText` or `streamText`: a whole agent loop. */
export const aiSdkSteps: ImportFormat = {
  normalizeTrace(operations) {
    const wrapperIds = new Set(
      operations.filter(({ fields }) => fields.kind === 'model').map(({ span }) => span.parentId),
    );
    return operations.flatMap((operation) => {
      // Child spans record each request as it was sent, so they take precedence.
      if (operation.fields.kind !== 'model' || wrapperIds.has(operation.span.id)) return operation;
      const steps = toObjects(getAtPath(decodeNestedJson(findLogged(operation.fields.outputs)), 'steps'));
      return steps.length > 0 && steps.every((step) => step.finishReason) ? expandSteps(operation, steps) : operation;
    });
  },
};
