import { mapTexts } from '../../capture/redact/map-texts.ts';
import type { Redactor } from '../../capture/redact/redactor.ts';
import type { AssistantMessage, Message, RequestSettings, Run } from '../../trace/types.ts';
import { diffTokenPairs } from '../alignment/hunks.ts';
import { alignMessages } from '../alignment/messages.ts';
import { tokenizeText } from '../alignment/tokens.ts';
import type { CapturedRequest } from '../types.ts';

const SETTINGS_WITH_TEXT = ['system', 'tools', 'responseFormat', 'params'] as const;

const createRun = (messages: Message[]): Run => ({
  conversations: [messages],
  metadata: {},
  captured: { from: '', at: '' },
});
const wrapSettings = (setup: RequestSettings): Message => ({ role: 'assistant', text: '', calls: [], by: { setup } });

function listRunTexts(run: Run): string[] {
  const texts: string[] = [];
  mapTexts(run, (text) => {
    texts.push(text);
    return text;
  });
  return texts;
}

/** Returns a copy of `request` with `transform` applied to each text that redaction covers. */
export function mapRequestTexts(
  { settings, messages }: CapturedRequest,
  transform: (text: string) => string,
): CapturedRequest {
  const [[wrapper, ...mappedMessages] = []] = mapTexts(
    createRun([wrapSettings(settings), ...messages]),
    transform,
  ).conversations;
  return { settings: (wrapper as AssistantMessage).by?.setup ?? settings, messages: mappedMessages };
}

/** Returns each text of `live` that differs from its counterpart in `recorded`, which is empty if there is none. */
export function pairChangedTexts(live: CapturedRequest, recorded: CapturedRequest): [live: string, recorded: string][] {
  const counterparts = alignMessages(live.messages, recorded.messages);
  const messagePairs = [
    ...SETTINGS_WITH_TEXT.map((key) => [live, recorded].map(({ settings }) => wrapSettings({ [key]: settings[key] }))),
    ...live.messages.map((message, index) => [message, counterparts[index]]),
  ];
  return messagePairs.flatMap((pair) => {
    const [liveTexts = [], recordedTexts = []] = pair.map((message) =>
      listRunTexts(createRun(message ? [message] : [])),
    );
    const knownTexts = new Set(recordedTexts);
    return liveTexts.flatMap((text, index): [string, string][] =>
      knownTexts.has(text) ? [] : [[text, recordedTexts[index] ?? '']],
    );
  });
}

/** Returns the redacted form of each token of `text`, at the token's index. */
export type TokenRedactor = (text: string) => string[];

function redactTokens(text: string, redactedText: string): string[] {
  const [tokens, redactedTokens] = [tokenizeText(text), tokenizeText(redactedText)];
  if (tokens.length === redactedTokens.length) return redactedTokens;
  for (const { start, end, inserted } of diffTokenPairs(tokens, redactedTokens))
    tokens.fill('', start, end).fill(inserted.join(''), start, Math.min(end, start + 1));
  return tokens;
}

/**
 * Returns the redactor for the texts of `listRequests()`. They are redacted together and on first use, because one text
 * may identify a name in another.
 */
export function createTokenRedactor(redactor: Redactor, listRequests: () => CapturedRequest[]): TokenRedactor {
  const redactRequests = (): Map<string, string> => {
    const requests = listRequests();
    // As plain messages, tool calls skip the redactor's consistency check, which rejects a run that it cannot repair.
    const messages = [...new Set(requests.flatMap((request) => request.messages))].flatMap((message): Message[] => {
      if (message.role !== 'assistant') return [message];
      const contents = message.calls.flatMap((call) => [call.arguments, call.response ?? '']);
      return [
        { ...message, calls: [], by: undefined },
        ...contents.map((content): Message => ({ role: 'user', content })),
      ];
    });
    const run = createRun([...requests.map(({ settings }) => wrapSettings(settings)), ...messages]);
    const redactedTexts = listRunTexts(redactor.redact(run));
    return new Map(listRunTexts(run).map((text, index) => [text, redactedTexts[index] ?? '']));
  };
  let redactedTexts: Map<string, string> | undefined;
  const tokensByText = new Map<string, string[]>();
  return (text) => {
    redactedTexts ??= redactRequests();
    const tokens = tokensByText.get(text) ?? redactTokens(text, redactedTexts.get(text) ?? text);
    tokensByText.set(text, tokens);
    return tokens;
  };
}
