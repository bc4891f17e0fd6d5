import type { JsonObject } from '../util/json.ts';
import type { AssistantTurn, LoggedTurn } from '../wire/logged-call.ts';
import { mergeAssistantTurn } from '../wire/messages.ts';

type TurnSources = Map<AssistantTurn, JsonObject>;

/** Whether consecutive assistant turns are fragments of one model call's output, given the results that follow them. */
function isOneOutput(fragments: AssistantTurn[], resultCount: number, sources: TurnSources): boolean {
  const getValues = (key: string) => new Set(fragments.map((turn) => sources.get(turn)?.[key] ?? undefined));
  // An example has no source, and `name` distinguishes the agents of a group chat.
  if (new Set(fragments.map((turn) => sources.has(turn))).size > 1 || getValues('name').size > 1) return false;
  const ids = getValues('id');
  if (ids.size === 1 && !ids.has(undefined)) return true;
  const callCount = fragments.reduce((count, turn) => count + turn.calls.length, 0);
  // A call before the last fragment is parallel if its result follows; otherwise the log lacks that result.
  if (callCount > (fragments.at(-1)?.calls.length ?? 0)) return resultCount >= callCount;
  return callCount > 0 && ids.size === 1;
}

/**
 * Merges assistant turns that a chat log wrote as one message for each content block. Unmerged, the text before a tool
 * call would be stored as a reply. `sources` has the logged message of each turn that is a model call.
 */
export function mergeSplitTurns(turns: LoggedTurn[], sources: TurnSources): LoggedTurn[] {
  const merged: LoggedTurn[] = [];
  for (let start = 0, end = 1; start < turns.length; start = end++) {
    while (turns[start]?.role === 'assistant' && turns[end]?.role === 'assistant') end++;
    let resultCount = 0;
    while (end - start > 1 && turns[end + resultCount]?.role === 'tool') resultCount++;
    const group = turns.slice(start, end);
    const [first, ...rest] = group.filter((turn) => turn.role === 'assistant');
    if (first && rest.length > 0 && isOneOutput([first, ...rest], resultCount, sources)) {
      for (const fragment of rest) mergeAssistantTurn(first, fragment);
      merged.push(first);
    } else for (const turn of group) merged.push(turn);
  }
  return merged;
}
