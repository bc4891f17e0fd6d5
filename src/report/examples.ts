import { measureCommonPrefix } from '../diff/value-change.ts';
import type { Decision } from '../trace/types.ts';
import { isObject, stringifyJson, tryParseJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { flattenLeaves } from './flatten-leaves.ts';
import type { ChangedDecision } from './types.ts';

// Formats decisions as short texts for the examples of a change. All of the text is untrusted.

/** Characters of the common prefix that are kept before the first difference. */
const CONTEXT_LENGTH = 60;
/** A call that is longer than this is reduced to the arguments that differ. */
const MAX_FULL_CALL_LENGTH = 100;
const MAX_DETOUR_STEPS = 4;

type TextBeforeAndAfter = [before: string | undefined, after: string];

/** Returns the decision's calls, one on each line, or else its reply. `maxLength` applies to each call. */
export function formatDecision({ text, calls, ending }: Decision, maxLength: number): string {
  const lines = calls.map(
    (call) => `${call.name}(${truncateText(stringifyJson(tryParseJson(call.arguments)) ?? call.arguments, maxLength)})`,
  );
  const body = lines.length > 0 ? truncateText(lines.join('\n'), 2 * maxLength) : truncateText(text.trim(), maxLength);
  return (body || '(nothing)') + (ending ? ` [${ending}]` : '');
}

/** Returns both decisions, including any text beside their calls, starting shortly before their first difference. */
function formatFromFirstDifference(before: Decision, after: Decision, maxLength: number): TextBeforeAndAfter {
  const formatInFull = (decision: Decision): string =>
    [formatDecision(decision, Infinity), ...(decision.calls.length > 0 ? [decision.text] : [])].join('\n').trim();
  const [beforeText, afterText] = [formatInFull(before), formatInFull(after)];
  const prefixLength = measureCommonPrefix(beforeText, afterText);
  const start = prefixLength < maxLength / 2 ? 0 : Math.max(0, prefixLength - CONTEXT_LENGTH);
  const formatTail = (text: string): string => (start > 0 ? '…' : '') + truncateText(text.slice(start), maxLength);
  return [formatTail(beforeText), formatTail(afterText)];
}

/** Returns only the arguments that differ, or undefined unless each decision is one call to the same tool. */
function formatChangedArguments(before: Decision, after: Decision, maxLength: number): TextBeforeAndAfter | undefined {
  const name = before.calls[0]?.name;
  const [beforeLines, afterLines] = [before, after].map(({ calls }) => {
    const value = calls.length === 1 && calls[0]?.name === name && tryParseJson(calls[0]?.arguments ?? '');
    if (!isObject(value)) return undefined;
    return new Set(Array.from(flattenLeaves(value), ([path, leaf]) => `  ${path}: ${stringifyJson(leaf)}`));
  });
  if (!beforeLines || !afterLines) return undefined;
  const formatCall = (lines: Set<string>): string => truncateText([`${name}(…)`, ...lines].join('\n'), maxLength);
  return [formatCall(beforeLines.difference(afterLines)), formatCall(afterLines.difference(beforeLines))];
}

/** Returns the expected decision and the candidate's steps as texts, truncated so that their difference stays visible. */
export function formatDecisionPair(
  { before, after }: Pick<ChangedDecision, 'before' | 'after'>,
  maxLength: number,
): TextBeforeAndAfter {
  const afterText = after
    .slice(-MAX_DETOUR_STEPS)
    .map((step) => formatDecision(step, maxLength))
    .join('\n');
  const fullPair: TextBeforeAndAfter = [before && formatDecision(before, maxLength), afterText];
  if (!before || !after[0]) return fullPair;
  const isLongStep = after.length === 1 && afterText.length > MAX_FULL_CALL_LENGTH;
  const pair = (isLongStep && formatChangedArguments(before, after[0], maxLength)) || fullPair;
  return pair[0] === pair[1] ? formatFromFirstDifference(before, after[0], maxLength) : pair;
}
