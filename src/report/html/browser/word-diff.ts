import { diffWordsWithSpace } from 'diff';
import type { Decision, ToolCall } from '../../../trace/types.ts';
import { isObject, type Json, stringifyCanonicalJson, tryParseJson } from '../../../util/json.ts';
import { flattenLeaves } from '../../flatten-leaves.ts';
import { createElement, type DomContent } from './dom.ts';

export type DiffSide = 'del' | 'ins';

/** Diffing is quadratic in this. Texts with a greater edit distance are highlighted whole. */
const MAX_EDITED_WORDS = 600;

/** Renders `text`, highlighting the words that `other` lacks. */
export function renderWordDiff(text: string, other: string | undefined, side: DiffSide): DomContent {
  if (other === undefined || other === text) return text;
  // Both sides diff in the same direction, or they could disagree on what was kept.
  const [before, after] = side === 'del' ? [text, other] : [other, text];
  const parts = diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITED_WORDS });
  if (!parts) return createElement(side, {}, text);
  const own = parts.filter(({ added, removed }) => !(side === 'del' ? added : removed));
  const isEdit = (index: number): boolean => !!(own[index]?.added || own[index]?.removed);
  const runs: { text: string; isHighlighted: boolean }[] = [];
  for (const [index, { value }] of own.entries()) {
    // Punctuation or a space between two edits is highlighted too, so that they form one run.
    const isHighlighted = isEdit(index) || (isEdit(index - 1) && isEdit(index + 1) && !/[\p{L}\p{N}]/u.test(value));
    const last = runs.at(-1);
    if (last?.isHighlighted === isHighlighted) last.text += value;
    else runs.push({ text: value, isHighlighted });
  }
  return runs.map((run) => {
    const words = run.text.trimEnd() || run.text;
    return run.isHighlighted ? [createElement(side, {}, words), run.text.slice(words.length)] : run.text;
  });
}

function flattenArguments(call: ToolCall): Map<string, Json> | undefined {
  const value = tryParseJson(call.arguments);
  return isObject(value) ? flattenLeaves(value) : undefined;
}

function markValue(value: Json, other: Json | undefined, side: DiffSide): DomContent {
  const text = typeof value === 'string' ? `"${value}"` : stringifyCanonicalJson(value);
  if (other !== undefined && stringifyCanonicalJson(value) === stringifyCanonicalJson(other)) return text;
  const isFreeText = typeof value === 'string' && typeof other === 'string' && value.includes(' ');
  return isFreeText ? renderWordDiff(text, `"${other}"`, side) : createElement(side, {}, text);
}

/** Renders `call`, highlighting the arguments that differ from `other`, or the tool name if there is no `other`. */
export function renderCall(call: ToolCall, side: DiffSide, other: ToolCall | undefined): HTMLElement {
  const [own, others] = [flattenArguments(call), flattenArguments(other ?? call)];
  const rows = [...(own ?? [])].map(([path, value]) =>
    createElement(
      'div',
      {},
      createElement('dt', {}, others?.has(path) ? path : createElement(side, {}, path)),
      createElement('dd', {}, markValue(value, others?.get(path), side)),
    ),
  );
  return createElement(
    'div',
    'call',
    createElement('div', 'tool', other ? call.name : createElement(side, {}, call.name)),
    own
      ? rows.length > 0 && createElement('dl', {}, rows)
      : createElement('pre', {}, renderWordDiff(call.arguments, other?.arguments, side)),
  );
}

/** Pairs equal calls first, at any index, so that reordering highlights nothing. The rest are paired by tool name. */
function pairCalls(own: ToolCall[], others: ToolCall[]): Map<ToolCall, ToolCall> {
  const getCallKey = (call: ToolCall): string =>
    stringifyCanonicalJson([call.name, tryParseJson(call.arguments) ?? call.arguments]);
  const pairs = new Map<ToolCall, ToolCall>();
  const unpaired = new Set(others);
  for (const getKey of [getCallKey, (call: ToolCall): string => call.name]) {
    const byKey = Map.groupBy(unpaired, getKey);
    for (const call of own) {
      const other = pairs.has(call) ? undefined : byKey.get(getKey(call))?.shift();
      if (other && unpaired.delete(other)) pairs.set(call, other);
    }
  }
  return pairs;
}

export function renderEnding({ text, calls, ending }: Decision): DomContent {
  if (ending) return createElement('span', 'badge open', ending);
  return calls.length === 0 && text.trim() === '' && createElement('p', 'quiet', 'An empty reply');
}

/** Renders `steps`, highlighting what `others` lacks. */
export function renderSteps(steps: Decision[], others: Decision[], side: DiffSide): DomContent {
  if (steps.length === 0) return createElement('p', 'step quiet', 'No decision came back.');
  const listCalls = (decisions: Decision[]): ToolCall[] => decisions.flatMap(({ calls }) => calls);
  const pairs = pairCalls(listCalls(steps), listCalls(others));
  const reply = others.findLast(({ calls }) => calls.length === 0)?.text;
  return steps.map((step, index) => {
    const isRemark = step.calls.length > 0;
    return createElement(
      'div',
      'step',
      steps.length > 1 && createElement('div', 'label', `Step ${index + 1}`),
      step.text &&
        createElement(
          'p',
          isRemark ? 'text quiet' : 'text',
          renderWordDiff(step.text, isRemark ? undefined : reply, side),
        ),
      step.calls.map((call) => renderCall(call, side, pairs.get(call))),
      renderEnding(step),
    );
  });
}
