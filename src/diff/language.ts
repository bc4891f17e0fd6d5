import { collectWords, removeCodeBlocks } from './free-text.ts';

/** Detection is unreliable on fewer distinct words. */
const MIN_WORD_COUNT = 4;
/** Texts that share more of their words are in one language, or are mostly names. */
const MAX_SHARED_WORD_RATIO = 0.6;
/** A translation keeps fewer of the original's words, apart from names. */
const MAX_TRANSLATION_WORD_RATIO = 0.3;
/** In each text, the other text's language must score below this fraction of its own. */
const MAX_SCORE_RATIO = 0.85;

/** A capitalized word that does not start a sentence. */
const PROPER_NAME = /(?<=[^.!?\n] )\p{Lu}[\p{L}\p{M}]*/gu;

/** Returns `text` without code, links, identifiers and names, which say little about its language. */
function extractProse(text: string): string {
  return removeCodeBlocks(text)
    .replace(PROPER_NAME, '')
    .replace(/`[^`\n]*`|[!-~]+/g, (token) => (/[\d`_@/]/.test(token) ? ' ' : token));
}

function getSharedWordRatio(leftWords: Set<string>, rightWords: Set<string>): number {
  return leftWords.intersection(rightWords).size / Math.max(1, Math.min(leftWords.size, rightWords.size));
}

/** Returns false if two texts share too many words to be in different languages. */
export function canBeTranslation(left: string, right: string): boolean {
  const [leftWords, rightWords] = [collectWords(extractProse(left)), collectWords(extractProse(right))];
  return getSharedWordRatio(leftWords, rightWords) <= MAX_TRANSLATION_WORD_RATIO;
}

/** Returns whether two texts are clearly in different languages. */
export async function hasLanguageDifference(left: string, right: string): Promise<boolean> {
  const [leftProse, rightProse] = [extractProse(left), extractProse(right)];
  const [leftWords, rightWords] = [collectWords(leftProse), collectWords(rightProse)];
  const wordCount = Math.min(leftWords.size, rightWords.size);
  if (wordCount < MIN_WORD_COUNT || getSharedWordRatio(leftWords, rightWords) > MAX_SHARED_WORD_RATIO) return false;
  const { eld } = await import('eld/extrasmall');
  const [leftResult, rightResult] = [eld.detect(leftProse), eld.detect(rightProse)];
  const excludesLanguage = (result: typeof leftResult, language: string): boolean => {
    const scores = result.getScores();
    return result.isReliable() && (scores[language] ?? 0) < (scores[result.language] ?? 0) * MAX_SCORE_RATIO;
  };
  return excludesLanguage(leftResult, rightResult.language) && excludesLanguage(rightResult, leftResult.language);
}
