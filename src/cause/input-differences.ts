import type { CapturedRequest, RequestPair } from '../app/types.ts';
import { getContentText, type Message, type RequestSettings, type Tool } from '../trace/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { type JsonObject, stringifyJson } from '../util/json.ts';
import { alignLines, type LinePair } from './align-lines.ts';
import { getChangedWords, type TextVersions } from './line-edits.ts';

/** The smallest difference between the two requests of a decision that can be applied alone. */
export interface InputDifference extends TextVersions {
  /** `prompt`, `model`, `parameter NAME`, `tool NAME`, `result of NAME` and so on. */
  part: string;
  /** Equal for the same difference in other decisions. */
  key: string;
}

/** Returns whether the merged request takes the candidate's side of `difference`. */
type DifferenceSelector = (difference: InputDifference) => boolean;

function formatValue(value: unknown): string | undefined {
  return value === undefined || typeof value === 'string' ? value : stringifyJson(value, 1);
}

function selectValue<T>(part: string, base: T, candidate: T, isApplied: DifferenceSelector): T {
  if (base === candidate) return base;
  const [before, after] = [formatValue(base), formatValue(candidate)];
  return before !== after && isApplied({ part, key: part, before, after }) ? candidate : base;
}

/** Merges two objects key by key, in the candidate's key order. */
function mergeFields<T extends object>(
  base: T,
  candidate: T,
  getPart: (key: string) => string,
  isApplied: DifferenceSelector,
): T {
  const entries = (Object.keys({ ...candidate, ...base }) as (keyof T & string)[]).map((key) => [
    key,
    selectValue(getPart(key), base[key], candidate[key], isApplied),
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Consecutive decisions mostly share their two prompts. */
const alignments = new Map<string, LinePair[]>();
const MAX_CACHED_ALIGNMENT_COUNT = 64;

function mergePrompts(base = '', candidate = '', isApplied: DifferenceSelector): string {
  if (base === candidate) return base;
  if (alignments.size >= MAX_CACHED_ALIGNMENT_COUNT) alignments.clear();
  const linePairs = getOrCompute(alignments, `${base}\0${candidate}`, () =>
    alignLines(base.split('\n'), candidate.split('\n')),
  );
  const lines = linePairs.flatMap(([before, after]) => {
    if (before === after) return before ?? [];
    // The key omits the unchanged words, which may be one trace's values.
    const { added, removed } = getChangedWords({ before, after });
    const words = added.size + removed.size > 0 ? [[...removed], [...added]] : [before?.trim(), after?.trim()];
    return (isApplied({ part: 'prompt', key: JSON.stringify(words), before, after }) ? after : before) ?? [];
  });
  return lines.join('\n');
}

function mergeTools(base: Tool[], candidate: Tool[], isApplied: DifferenceSelector): Tool[] {
  if (base === candidate) return base;
  const [baseTools, candidateTools] = [base, candidate].map(
    (tools) => new Map(tools.map((tool) => [tool.name, tool])),
  ) as [Map<string, Tool>, Map<string, Tool>];
  const listSharedNames = (tools: Tool[]): string =>
    tools.flatMap(({ name }) => (baseTools.has(name) && candidateTools.has(name) ? name : [])).join(', ');
  const order = selectValue('tool order', listSharedNames(base), listSharedNames(candidate), isApplied);
  const tools = [...new Set([...base, ...candidate].map(({ name }) => name))].flatMap((name) => {
    const [before, after] = [baseTools.get(name), candidateTools.get(name)];
    if (before && after) return mergeFields(before, after, (key) => `tool ${name}: ${key}`, isApplied);
    return selectValue(`tool ${name}`, before, after, isApplied) ?? [];
  });
  const isCandidateOrder =
    order === listSharedNames(candidate) &&
    tools.length === candidate.length &&
    tools.every(({ name }) => candidateTools.has(name));
  const orderedNames = (isCandidateOrder ? candidate : base).map(({ name }) => name);
  const getIndex = ({ name }: Tool): number =>
    orderedNames.includes(name) ? orderedNames.indexOf(name) : tools.length;
  return tools.sort((left, right) => getIndex(left) - getIndex(right));
}

function formatMessage(message: Message): string {
  if (message.role !== 'assistant') return `${message.role}: ${getContentText(message.content)}`;
  const calls = message.calls.map((call) => `${call.name}(${call.arguments}): ${getContentText(call.response ?? '')}`);
  return [message.text && `assistant: ${message.text}`, ...calls].filter(Boolean).join('\n');
}

function mergeMessages(base: Message[], candidate: Message[], isApplied: DifferenceSelector): Message[] {
  const selectSide = <T>(part: string, sides: [T, T], format: (side: T) => string): T => {
    if (sides[0] === sides[1]) return sides[0];
    const [before, after] = sides.map(format);
    return sides[before !== after && isApplied({ part, key: part, before, after }) ? 1 : 0];
  };
  if (base.length !== candidate.length)
    return selectSide('history', [base, candidate], (messages) => messages.map(formatMessage).join('\n'));
  return base.map((before, index) => {
    const after = candidate[index] as Message;
    const toolNames = before.role === 'assistant' ? [...new Set(before.calls.map(({ name }) => name))] : [];
    const part = toolNames.length > 0 ? `result of ${toolNames.join(', ')}` : `${before.role} message`;
    return selectSide(part, [before, after], formatMessage);
  });
}

/** Returns base's request with the differences that `isApplied` selects. It is called for every difference. */
export function mergeRequests({ base, candidate }: RequestPair, isApplied: DifferenceSelector): CapturedRequest {
  const [before, after] = [base.settings, candidate.settings];
  // Parameter names are specific to an API.
  const params: Pick<RequestSettings, 'params' | 'dialect'> =
    before.dialect === after.dialect
      ? {
          params: mergeFields<JsonObject>(
            before.params ?? {},
            after.params ?? {},
            (key) => `parameter ${key}`,
            isApplied,
          ),
        }
      : selectValue(
          'API',
          { dialect: before.dialect, params: before.params },
          { dialect: after.dialect, params: after.params },
          isApplied,
        );
  return {
    settings: {
      dialect: before.dialect,
      system: mergePrompts(before.system, after.system, isApplied),
      tools: mergeTools(before.tools ?? [], after.tools ?? [], isApplied),
      toolChoice: selectValue('tool choice', before.toolChoice, after.toolChoice, isApplied),
      responseFormat: selectValue('response format', before.responseFormat, after.responseFormat, isApplied),
      model: selectValue('model', before.model, after.model, isApplied),
      ...params,
    },
    messages: mergeMessages(base.messages, candidate.messages, isApplied),
  };
}

/** Returns the distinct differences of `pairs`, each with the texts of its first occurrence. */
export function listInputDifferences(pairs: Iterable<RequestPair>): InputDifference[] {
  const differences = new Map<string, InputDifference>();
  for (const pair of pairs) {
    mergeRequests(pair, (difference) => {
      getOrCompute(differences, difference.key, () => difference);
      return false;
    });
  }
  return [...differences.values()];
}
