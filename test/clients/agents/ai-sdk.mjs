import { openai } from '@ai-sdk/openai';
import { jsonSchema, stepCountIs, streamText } from 'ai';
import { answerAll, prompt, runTool, tools } from './shop.mjs';

const entries = tools.map(({ name, description, parameters }) => [
  name,
  { description, inputSchema: jsonSchema(parameters), execute: (args) => runTool(name, args) },
]);
const setup = { model: openai('gpt-4o-mini'), instructions: prompt, tools: Object.fromEntries(entries) };

await answerAll((question) => streamText({ ...setup, prompt: question, stopWhen: stepCountIs(5) }).text);
