import { listWords } from '../cause/line-edits.ts';
import { type Decision, getContentText, type Message, type RecordedCall } from '../trace/types.ts';
import type { PromptRule } from './template-rules.ts';

/** Words are compared by this many characters, so that "cancel" matches "cancelled". */
const STEM_LENGTH = 5;
const CONTEXT_MESSAGE_COUNT = 4;
const MAX_TEXT_LENGTH = 2000;
/** The weight of a word by where a decision has it. */
const WEIGHTS = { toolName: 4, decision: 2, lastMessage: 1.5, context: 0.5 };

const collectStems = (text: string): Set<string> =>
  new Set(listWords(text.slice(0, MAX_TEXT_LENGTH)).map((word) => word.slice(0, STEM_LENGTH)));

const formatDecisionText = ({ text, calls }: Decision): string =>
  [text, ...calls.map((call) => call.arguments)].join(' ');

function formatMessageText(message: Message): string {
  if (message.role !== 'assistant') return getContentText(message.content);
  return [message.text, ...message.calls.map(({ response = '' }) => getContentText(response))].join(' ');
}

/** Returns the weight of each stem of `vocabulary` that is in the decision or in the messages before it. */
function extractFeatures({ recorded, messages, messageIndex }: RecordedCall, vocabulary: Set<string>) {
  const context = messages
    .slice(Math.max(0, messageIndex - CONTEXT_MESSAGE_COUNT), messageIndex)
    .map(formatMessageText);
  const texts: [text: string, weight: number][] = [
    ...context.map((text): [string, number] => [text, WEIGHTS.context]),
    [context.at(-1) ?? '', WEIGHTS.lastMessage],
    [formatDecisionText(recorded), WEIGHTS.decision],
    [recorded.calls.map(({ name }) => name.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, ' ')).join(' '), WEIGHTS.toolName],
  ];
  const weights = new Map<string, number>();
  let wordCount = 0;
  for (const [text, weight] of texts) {
    const stems = collectStems(text);
    if (weight >= WEIGHTS.lastMessage) wordCount += stems.size;
    for (const stem of stems.intersection(vocabulary)) weights.set(stem, weight);
  }
  // A long text shares words with every rule.
  return { weights, norm: (10 + wordCount) ** 0.25 };
}

/**
 * Returns a function that scores, from 0 to 2, how many rare words a rule shares with a recorded decision and its
 * context. A tool's description scores above 1 for the calls of that tool. The score only orders the search.
 */
export function createRelevanceScorer(
  rules: PromptRule[],
  recordedCalls: RecordedCall[],
): (ruleIndex: number, callIndex: number) => number {
  const ruleStems = rules.map(({ text, tool = '' }) => [...collectStems(`${tool} ${text}`)]);
  const vocabulary = new Set(ruleStems.flat());
  const features = recordedCalls.map((recordedCall) => extractFeatures(recordedCall, vocabulary));
  const callCounts = new Map<string, number>();
  for (const { weights } of features)
    for (const stem of weights.keys()) callCounts.set(stem, (callCounts.get(stem) ?? 0) + 1);
  const rarities = new Map(Array.from(callCounts, ([stem, count]) => [stem, Math.log(1 + features.length / count)]));
  return (ruleIndex, callIndex) => {
    const stems = ruleStems[ruleIndex] as string[];
    const { weights, norm } = features[callIndex] as (typeof features)[number];
    const sum = stems.reduce((total, stem) => total + (weights.get(stem) ?? 0) * (rarities.get(stem) ?? 0), 0);
    const overlap = sum / (norm * Math.sqrt(stems.length || 1));
    const isToolCalled = recordedCalls[callIndex]?.recorded.calls.some(({ name }) => name === rules[ruleIndex]?.tool);
    return overlap / (1 + overlap) + Number(isToolCalled);
  };
}
