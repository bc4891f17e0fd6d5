import type { Redactor } from '../../capture/redact/redactor.ts';
import { getDecisionId, listRecordedCalls, type RecordedCall, type Trace } from '../../trace/types.ts';
import { stringifyCanonicalJson } from '../../util/json.ts';
import { computeHash, truncateText } from '../../util/text.ts';
import { memoizeByText } from '../alignment/memoize.ts';
import { getMessageText } from '../alignment/messages.ts';
import { getRecordedRequest } from '../alignment/recorded-request.ts';
import { decodeUnicodeEscapes, listWords, maskValues, tokenizeText } from '../alignment/tokens.ts';
import type { AppCapture, CapturedRequest } from '../types.ts';
import type { CallMatch } from './call-index.ts';
import { createTokenRedactor, mapRequestTexts, pairChangedTexts } from './request-texts.ts';
import {
  alignTexts,
  createRecordedConverter,
  findSubstitutions,
  type RedactionEvidence,
  type Substitution,
  type TextAlignment,
} from './substitutions.ts';

interface MatchedRequest extends CallMatch {
  /** Unredacted. */
  request: CapturedRequest;
  alignments: TextAlignment[];
  substitutions: Substitution[];
}

const MAX_EXCERPT_LENGTH = 80;
/** In hex digits. A redacted value's digest is too short to recover the value from. */
const DIGEST_LENGTHS = { pseudonym: 2, 'random-id': 8 };

function computeDigests(substitutions: Substitution[]): [recorded: string, digest: string][] {
  return substitutions.flatMap(({ recorded, live, kind }): [string, string][] =>
    kind === 'identifier'
      ? []
      : [[recorded, computeHash(decodeUnicodeEscapes(live).toLowerCase()).slice(0, DIGEST_LENGTHS[kind])]],
  );
}

/** Holds the live requests of one run in memory, and converts them to a redacted capture. */
export class CaptureBuilder {
  private readonly traces: Trace[];
  private readonly redactor?: Redactor;
  private readonly matchedRequests: MatchedRequest[] = [];
  private readonly unmatchedRequests: (CapturedRequest | string)[] = [];
  private readonly unsentFields: Record<string, string[]> = {};
  private readonly endedDecisionIds = new Set<string>();
  private readonly evidenceByTrace = new Map<Trace, Omit<RedactionEvidence, 'redactLive'>>();
  private readonly alignTexts = memoizeByText(alignTexts);
  private readonly getWordSet = memoizeByText((text: string) => new Set(listWords(text)));

  constructor(traces: Trace[], redactor?: Redactor) {
    this.traces = traces;
    this.redactor = redactor;
  }

  /** Adds `request`, and returns the values in which it differs from its recording. */
  addMatchedRequest(request: CapturedRequest, match: CallMatch, unsentFields: string[]): Substitution[] {
    const { recordedCall } = match;
    if (unsentFields.length > 0) this.unsentFields[getDecisionId(recordedCall)] = unsentFields;
    const alignments = pairChangedTexts(request, getRecordedRequest(recordedCall)).map((texts) =>
      this.alignTexts(...texts),
    );
    const evidence = this.redactor && {
      ...this.getTraceEvidence(recordedCall.trace, this.redactor),
      redactLive: createTokenRedactor(this.redactor, () => [request]),
    };
    const substitutions = findSubstitutions(alignments, evidence);
    this.matchedRequests.push({ ...match, request, alignments, substitutions });
    return substitutions;
  }

  /** Adds a request without a recorded call, or the reason why a request is unreadable. */
  addUnmatchedRequest(request: CapturedRequest | string): void {
    this.unmatchedRequests.push(request);
  }

  addEndedCall(recordedCall: RecordedCall): void {
    this.endedDecisionIds.add(getDecisionId(recordedCall));
  }

  buildCapture(): AppCapture {
    const requests: AppCapture['requests'] = {};
    const valueDigests: NonNullable<AppCapture['valueDigests']> = {};
    const unmatchedRequests = [...this.unmatchedRequests];
    for (const matches of Map.groupBy(this.matchedRequests, ({ recordedCall }) => recordedCall.trace).values()) {
      const convertText = createRecordedConverter(
        matches.flatMap(({ substitutions }) => substitutions),
        this.redactor && createTokenRedactor(this.redactor, () => matches.map(({ request }) => request)),
      );
      for (const { recordedCall, request, alignments, substitutions } of matches.toSorted(
        (left, right) => right.score - left.score,
      )) {
        const texts = new Map(alignments.map((alignment) => [alignment.liveText, convertText(alignment)]));
        const converted = mapRequestTexts(request, (text) => texts.get(text) ?? text);
        const decisionId = getDecisionId(recordedCall);
        const closest = requests[decisionId];
        const maskRequest = (other: CapturedRequest): string => maskValues(stringifyCanonicalJson(other));
        // One trace may stand for several conversations, but only for equal ones.
        if (closest && maskRequest(closest) !== maskRequest(converted)) unmatchedRequests.push(request);
        if (closest) continue;
        requests[decisionId] = converted;
        const digests = computeDigests(substitutions);
        if (digests.length > 0) valueDigests[decisionId] = Object.fromEntries(digests);
      }
    }
    return {
      requests,
      unmatchedRequests: this.describeRequests(unmatchedRequests),
      ...(Object.keys(valueDigests).length > 0 && { valueDigests }),
      ...(Object.keys(this.unsentFields).length > 0 && { unsentFields: { ...this.unsentFields } }),
      ...(this.endedDecisionIds.size > 0 && { endedDecisionIds: [...this.endedDecisionIds] }),
    };
  }

  private listRecordedWords(traces: Trace[]): Set<string>[] {
    const wordSets = new Set<Set<string>>();
    for (const request of traces.flatMap(listRecordedCalls).map(getRecordedRequest)) {
      mapRequestTexts(request, (text) => {
        wordSets.add(this.getWordSet(text));
        return text;
      });
    }
    return [...wordSets];
  }

  private getTraceEvidence(trace: Trace, redactor: Redactor): Omit<RedactionEvidence, 'redactLive'> {
    let wordSets: Set<string>[] | undefined;
    const evidence = this.evidenceByTrace.get(trace) ?? {
      redactRecorded: createTokenRedactor(redactor, () =>
        listRecordedCalls(trace).map(({ call, messages }) => ({ settings: call.setup, messages })),
      ),
      isRecordedWord: (word: string): boolean => {
        wordSets ??= this.listRecordedWords([trace]);
        return wordSets.some((words) => words.has(word.toLowerCase()));
      },
    };
    this.evidenceByTrace.set(trace, evidence);
    return evidence;
  }

  private describeRequests(requests: (CapturedRequest | string)[]): string[] {
    const { redactor } = this;
    const knownWords = new Set(
      this.listRecordedWords(redactor && requests.length > 0 ? this.traces : []).flatMap((words) => [...words]),
    );
    // The redactor finds a name only if a tool result identifies it, and an unmatched conversation ends before that.
    const hideName = (token: string, index: number): string =>
      index > 0 && /^\p{Lu}\p{Ll}/u.test(token) && !knownWords.has(token.toLowerCase()) ? '…' : token;
    return requests.map((request) => {
      if (typeof request === 'string') return request;
      const redactTokens = redactor && createTokenRedactor(redactor, () => [request]);
      const quoteText = (text: string): string => {
        const tokens = redactTokens?.(text).map(hideName) ?? tokenizeText(text);
        return `"${truncateText(tokens.join('').replace(/\s+/g, ' ').trim(), MAX_EXCERPT_LENGTH)}"`;
      };
      const { model = 'a model', system } = request.settings;
      const content = request.messages.findLast((message) => message.role === 'user');
      const userText =
        content?.role === 'user' &&
        (typeof content.content === 'string'
          ? getMessageText(content)
          : content.content.find((part) => part.type === 'text')?.text);
      return [
        `a request to ${model}`,
        system && `prompt ${quoteText(system)}`,
        userText && `user message ${quoteText(userText)}`,
      ]
        .filter(Boolean)
        .join(', ');
    });
  }
}
