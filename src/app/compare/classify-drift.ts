import { stringifyJson } from '../../util/json.ts';
import { truncateText } from '../../util/text.ts';
import { diffTokens, joinAdjacentHunks } from '../alignment/hunks.ts';
import { memoizeByText } from '../alignment/memoize.ts';
import { isWord, listWords, tokenizeText } from '../alignment/tokens.ts';
import type { CaptureComparison } from '../types.ts';
import { isEqualJson, RESULT_LABEL } from './reconcile-request.ts';

/** One difference between base's request and the recording. */
interface Drift {
  description: string;
  /** The difference itself indicates a fallback branch. */
  isFallback: boolean;
  /** For each hunk, base's text with its context, and the recorded text that it replaces. */
  replacements: [baseText: string, recordedText: string][];
}

const FAILURE_WORD =
  /(?:error|exception)s?$|^(?:fail(?:ed|ure)|unavailable|unreachable|unable|refused|econn\w+|enotfound|timeout|traceback|unknown|undefined|null|none|n\/a)$/;
const MIN_RETAINED_SHARE = 0.6;
/** In a prompt, a longer text with a failure word is an instruction about failures. */
const MAX_FAILURE_WORD_COUNT = 8;
const MAX_EXCERPT_LENGTH = 60;

const toText = (value: unknown): string =>
  typeof value === 'string' ? value : value === undefined ? '' : stringifyJson(value);
const quoteText = (text: string): string =>
  text.trim() ? `"${truncateText(text.replace(/\s+/g, ' ').trim(), MAX_EXCERPT_LENGTH)}"` : 'nothing';
const listStableWords = (text: string): string[] => listWords(text).map((word) => (/\d/.test(word) ? '0' : word));

function analyzeDrift(label: string, base: string, recorded: string): Drift {
  const tokens = tokenizeText(recorded);
  const hunks = joinAdjacentHunks(diffTokens(tokens, tokenizeText(base)), tokens).map(({ start, end, inserted }) => ({
    context: tokens
      .slice(Math.max(0, start - 6), start)
      .filter(isWord)
      .slice(-1)
      .join(),
    removed: tokens.slice(start, end).join(''),
    inserted: inserted.join(''),
  }));
  const [recordedWords, baseWords] = [listStableWords(recorded), listStableWords(base)];
  const [recordedWordSet, baseWordSet] = [new Set(recordedWords), new Set(baseWords)];
  const isResult = label.startsWith(RESULT_LABEL);
  const isText = isResult || /prompt|message$/.test(label);
  const hasFailureWord = hunks.some(({ removed, inserted }) => {
    const words = listWords(inserted);
    const isInsertion = removed.trim() === '';
    const isEmptyField = isInsertion && words.some((word) => /^(?:null|none|false)$/.test(word));
    const mayBeFailure = isResult ? !isEmptyField : !isInsertion && words.length <= MAX_FAILURE_WORD_COUNT;
    return mayBeFailure && words.some((word) => FAILURE_WORD.test(word) && !recordedWordSet.has(word));
  });
  // An edit may reword a whole prompt, but seldom removes much of it. A result must keep its data.
  const retainedCount = isResult ? recordedWords.filter((word) => baseWordSet.has(word)).length : baseWords.length;
  const isTruncated = retainedCount < MIN_RETAINED_SHARE * recordedWords.length;
  const largest = hunks.reduce(
    (left, right) =>
      right.removed.length + right.inserted.length > left.removed.length + left.inserted.length ? right : left,
    { removed: '', inserted: '' },
  );
  const excerpts = isResult && isTruncated ? { removed: recorded, inserted: base } : largest;
  return {
    description: `in ${label}, base has ${quoteText(excerpts.inserted)} where the recording has ${quoteText(excerpts.removed)}`,
    isFallback: isText ? hasFailureWord || isTruncated : label === 'the tools' && isTruncated,
    replacements: hunks
      .filter(({ removed }) => isText && !isResult && removed.trim() !== '')
      .map(({ context, removed, inserted }) => [`${label} ${context} ${inserted}`, removed]),
  };
}

/** Separates the differences between base and the recording into fallback branches and edits that were merged since. */
export class DriftClassifier {
  private readonly driftsByDecisionId = new Map<string, Drift[]>();
  private readonly analyzeDrift = memoizeByText(analyzeDrift);

  addDrift(decisionId: string, label: string, base: unknown, recorded: unknown): void {
    if (isEqualJson(base, recorded)) return;
    const drift = this.analyzeDrift(label, toText(base), toText(recorded));
    if (!this.driftsByDecisionId.get(decisionId)?.push(drift)) this.driftsByDecisionId.set(decisionId, [drift]);
  }

  classifyDrifts(): Required<Pick<CaptureComparison, 'unreproduced' | 'outdated'>> {
    const allDrifts = new Set([...this.driftsByDecisionId.values()].flat());
    const replacementsByBaseText = Map.groupBy(
      [...allDrifts].flatMap(({ replacements }) => replacements),
      ([baseText]) => baseText,
    );
    // An edit replaces the same text in every trace. A fallback replaces each trace's own data with one default.
    const replacesData = (drift: Drift): boolean =>
      drift.replacements.some(([baseText]) => {
        const ownTexts = new Set(drift.replacements.map(([, recordedText]) => recordedText));
        return replacementsByBaseText
          .get(baseText)
          ?.slice(0, 20)
          .some(([, recordedText]) => !ownTexts.has(recordedText));
      });
    const fallbacks = new Set([...allDrifts].filter((drift) => drift.isFallback || replacesData(drift)));
    const result: ReturnType<DriftClassifier['classifyDrifts']> = { unreproduced: [], outdated: [] };
    for (const [decisionId, drifts] of this.driftsByDecisionId) {
      const fallback = drifts.find((drift) => fallbacks.has(drift));
      result[fallback ? 'unreproduced' : 'outdated'].push({
        decisionId,
        difference: (fallback ?? (drifts[0] as Drift)).description,
      });
    }
    return result;
  }
}
