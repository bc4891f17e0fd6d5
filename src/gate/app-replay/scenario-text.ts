import { mayBePseudonym } from '../../app/proxy/word-overlap.ts';
import { type LineEdit, listWords } from '../../cause/line-edits.ts';
import { getContentText, listRecordedCalls, type Trace } from '../../trace/types.ts';

// Recognizes scenarios in source text by their user messages. Mistaking the app's own text for one would hide an edit
// to it, and missing one only leaves the PR undecided, so the tests are strict.

type TextPredicate = (text: string) => boolean;

/** The fraction of a message's word pairs that a text must have. Redaction changes the others. */
const MIN_MESSAGE_CONTAINMENT = 0.5;
/** A line with fewer word pairs could occur in a prompt by chance. */
const MIN_PROMPT_PAIR_COUNT = 4;
const MIN_PROMPT_CONTAINMENT = 0.8;

/** Returns the pairs of consecutive words in `text`. */
function collectWordPairs(text: string): Set<string> {
  const words = listWords(text);
  return new Set(words.slice(1).map((word, index) => `${words[index]} ${word}`));
}

function listUserMessages(traces: Trace[]): string[] {
  const messages = traces.flatMap(({ conversations }) => conversations.flat());
  return [...new Set(messages.flatMap((message) => (message.role === 'user' ? getContentText(message.content) : [])))];
}

/**
 * Returns a test for whether a text quotes one of `messages`. Only what no other of `allMessages` has counts, since
 * the rest may be a template in which the app wraps the user's text.
 */
function createMessageMatcher(messages: string[], allMessages: string[]): TextPredicate {
  const occurrences = Map.groupBy(
    allMessages.flatMap((message) => [...collectWordPairs(message)]),
    (pair) => pair,
  );
  const patterns = messages.map((message) => {
    const pairs = new Set(
      collectWordPairs(message)
        .values()
        .filter((pair) => occurrences.get(pair)?.length === 1),
    );
    const sharedWords = new Set(listWords([...collectWordPairs(message).difference(pairs)].join(' ')));
    const words = new Set(listWords(message).filter((word) => !sharedWords.has(word) && !mayBePseudonym(word)));
    return { literals: ['"', "'", '`'].map((quote) => quote + message + quote), pairs, words };
  });
  return (text) => {
    if (!text) return false;
    const [textPairs, textWords] = [collectWordPairs(text), new Set(listWords(text))];
    return patterns.some(
      ({ literals, pairs, words }) =>
        literals.some((literal) => literal.length > 2 && text.includes(literal)) ||
        (pairs.size > 1 &&
          words.isSubsetOf(textWords) &&
          pairs.intersection(textPairs).size >= MIN_MESSAGE_CONTAINMENT * pairs.size),
    );
  };
}

/** Returns a test for whether a text has a line of a recorded prompt or tool description. */
function createPromptMatcher(traces: Trace[]): TextPredicate {
  const settings = new Set(traces.flatMap(listRecordedCalls).map(({ call }) => call.setup));
  const texts = new Set(
    [...settings].flatMap(({ system = '', tools = [] }) => [
      system,
      ...tools.map(({ description = '' }) => description),
    ]),
  );
  const lines = [...new Set([...texts].flatMap((text) => text.split('\n')))];
  const promptPairs = new Set(lines.flatMap((line) => [...collectWordPairs(line)]));
  const shortLines = lines
    .map((line) => line.trim())
    .filter((line) => line.includes(' ') && collectWordPairs(line).size < MIN_PROMPT_PAIR_COUNT);
  return (text) =>
    shortLines.some((line) => text.includes(line)) ||
    text.split('\n').some((line) => {
      const pairs = collectWordPairs(line);
      return (
        pairs.intersection(promptPairs).size >= Math.max(MIN_PROMPT_PAIR_COUNT, MIN_PROMPT_CONTAINMENT * pairs.size)
      );
    });
}

/** Returns a test for whether a text quotes a user message of one of `suites`. */
export function createScenarioMatcher(...suites: Trace[][]): TextPredicate {
  const matchers = suites.map(listUserMessages).map((messages) => createMessageMatcher(messages, messages));
  return (text) => matchers.some((matcher) => matcher(text));
}

/** Returns a test for whether a hunk removes or alters a scenario of `baseTraces`, or adds one of `newTraces`. */
export function createHunkClassifier(
  lineEdits: LineEdit[],
  baseTraces: Trace[],
  newTraces: Trace[],
): (removedText: string, addedText: string) => boolean {
  const [baseMessages, recordedMessages] = [listUserMessages(baseTraces), listUserMessages(newTraces)];
  const knownMessages = new Set(baseMessages);
  const addedText = lineEdits.flatMap(({ after }) => after ?? []).join('\n');
  const addedPairs = collectWordPairs(addedText);
  const removedPairs = collectWordPairs(lineEdits.flatMap(({ before }) => before ?? []).join('\n'));
  // A message that is only moved or reformatted is still a scenario.
  const isLost = (message: string): boolean => {
    const pairs = collectWordPairs(message);
    return pairs.size > 0 ? !pairs.intersection(removedPairs).isSubsetOf(addedPairs) : !addedText.includes(message);
  };
  const hasLostMessage = createMessageMatcher(baseMessages.filter(isLost), baseMessages);
  const hasNewMessage = createMessageMatcher(
    recordedMessages.filter((message) => !knownMessages.has(message)),
    recordedMessages,
  );
  const hasPromptLine = createPromptMatcher([...baseTraces, ...newTraces]);
  return (removed, added) =>
    (hasLostMessage(removed) || hasNewMessage(added)) && !hasPromptLine(`${removed}\n${added}`);
}
