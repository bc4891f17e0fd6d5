// A refund agent on the AI SDK, with its OpenTelemetry integration. It exports to COLLECTOR_URL.
import { readFileSync } from 'node:fs';
import { openai } from '@ai-sdk/openai';
import { OpenTelemetry } from '@ai-sdk/otel';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { generateText, jsonSchema, registerTelemetry, stepCountIs } from 'ai';

const exporter = new OTLPTraceExporter({ url: `${process.env.COLLECTOR_URL}/v1/traces` });
const provider = new TracerProvider({ spanProcessors: [new BatchSpanProcessor({ exporter })] });
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
trace.setGlobalTracerProvider(provider);
registerTelemetry(new OpenTelemetry());

const instructions = readFileSync('prompt.md', 'utf8');
const { model, ...settings } = JSON.parse(readFileSync('settings.json', 'utf8'));
const toolEntries = JSON.parse(readFileSync('tools.json', 'utf8')).map(
  ({ function: { name, description, parameters } }) => [
    name,
    {
      description,
      inputSchema: jsonSchema(parameters),
      execute: ({ order_id, amount }) =>
        name === 'refund' ? { order_id, refunded: amount } : { order_id, status: 'delivered', total: 25 },
    },
  ],
);
const tools = Object.fromEntries(toolEntries);

const [api, ...questions] = process.argv.slice(3);
for (const prompt of questions) {
  const request = { model: openai[api](model), instructions, tools, prompt, stopWhen: stepCountIs(5), ...settings };
  console.log((await generateText(request)).text);
}
await provider.shutdown();
