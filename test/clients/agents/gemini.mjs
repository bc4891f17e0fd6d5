import { GoogleGenAI } from '@google/genai';
import { answerAll, prompt, runTool, tools } from './shop.mjs';

const functionDeclarations = tools.map(({ parameters, ...tool }) => ({ ...tool, parametersJsonSchema: parameters }));
const config = { systemInstruction: prompt, tools: [{ functionDeclarations }] };

async function answer(chat, message) {
  const chunks = await Array.fromAsync(await chat.sendMessageStream({ message }));
  const [call] = chunks.flatMap((chunk) => chunk.functionCalls ?? []);
  if (!call) return chunks.map((chunk) => chunk.text).join('');
  return answer(chat, { functionResponse: { name: call.name, response: runTool(call.name, call.args) } });
}

const client = new GoogleGenAI({});
await answerAll((question) => answer(client.chats.create({ model: 'gemini-2.5-flash', config }), question));
