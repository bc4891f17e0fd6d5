import type { Message, RequestSettings } from '../../trace/types.ts';
import { stringifyCanonicalJson } from '../../util/json.ts';
import { computeHash } from '../../util/text.ts';
import { type AgentProfile, compareProfiles, createProfiler } from '../alignment/agent-profile.ts';
import { memoizeByText } from '../alignment/memoize.ts';
import { alignMessages } from '../alignment/messages.ts';
import { listWords, tokenizeText } from '../alignment/tokens.ts';
import { isEqualJson } from '../compare/reconcile-request.ts';
import type { ArmValues } from '../compare/reconcile-text.ts';
import type { RequestPair } from '../types.ts';
import { diffPhrases } from './merge.ts';

/** A value in both arms, with the settings of base's request and their profile. */
export interface AgentEdit<T> extends ArmValues<T> {
  settings: RequestSettings;
  profile: AgentProfile;
}

/** The distinct edits in a PR's request pairs. */
export interface DistinctEdits {
  settings: AgentEdit<RequestSettings>[];
  /** Of user messages long enough to be recognized as a template. */
  userMessages: AgentEdit<string>[];
}

const MIN_PROMPT_CONTAINMENT = 0.6;
const MIN_PROMPT_CONTAINMENT_WITH_SAME_TOOLS = 0.2;
const MIN_TOOL_SIMILARITY = 0.5;
const MIN_TEMPLATE_WORD_COUNT = 8;
/** Edits whose scores are this close to the best are taken to be the same agent's. */
const SCORE_TOLERANCE = 0.15;
/** Bounds the time to carry to one call. More edits of one agent than this contain its variables, and conflict. */
const MAX_EDITS_PER_TOOL_SET = 16;

function removeDuplicateEdits<T>(edits: AgentEdit<T>[], describeEdit: (edit: AgentEdit<T>) => unknown): AgentEdit<T>[] {
  const groups = Map.groupBy(edits, (edit) => computeHash(stringifyCanonicalJson(describeEdit(edit))));
  // Agents that differ only in their prompts may share an edit, such as that of the model.
  const distinctEdits = [...groups.values()].flatMap((group) => {
    const kept: AgentEdit<T>[] = [];
    const isKept = ({ profile }: AgentEdit<T>): boolean =>
      kept.some((other) => compareProfiles(profile, other.profile).bigrams.similarity >= 1 - SCORE_TOLERANCE);
    for (const edit of group) if (kept.length < MAX_EDITS_PER_TOOL_SET && !isKept(edit)) kept.push(edit);
    return kept;
  });
  const byToolSet = Map.groupBy(
    distinctEdits,
    ({ profile }) => `${[...profile.toolNames]} ${[...profile.outputFields]}`,
  );
  return [...byToolSet.values()].flatMap((group) => group.slice(0, MAX_EDITS_PER_TOOL_SET));
}

/** Returns the text of `message` if it is a user message without files. */
export function getUserText(message: Message | undefined): string | undefined {
  return message?.role === 'user' && typeof message.content === 'string' ? message.content : undefined;
}

function listUserMessageEdits({ base, candidate }: RequestPair): ArmValues<string>[] {
  return alignMessages(base.messages, candidate.messages).flatMap((counterpart, index) => {
    const [before, after] = [getUserText(base.messages[index]), getUserText(counterpart)];
    const isEdit = before && after && before !== after && listWords(before).length >= MIN_TEMPLATE_WORD_COUNT;
    return isEdit ? { base: before, candidate: after } : [];
  });
}

export function listDistinctEdits(pairs: RequestPair[]): DistinctEdits {
  const getProfile = createProfiler();
  const describeAgent = (settings: RequestSettings): Omit<AgentEdit<unknown>, 'base' | 'candidate'> => ({
    settings,
    profile: getProfile(settings),
  });
  const describeTextEdit = memoizeByText((base: string, candidate: string) => {
    const tokens = tokenizeText(base);
    return diffPhrases(tokens, candidate).map(({ start, end, inserted }) => [tokens.slice(start, end), inserted]);
  });
  const settingsEdits = pairs
    .filter(({ base, candidate }) => !isEqualJson(base.settings, candidate.settings))
    .map(({ base, candidate }) => ({
      base: base.settings,
      candidate: candidate.settings,
      ...describeAgent(base.settings),
    }));
  const messageEdits = pairs.flatMap((pair) =>
    listUserMessageEdits(pair).map((edit) => ({ ...edit, ...describeAgent(pair.base.settings) })),
  );
  return {
    settings: removeDuplicateEdits(settingsEdits, ({ base, candidate }) => [
      { ...base, system: '' },
      { ...candidate, system: '' },
      describeTextEdit(base.system ?? '', candidate.system ?? ''),
    ]),
    userMessages: removeDuplicateEdits(messageEdits, ({ base, candidate }) => describeTextEdit(base, candidate)),
  };
}

/** Returns the edits of the agent that sent `recorded`, the closest first. A field that was not logged is no evidence. */
export function selectAgentEdits<T>(edits: AgentEdit<T>[], recorded: RequestSettings): AgentEdit<T>[] {
  if (edits.length === 0) return [];
  const recordedProfile = createProfiler()(recorded);
  const scoredEdits = edits.flatMap((edit) => {
    const { bigrams, toolNames } = compareProfiles(edit.profile, recordedProfile);
    const hasSameTools = recordedProfile.toolNames.size > 0 && toolNames.similarity === 1;
    const isSameAgent =
      (hasSameTools && (!recorded.system || bigrams.containment >= MIN_PROMPT_CONTAINMENT_WITH_SAME_TOOLS)) ||
      (bigrams.containment >= MIN_PROMPT_CONTAINMENT &&
        (!recorded.tools || toolNames.similarity >= MIN_TOOL_SIMILARITY));
    return isSameAgent ? { edit, score: bigrams.containment + toolNames.similarity } : [];
  });
  scoredEdits.sort((left, right) => right.score - left.score);
  return scoredEdits
    .filter(({ score }) => score >= (scoredEdits[0]?.score ?? 0) - SCORE_TOLERANCE)
    .map(({ edit }) => edit);
}

/** Returns the edits of the template from which the user message `text` was rendered. */
export function selectTemplateEdits(edits: AgentEdit<string>[], text: string): AgentEdit<string>[] {
  const getProfile = createProfiler();
  return edits.filter(({ base }) => {
    const [edited, recorded] = [getProfile({ system: base }), getProfile({ system: text })];
    const { containment } = compareProfiles(edited, recorded).bigrams;
    return recorded.bigrams.size >= MIN_TEMPLATE_WORD_COUNT && containment >= MIN_PROMPT_CONTAINMENT;
  });
}
