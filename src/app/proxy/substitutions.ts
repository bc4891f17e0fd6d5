import { splitTokens } from '../../capture/redact/tokens.ts';
import { diffTokenPairs, isTokenPair, type TokenHunk } from '../alignment/hunks.ts';
import {
  decodeUnicodeEscapes,
  getIdShape,
  getShape,
  isIdentifier,
  isRandomId,
  isWord,
  markDateTokens,
  tokenizeText,
} from '../alignment/tokens.ts';
import type { TokenRedactor } from './request-texts.ts';
import { ValueMap } from './value-map.ts';
import { mayBePseudonym } from './word-overlap.ts';

/** A text of a live request and its counterpart in the recording. */
export interface TextAlignment {
  liveText: string;
  recordedText: string;
  liveTokens: string[];
  recordedTokens: string[];
  /** From the recorded tokens to the live ones. */
  hunks: TokenHunk[];
}

/** One value as the app has it and as the recording has it. */
export interface Substitution {
  live: string;
  recorded: string;
  /** An `identifier`, such as a date or a serial number, may also be a PR's edit, so a capture keeps its live value. */
  kind: 'pseudonym' | 'random-id' | 'identifier';
}

/** The redactor's view of both sides. It finds a pseudonym in the recording as it found the original value. */
export interface RedactionEvidence {
  redactLive: TokenRedactor;
  redactRecorded: TokenRedactor;
  /** Whether the recording has `word`, which is then not a redacted value. */
  isRecordedWord(word: string): boolean;
}

const SPACED_NUMBER = /\d{1,19}(?: \d{1,19}){1,6}/g;
const MAX_CANDIDATE_COUNT = 50;

export function alignTexts(liveText: string, recordedText: string): TextAlignment {
  const [liveTokens, recordedTokens] = [tokenizeText(liveText), tokenizeText(recordedText)];
  return { liveText, recordedText, liveTokens, recordedTokens, hunks: diffTokenPairs(recordedTokens, liveTokens) };
}

/** Whether redaction explains every difference between two tokens. Equal shapes alone would hide an edit of 100 to 500. */
function isPseudonymPair(
  alignment: TextAlignment,
  recordedIndex: number,
  liveIndex: number,
  evidence: RedactionEvidence,
): boolean {
  const [recorded = '', live = ''] = [alignment.recordedTokens[recordedIndex], alignment.liveTokens[liveIndex]];
  const isDate = (tokens: string[], index: number): boolean =>
    markDateTokens(tokens.slice(Math.max(0, index - 4), index + 5))[Math.min(index, 4)] === true;
  const isDatePair = isDate(alignment.recordedTokens, recordedIndex) && isDate(alignment.liveTokens, liveIndex);
  const hasSameShape = getShape(recorded).toLowerCase() === getShape(live).toLowerCase();
  if (!isDatePair && !(hasSameShape && mayBePseudonym(recorded))) return false;
  const getParts = (token = ''): string[] => splitTokens(decodeUnicodeEscapes(token));
  const [recordedParts, liveParts] = [getParts(recorded), getParts(live)];
  const coversDifferences = (parts: string[], redactedToken: string | undefined): boolean => {
    const redactedParts = getParts(redactedToken);
    // A pseudonym's letters or digits are all redrawn, but a date's day or month may be drawn again unchanged.
    if (/^[\d\W]+$/.test(live)) return redactedParts.join() !== parts.join();
    return parts.every((part, index) => recordedParts[index] === liveParts[index] || part !== redactedParts[index]);
  };
  return (
    coversDifferences(recordedParts, evidence.redactRecorded(alignment.recordedText)[recordedIndex]) ||
    // A redacted birth date is always found again, and today's date would have every request redacted.
    (!isDatePair && coversDifferences(liveParts, evidence.redactLive(alignment.liveText)[liveIndex]))
  );
}

function classifyPair(
  alignment: TextAlignment,
  recordedIndex: number,
  liveIndex: number,
  evidence?: RedactionEvidence,
): Substitution | undefined {
  const { recordedTokens, liveTokens } = alignment;
  const [recorded = '', live = ''] = [recordedTokens[recordedIndex], liveTokens[liveIndex]];
  if (!isWord(recorded) || !isWord(live) || recorded === live) return undefined;
  if (evidence && isPseudonymPair(alignment, recordedIndex, liveIndex, evidence))
    return { recorded, live, kind: 'pseudonym' };
  if (isRandomId(recorded) && getIdShape(recorded) === getIdShape(live)) return { recorded, live, kind: 'random-id' };
  const isPair = isIdentifier(recordedTokens, recordedIndex) && isIdentifier(liveTokens, liveIndex);
  return isPair ? { recorded, live, kind: 'identifier' } : undefined;
}

const listIndexes = (start: number, count: number): number[] =>
  Array.from({ length: count }, (_, index) => start + index);

/** Pairs the values that the diff left unpaired, because a PR moved them or rewrote the text around them. */
function pairMovedValues(
  alignment: TextAlignment,
  known: Substitution[],
  evidence?: RedactionEvidence,
): Substitution[] {
  const { recordedTokens, liveTokens, hunks } = alignment;
  const pairedTokens = new Set(known.flatMap(({ recorded, live }) => [recorded, live]));
  const sharedTokens = new Set(recordedTokens).intersection(new Set(liveTokens));
  const isUnpaired = (token = ''): boolean => isWord(token) && !pairedTokens.has(token) && !sharedTokens.has(token);
  const liveIndexes = hunks.flatMap(({ newStart, inserted }) => listIndexes(newStart, inserted.length));
  const liveIndexesByShape = Map.groupBy(
    liveIndexes.filter((index) => isUnpaired(liveTokens[index])),
    (index) => getIdShape(decodeUnicodeEscapes(liveTokens[index] ?? '')),
  );
  return hunks
    .flatMap(({ start, end }) => listIndexes(start, end - start))
    .flatMap((recordedIndex) => {
      const recorded = recordedTokens[recordedIndex] ?? '';
      if (!isUnpaired(recorded)) return [];
      const scoreContext = (liveIndex: number): number =>
        [-2, 0, 2].filter(
          (offset) =>
            getShape(liveTokens[liveIndex + offset] ?? '') === getShape(recordedTokens[recordedIndex + offset] ?? ''),
        ).length;
      const candidates = (liveIndexesByShape.get(getIdShape(recorded)) ?? [])
        .values()
        .filter((index) => isUnpaired(liveTokens[index]) && !evidence?.isRecordedWord(liveTokens[index] ?? ''))
        .take(MAX_CANDIDATE_COUNT)
        .toArray();
      for (const liveIndex of candidates.sort((left, right) => scoreContext(right) - scoreContext(left))) {
        const substitution = classifyPair(alignment, recordedIndex, liveIndex, evidence);
        if (!substitution) continue;
        pairedTokens.add(recorded).add(substitution.live);
        return substitution;
      }
      return [];
    });
}

/** Returns each redacted number that spaces split into tokens as one value, because a call may group it differently. */
function joinSpacedNumbers(alignments: TextAlignment[], substitutions: Substitution[]): Substitution[] {
  const numbers = substitutions.filter(({ kind, live }) => kind === 'pseudonym' && /^\d+$/.test(live));
  if (numbers.length === 0) return [];
  const liveGroups = new Map(numbers.map(({ recorded, live }) => [recorded, live]));
  return alignments
    .flatMap(({ recordedText }) => recordedText.match(SPACED_NUMBER) ?? [])
    .flatMap((recorded): Substitution[] => {
      const live = recorded.replace(/\d+/g, (group) => liveGroups.get(group) ?? group);
      return live === recorded ? [] : [{ recorded, live, kind: 'pseudonym' }];
    });
}

/** Returns the values that differ between a live request and its recording because they are redacted or generated. */
export function findSubstitutions(alignments: TextAlignment[], evidence?: RedactionEvidence): Substitution[] {
  const substitutions = alignments.flatMap((alignment) =>
    alignment.hunks.flatMap(
      (hunk) => (isTokenPair(hunk) && classifyPair(alignment, hunk.start, hunk.newStart, evidence)) || [],
    ),
  );
  for (const alignment of alignments)
    for (const substitution of pairMovedValues(alignment, substitutions, evidence)) substitutions.push(substitution);
  return [...substitutions, ...joinSpacedNumbers(alignments, substitutions)];
}

/** Returns a function that puts the app's values into a recorded text, so that the app's lookups succeed. */
export function createLiveConverter(substitutions: Substitution[]): (recordedText: string) => string {
  if (substitutions.length === 0) return (text) => text;
  const [values, identifiers] = [new ValueMap(), new ValueMap()];
  for (const { recorded, live, kind } of substitutions) {
    if (kind === 'pseudonym') values.addTokenWithParts(recorded, decodeUnicodeEscapes(live));
    else identifiers.addToken(recorded, live);
  }
  return (text) =>
    tokenizeText(text.replace(SPACED_NUMBER, (number) => values.mapNumber(number)))
      .map((token, index, tokens) =>
        (identifiers.hasToken(token) && isIdentifier(tokens, index) ? identifiers : values).mapToken(token),
      )
      .join('');
}

/**
 * Returns a function that puts a live text into the recording's terms. Tokens that the recording has are kept. Any other
 * token gets its recorded value if it has one, and otherwise its form under `redactLive`.
 */
export function createRecordedConverter(
  substitutions: Substitution[],
  redactLive?: TokenRedactor,
): (alignment: TextAlignment) => string {
  const values = new ValueMap();
  for (const { recorded, live, kind } of substitutions) {
    if (kind === 'pseudonym') values.addTokenWithParts(live, recorded);
    else if (kind === 'random-id') values.addToken(live, recorded);
  }
  return ({ liveText, liveTokens, recordedTokens, hunks }) => {
    const tokens = [...liveTokens];
    const storedTokens = new Set(hunks.flatMap(({ start, end }) => recordedTokens.slice(start, end)));
    for (const index of hunks.flatMap(({ newStart, inserted }) => listIndexes(newStart, inserted.length))) {
      const token = liveTokens[index] ?? '';
      const recorded = values.mapToken(token);
      if (!redactLive || values.hasToken(token)) tokens[index] = recorded;
      else if (!storedTokens.has(token))
        tokens[index] = combineReplacements(token, recorded, redactLive(liveText)[index] ?? '');
    }
    return tokens.join('');
  };
}

/** Returns `token` with each part taken from `recorded` if it is replaced there, and otherwise from `redacted`. */
function combineReplacements(token: string, recorded: string, redacted: string): string {
  if (recorded === token) return redacted;
  const [original, redactedText] = [decodeUnicodeEscapes(token), decodeUnicodeEscapes(redacted)];
  if (redacted === token) return recorded;
  if (original.length !== recorded.length || original.length !== redactedText.length) return redacted;
  return recorded.replace(/\p{L}+|\p{N}+/gu, (part, offset: number) =>
    original.startsWith(part, offset) ? redactedText.slice(offset, offset + part.length) : part,
  );
}
