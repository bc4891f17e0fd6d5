import OpenAI from 'openai';
import { answerAll, prompt, runTool, tools } from './shop.mjs';

const runnable = tools.map((tool) => ({
  type: 'function',
  function: { ...tool, parse: JSON.parse, function: (args) => runTool(tool.name, args) },
}));

await answerAll((content) => {
  const messages = [
    { role: 'system', content: prompt },
    { role: 'user', content },
  ];
  return new OpenAI().chat.completions
    .runTools({ model: 'gpt-4o-mini', messages, tools: runnable, stream: true })
    .finalContent();
});
