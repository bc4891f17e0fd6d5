const countTokens = (messages) => Math.ceil(messages.map(({ content }) => content ?? '').join('').length / 4);

/**
 * Returns Ollama's raw response to the Chat Completions request `body`. Like Ollama, it drops the oldest non-system
 * messages, except the last, until the prompt fits `contextLength`, and otherwise cuts it to `truncatedLength`.
 */
export function createOllamaResponse(
  body,
  { contextLength, truncatedLength = contextLength, fingerprint = 'fp_ollama' },
) {
  const systemMessages = body.messages.filter(({ role }) => role === 'system');
  const history = body.messages.filter(({ role }) => role !== 'system');
  while (history.length > 1 && countTokens([...systemMessages, ...history]) > contextLength) history.shift();
  const tokenCount = countTokens([...systemMessages, ...history]);
  return {
    status: 200,
    body: {
      system_fingerprint: fingerprint,
      choices: [{ message: { role: 'assistant', content: 'Done.' }, finish_reason: 'stop' }],
      usage: { prompt_tokens: tokenCount > contextLength ? truncatedLength : tokenCount, completion_tokens: 2 },
    },
  };
}
