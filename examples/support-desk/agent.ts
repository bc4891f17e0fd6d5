/**
 * A support desk over fake tools. Runs each scenario against a real model and prints one chat log a line:
 *
 *   node examples/support-desk/agent.ts > runs.jsonl
 */
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

interface DeskToolCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
}

interface DeskMessage {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string | null;
  tool_calls?: DeskToolCall[];
  tool_call_id?: string;
}

interface DeskScenario {
  name: string;
  user: string;
  /** The maximum number of model calls to record. With 1, the log ends with the tool's response. */
  steps: number;
}

interface DeskToolArguments {
  order_id?: number;
  topic?: string;
  method?: string;
  team?: string;
}

const readAgentFile = (file: string) => readFileSync(new URL(file, import.meta.url), 'utf8');

const baseUrl = process.env.OPENAI_BASE_URL ?? 'http://127.0.0.1:8080/v1';
const prompt = readAgentFile('prompt.md');
const tools: unknown[] = JSON.parse(readAgentFile('tools.json'));
const llm: { model: string; params: Record<string, unknown> } = parse(readAgentFile('llm.yml'));
const scenarios: DeskScenario[] = parse(readAgentFile('scenarios.yml'));
const settings = { model: llm.model, tools, ...llm.params };

const orders: Record<number, object> = {
  12: { status: 'shipped', arrives: 'Friday' },
  27: { status: 'delayed', arrives: 'Monday' },
  58: { status: 'delivered' },
  64: { status: 'packing' },
};

const articles: Record<string, object> = {
  shipping: { delivery_days: 3 },
  returns: { return_within_days: 30 },
  warranty: { warranty_years: 2 },
  payment: { accepted: ['card', 'voucher'] },
};

const handlers: Record<string, (args: DeskToolArguments) => object | undefined> = {
  get_order: ({ order_id = 0 }) => orders[order_id],
  search_help: ({ topic = '' }) => articles[topic],
  cancel_order: () => ({ status: 'cancelled' }),
  refund_order: ({ method }) => ({ refunded: '$25', to: method }),
  transfer_to_human: ({ team }) => ({ transferred_to: team }),
};

function runTool({ id, function: call }: DeskToolCall): DeskMessage {
  const result = handlers[call.name]?.(JSON.parse(call.arguments)) ?? { error: 'not found' };
  return { role: 'tool', tool_call_id: id, content: JSON.stringify(result) };
}

async function requestDecision(messages: DeskMessage[]): Promise<DeskMessage> {
  const response = await fetch(`${baseUrl}/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ ...settings, messages }),
  });
  if (!response.ok) throw new Error(`${baseUrl} returned HTTP ${response.status}: ${await response.text()}`);
  const { choices } = (await response.json()) as { choices: [{ message: DeskMessage }] };
  return choices[0].message;
}

async function runScenario({ name, user, steps: maxStepCount }: DeskScenario): Promise<object> {
  const messages: DeskMessage[] = [
    { role: 'system', content: prompt },
    { role: 'user', content: user },
  ];
  for (let stepIndex = 0; stepIndex < maxStepCount; stepIndex++) {
    const decision = await requestDecision(messages);
    messages.push(decision);
    if (!decision.tool_calls?.length) break;
    messages.push(...decision.tool_calls.map(runTool));
  }
  return { ...settings, messages, metadata: { scenario: name } };
}

for (const scenario of scenarios) console.log(JSON.stringify(await runScenario(scenario)));
