import { GoogleGenAI } from '@google/genai';
import { answerAll, prompt, runTool, tools } from './shop.mjs';

const client = new GoogleGenAI({});
const settings = {
  model: 'gemini-3-flash',
  system_instruction: prompt,
  tools: tools.map((tool) => ({ type: 'function', ...tool })),
  generation_config: { max_output_tokens: 500, thinking_level: 'low' },
};

async function answer(input, previous_interaction_id) {
  const { id, steps, output_text } = await client.interactions.create({ ...settings, input, previous_interaction_id });
  const call = steps.find(({ type }) => type === 'function_call');
  if (!call) return output_text;
  const result = runTool(call.name, call.arguments);
  return answer([{ type: 'function_result', call_id: call.id, name: call.name, result }], id);
}

await answerAll((question) => answer(question));
