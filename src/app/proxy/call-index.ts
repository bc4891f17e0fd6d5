import { getContentText, listRecordedCalls, type Message, type RecordedCall, type Trace } from '../../trace/types.ts';
import { computeHash } from '../../util/text.ts';
import { type AgentProfile, compareProfiles, createProfiler } from '../alignment/agent-profile.ts';
import { memoizeByText } from '../alignment/memoize.ts';
import { getMessageKey, getMessageText } from '../alignment/messages.ts';
import { getShape, listWords } from '../alignment/tokens.ts';
import type { CapturedRequest } from '../types.ts';
import { FeatureIndex } from './feature-index.ts';
import { countWords, measureWordOverlap, type WordCounts } from './word-overlap.ts';

/** The parts of a request by which it is matched. */
interface RequestProfile {
  agent: AgentProfile;
  /** The last consecutive user messages. */
  userWords: WordCounts;
  /** Their punctuation and letter case, which separate scenarios with the same words. */
  userShape: string;
  /** The results of the last tool calls, if the request ends with them. */
  resultWords?: WordCounts;
  /** The earlier user messages and tool results. */
  historyWords: WordCounts;
  /** The keys by which `FeatureIndex` retrieves the request. */
  listFeatures(): string[];
}

interface IndexedCall {
  recordedCall: RecordedCall;
  getProfile(): RequestProfile;
}

export interface CallMatch {
  recordedCall: RecordedCall;
  /** Higher for a request that is closer to the recorded one. */
  score: number;
}

/** The index key of the calls that may start a conversation or a turn, whatever output precedes them. */
const ANY_OUTPUT = '';
const MIN_USER_CONTAINMENT = 0.8;
const MIN_PROMPT_CONTAINMENT = 0.4;
const MIN_NAME_CONTAINMENT = 0.5;
const SHAPE_SCORE = 1e-3;
/** Only breaks ties: two conversations may have been stored as one trace. */
const TIE_BREAK_SCORE = 1e-6;

function listInputTexts(message: Message): string[] {
  if (message.role !== 'assistant') return [getMessageText(message)];
  return message.calls.map(({ response = '' }) => getContentText(response));
}

/** Returns the score of `live` as a request for `recorded`, or undefined if it is another agent's or another turn's. */
function scoreProfiles(live: RequestProfile, recorded: RequestProfile, followsOutput: boolean): number | undefined {
  if (!followsOutput && Boolean(live.resultWords) !== Boolean(recorded.resultWords)) return undefined;
  const isToolStep = followsOutput && Boolean(live.resultWords ?? recorded.resultWords);
  const user = measureWordOverlap(recorded.userWords, live.userWords);
  if (!isToolStep && user.containment < MIN_USER_CONTAINMENT) return undefined;
  const { bigrams, toolNames, outputFields } = compareProfiles(live.agent, recorded.agent);
  const isPromptAddedOrRemoved = live.agent.bigrams.size === 0 || recorded.agent.bigrams.size === 0;
  const isSameAgent =
    (isPromptAddedOrRemoved
      ? toolNames.containment > 0 && outputFields.containment > 0
      : bigrams.containment >= MIN_PROMPT_CONTAINMENT) ||
    (live.agent.toolNames.size > 0 && toolNames.containment >= MIN_NAME_CONTAINMENT) ||
    (live.agent.outputFields.size > 1 && outputFields.similarity > MIN_NAME_CONTAINMENT);
  if (!isSameAgent && !(isToolStep && outputFields.containment > 0)) return undefined;
  const results =
    live.resultWords && recorded.resultWords && measureWordOverlap(recorded.resultWords, live.resultWords);
  return (
    2 * user.similarity +
    (live.userShape === recorded.userShape ? SHAPE_SCORE : 0) +
    2 * bigrams.similarity +
    toolNames.similarity +
    outputFields.similarity +
    (results?.similarity ?? 0) +
    measureWordOverlap(recorded.historyWords, live.historyWords).similarity
  );
}

/** Finds the recorded call that a request of the app corresponds to, in time independent of the suite's size. */
export class CallIndex {
  /** By the key of the output that the calls follow. */
  private readonly callsByOutputKey = new Map<string, IndexedCall[]>();
  private readonly featureIndexes = new Map<string, FeatureIndex<IndexedCall>>();
  private readonly usedCalls = new Set<IndexedCall>();
  private readonly getAgentProfile = createProfiler();
  private readonly getWords = memoizeByText(listWords);
  private readonly getPromptFeatures = memoizeByText((system: string) => [
    computeHash(system),
    ...new Set(listWords(system).map((word) => `system ${word}`)),
  ]);

  constructor(traces: Trace[]) {
    const recordedCalls = traces.flatMap(listRecordedCalls);
    const outputKeys = new Set(recordedCalls.map(({ recorded }) => getMessageKey(recorded)));
    for (const recordedCall of recordedCalls) this.addCall(recordedCall, outputKeys);
  }

  /**
   * Returns the best match for `request`, and marks it as used.
   * @param previousCalls the recorded calls whose replayed output may be the request's last assistant message
   */
  matchRequest(request: CapturedRequest, previousCalls: RecordedCall[]): CallMatch | undefined {
    const profile = this.buildProfile(request);
    const outputKeys = new Set(previousCalls.map(({ recorded }) => getMessageKey(recorded)));
    const previousTraces = new Set(previousCalls.map(({ trace }) => trace));
    for (const keys of [outputKeys, [ANY_OUTPUT]]) {
      let best: { call: IndexedCall; key: string; score: number; rank: number } | undefined;
      for (const key of keys) {
        for (const call of this.findCandidates(key, profile)) {
          const score = scoreProfiles(profile, call.getProfile(), key !== ANY_OUTPUT);
          if (score === undefined) continue;
          const preference = (this.usedCalls.has(call) ? 0 : 2) + Number(previousTraces.has(call.recordedCall.trace));
          const rank = score + preference * TIE_BREAK_SCORE;
          if (!best || rank > best.rank) best = { call, key, score, rank };
        }
      }
      if (!best) continue;
      this.usedCalls.add(best.call);
      this.featureIndexes.get(best.key)?.demoteItem(best.call);
      return { recordedCall: best.call.recordedCall, score: best.score };
    }
    return undefined;
  }

  private addCall(recordedCall: RecordedCall, outputKeys: Set<string>): void {
    const messages = recordedCall.messages.slice(0, recordedCall.messageIndex);
    let profile: RequestProfile | undefined;
    const getProfile = (): RequestProfile => {
      profile ??= this.buildProfile({ settings: recordedCall.call.setup, messages });
      return profile;
    };
    const call = { recordedCall, getProfile };
    const lastOutput = messages.findLast(({ role }) => role === 'assistant');
    const outputKey = lastOutput && getMessageKey(lastOutput);
    const keys = outputKey && outputKeys.has(outputKey) ? [outputKey] : [];
    // A PR may drop the history that precedes a user message.
    if (keys.length === 0 || lastOutput !== messages.at(-1)) keys.push(ANY_OUTPUT);
    for (const key of keys) if (!this.callsByOutputKey.get(key)?.push(call)) this.callsByOutputKey.set(key, [call]);
  }

  private findCandidates(outputKey: string, profile: RequestProfile): IndexedCall[] {
    const calls = this.callsByOutputKey.get(outputKey) ?? [];
    if (calls.length <= FeatureIndex.RESULT_COUNT) return calls;
    const index =
      this.featureIndexes.get(outputKey) ?? new FeatureIndex(calls, (call) => call.getProfile().listFeatures());
    this.featureIndexes.set(outputKey, index);
    return index.findItems(profile.listFeatures());
  }

  private buildProfile({ settings, messages }: CapturedRequest): RequestProfile {
    const userEnd = messages.findLastIndex(({ role }) => role === 'user') + 1;
    const userStart = messages.findLastIndex(({ role }, index) => index < userEnd && role === 'assistant') + 1;
    const lastOutput = messages.slice(userEnd).findLast((message) => message.role === 'assistant');
    const getInputWords = (inputs: Message[]): string[] =>
      inputs.flatMap(listInputTexts).flatMap((text) => this.getWords(text));
    const userWords = getInputWords(messages.slice(userStart, userEnd));
    const resultWords = lastOutput?.calls.length ? getInputWords([lastOutput]) : undefined;
    const historyWords = getInputWords(
      [...messages.slice(0, userStart), ...messages.slice(userEnd)].filter((message) => message !== lastOutput),
    );
    const userShape = computeHash(...messages.slice(userStart, userEnd).map(getMessageText).map(getShape));
    const agent = this.getAgentProfile(settings);
    const listTextFeatures = (name: string, words: string[]): string[] => {
      const shapes = words.map(getShape);
      const wholeTexts = [computeHash(name, words.join(' ')), computeHash(name, shapes.join(' '))];
      return [...wholeTexts, ...[...words, ...shapes].map((word) => `${name} ${word}`)];
    };
    return {
      agent,
      userWords: countWords(userWords),
      userShape,
      resultWords: resultWords && countWords(resultWords),
      historyWords: countWords(historyWords),
      listFeatures: () => [
        `tools ${[...agent.toolNames]} ${[...agent.outputFields]}`,
        userShape,
        ...this.getPromptFeatures(settings.system ?? ''),
        ...listTextFeatures('user', userWords),
        ...listTextFeatures('result', resultWords ?? []),
        ...listTextFeatures('history', historyWords),
      ],
    };
  }
}
