import { getContentText, type Message } from '../trace/types.ts';
import type { TextPair } from './compare-values.ts';
import type { MeaningDifference } from './differences.ts';
import { hasLanguageDifference } from './language.ts';
import { findValueDifference } from './text-values.ts';

function listMessageTexts(message: Message): string[] {
  if (message.role !== 'assistant') return [getContentText(message.content)];
  return [message.text, ...message.calls.flatMap((call) => [call.arguments, getContentText(call.response ?? '')])];
}

/**
 * Returns a difference in meaning that needs no judge: another language, or a changed value. `history` is the
 * conversation before the texts. Undefined does not mean that the texts are equivalent.
 */
export async function checkTexts(
  { expected, actual, besideCalls }: TextPair,
  history: Message[],
): Promise<MeaningDifference | undefined> {
  if (!besideCalls && (await hasLanguageDifference(expected, actual))) return 'language';
  const getHistory = (): string => history.flatMap(listMessageTexts).join('\n');
  return findValueDifference(expected, actual, { getHistory, besideCalls });
}
