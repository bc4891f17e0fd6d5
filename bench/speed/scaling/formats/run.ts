import { type BenchmarkMessage, createChatLog, PROMPT, TOOLS } from '../../agent.ts';
import { formatJsonl } from '../workload.ts';

/** One model call of a generated run. */
export interface GeneratedCall {
  id: string;
  timeMs: number;
  /** The last message before the call: the user's, or a tool result. */
  input: BenchmarkMessage;
  output: BenchmarkMessage;
  /** Set if `output` is a tool call. */
  toolCall?: { id: string; name: string; args: object; result: string };
  /** Returns the call as a request to the Chat Completions API. */
  getRequest(): { model: string; messages: BenchmarkMessage[]; tools: object[] };
  response: object;
}

export interface GeneratedRun {
  id: string;
  messages: BenchmarkMessage[];
  calls: GeneratedCall[];
}

/** Returns the files of an export of `runs`, by name. The structures are those of the fixtures in `test/capture/`. */
export type ExportWriter = (runs: GeneratedRun[]) => Record<string, string>;

export const USED_TOOLS = TOOLS.slice(0, 2);
export const SYSTEM_MESSAGE = { role: 'system', content: PROMPT };
const START_MS = Date.UTC(2026, 0, 1);

export const formatTime = ({ timeMs }: { timeMs: number }): string => new Date(timeMs).toISOString();

/** Returns a run with its own ids and texts, and an email address to redact. `stepCount` must be a multiple of 3. */
export function generateRun(runIndex: number, stepCount: number): GeneratedRun {
  const { messages } = createChatLog(runIndex, stepCount);
  for (const [index, message] of messages.entries())
    if (message.role === 'user') message.content = `I am buyer${runIndex}.${index}@mail.test: ${message.content}`;
  const calls = messages.flatMap((output, index): GeneratedCall[] => {
    const input = messages[index - 1];
    if (output.role !== 'assistant' || !input) return [];
    const [call] = output.tool_calls ?? [];
    const result = messages[index + 1]?.content ?? '';
    return [
      {
        id: `call-${runIndex}-${index}`,
        timeMs: START_MS + (runIndex * messages.length + index) * 1000,
        input,
        output,
        toolCall: call && { id: call.id, name: call.function.name, args: JSON.parse(call.function.arguments), result },
        getRequest: () => ({ model: 'm', messages: messages.slice(0, index), tools: USED_TOOLS }),
        response: { choices: [{ message: output }] },
      },
    ];
  });
  return { id: `run-${runIndex}`, messages, calls };
}

/** Returns a writer of one JSONL file, which has the records that `createRecords` returns for each run. */
export function createJsonlWriter(createRecords: (run: GeneratedRun) => unknown): ExportWriter {
  return (runs) => ({ 'export.jsonl': formatJsonl(runs.flatMap(createRecords)) });
}

/** Returns a writer of one JSONL file, which has a record for each model call. */
export function createCallWriter(createRecord: (call: GeneratedCall, run: GeneratedRun) => object): ExportWriter {
  return createJsonlWriter((run) => run.calls.map((call) => createRecord(call, run)));
}
