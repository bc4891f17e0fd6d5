import { type RequestSignature, sampleEvenly } from './signature.ts';
import { type Definition, getShortName, getTokenTexts } from './syntax/definition.ts';

/** A run of text without quotes, escapes or placeholders, which is therefore spelled alike in every language. */
const PHRASE = /[\p{L}\d][\p{L}\d ,-]{18,}[\p{L}\d]|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]{8,}/gu;
const SEARCH_PHRASE_COUNT = 48;
const SEARCH_PHRASE_LENGTH = 24;
/** A text holds the prompt if half of its phrases, or this many characters of them, were recorded. */
const MIN_MATCHED_LENGTH = 80;

const REQUEST_CALL =
  /(^|\.)((completions|messages|responses)\.(create|parse|stream)|(generate|stream)(Text|Object)|a?invoke|a?stream(_events)?|generate_?[cC]ontent\w*|a?completion|chat|converse\w*|send_?[mM]essage\w*|run(_sync|_stream(ed)?)?|kickoff|\w*Agent)$/;
const REQUEST_SETTING =
  /^(model(_?(name|id|settings))?|temperature|top_?[pk]|max_?(output_?|completion_?)?tokens|(frequency|presence)_?penalty|reasoning(_?effort)?|thinking|tool_?choice|parallel_?tool_?calls|response_?format|system(_?prompt)?|instructions|tools|handoffs)$/i;

export const isRequestSetting = (name: string): boolean => REQUEST_SETTING.test(name);

export function isRequestCall(callee: string): boolean {
  return REQUEST_CALL.test(callee) && !/^(asyncio|subprocess|uvicorn)\./.test(callee);
}

/** It calls a model, or constructs an agent. */
export function hasRequestCall({ calls, isUserInterface }: Definition): boolean {
  // A component's `sendMessage` or `run` goes to the app's own server.
  const isDirect = (callee: string): boolean => /\.create$|(generate|stream)[A-Z]/.test(callee);
  return calls.some(({ callee }) => isRequestCall(callee) && (!isUserInterface || isDirect(callee)));
}

export function hasRequestSetting(definition: Definition): boolean {
  return getTokenTexts(definition, 'property', 'local').some(isRequestSetting);
}

/** `get_loan` and `getLoan` are; `search` could name anything. */
const isDistinctive = (name: string): boolean => /[a-z\d][_-][a-z\d]|[a-z][A-Z]/.test(name);

function containsRecordedText(text: string, recorded: string): boolean {
  let [matchedLength, totalLength] = [0, 0];
  for (const [phrase] of text.matchAll(PHRASE)) {
    totalLength += phrase.length;
    if (recorded.includes(phrase)) matchedLength += phrase.length;
    if (matchedLength >= MIN_MATCHED_LENGTH) return true;
  }
  return matchedLength > 0 && matchedLength * 2 >= totalLength;
}

/** Recognizes the definitions that hold part of a recorded request. */
export class SignatureMatcher {
  private readonly signature: RequestSignature;
  private readonly promptText: string;
  private readonly promptLines: Set<string>;
  private readonly descriptionText: string;

  constructor(signature: RequestSignature) {
    this.signature = signature;
    this.promptText = signature.promptLines.join('\n');
    this.promptLines = new Set(signature.promptLines.filter((line) => line.length >= 8 && line.includes(' ')));
    this.descriptionText = signature.toolDescriptions.join('\n');
  }

  /** Substrings that select the files worth parsing. The other parts of a prompt are reached by reference. */
  getSearchTerms(): string[] {
    const { promptLines, toolNames, toolDescriptions } = this.signature;
    const getPhrases = (texts: string[]): string[] =>
      texts.flatMap((text) => text.match(PHRASE) ?? []).map((phrase) => phrase.slice(0, SEARCH_PHRASE_LENGTH));
    const phrases = getPhrases(promptLines);
    const halfCount = SEARCH_PHRASE_COUNT / 2;
    return [
      ...(phrases.length > 0 ? phrases.slice(0, halfCount) : [...this.promptLines].slice(0, halfCount)),
      ...sampleEvenly(phrases.slice(halfCount), halfCount),
      ...[...toolNames].filter(isDistinctive),
      ...[...toolNames]
        .filter((name) => !isDistinctive(name))
        .flatMap((name) => [`def ${name}(`, `const ${name} = tool`]),
      ...toolDescriptions.flatMap((description) => getPhrases([description]).slice(0, 1)),
    ];
  }

  getModels(): string[] {
    return [...this.signature.models];
  }

  isPromptText(text: string): boolean {
    return this.promptLines.has(text.trim()) || containsRecordedText(text, this.promptText);
  }

  containsPrompt(definition: Definition): boolean {
    return getTokenTexts(definition, 'string').some((text) => this.isPromptText(text));
  }

  containsToolDescription(definition: Definition): boolean {
    return getTokenTexts(definition, 'string').some((text) => containsRecordedText(text, this.descriptionText));
  }

  containsTool(definition: Definition): boolean {
    const { toolNames } = this.signature;
    const isNearTools = (): boolean =>
      [definition.file, ...getTokenTexts(definition, 'global', 'property')].some((name) => /tool/i.test(name));
    const names = definition.kind === 'file' ? getTokenTexts(definition, 'property') : [getShortName(definition)];
    const hasName = (name: string): boolean => toolNames.has(name) && (isDistinctive(name) || isNearTools());
    return [...names, ...getTokenTexts(definition, 'string')].some(hasName) || this.containsToolDescription(definition);
  }

  /** `gpt-4o` is also written `openai:gpt-4o` or `openai/gpt-4o`. */
  containsModel(definition: Definition): boolean {
    const { models } = this.signature;
    return getTokenTexts(definition, 'string').some(
      (text) => models.has(text) || models.has(text.replace(/^[\w-]+[:/]/, '')),
    );
  }
}
