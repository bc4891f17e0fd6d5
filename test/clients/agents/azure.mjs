import { AzureOpenAI } from 'openai';

// With this variable set, the request could be forwarded to a default upstream. Exit before any request is sent.
if (process.env.OPENAI_BASE_URL) throw new Error('OPENAI_BASE_URL must be unset for an Azure app.');

const client = new AzureOpenAI(process.argv[2] === 'option' ? { endpoint: process.env.AZURE_OPENAI_ENDPOINT } : {});
const messages = [
  { role: 'system', content: 'Refund.' },
  { role: 'user', content: 'Hello' },
];
await client.chat.completions.create({ model: 'desk', messages });
