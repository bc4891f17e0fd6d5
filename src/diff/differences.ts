import type { ArgumentRule, Tier } from '../config/settings.ts';
import type { Ending } from '../trace/types.ts';
import { truncateText } from '../util/text.ts';
import type { Mismatch } from './compare-values.ts';
import { isScratchName } from './lookup-tools.ts';
import { REPLY, type ToolPolicyResolver } from './tool-policy.ts';
import type { CallDefect } from './validate-calls.ts';
import { formatValueChange } from './value-change.ts';

/** A config rule under which the two decisions would be equal. */
export type SuggestedRule =
  | { kind: 'optional'; tool: string; optional: true }
  | { kind: 'arguments'; tool: string; arguments: [path: string, rule: ArgumentRule][] };

/** How a sample differs from the expected decision. In titles, all text that a model wrote is between backticks. */
export interface Difference {
  tier: Tier;
  /** Equal for decisions that changed in the same way. It is hashed into change ids, so its format is fixed. */
  group: string;
  title: string;
  /** The title of a group whose members have different titles. */
  broadTitle?: string;
  /** The difference is in a value or a text, which samples in this group need not share. */
  isValueDifference?: boolean;
  /** The values that differ, in the arguments of `tool` or, for `REPLY`, in a structured reply. */
  values?: { tool: string; mismatches: Mismatch[] };
  suggestedRule?: SuggestedRule;
  /** The calls are the expected ones, so the trace has their responses. */
  hasExpectedCalls?: boolean;
}

/** Returns `name` as a truncated, single-line code span. */
export function formatCode(name: string): string {
  return `\`${truncateText(name.replace(/[`\s]+/g, ' '), 64)}\``;
}

function sortUnique(names: string[]): string[] {
  return [...new Set(names)].sort();
}

export function formatCodeList(names: string[]): string {
  const spans = sortUnique(names).map(formatCode);
  if (spans.length > 3) return `${spans.slice(0, 3).join(', ')} and ${spans.length - 3} more`;
  return spans.join(', ').replace(/, (?=`[^`]*`$)/, ' and ');
}

/** Returns the title of the change that groups `differences`. The first of them supplies any example values. */
export function formatChangeTitle(
  differences: Pick<Difference, 'title' | 'broadTitle'>[],
  agentNames: string[],
): string {
  const { title, broadTitle = title } = differences[0] as Difference;
  const isUniform = differences.every((difference) => difference.title === title);
  const noun = new Set(agentNames).size > 1 ? 'agents' : 'agent';
  return `${isUniform ? title : broadTitle} (${noun} ${formatCodeList(agentNames)})`;
}

function filterActions(names: string[], policy: ToolPolicyResolver): string[] {
  return names.filter((name) => !policy(name).isLookup && !policy(name).isOptional);
}

function getTier(names: string[], policy: ToolPolicyResolver): Tier {
  if (names.length === 0) return 'replies';
  return filterActions(names, policy).length > 0 ? 'actions' : 'lookups';
}

function buildGroupName(kind: string, ...lists: string[][]): string {
  return JSON.stringify([kind, ...lists.map(sortUnique)]);
}

function suggestOptionalRule(names: string[]): SuggestedRule | undefined {
  const [tool, ...others] = sortUnique(names);
  return tool && others.length === 0 && isScratchName(tool) ? { kind: 'optional', tool, optional: true } : undefined;
}

export function describeSkippedLookups(names: string[], policy: ToolPolicyResolver): Difference {
  return {
    tier: getTier(names, policy),
    group: buildGroupName('skips', names),
    title: `Skips ${formatCodeList(names)}`,
    suggestedRule: suggestOptionalRule(names),
  };
}

/** Describes a change in which tools are called. `replySide` is the side, if either, that was a reply. */
export function describeToolDifference(
  removed: string[],
  added: string[],
  policy: ToolPolicyResolver,
  replySide?: 'expected' | 'actual',
): Difference {
  const tier = getTier([...removed, ...added], policy);
  const suggestedRule = suggestOptionalRule(added) ?? suggestOptionalRule(removed);
  if (replySide === 'actual') {
    return {
      tier,
      suggestedRule,
      group: buildGroupName('replies', removed),
      title: `Replies instead of calling ${formatCodeList(removed)}`,
    };
  }
  if (added.length === 0) return describeSkippedLookups(removed, policy);
  const replaced = replySide ? 'replying' : formatCodeList(removed);
  return {
    tier,
    suggestedRule,
    // A new call is one group whichever lookups or replies it replaces, but each replaced action has its own group.
    group: buildGroupName('calls', added, filterActions(removed, policy)),
    title: replaced ? `Calls ${formatCodeList(added)} instead of ${replaced}` : `Also calls ${formatCodeList(added)}`,
    broadTitle: `Calls ${formatCodeList(added)} where it did not before`,
  };
}

function formatValueSubject(tool: string | undefined, path: string): string {
  if (tool === undefined) return path ? `Reply field ${formatCode(path)}` : 'Reply';
  return `${formatCode(tool)}: ${path ? formatCode(path) : 'arguments'}`;
}

/** Describes `mismatches`, which is not empty, by the values of the first. `tool` is undefined for a reply. */
export function describeValueDifference(
  tool: string | undefined,
  mismatches: Mismatch[],
  policy: ToolPolicyResolver,
): Difference {
  const { path: firstPath, expected, actual } = mismatches[0] as Mismatch;
  const paths = mismatches.map(({ path }) => path);
  const otherPaths = paths.filter((path) => path !== firstPath && path !== '');
  const subject = formatValueSubject(tool, firstPath);
  const values = formatValueChange(expected, actual);
  const suffix = otherPaths.length > 0 ? `, and ${formatCodeList(otherPaths)} changed too` : '';
  const rules = mismatches.flatMap(({ path, rule }): [string, ArgumentRule][] => (rule && path ? [[path, rule]] : []));
  return {
    tier: getTier(tool === undefined ? [] : [tool], policy),
    group: buildGroupName('values', [tool ?? ''], paths),
    title: `${subject} changed ${values}${suffix}`,
    broadTitle: `${subject} changed, for example ${values}${suffix}`,
    isValueDifference: true,
    values: { tool: tool ?? REPLY, mismatches },
    suggestedRule:
      rules.length === mismatches.length ? { kind: 'arguments', tool: tool ?? REPLY, arguments: rules } : undefined,
  };
}

export function createWriteOrderDifference(tools: string[]): Difference {
  return {
    tier: 'actions',
    group: buildGroupName('order', tools),
    title: `Calls ${formatCodeList(tools)} in another order`,
  };
}

/** Describes the defects of one tool, preferring an action. Returns undefined if `defects` is empty. */
export function createInvalidCallDifference(defects: CallDefect[], policy: ToolPolicyResolver): Difference | undefined {
  const first = defects.find(({ tool }) => getTier([tool], policy) === 'actions') ?? defects[0];
  if (!first) return undefined;
  const { tool, kind } = first;
  const tier = getTier([tool], policy);
  if (kind === 'unknown-tool')
    return {
      tier,
      group: buildGroupName(kind, [tool]),
      title: `Calls ${formatCode(tool)}, which is not among its tools`,
    };
  const paths = defects.flatMap((defect) => (defect.tool === tool && defect.path) || []);
  const title = `Calls ${formatCode(tool)} with arguments that its schema rejects`;
  return {
    tier,
    group: buildGroupName('invalid', [tool]),
    title: paths.length > 0 ? `${title}: ${formatCodeList(paths)}` : title,
    broadTitle: title,
  };
}

export const NEW_REMARK_DIFFERENCE: Difference = {
  tier: 'replies',
  group: buildGroupName('remark'),
  title: 'States a new fact or promise beside a tool call',
};

const ENDING_TITLES: Record<Ending | 'empty' | 'normal', string> = {
  'cut-off': 'Output is cut off',
  refusal: 'Refuses, or is stopped by a content filter',
  malformed: 'Output is malformed',
  empty: 'Says nothing',
  normal: 'Finishes normally where it did not before',
};

export function describeEndingDifference(
  ending: keyof typeof ENDING_TITLES,
  tools: string[],
  policy: ToolPolicyResolver,
): Difference {
  const tier = getTier(tools, policy);
  const suffix = { actions: ' in place of an action', lookups: ' in place of a lookup', replies: '' }[tier];
  return {
    tier,
    group: buildGroupName(ending, [tier]),
    title: ENDING_TITLES[ending] + (ending === 'normal' ? '' : suffix),
  };
}

export const MEANING_TITLES = {
  facts: 'Replies state other facts',
  commitment: 'Replies promise or ask for something else',
  added: 'Replies add something',
  omitted: 'Replies leave something out',
  language: 'Replies are in another language',
  refusal: 'Replies decline where they helped, or help where they declined',
};

/** How two texts differ in meaning. */
export type MeaningDifference = keyof typeof MEANING_TITLES;

export function describeMeaningDifference(meaning: MeaningDifference): Difference {
  // Two samples in another language are the same change; for the other kinds, their texts must also agree.
  return {
    tier: 'replies',
    group: buildGroupName(meaning),
    title: MEANING_TITLES[meaning],
    isValueDifference: meaning !== 'language',
  };
}
