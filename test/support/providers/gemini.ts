import { isObject } from '../../../src/util/json.ts';
import { checkKeys, extractText, parseArguments, toList } from './meaning.ts';

function parseTurns(role, { text, thought, functionCall, functionResponse, inlineData, fileData }) {
  if (functionCall) return { call: functionCall.name, args: functionCall.args };
  if (inlineData || fileData) return { file: inlineData?.data ?? fileData.fileUri };
  if (!functionResponse) return text && !thought ? { [role === 'model' ? 'assistant' : 'user']: text } : [];
  const { response, parts } = functionResponse;
  return [
    { result: parseArguments(response.output ?? response) },
    ...toList(parts).flatMap((part) => parseTurns(role, part)),
  ];
}

export const gemini = {
  buildError: (message) => ({ error: { code: 400, message, status: 'INVALID_ARGUMENT' } }),
  read({ model, ...body }, checkRule) {
    const { contents, generationConfig: config = {} } = body;
    checkKeys(body, 'contents systemInstruction tools toolConfig generationConfig safetySettings', checkRule);
    const knownKeys = `temperature topP topK maxOutputTokens stopSequences seed thinkingConfig responseMimeType
      responseJsonSchema responseModalities`;
    checkKeys(config, knownKeys, checkRule);
    for (const tool of toList(body.tools)) checkKeys(tool, 'functionDeclarations', checkRule);
    checkRule(contents[0]?.role === 'user', 'the first turn must be the user’s');
    checkRule(!model.includes('gemini-3') || contents.at(-1)?.role === 'user', 'the last turn must be the user’s');
    for (const [index, { parts }] of contents.entries()) {
      checkRule(parts.length > 0, 'parts must not be empty');
      const calls = parts.filter((part) => part.functionCall);
      const results = toList(contents[index + 1]?.parts).filter((part) => part.functionResponse);
      checkRule(calls.length === results.length, 'each function call needs one response, in the next turn');
      checkRule(
        calls.every((part) => isObject(part.functionCall.args)),
        'args must be an object',
      );
      checkRule(!model.includes('gemini-3') || !calls[0] || calls[0].thoughtSignature, 'thought signature is missing');
    }
    const callingConfig = body.toolConfig?.functionCallingConfig;
    return {
      system: extractText(body.systemInstruction?.parts),
      turns: contents.flatMap(({ role, parts }) => parts.flatMap((part) => parseTurns(role, part))),
      tools: toList(body.tools)
        .flatMap((tool) => tool.functionDeclarations ?? tool.function_declarations)
        .map(({ name, description, ...rest }) => ({
          name,
          description: description || undefined,
          schema: rest.parametersJsonSchema ?? rest.parameters_json_schema ?? rest.parameters,
        })),
      choice:
        callingConfig?.allowedFunctionNames?.length === 1
          ? callingConfig.allowedFunctionNames[0]
          : { AUTO: 'auto', VALIDATED: 'auto', ANY: 'required', NONE: 'none' }[callingConfig?.mode],
      schema: config.responseJsonSchema,
    };
  },
  write: ({ text, calls, reasoning, finish = 'STOP', model, usage }) => ({
    modelVersion: model,
    candidates: [
      {
        content: {
          role: 'model',
          parts: [
            ...toList(reasoning).map((text) => ({ text, thought: true })),
            { text },
            ...calls.map(({ name, input }) => ({ functionCall: { name, args: input } })),
          ],
        },
        finishReason: finish,
      },
    ],
    usageMetadata: { promptTokenCount: usage.input, candidatesTokenCount: usage.output - 5, thoughtsTokenCount: 5 },
  }),
};
