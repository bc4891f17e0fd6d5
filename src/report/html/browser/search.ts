import { collapseWhitespace } from '../../../diff/free-text.ts';
import type { Decision } from '../../../trace/types.ts';
import type { ChangeView, TurnView } from '../view.ts';
import type { IndexedDecision } from './suite-index.ts';

const EXCERPT_PREFIX_LENGTH = 24;
const EXCERPT_LENGTH = 200;

/**
 * Returns a case-insensitive pattern for `query`, or undefined if it is blank. White space is optional around JSON
 * punctuation, because the page indents the JSON that traces store compactly.
 */
export function compileQuery(query: string): RegExp | undefined {
  const tokens = query.trim().match(/\s+|[{}[\]:,]|[^\s{}[\]:,]+/g);
  const isPunctuation = (token = ''): boolean => /^[{}[\]:,]$/.test(token);
  const sources = tokens?.map((token, index) => {
    const isAfterPunctuation = isPunctuation(tokens[index - 1]);
    if (token.trim() === '') return isAfterPunctuation || isPunctuation(tokens[index + 1]) ? '\\s*' : '\\s+';
    const isAdjacent = tokens[index - 1]?.trim() && (isAfterPunctuation || isPunctuation(token));
    // `RegExp.escape` is newer than the browsers that assets.ts targets.
    return (isAdjacent ? '\\s*' : '') + token.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  });
  return sources && new RegExp(sources.join(''), 'i');
}

/** Decodes the `\uXXXX` escapes in `json`, as the page does when it shows arguments and responses. */
function decodeUnicodeEscapes(json: string): string {
  return json.replace(/\\u([\da-f]{4})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** Returns the first of `texts` that matches `pattern`, verbatim or with its escapes decoded. */
export function findMatchingText(texts: (string | undefined)[], pattern: RegExp): string | undefined {
  for (const text of texts) {
    if (!text) continue;
    if (pattern.test(text)) return text;
    const decoded = text.includes('\\u') && decodeUnicodeEscapes(text);
    if (decoded && pattern.test(decoded)) return decoded;
  }
  return undefined;
}

export function listStepTexts({ text, calls }: Decision): string[] {
  return [text, ...calls.flatMap((call) => [call.name, call.arguments, String(call.response ?? '')])];
}

export function listChangeTexts({ id, title, cause = '', group = '', defect = '' }: ChangeView): string[] {
  return [id, title, cause, group, defect].map((text) => text.replaceAll('`', ''));
}

/** Returns the turns whose text is searched for `decision`. Each turn but a prompt belongs to exactly one decision. */
export function listSearchedTurns({ turns, firstTurnIndex, lastTurnIndex }: IndexedDecision): TurnView[] {
  return turns.slice(firstTurnIndex, lastTurnIndex + 1).filter(({ role }) => role !== 'prompt');
}

/** Returns the first text of `decision`, its samples or its trace's description that matches `pattern`. */
export function findDecisionHit(decision: IndexedDecision, pattern: RegExp): string | undefined {
  const { id, row, expected, base = [], candidate = [], baseHistogram, memberships = [] } = decision;
  const steps = [
    ...listSearchedTurns(decision),
    ...candidate,
    ...memberships.flatMap(({ defectSample = [] }) => defectSample),
    ...base,
    ...(expected ? [expected] : []),
    ...(baseHistogram?.buckets.flatMap((bucket) => bucket.steps) ?? []),
  ];
  for (const step of steps) {
    const text = findMatchingText(listStepTexts(step), pattern);
    if (text) return text;
  }
  return findMatchingText([id, row.trace.description], pattern);
}

/** Returns one line of `text` that starts shortly before the first match of `pattern`. */
export function formatHitExcerpt(text: string, pattern: RegExp): string {
  const { index = 0, 0: match = '' } = pattern.exec(text) ?? {};
  const startIndex = Math.max(0, index - EXCERPT_PREFIX_LENGTH);
  const endIndex = index + match.length + EXCERPT_LENGTH;
  const excerpt = collapseWhitespace(text.slice(startIndex, endIndex).toWellFormed());
  return `${startIndex > 0 ? '…' : ''}${excerpt}${endIndex < text.length ? '…' : ''}`;
}
