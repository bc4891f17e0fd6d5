import { stringifyCanonicalJson } from '../../util/json.ts';
import { decodeNestedJson } from '../../util/json-access.ts';
import { computeHash } from '../../util/text.ts';
import type { AssistantTurn, LoggedCall, LoggedTurn } from '../../wire/logged-call.ts';

/** Identifies an assistant turn by its index, the turn before it, and its first tool call or else its text. */
function createKeys(turn: AssistantTurn, index: number, previous: LoggedTurn | undefined): string[] {
  const position = [index, previous && 'content' in previous ? previous.content : null];
  const signatures = [
    turn.text.trim(),
    ...turn.calls.slice(0, 1).map((call) => [call.name, decodeNestedJson(call.arguments)]),
  ];
  return signatures.map((signature) => computeHash(stringifyCanonicalJson([position, signature])));
}

/**
 * Some instrumentation logs only the text, or only the first tool call, of an output. Where a later call's history has
 * that turn with more tool calls, and no logged output accounts for them, they are copied to the output.
 */
export function restoreToolCalls(calls: LoggedCall[]): void {
  const getOutputKeys = ({ input, output }: LoggedCall) => createKeys(output, input.length, input.at(-1));
  const serializeCalls = (turn: AssistantTurn) =>
    stringifyCanonicalJson(turn.calls.map((call) => [call.name, decodeNestedJson(call.arguments)]));
  const accounted = new Set(calls.map(({ output }) => serializeCalls(output)));
  const historyTurns = new Map<string | undefined, AssistantTurn>();
  for (const call of calls.toReversed()) {
    const historyTurn = historyTurns.get(getOutputKeys(call).at(-1));
    if (historyTurn && historyTurn.calls.length > call.output.calls.length) call.output.calls = [...historyTurn.calls];
    const index = call.input.findLastIndex((turn) => turn.role === 'assistant');
    const turn = call.input[index];
    if (turn?.role !== 'assistant' || turn.calls.length === 0 || accounted.has(serializeCalls(turn))) continue;
    for (const key of createKeys(turn, index, call.input[index - 1])) historyTurns.set(key, turn);
  }
}
