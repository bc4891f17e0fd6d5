// A synthetic agent whose requests average 20 KB: a 6 KB prompt, 8 KB of tools, and a growing history.
import { getScreenDepth } from '../../src/verdict/screen.ts';

const WORDS = 'the agent must check each booking and fare before it changes a seat or refunds any part of trip'.split(
  ' ',
);

function generateText(seed: number, length: number): string {
  let text = '';
  for (let state = seed + 1; text.length < length; text += `${WORDS[state % WORDS.length]} `)
    state = (state * 48271) % 2147483647;
  return text.trim();
}

export const PROMPT = Array.from({ length: 40 }, (_, index) => `- ${generateText(index, 150)}.`).join('\n');

export const TOOLS = Array.from({ length: 14 }, (_, index) => ({
  type: 'function',
  function: {
    name: index % 2 ? `update_record_${index}` : `get_record_${index}`,
    description: generateText(index, 300),
    parameters: {
      type: 'object',
      properties: { record_id: { type: 'string', description: generateText(index, 100) } },
      required: ['record_id'],
    },
  },
}));

export interface BenchmarkMessage {
  role: string;
  content: string | null;
  tool_call_id?: string;
  tool_calls?: { id: string; type: string; function: { name: string; arguments: string } }[];
}

export interface BenchmarkLog {
  model: string;
  messages: BenchmarkMessage[];
}

/** Returns the decision at `stepIndex` of a run. The steps repeat in a cycle of two tool calls and a reply. */
export function createDecision(runIndex: number, stepIndex: number): BenchmarkMessage {
  if (stepIndex % 3 === 2)
    return {
      role: 'assistant',
      content: `Record R${runIndex}-${stepIndex} is updated. ${generateText(stepIndex, 150)}.`,
    };
  const call = {
    name: `${stepIndex % 3 ? 'update_record_1' : 'get_record_0'}`,
    arguments: `{"record_id":"R${runIndex}-${stepIndex}"}`,
  };
  return {
    role: 'assistant',
    content: null,
    tool_calls: [{ id: `call_${stepIndex}`, type: 'function', function: call }],
  };
}

/**
 * Returns the chat log of one run. The message before each decision ends with a `[[run.step]]` marker, from which the
 * scripted model answers without parsing the request.
 */
export function createChatLog(runIndex: number, stepCount: number): BenchmarkLog {
  const messages: BenchmarkMessage[] = [{ role: 'system', content: PROMPT }];
  for (let stepIndex = 0; stepIndex < stepCount; stepIndex++) {
    const marker = `[[${runIndex}.${stepIndex}]]`;
    const result = JSON.stringify({
      id: `R${runIndex}`,
      rows: [0, 1, 2, 3, 4, 5].map((index) => ({ n: index, note: generateText(runIndex + stepIndex + index, 180) })),
      mark: marker,
    });
    messages.push(
      stepIndex % 3 === 0
        ? { role: 'user', content: `${generateText(runIndex + stepIndex, 200)} ${marker}` }
        : { role: 'tool', tool_call_id: `call_${stepIndex - 1}`, content: result },
      createDecision(runIndex, stepIndex),
    );
  }
  return { model: 'm', messages };
}

/** Yields each decision in the text of a log file, with the messages before it, as often as the gate's screen draws it. */
export function* iterateDraws(logText: string): Generator<{ history: BenchmarkMessage[]; expected: BenchmarkMessage }> {
  for (const line of logText.trim().split('\n')) {
    const { messages }: BenchmarkLog = JSON.parse(line);
    for (const [index, expected] of messages.entries()) {
      if (expected.role !== 'assistant') continue;
      const isAction = expected.tool_calls?.[0]?.function.name.startsWith('update_') ?? false;
      const draw = { history: messages.slice(0, index), expected };
      yield* Array.from({ length: getScreenDepth({ isAction }, Number.POSITIVE_INFINITY) }, () => draw);
    }
  }
}
