import OpenAI from 'openai';
import { answerAll, prompt, runTool, tools } from './shop.mjs';

const setup = {
  model: 'gpt-4o-mini',
  instructions: prompt,
  tools: tools.map((tool) => ({ type: 'function', ...tool })),
};

async function answer(input, previous_response_id) {
  const { id, output } = await new OpenAI().responses.stream({ ...setup, input, previous_response_id }).finalResponse();
  const [{ call_id, name, arguments: args, content }] = output;
  if (!call_id) return content[0].text;
  return answer(
    [{ type: 'function_call_output', call_id, output: JSON.stringify(runTool(name, JSON.parse(args))) }],
    id,
  );
}

await answerAll((content) => answer([{ role: 'user', content }]));
