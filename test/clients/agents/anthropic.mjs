import Anthropic from '@anthropic-ai/sdk';
import { answerAll, prompt, runTool, tools } from './shop.mjs';

const setup = {
  model: 'claude-sonnet-5',
  max_tokens: 500,
  system: prompt,
  tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
};

async function answer(messages) {
  const { content } = await new Anthropic().messages.stream({ ...setup, messages }).finalMessage();
  const [{ id, name, input, text }] = content;
  if (!id) return text;
  const result = { type: 'tool_result', tool_use_id: id, content: JSON.stringify(runTool(name, input)) };
  return answer([...messages, { role: 'assistant', content }, { role: 'user', content: [result] }]);
}

await answerAll((content) => answer([{ role: 'user', content }]));
