import type { Message, ToolCall } from '../trace/types.ts';
import { stringifyCanonicalJson } from '../util/json.ts';
import { decodeNestedJson, omitUndefined } from '../util/json-access.ts';
import {
  type AssistantTurn,
  formatSafeName,
  type LoggedTurn,
  type ToolTurn,
  UnreplayableLogError,
} from './logged-call.ts';

export const MISSING_HISTORY_REASON = 'a call continues an earlier response that is not in the log';
const ORPHAN_RESULT_REASON = 'a tool response follows no tool call, so the log lacks part of the history';
const CONFLICTING_RESULTS_REASON = 'a tool call has several different responses with its id';

const isSameContent = (a: ToolTurn, b: ToolTurn) =>
  stringifyCanonicalJson(decodeNestedJson(a.content)) === stringifyCanonicalJson(decodeNestedJson(b.content));

/** Returns `calls` with their `results`, paired by id, then name, then position: logged ids may repeat or not match. */
function attachResults({ calls }: AssistantTurn, results: ToolTurn[]): ToolCall[] {
  const resultsByCallIndex = new Map<number, ToolTurn>();
  let unpairedResults = results;
  for (const field of ['id', 'name', undefined] as const) {
    const getKey = (item: { id?: string; name?: string }) => (field ? item[field] : '');
    const unpairedIndexesByKey = new Map<string | undefined, number[]>();
    for (const [index, call] of [...calls.entries()].reverse()) {
      if (resultsByCallIndex.has(index) || getKey(call) === undefined) continue;
      if (!unpairedIndexesByKey.get(getKey(call))?.push(index)) unpairedIndexesByKey.set(getKey(call), [index]);
    }
    unpairedResults = unpairedResults.filter((result) => {
      const candidates = unpairedIndexesByKey.get(getKey(result));
      const index = candidates?.pop();
      if (index !== undefined) resultsByCallIndex.set(index, result);
      if (index !== undefined || field !== 'id' || !candidates) return index === undefined;
      // A second result for an id is that result logged twice, and must not answer another call.
      const isDuplicate = (other: ToolTurn) => other.id === result.id && isSameContent(other, result);
      if (![...resultsByCallIndex.values()].some(isDuplicate))
        throw new UnreplayableLogError(CONFLICTING_RESULTS_REASON);
      return false;
    });
  }
  if (unpairedResults.length > 0) throw new UnreplayableLogError(ORPHAN_RESULT_REASON);
  return calls.map((call, index) =>
    omitUndefined({
      name: call.name,
      arguments: call.arguments,
      response: resultsByCallIndex.get(index)?.content,
      isError: resultsByCallIndex.get(index)?.isError,
    }),
  );
}

/** Moves each tool result into the call that it answers. */
export function pairToolResults(turns: LoggedTurn[]): Message[] {
  const results = new Map<LoggedTurn, ToolTurn[]>();
  let latestResults: ToolTurn[] | undefined;
  for (const turn of turns) {
    if (turn.role === 'assistant') {
      if (turn.referencedItemId !== undefined) throw new UnreplayableLogError(MISSING_HISTORY_REASON);
      latestResults = [];
      results.set(turn, latestResults);
    } else if (turn.role === 'tool' && !latestResults?.push(turn)) throw new UnreplayableLogError(ORPHAN_RESULT_REASON);
  }
  const nonToolTurns = turns.filter((turn) => turn.role !== 'tool');
  return nonToolTurns.map((turn, index) => {
    if (turn.role !== 'assistant') return turn;
    const calls = attachResults(turn, results.get(turn) ?? []);
    const callWithoutResult = index < nonToolTurns.length - 1 && calls.find((call) => call.response === undefined);
    if (callWithoutResult) {
      throw new UnreplayableLogError(
        `the run went on after a call to ${formatSafeName(callWithoutResult.name)} whose response is not in the log`,
      );
    }
    return { ...turn, calls };
  });
}
